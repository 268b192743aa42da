def seeds():
    return [
        b'{"runArgs": ["a", "b"], "image": "x*/"}',
        b'\xef\xbb\xbf// top\r\n{\r\n\t"a": {"b": 1e3,}, // one\r\n\t"c": [\r\n\t], /* two */\r\n}',
        b'{"a": [/* snigate removed: 1, */ 2 /* added by snigate */] /* made for snigate */, "b": null}',
        b'{"a": "\\u00e9" /* snigate replaced: "*\\/" */}',
    ]
