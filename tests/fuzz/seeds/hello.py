import contextlib
import ssl


def hello(name, version):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.maximum_version = version
    sent = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


def in_records(stream, size):
    pieces = [stream[start : start + size] for start in range(5, len(stream), size)]
    return b"".join(b"\x16\x03\x01" + len(piece).to_bytes(2, "big") + piece for piece in pieces)


def seeds():
    versions = (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3)
    whole = [hello(name, version) for name in ("api.example.com", None) for version in versions]
    return whole + [in_records(whole[0], size) for size in (3, 100)]
