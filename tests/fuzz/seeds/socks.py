def seeds():
    hosts = [b"\x03\x09a.example", b"\x01" + bytes(4), b"\x04" + bytes(16)]
    return [b"\x05\x01\x00\x05\x01\x00" + host + b"\x01\xbb" for host in hosts]
