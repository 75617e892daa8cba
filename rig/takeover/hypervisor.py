"""Carries a guest's frames to and from its tap, and moves it to another host as QEMU would.

hypervisor.py LAB GUEST TAP MAC

It takes "open HOST" and "move" from the pipe GUEST.orders, and opens GUEST.done after each.
"""

import contextlib
import ctypes
import fcntl
import os
import pathlib
import select
import struct
import sys
import time

TUNSETIFF, TAP_WITHOUT_HEADER = 0x400454CA, 0x1002
# In seconds: how long the guest stops, and how long the source's hypervisor outlasts that.
PAUSE, LINGER = 0.05, 0.3


def open_tap(machine: str, name: str) -> int:
    with open(f"/run/netns/lab-{machine}") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    tap = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH", name.encode(), TAP_WITHOUT_HEADER))
    return tap


def send(tap: int, frame: bytes) -> None:
    """A tap that is down takes none."""
    with contextlib.suppress(OSError):
        os.write(tap, frame)


def rarp(mac: bytes) -> bytes:
    return b"\xff" * 6 + mac + bytes.fromhex("8035 0001 0800 06 04 0003") + (mac + bytes(4)) * 2 + bytes(18)


def relay(nic: int, tap: int, orders: int, seconds: float) -> None:
    """Until an order waits, or the time is up."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        ready = select.select([nic, tap, orders], [], [], 0.01)[0]
        if orders in ready:
            return
        for source in ready:
            with contextlib.suppress(OSError):
                send(tap if source == nic else nic, os.read(source, 1 << 16))


def main(lab: pathlib.Path, guest: str, name: str, mac: bytes) -> None:
    nic, orders = open_tap(guest, "eth0"), os.open(lab / f"{guest}.orders", os.O_RDWR)
    taps: list[int] = []
    while True:
        match os.read(orders, 100).decode().split():
            case ["open", host]:
                taps.append(open_tap(host, name))
            case _:
                time.sleep(PAUSE)
                send(taps[-1], rarp(mac))
                relay(nic, taps[-1], orders, LINGER)
                while len(taps) > 1:
                    os.close(taps.pop(0))
        (lab / f"{guest}.done").write_text("")
        relay(nic, taps[0], orders, float("inf"))


main(pathlib.Path(sys.argv[1]), sys.argv[2], sys.argv[3], bytes.fromhex(sys.argv[4].replace(":", "")))
