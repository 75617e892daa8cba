"""Builds the same cloud on Baryon and on Neutron, and compares their northbound databases.

A database becomes a set of facts, each a path from a switch, router or group down to one value.
"""

import json
import re
import subprocess
import time

from northbound_deliberate import case_of
from scenario import REQUESTS

ROOTS = ["Logical_Switch", "Logical_Router", "Port_Group", "Address_Set"]
# What tells apart the members of a list, in the tables whose names do not.
KEYS = {
    "ACL": ["direction", "match"],
    "NAT": ["type", "logical_ip"],
    "QoS": ["direction"],
    "Logical_Router_Static_Route": ["ip_prefix"],
    "Gateway_Chassis": ["chassis_name"],
    "HA_Chassis": ["chassis_name"],
    "HA_Chassis_Group": [],
}
UUID = re.compile(r"[0-9a-f]{8}([-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32}")
GENERATED_MAC = re.compile(r"fa:16:3e(:[0-9a-f]{2}){3}")


def read(address):
    def client(*words):
        return json.loads(subprocess.check_output(["ovsdb-client", words[0], address, *words[1:]]))

    tables = list(client("get-schema", "OVN_Northbound")["tables"])
    selects = [{"op": "select", "table": table, "where": []} for table in tables]
    answers = client("transact", json.dumps(["OVN_Northbound", *selects]))
    found = zip(tables, answers, strict=True)
    return {row["_uuid"][1]: (table, row) for table, answer in found for row in answer["rows"]}


class Facts(set):
    def __init__(self, rows, handles):
        self.rows, self.handles = rows, handles
        for id, (table, row) in rows.items():
            if table in ROOTS and "@" in self.text(row["name"]):
                self.add_row(table, id)
            elif table == "NB_Global":
                self.add_value("NB_Global/options", row["options"])

    def text(self, value):
        text = UUID.sub(lambda id: self.handles.get(id[0].replace("_", "-"), "<id>"), str(value))
        return GENERATED_MAC.sub("<mac>", text)

    def add_row(self, path, id):
        table, row = self.rows[id]
        path += f"[{' '.join(self.text(row.get(column, '')) for column in KEYS.get(table, ['name']))}]"
        self.add(path)
        if not (path.startswith("Port_Group") and table == "Logical_Switch_Port"):
            for column, value in row.items():
                if not column.startswith("_") and column not in ("name", "up"):
                    self.add_value(f"{path}/{column}", value)

    def add_value(self, path, value):
        match value:
            case ["set", members]:
                for member in members:
                    self.add_value(path, member)
            case ["map", pairs]:
                for key, member in pairs:
                    self.add_value(f"{path}:{self.text(key)}", member)
            case ["uuid", id]:
                self.add_row(path, id)
            case int() if path.endswith(("/tag", "/tag_request")):
                self.add(f"{path} = <vlan>")
            case _ if value != "":
                self.add(f"{path} = {self.text(value)}")


def build(service):
    for request in REQUESTS:
        answer = service.send(request)
        assert answer.is_success, f"{service.url}: {request}: {answer.summary}"
    for network in ("@public", "@provider", "@private"):
        for port in service.call("admin", "GET", f"ports?network_id={network}").json()["ports"]:
            service.handles.setdefault(port["id"], f"@{port['device_owner']}")
    for rule in service.call("admin", "GET", "security-groups/@web").json()["security_group"][
        "security_group_rules"
    ]:
        service.handles.setdefault(rule["id"], f"@{rule['direction']}")


def settled(service, address):
    """Both write some rows after they have answered."""
    before, deadline = None, time.monotonic() + 60
    while (facts := Facts(read(address), service.handles)) != before or "@forwarder" not in str(facts):
        assert time.monotonic() < deadline, f"{address} does not settle"
        before = facts
        time.sleep(1)
    return facts


def compare(baryon, neutron):
    """Each is a service and its database's address. Returns the differences that are not listed."""
    for service, _ in (baryon, neutron):
        build(service)
    ours, theirs = settled(*baryon), settled(*neutron)
    lines = [f"only in Baryon: {fact}" for fact in ours - theirs]
    lines += [f"only in Neutron: {fact}" for fact in theirs - ours]
    print(f"{len(ours & theirs)} facts of the northbound databases agree")
    return sorted(line for line in lines if not case_of(line))
