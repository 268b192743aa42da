def seeds():
    return [b"a\nb\nc\nd\ne\nf\ng\nh\ni\n\0b\nc\nd\ne\nf\ng\nh\ni\nj", b"a\r\n\0\ta\x1b[2J\n", b"new\n"]
