def seeds():
    question = b"\x02db\0\0\x01\0\x01"
    answer = b"\xc0\x0c\0\x01\0\x01\0\0\0\x3c\0\x04\xac\x12\0\x03"
    return [
        b"version=1\ngate=host.docker.internal:19287\nproject=a1\nif-configured=true\n",
        b"# siblings\r\ndirect=db:5432, cache,10.1.0.0/24:80,[fd00::/64]:22,fd00::1\r\n",
        b"\0\x01\x81\x80\0\x01\0\x01\0\0\0\0" + question + answer,
    ]
