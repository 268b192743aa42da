"""A slow link to the internet, made of two tun devices, since not every kernel has netem."""

import collections
import fcntl
import os
import select
import struct
import threading
import time

from .network import ip

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000


def _tun(address):
    fd = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(fd, TUNSETIFF, struct.pack("16sH22x", b"far", IFF_TUN | IFF_NO_PI))
    ip(f"addr add {address}/24 dev far", "link set far up")
    return fd


class DelayLine:
    """Puts the addresses that start with FAR `round_trip` seconds away from the host."""

    FAR = "93.184.218."

    def __init__(self, internet, round_trip):
        near = _tun("192.168.78.2")
        ip(f"route add {self.FAR}0/24 dev far")
        with internet.entered():
            far = _tun("192.168.78.1")
            ip(f"route add local {self.FAR}0/24 dev lo")
        self._other, self._delay, self._open = {near: far, far: near}, round_trip / 2, True
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def _carry(self):
        on_the_way = collections.deque()
        while self._open:
            wait = max(0, on_the_way[0][0] - time.monotonic()) if on_the_way else 0.1
            for fd in select.select(list(self._other), [], [], wait)[0]:
                on_the_way.append((time.monotonic() + self._delay, self._other[fd], os.read(fd, 65536)))
            while on_the_way and on_the_way[0][0] <= time.monotonic():
                os.write(*on_the_way.popleft()[1:])

    def close(self):
        self._open = False
        self._thread.join()
        for fd in self._other:
            os.close(fd)
