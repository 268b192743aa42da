def seeds():
    return [
        b"x: &a {ports: [80, '81:80'], cap_add: [NET_RAW, KILL]}\nservices:\n  app:\n    <<: *a\n    user: 0\n  db:\n",
        b"services: {app: {networks: {n: {aliases: [w]}}, volumes: ['..:/w:cached', {type: bind, source: x}]}}",
        b"include: [a.yaml]\nservices: {app: {dns: !reset [], build: ..}}\n---\nservices: !override {app: {}}",
    ]
