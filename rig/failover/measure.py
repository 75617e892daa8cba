"""Measures one event, and prints JSON. It holds both ends: the guest's sockets and the outside's.

measure.py OUTSIDE_ADDRESS READY_FILE

It makes READY_FILE when the event may begin, and takes the end of its input to mean that the event is over.
"""

import asyncio
import contextlib
import ctypes
import json
import os
import pathlib
import resource
import select
import socket
import struct
import sys
import time

CONNECTIONS = 1000
# In seconds: between probes, for traffic to come back, and for a connection's round trip.
INTERVAL, PATIENCE, TIMEOUT = 0.002, 40, 5
# Traffic flows once this many probes in a row are answered.
STEADY = 500

Connection = tuple[socket.socket, socket.socket]


def socket_on(machine: str, kind: socket.SocketKind) -> socket.socket:
    with open(f"/run/netns/lab-{machine}") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    made = socket.socket(type=kind)
    made.settimeout(TIMEOUT)
    return made


class Probes:
    """Numbered datagrams from the guest, which the outside echoes."""

    def __init__(self, address: str) -> None:
        self.guest = socket_on("guest", socket.SOCK_DGRAM)
        self.outside = socket_on("outside", socket.SOCK_DGRAM)
        self.outside.bind((address, 0))
        self.ends = [self.guest, self.outside]
        for end in self.ends:
            end.setblocking(False)
        self.sent, self.answered = list[float](), set[int]()
        self.last_answer = time.monotonic()

    def send_one(self) -> None:
        self.sent.append(time.monotonic())
        send(self.guest, b"%d" % (len(self.sent) - 1), self.outside.getsockname())
        while ready := select.select(self.ends, [], [], max(0, self.sent[-1] + INTERVAL - time.monotonic()))[
            0
        ]:
            if self.outside in ready:
                send(self.outside, *self.outside.recvfrom(64))
            if self.guest in ready:
                self.answered.add(int(self.guest.recv(64)))
                self.last_answer = time.monotonic()

    def send_until_steady(self) -> bool:
        streak, end = 0, time.monotonic() + 2 * PATIENCE
        while streak < STEADY and time.monotonic() < min(end, self.last_answer + PATIENCE):
            self.send_one()
            streak = streak + 1 if len(self.sent) - 1 in self.answered else 0
        return streak == STEADY

    def gap_since(self, first: int) -> float:
        """The longest time over which probes were sent in vain, so a busy machine's delays do not count."""
        answered = sorted(number for number in self.answered if number >= first)
        runs = zip([first - 1, *answered], [*answered, len(self.sent)], strict=True)
        lost = [(before + 1, after - 1) for before, after in runs if after > before + 1]
        return max((self.sent[end] - self.sent[start] + INTERVAL for start, end in lost), default=0)


def send(sender: socket.socket, datagram: bytes, to: tuple[str, int]) -> None:
    """Datagrams that wait for an ARP reply can fill the socket's buffer. One more is then lost."""
    with contextlib.suppress(BlockingIOError):
        sender.sendto(datagram, to)


def connect(server: socket.socket) -> Connection:
    """Each is accepted before the next is made, so the backlog plays no part."""
    client = socket_on("guest", socket.SOCK_STREAM)
    client.connect(server.getsockname())
    ends = client, server.accept()[0]
    for end in ends:
        end.setblocking(False)
        # Closing resets it, so that no FIN is still being repeated during the next event.
        end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    return ends


async def is_alive(first: socket.socket, second: socket.socket) -> bool:
    loop = asyncio.get_running_loop()
    try:
        async with asyncio.timeout(TIMEOUT):
            await loop.sock_sendall(first, b".")
            await loop.sock_sendall(second, await loop.sock_recv(second, 1))
            return await loop.sock_recv(first, 1) == b"."
    except OSError:
        return False


async def count_alive(connections: list[Connection]) -> int:
    """The guest speaks first on one half, and the server on the other."""
    trips = [is_alive(guest, server) for guest, server in connections[::2]]
    trips += [is_alive(server, guest) for guest, server in connections[1::2]]
    return sum(await asyncio.gather(*trips))


def measure(address: str, ready: pathlib.Path) -> dict[str, object]:
    # First, because select() takes only low descriptors.
    probes = Probes(address)
    server = socket_on("outside", socket.SOCK_STREAM)
    server.bind((address, 0))
    server.listen()
    connections = [connect(server) for _ in range(CONNECTIONS)]
    if asyncio.run(count_alive(connections)) < CONNECTIONS or not probes.send_until_steady():
        sys.exit("measure.py: traffic is lost even before the event")

    first = len(probes.sent)
    ready.touch()
    while not select.select([sys.stdin], [], [], 0)[0]:
        probes.send_one()
    is_back = probes.send_until_steady()
    gap = probes.gap_since(first)
    return {
        "gap_ms": round(gap * 1000) if is_back and gap < PATIENCE else None,
        "survived": asyncio.run(count_alive(connections)) / CONNECTIONS,
    }


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (3 * CONNECTIONS, 3 * CONNECTIONS))
    print(json.dumps(measure(sys.argv[1], pathlib.Path(sys.argv[2]))))
