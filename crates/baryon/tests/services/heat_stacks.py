"""Has Heat create, update, check and delete stacks with every OS::Neutron:: type that it offers."""

import os
import sys
import time
import traceback
from pathlib import Path

import heat_server
import yaml
from cloud import DRIVERS, admin, member
from heatclient.client import Client

# Heat offers these without looking for the extension that they need.
UNCHECKED_TYPES = {
    "OS::Neutron::MeteringLabel": "metering",
    "OS::Neutron::MeteringRule": "metering",
    "OS::Neutron::NetworkGateway": "network-gateway",
    "OS::Neutron::FlowClassifier": "flow_classifier",
    "OS::Neutron::PortPair": "sfc",
}
# A back end that only routes does not advertise these.
LACKING = {"OS::Neutron::Trunk", "OS::Neutron::QoSMinimumPacketRateRule"} if DRIVERS == "routed" else set()
COLLECTIONS = """networks subnets subnetpools segments ports routers floatingips security-groups
    security-group-rules qos/policies rbac-policies address-scopes trunks""".split()


class Stack:
    def __init__(self, url, user, name):
        self.heat = Client("1", endpoint_override=f"{url}/{user.project}", session=user.session)
        self.template = yaml.safe_load((Path(__file__).parent / "stacks" / f"{name}.yaml").read_text())
        resources = self.template["resources"].items()
        self.template["resources"] = {name: it for name, it in resources if it["type"] not in LACKING}
        self.types = {it["type"] for it in self.template["resources"].values()}
        self.name = name

    def create(self):
        made = self.heat.stacks.create(
            stack_name=self.name, template=self.template, parameters={"updated": False}
        )
        self.id = f"{self.name}/{made['stack']['id']}"
        self.wait_for("CREATE")

    def update(self):
        """Returns the types of the resources that it changed, added or replaced."""
        *_, last = self.heat.events.list(self.id, sort_dir="asc")
        self.heat.stacks.update(self.id, template=self.template, parameters={"updated": True})
        self.wait_for("UPDATE")
        names = {it.resource_name for it in self.heat.events.list(self.id, sort_dir="asc", marker=last.id)}
        return {it["type"] for name, it in self.template["resources"].items() if name in names}

    def check(self):
        self.heat.actions.check(self.id)
        self.wait_for("CHECK")

    def delete(self):
        self.heat.stacks.delete(self.id)
        self.wait_for("DELETE")

    def wait_for(self, action):
        deadline = time.monotonic() + 300
        while (stack := self.heat.stacks.get(self.id)).stack_status != f"{action}_COMPLETE":
            is_going = stack.status != "FAILED" and time.monotonic() < deadline
            assert is_going, f"the {self.name}'s stack is {stack.stack_status}: {stack.stack_status_reason}"
            time.sleep(0.5)


def offered_types(heat):
    extensions = {it["alias"] for it in admin.get("extensions")}
    unusable = {name for name, extension in UNCHECKED_TYPES.items() if extension not in extensions}
    return {it.resource_type for it in heat.resource_types.list(filters={"name": "OS::Neutron::"})} - unusable


def all_records():
    """Each project has its default security group by now: asking for its groups makes it."""
    member.get("security-groups")
    return {(name, record["id"]) for name in COLLECTIONS for record in admin.get(name)}


def operators_changes():
    """For each thing that the update changes: what Baryon has, what it should have before, and what after."""
    public, pool = admin.named("networks", "public"), admin.named("subnetpools", "pool")
    slow, reserved = admin.named("qos/policies", "slow"), admin.named("qos/policies", "reserved")
    rules = {rule["type"]: rule for rule in slow["rules"] + reserved["rules"]}
    (grant,) = admin.get(f"rbac-policies?object_id={reserved['id']}")
    yield public["tags"], ["old"], ["new"]
    yield public["dns_domain"], "", "public.test."
    yield admin.named("segments", "rack")["description"], "old", "new"
    yield sorted(pool["prefixes"]), ["10.8.0.0/16"], ["10.10.0.0/16", "10.8.0.0/16"]
    yield int(pool["default_prefixlen"]), 24, 25
    yield slow["description"], "old", "new"
    yield rules["bandwidth_limit"]["max_kbps"], 1000, 2000
    yield rules["bandwidth_limit"]["direction"], "egress", "ingress"
    yield rules["dscp_marking"]["dscp_mark"], 8, 16
    yield rules["minimum_bandwidth"]["min_kbps"], 100, 200
    yield admin.get(f"address-scopes/{pool['address_scope_id']}")["name"], "old", "new"
    if not LACKING:
        yield rules["minimum_packet_rate"]["min_kpps"], 10, 20
        yield [it["segmentation_id"] for it in admin.named("trunks", "trunk")["sub_ports"]], [5], [6]
    yield grant["target_tenant"], admin.project, "*"
    yield admin.get(f"quotas/{member.project}")["network"], 7, 8


