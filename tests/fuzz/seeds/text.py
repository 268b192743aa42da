def seeds():
    return [b"Api.Example.com.:8443", b"[2001:db8::1]:22", b"10.0.0.0/8", '\x1b[2J\u202e"\U0001f600'.encode()]
