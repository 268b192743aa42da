def seeds():
    return [b"", b'{"a": "\\"//", /* b */ "hooks": {"Event": [1.5] // c\r\n}}', b'{"hooks": {}}']
