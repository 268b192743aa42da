def seeds():
    chunks = b'Transfer-Encoding: chunked\r\n\r\n3;a="b"\r\nabc\r\n0\r\nX: y\r\n\r\n'
    return [
        b"GET /a HTTP/1.1\r\nHost: a.example\r\nConnection: upgrade, close\r\nUpgrade: websocket\r\n\r\n",
        b"POST http://[::1]:81/ HTTP/1.0\r\nProxy-Connection: keep-alive\r\nContent-Length: 3\r\n\r\nabc",
        b"OPTIONS * HTTP/1.1\r\nHost: b.example:80\r\n" + chunks,
        b"CONNECT a.example:443 HTTP/1.1\r\n\r\n",
        b"HTTP/1.1 200 OK\r\n" + chunks,
        b"HTTP/1.0 304\nContent-Length: 9\n\n",
    ]
