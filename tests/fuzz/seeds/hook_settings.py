def seeds():
    return [b"", b'\xef\xbb\xbf{"a": "\\"//", /* b */ "hooks": {"Event": [1.5] // c\r\n}}', b'{"hooks": {}}']
