def seeds():
    return [
        b"proxy:\n  mode: blocklist\n  domains:\n    - a.test # why\n    - '*.b.test:22'\n  ports: [80, 8443]\n",
        b"\xef\xbb\xbfproxy:\r\n  presets: [go]\r\n  deny: a.test, .b.test\r\n  enforce: no\r\n  ask: ['*']\r\n",
        b"proxy: {listen: '[::1]:7', dns_servers: [10.0.0.1], upstream_proxy: 'http://p.test:1', clients: ['::/0']}",
        b"jira:\n  - {name: &x a}\nproxy:\n  intercept: [*x]\n  domains: >\n    a.test\n",
        "bücher.test\n# note\n10.0.0.0/8:22\n[fd00::/64]:1\nhttps://user@a.test/x\n".encode(),
    ]
