"""Plays one of Neutron's tapes to Baryon, and judges each answer."""

import collections
import itertools
import re

from compare import differences, members, mentions
from deliberate import KEPT_SNAT, NO_ADDRESSES, case_of_value, case_of_verdict
from service import HANDLE

# The kinds of record that quotas' details and IP availability count, directly or by their ports.
COUNTED = {"network", "subnet", "port", "router", "floatingip", "security_group_rule", "trunk"}
# Subnets that agree in these are equally good for a new address.
CHOICE = ["network_id", "ip_version", "segment_id", "service_types", "ipv6_address_mode"]


class Replay:
    """After a difference the two may hold a record differently. Requests about it then no longer count."""

    def __init__(self, name, baryon, tally):
        self.name, self.baryon, self.tally = name, baryon, tally
        # Each record's project.
        self.owners = {}
        # For each rule and port forwarding, the records in which it keeps out its duplicates.
        self.places = {}
        # The record that each RBAC policy shares.
        self.shares = {}
        # For each subnet, what decides whether a port may get its address from there.
        self.subnets = {}
        # Each floating IP's network, and the routers that have had several gateways.
        self.floating, self.multihomed = {}, set()
        # The records that the two hold differently, and the kinds of which one has more than the other.
        self.parted, self.uneven = set(), set()

    def play(self, tape):
        for place, (request, theirs) in enumerate(tape):
            ours = self.baryon.send(request)
            self.part_by_choice(request, ours, theirs)
            if ours.status < 500 and self.concerns_parted(request, ours, theirs):
                self.tally.left_out += 1
            else:
                found = self.judge(request, ours, theirs)
                self.tally.add(f"{self.name}:{place}", request, theirs, found)
                if any(case == NO_ADDRESSES for case, _ in found):
                    self.part_new(request)
                if any(case == KEPT_SNAT for case, _ in found):
                    self.parted.update(request.handles[:1])
            self.learn(request, ours, theirs)
        self.baryon.end_round()

    def judge(self, request, ours, theirs):
        """Each difference, after its case in the docs or None."""

        def may_be_hidden(handle):
            return handle not in self.owners or f"@{request.role}" not in ("@admin", self.owners[handle])

        return [
            (
                case_of_value(request, it)
                if it.path
                else case_of_verdict(request, ours, theirs, may_be_hidden),
                it,
            )
            for it in differences(request, ours, theirs, self.parted)
        ]

    def concerns_parted(self, request, *answers):
        counts = "/details" in request.path or request.kind == "ip_availability"
        counted = COUNTED if counts else {request.kind} if "sort_key" in request.path else set()
        lacks_ids = "fields=" in request.path and "fields=id" not in request.path
        return (
            (lacks_ids and any(re.fullmatch(rf"@{request.kind}\d+", it) for it in self.parted))
            or self.parted.intersection(request.handles + request.names)
            or self.uneven & counted
            or ("default_security_group_rule" in self.uneven and request.kind.startswith("security_group"))
            or ("subnet" in self.uneven and request.kind == "floatingip_pool")
            or self.leads_to_parted(request, answers)
        )

    def leads_to_parted(self, request, answers):
        """Whether only one of the two shows the record with a link to one that has parted."""
        ours, theirs = (members(it.body).get(request.kind) for it in answers)
        return ours and theirs and any(mentions(ours, {it}) != mentions(theirs, {it}) for it in self.parted)

    def part_by_choice(self, request, ours, theirs):
        """Where a request leaves several subnets to choose from, the two may each take another."""
        if request.method == "GET" or not (ours.is_success and theirs.is_success):
            return
        ours, theirs = (collections.Counter(re.findall(r"@subnet\d+", str(it.body))) for it in (ours, theirs))
        for pair in itertools.product(ours - theirs, theirs - ours):
            if self.subnets.get(pair[0], ()) == self.subnets.get(pair[1]):
                self.parted.update(pair, request.names or request.handles[:1])
                self.uneven.add("port")

    def part_new(self, request):
        self.parted.update(request.names)
        self.uneven.add(request.kind)

    def learn(self, request, ours, theirs):
        if theirs.is_success:
            self.follow(request)
            if subnet := members(theirs.body).get("subnet") if request.method != "GET" else None:
                self.subnets[subnet["id"]] = [subnet.get(name) for name in CHOICE]
        if request.method == "GET":
            return
        self.part_by_neutrons_faults(request, theirs)
        if request.names and ours.is_success and not theirs.is_success:
            self.baryon.take_back(request)
        elif request.names and (
            ours.is_success != theirs.is_success or self.leads_to_parted(request, (ours, theirs))
        ):
            self.part_new(request)
            self.parted.update(self.places.get(request.names[0], request.handles * (request.kind == "trunk")))
        elif ours.is_success != theirs.is_success:
            self.part_changed(request, theirs)

    def part_by_neutrons_faults(self, request, theirs):
        """docs/api.md lists what Neutron loses when it keeps a network, or takes one of several gateways."""
        if (request.method, request.kind, theirs.status) == ("DELETE", "network", 409):
            lost = [ip for ip, network in self.floating.items() if network in request.handles]
            self.parted.update(lost)
            self.uneven.update("floatingip" for _ in lost)
        # It can fail after it has made the subnet.
        if (request.method, request.kind, theirs.status) == ("POST", "subnet", 500):
            self.parted.update(request.handles)
            self.uneven.add("subnet")
        if request.kind.endswith("_external_gateways") and theirs.is_success:
            router = request.handles[0]
            if router in self.multihomed:
                self.parted.add(router)
                self.uneven.add("port")
            elif len(theirs.body["router"]["external_gateways"]) > 1:
                self.multihomed.add(router)

    def follow(self, request):
        """docs/api.md lists each way in which a request that succeeds on both can part them."""
        self.owners |= dict.fromkeys(request.names, request.project)
        if request.names and request.kind in ("security_group_rule", "port_forwarding"):
            self.places[request.names[0]] = request.handles[
                : 1 if request.kind == "security_group_rule" else 2
            ]
        if request.kind == "subnet" and str(request.attributes.get("cidr")).endswith("/127"):
            self.parted.update(request.handles)
        if request.kind == "rbac_policy":
            self.shares |= dict.fromkeys(request.names, request.attributes.get("object_id"))
        if request.kind == "floatingip":
            self.floating |= dict.fromkeys(request.names, request.attributes.get("floating_network_id"))
        if request.method == "DELETE" and request.kind != "tags":
            self.owners.pop(request.path.rpartition("/")[2], None)
        if request.kind == "add_router_interface" and "port_id" in request.body:
            self.parted.add(request.body["port_id"])
        if (
            request.kind == "subnet"
            and request.names
            and self.owners.get(request.attributes["network_id"]) != request.project
        ):
            self.part_new(request)

    def part_changed(self, request, theirs):
        last = request.path.rpartition("/")[2]
        changed = [last] if last.startswith("@") else request.handles
        self.parted.update(it for it in changed if not it.startswith("@agent"))
        self.parted.update(self.shares[it] for it in changed if it in self.shares)
        if policy := request.attributes.get("qos_policy_id"):
            self.parted.update(HANDLE.findall(str(policy)))
        if request.method == "DELETE":
            self.uneven.add(request.kind)
            self.parted.update(self.places.get(last, ()))
        elif request.kind == "port":
            self.parted.update(re.findall(r"@router\d+", str(theirs.body)))
