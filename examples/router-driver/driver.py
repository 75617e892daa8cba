#!/usr/bin/env python3
"""A router driver for Baryon that prints each event as a line of JSON.

Copy it and put your own work in `handle`. docs/protocol.md describes the stream and its items.

    BARYON_TOKEN=... driver.py http://controller:9696 /var/lib/my-driver/state.json
"""

import argparse
import json
import logging
import os
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import Any, Literal

Json = dict[str, Any]
Action = Literal["create", "update", "delete"]

# What a kind depends on comes before it. Deletions go the other way.
KINDS = ["router", "interface", "gateway", "floating_ip"]
# The server is never silent for more than 5 seconds.
TIMEOUT = 15


def handle(action: Action, item: Json) -> None:
    """Does the work. An event can come twice after a crash. Raising fails the router, until a retry works."""
    if action != "delete" and item["kind"] == "router" and item["routes"]:
        raise ValueError("this driver cannot do extra routes")
    print(json.dumps({"action": action, **item}), flush=True)


def key(item: Json) -> str:
    return f"{item['kind']}/{item['id']}"


def events(done: dict[str, Json], wanted: dict[str, Json]) -> Iterator[tuple[Action, Json]]:
    """What turns `done` into `wanted`. Comparing is how a driver learns what it missed."""

    def in_order(items: dict[str, Json]) -> list[Json]:
        return sorted(items.values(), key=lambda item: KINDS.index(item["kind"]))

    for item in reversed(in_order(done)):
        if key(item) not in wanted:
            yield "delete", item
    for item in in_order(wanted):
        if done.get(key(item)) != item:
            yield ("update" if key(item) in done else "create"), item


@dataclass
class Memory:
    """What has been handled. It outlives the process, so no deletion goes unnoticed."""

    epoch: str = ""
    revision: int = 0
    items: dict[str, Json] = field(default_factory=dict)


class Driver:
    def __init__(self, url: str, token: str, state: Path) -> None:
        self.url, self.token, self.state = url.rstrip("/"), token, state
        self.memory = Memory(**json.loads(state.read_text())) if state.exists() else Memory()

    def post(self, call: str, body: Json) -> HTTPResponse:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        url = f"{self.url}/baryon/driver/{call}"
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        response: HTTPResponse = urllib.request.urlopen(request, timeout=TIMEOUT)
        return response

    def watch(self) -> None:
        """Follows one stream to its end. Each starts with the whole plan."""
        wanted: dict[str, Json] = {}
        synced, epoch, revision = False, "", 0
        reported: Json = {}
        with self.post("watch", {"versions": [1], "release": "0.2.0"}) as stream:
            for message in map(json.loads, stream):
                revision = message.get("revision", revision)
                if message["type"] == "welcome":
                    epoch = message["epoch"]
                    if epoch == self.memory.epoch and revision < self.memory.revision:
                        raise ValueError("the server is behind this driver")
                elif message["type"] == "batch":
                    for deleted in message["delete"]:
                        wanted.pop(key(deleted), None)
                    wanted |= {key(item): item for item in message["put"] if item["kind"] in KINDS}
                # Before `synced` the plan is partial, and would look like deletions.
                synced = synced or message["type"] == "synced"
                if synced:
                    self.memory.epoch, self.memory.revision = epoch, revision
                    report = {"revision": revision, "routers": self.converge(wanted)}
                    if report != reported:
                        self.post("report", report).close()
                        reported = report

    def converge(self, wanted: dict[str, Json]) -> list[Json]:
        """Handles what is outstanding, and returns each router's state."""
        done = self.memory.items
        states = {item["id"]: {"state": "active"} for item in wanted.values() if item["kind"] == "router"}
        outstanding = list(events(done, wanted))
        for action, item in outstanding:
            try:
                handle(action, item)
            except Exception as error:
                logging.exception("cannot %s %s", action, key(item))
                states[item.get("router_id", item["id"])] = {"state": "failed", "reason": str(error)}
            else:
                if action == "delete":
                    del done[key(item)]
                else:
                    done[key(item)] = item
        if outstanding:
            self.save()
        return [{"id": router, **state} for router, state in states.items()]

    def save(self) -> None:
        draft = self.state.with_suffix(".new")
        with draft.open("w") as file:
            json.dump(asdict(self.memory), file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.state)


def main() -> None:
    parser = argparse.ArgumentParser(description="An example of a router driver for Baryon.")
    parser.add_argument("url", help="the server, such as http://controller:9696")
    parser.add_argument("state", type=Path, help="a file in which to remember what has been handled")
    arguments = parser.parse_args()
    token = os.environ.get("BARYON_TOKEN")
    if not token:
        parser.error("set BARYON_TOKEN to this driver's token")
    driver = Driver(arguments.url, token, arguments.state)
    while True:
        try:
            driver.watch()
        except urllib.error.HTTPError as error:
            logging.error("the server refused: %s", error.read().decode(errors="replace"))
        except (OSError, HTTPException, ValueError) as error:
            logging.warning("lost the stream: %s", error)
        time.sleep(1)


if __name__ == "__main__":
    main()
