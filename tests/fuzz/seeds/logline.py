import json


def seeds():
    stream = {"time": "2027-01-05T17:36:22.123Z", "host": "a.example.com", "port": 443, "via": "tls"}
    lines = [
        stream | {"verdict": "deny", "reason": "deny-rule", "rule": "a.example.com (\u00e9.yaml:3)", "count": 2},
        stream | {"event": "end", "bytes_out": 1, "bytes_in": 1 << 40, "duration_ms": 90000},
        {"event": "policy", "reason": "start", "mode": "allowlist", "enforce": False, "rules": 3, "new": [{"a": None}]},
        {"event": "hook", "agent": "claude", "decision": "deny", "kind": "exec", "subject": "\x1b[2J"},
    ]
    return [json.dumps(line).encode() for line in lines] + [b"1h30m"]
