def seeds():
    return [
        b"# note\n---\nproxy:\n  domains:\n  - a.test # why\n  deny: [\n    b.test,\n  ]\n",
        b"\xef\xbb\xbfproxy:\r\n  domains: a.test, b.test\r\n  deny: 'c.test'",
        b"{proxy: {domains: [a.test], deny: }}",
        b"proxy:\n  domains: >\n    a.test\n  deny: &x ~\n",
        "proxy:\n  ask: [bücher.test]\n  domains:\n".encode(),
    ]
