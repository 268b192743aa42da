def seeds():
    question = b"\x03api\x07example\x03com\x00\x00\x1c\x00\x01"
    edns = b"\x00\x00\x29\x10\x00" + bytes(6)
    return [b"id\x01\x00\x00\x01" + bytes(6) + question, b"id\x01\x00\x00\x01" + bytes(5) + b"\x01" + question + edns]