def members_changes():
    def each(key, records):
        return sorted(record[key] for record in records)

    def last_ports(group):
        return each(
            "port_range_max", member.get(f"security-group-rules?security_group_id={group}&protocol=tcp")
        )

    net, subnet = member.named("networks", "web"), member.named("subnets", "web")
    slow = member.named("qos/policies", "slow")["id"]
    yield net["mtu"], 1400, 1300
    yield net["qos_policy_id"], None, slow
    yield each("end", subnet["allocation_pools"]), ["10.0.0.200"], ["10.0.0.250"]
    yield subnet["dns_nameservers"], [], ["192.0.2.53"]
    yield each("destination", subnet["host_routes"]), ["10.7.0.0/16"], []
    yield member.named("subnets", "web6")["tags"], ["old"], ["new"]

    web, spare, default = (member.named("security-groups", name) for name in ("web", "spare", "default"))
    yield last_ports(web["id"]), [80], [81]
    yield last_ports(spare["id"]), [22], [23]
    yield spare["stateful"], True, False

    first, (replaced,) = member.named("ports", "first"), member.get("ports?fixed_ips=ip_address=10.0.0.13")
    yield first["security_groups"], [web["id"]], [default["id"]]
    yield each("ip_address", first["allowed_address_pairs"]), [], ["10.0.0.99"]
    yield first["dns_name"], "old", "new"
    yield first["qos_policy_id"], slow, None
    yield replaced["mac_address"], "02:00:00:00:00:01", "02:00:00:00:00:02"

    edge, back = member.named("routers", "edge"), member.named("routers", "back")
    interfaces = member.get(f"ports?device_id={edge['id']}&network_id={net['id']}")
    yield edge["tags"], ["old"], ["new"]
    yield back["external_gateway_info"] is None, False, True
    yield len(interfaces), 1, 2
    yield each("destination", edge["routes"]), ["10.91.0.0/16"], ["10.92.0.0/16"]
    yield each("destination", back["routes"]), ["10.93.0.0/16"], ["10.94.0.0/16"]

    floating = {it["description"]: it for it in member.get("floatingips")}
    yield floating["direct"]["port_id"], first["id"], None
    yield floating["associated"]["fixed_ip_address"], "10.0.0.14", "10.0.0.15"
    yield each("external_port", floating["forwarded"]["port_forwardings"]), [2222], [2223]


def expect_changes(updated):
    for changes in operators_changes(), members_changes():
        for actual, before, after in changes:
            wanted = after if updated else before
            assert actual == wanted, (
                f"line {changes.gi_frame.f_lineno}: expected {wanted}, and found {actual}"
            )


def main():
    url = heat_server.start()
    stacks = operators, members = Stack(url, admin, "operator"), Stack(url, member, "member")
    offered, used = offered_types(operators.heat), operators.types | members.types
    assert offered == used, f"the templates and Heat's list differ in {sorted(offered ^ used)}"
    records = all_records()

    for stack in stacks:
        stack.create()
    expect_changes(updated=False)
    untouched = offered - operators.update() - members.update()
    assert not untouched, f"the update changes no {sorted(untouched)}"
    expect_changes(updated=True)
    for stack in reversed(stacks):
        stack.check()
        stack.delete()
    assert all_records() == records, f"the delete left {sorted(all_records() ^ records)}"
    print(f"Heat on {DRIVERS}: created, updated, checked and deleted all {len(offered)} types that it offers")


if __name__ == "__main__":
    # Heat's threads would keep the process alive.
    try:
        main()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    sys.stdout.flush()
    os._exit(0)
