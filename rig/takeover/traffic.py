"""The two ends of a lab's traffic. A watcher goes on until DIRECTORY/over exists, and then prints JSON.

traffic.py serve DIRECTORY
traffic.py bridged|routed|closed|stream|idle DIRECTORY ADDRESS
"""

import json
import pathlib
import select
import socket
import sys
import threading
import time

OPEN, CLOSED = 7, 9
INTERVAL = 0.01
# Nothing here outlives this many seconds.
LIMIT = 3600
OVER, END = pathlib.Path(sys.argv[2], "over"), time.monotonic() + LIMIT


def goes_on() -> bool:
    return not OVER.exists() and time.monotonic() < END


def echo_datagrams(port: int) -> None:
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("", port))
    while True:
        server.sendto(*server.recvfrom(64))


def answer(client: socket.socket) -> None:
    """An idle connection's server speaks first, which only the firewall's memory of it lets through."""
    with client:
        while data := client.recv(64):
            while data == b"idle" and goes_on():
                time.sleep(0.1)
            client.sendall(data)


def serve() -> None:
    for port in (OPEN, CLOSED):
        threading.Thread(target=echo_datagrams, args=[port], daemon=True).start()
    server = socket.create_server(("", OPEN))
    server.settimeout(LIMIT)
    while True:
        threading.Thread(target=answer, args=[server.accept()[0]], daemon=True).start()


def probe(address: str, port: int) -> dict[str, object]:
    """A gap is the time over which probes were sent in vain, so a busy machine's delays do not count."""
    sender, sent, answers = socket.socket(type=socket.SOCK_DGRAM), list[float](), list[int]()

    def listen(seconds: float) -> None:
        until = time.monotonic() + seconds
        while select.select([sender], [], [], max(0, until - time.monotonic()))[0]:
            answers.append(int(sender.recv(64)))

    while goes_on():
        sender.sendto(b"%d" % len(sent), (address, port))
        sent.append(time.monotonic())
        listen(INTERVAL)
    listen(1)
    answered = sorted(set(answers))
    runs = zip([-1, *answered], [*answered, len(sent)], strict=True)
    gaps = [(sent[before + 1], sent[after - 1]) for before, after in runs if after > before + 1]
    gap, began = max(((last - first + INTERVAL, first) for first, last in gaps), default=(0, 0))
    lost, duplicates = len(sent) - len(answered), len(answers) - len(answered)
    found: dict[str, object] = {
        "sent": len(sent),
        "lost": lost,
        "gap_ms": round(gap * 1000),
        "duplicates": duplicates,
    }
    if answered and lost:
        at = began + time.time() - time.monotonic()
        found["gap_began_at"] = f"{time.strftime('%T', time.gmtime(at))}.{int(at % 1 * 1000):03}"
    return found


def converse(address: str, word: bytes) -> dict[str, object]:
    try:
        with socket.create_connection((address, OPEN), timeout=30) as server:
            while True:
                server.sendall(word)
                while word == b"idle" and goes_on():
                    time.sleep(0.1)
                if server.recv(64) != word:
                    return {"alive": False}
                if not goes_on():
                    return {"alive": True}
                time.sleep(5 * INTERVAL)
    except OSError as error:
        return {"alive": False, "error": str(error)}


match sys.argv[1]:
    case "serve":
        serve()
    case "stream" | "idle" as kind:
        print(json.dumps(converse(sys.argv[3], kind.encode())))
    case kind:
        print(json.dumps(probe(sys.argv[3], CLOSED if kind == "closed" else OPEN)))
