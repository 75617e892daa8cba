#!/usr/bin/env python3
"""A mechanism driver for Baryon that stands for top-of-rack switches.

It binds a VXLAN network as far as each host's rack, and hands on a VLAN there for the host's own driver.
Copy it and put your own work in `answer` and `configure`. docs/protocol.md describes the items.

    BARYON_TOKEN=... driver.py http://controller:9696 compute-1=rack1 compute-2=rack2
"""

import json
import logging
import os
import sys
import time
from http.client import HTTPException
from typing import Any
from urllib.request import Request, urlopen

Json = dict[str, Any]


def answer(question: Json, racks: dict[str, str]) -> Json:
    """Only decides. A binding may yet fail at the next level, so nothing is built here."""
    tunnels = [segment for segment in question["segments"] if segment["type"] == "vxlan"]
    if question["host"] not in racks or not tunnels:
        return {"answer": "refuse", "reason": "it carries only VXLAN networks, to the hosts of its racks"}
    next_segment = {"type": "vlan", "physnet": racks[question["host"]]}
    return {"answer": "hand_on", "segment": tunnels[0], "next": next_segment}


def configure(ports: list[Json]) -> None:
    """Gets all the bound ports after each change, and would make the switches match."""
    bindings = [binding for port in ports for binding in port["bindings"]]
    chains = {json.dumps([level["segment"] for level in binding["levels"]]) for binding in bindings}
    print(f"joining {', '.join(sorted(chains)) or 'nothing'}", flush=True)


def follow(url: str, token: str, racks: dict[str, str]) -> None:
    def call(name: str, body: Json) -> Request:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        return Request(f"{url}/baryon/driver/{name}", json.dumps(body).encode(), headers)

    plan: dict[str, dict[str, Json]] = {"question": {}, "port": {}}
    whole = False
    hello = {"versions": [1], "release": "0.2.0", "connectivity": "l2"}
    with urlopen(call("watch", hello), timeout=15) as stream:
        for message in map(json.loads, stream):
            for key in message.get("delete", []):
                plan.get(key["kind"], {}).pop(key["id"], None)
            for item in message.get("put", []):
                plan.get(item["kind"], {})[item["id"]] = item
            whole |= message["type"] == "synced"
            if whole and message["type"] != "keepalive":
                configure(list(plan["port"].values()))
                asked = plan["question"].values()
                answers = [
                    {"id": it["id"], "generation": it["generation"], **answer(it, racks)} for it in asked
                ]
                urlopen(
                    call("report", {"revision": message["revision"], "answers": answers}), timeout=15
                ).close()


def main() -> None:
    token, arguments = os.environ.get("BARYON_TOKEN"), sys.argv[1:]
    if not token or len(arguments) < 2 or not all("=" in pair for pair in arguments[1:]):
        sys.exit("usage: BARYON_TOKEN=... driver.py URL HOST=PHYSNET...")
    racks = dict(pair.split("=", 1) for pair in arguments[1:])
    while True:
        try:
            follow(arguments[0].rstrip("/"), token, racks)
        except (OSError, HTTPException, ValueError) as error:
            logging.warning("lost the stream: %s", error)
        time.sleep(1)


if __name__ == "__main__":
    main()
