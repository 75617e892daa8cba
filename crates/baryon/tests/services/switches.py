"""The mechanism driver `switches`, which stands for the one that sets a real switch's VLANs.

Like that, it binds a bare-metal port whose profile says where it is cabled, and reports it wired.
"""

import json
import threading

import requests
from cloud import admin

HELLO = {"versions": [1], "release": "0.2.0", "connectivity": "l2", "vnic_types": ["baremetal"]}
# When Manila moves a share server, the new binding has no profile.
KNOWN_HOSTS = {"filer-2"}


def answer(question):
    vlans = [segment for segment in question["segments"] if segment["type"] == "vlan"]
    if vlans and (question["profile"].get("local_link_information") or question["host"] in KNOWN_HOSTS):
        return {"answer": "bind", "segment": vlans[0], "vif_type": "other"}
    return {"answer": "refuse", "reason": "it needs a VLAN, and a switch's port in the profile"}


def report_on(message):
    answers, ports = [], []
    for item in message.get("put", []):
        if item["kind"] == "question":
            answers.append({"id": item["id"], "generation": item["generation"], **answer(item)})
        for binding in item.get("bindings", []):
            ports.append({"id": item["id"], "generation": binding["generation"], "state": "wired"})
    return {"revision": message["revision"], "answers": answers, "ports": ports}


def start():
    credential = admin.call(
        "POST", "baryon/credentials", {"credential": {"role": "driver", "name": "switches"}}
    )

    def call(name, body):
        url = f"{admin.network.get_endpoint()}/baryon/driver/{name}"
        headers = {"Authorization": f"Bearer {credential['token']}"}
        response = requests.post(url, json=body, headers=headers, stream=name == "watch", timeout=60)
        response.raise_for_status()
        return response

    def follow(stream):
        for message in map(json.loads, stream.iter_lines(chunk_size=None)):
            if message["type"] in ("batch", "synced"):
                call("report", report_on(message))

    threading.Thread(target=follow, args=[call("watch", HELLO)], daemon=True).start()
