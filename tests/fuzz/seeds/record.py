def seeds():
    return [b"snigate approval 1\nend\n", b"snigate approval 1\npath 1:a\ncontent 4:end\n\npath 0:\nend\n"]
