"""Runs of requests that build on each other, which single requests at random would seldom come to.

What a story leaves behind is then among the newest records, so the requests after it go on from there.
"""

from urllib.parse import urlencode

from queries import THIS_ROUND, filter_value
from resources import KINDS, SHAREABLE, object_type
from service import Request
from values import SMALLEST_PREFIXES, SUBNETS, UNUSUAL_SUBNETS, routes, subnet, subport

GUEST = {"device_owner": "compute:nova", "binding:host_id": "compute-1"}
GATEWAY = {"network_id": "@network0"}
OUTSIDE = subnet("198.51.100.0/24", "198.51.100.100", "198.51.100.200")
POOL = {"name": "a", "prefixes": ["10.9.0.0/16"], "default_prefixlen": 24}
# How a project comes to use what is shared with it.
USES = {
    "network": lambda it: ("port", {"network_id": it}),
    "security_group": lambda it: ("port", {"network_id": "@network1", "security_groups": [it]}),
    "address_group": lambda it: (
        "security_group_rule",
        {"security_group_id": "@security_group0", "direction": "ingress", "remote_address_group_id": it},
    ),
    "policy": lambda it: ("network", {"qos_policy_id": it}),
    "address_scope": lambda it: ("subnetpool", POOL | {"address_scope_id": it}),
    "subnetpool": lambda it: ("subnet", {"network_id": "@network", "ip_version": 4, "subnetpool_id": it}),
}


def call(role, path, body, method="PUT"):
    return Request(role, method, path, body, path.rpartition("/")[2])


def show(role, kind, handle):
    return Request(role, "GET", f"{KINDS[kind].path}/{handle}", kind=kind)


def update(role, kind, handle, body):
    return Request(role, "PUT", f"{KINDS[kind].path}/{handle}", {kind: body}, kind)


def delete(role, kind, handle):
    return Request(role, "DELETE", f"{KINDS[kind].path}/{handle}", kind=kind)


class Stories:
    def __init__(self, records):
        self.records, self.random, self.untold = records, records.random, []

    def next(self):
        """Each is told once before any is told again."""
        if not self.untold:
            self.untold = [self.sharing, self.searching] * 2 + [
                self.closing,
                self.trunk,
                self.gateways,
                self.qos,
            ]
            self.untold += [self.several_subnets, self.small_subnet, self.routed_network]
            self.untold += [self.address_scope, self.segment_range]
            self.random.shuffle(self.untold)
        return self.untold.pop()()

    def some(self, *requests):
        return self.random.sample(requests, self.random.randint(2, min(4, len(requests))))

    def make(self, role, kind, body, path=None):
        handle = self.records.new_handle(kind)
        yield Request(role, "POST", path or KINDS[kind].path, {kind: body}, kind, [handle])
        return handle

    def find(self, role, kind, query):
        handle = self.records.new_handle(kind)
        yield Request(role, "GET", f"{KINDS[kind].path}?{query}", None, kind, [handle])
        return handle

    def network(self, role, *subnets, **attributes):
        handles = [(yield from self.make(role, "network", attributes))]
        for body in subnets:
            handles.append((yield from self.make(role, "subnet", body | {"network_id": handles[0]})))
        return handles

    def set_up(self):
        for request in self.fixtures():
            self.records.fixtures.update(request.names)
            yield request
        yield from self.make("admin", "subnetpool", POOL | {"shared": True, "is_default": True})
        yield from self.find("member", "security_group", "name=default&project_id=@member")
        yield from self.make("admin", "policy", {})
        yield Request("admin", "PUT", "quotas/@admin", {"quota": {"rbac_policy": 100}}, "quota")

    def fixtures(self):
        public = subnet("203.0.113.0/24", "203.0.113.100", "203.0.113.200")
        yield from self.network("admin", public, **{"router:external": True, "is_default": True})
        wildcard = yield from self.find("admin", "rbac_policy", "object_id=@network0")
        yield delete("admin", "rbac_policy", wildcard)  # It must stay, even while nobody uses it.
        yield from self.network("member", SUBNETS[0])
        for address in ("10.0.1.30", "10.0.1.31"):
            yield from self.make(
                "member", "port", {"network_id": "@network1", "fixed_ips": [{"ip_address": address}]}
            )
        yield from self.make("member", "router", {"external_gateway_info": GATEWAY})
        yield call("member", "routers/@router0/add_router_interface", {"subnet_id": "@subnet1"})
        yield from self.make("member", "floatingip", {"floating_network_id": "@network0"})
        yield from self.make("admin", "port", {"network_id": "@network1"} | GUEST)
        yield from self.find("admin", "agent", "host=compute-1")

    def sharing(self):
        kind, target = self.random.choice([*SHAREABLE, "policy"]), self.random.choice(["@member", "*"])
        shared = yield from self.make("admin", kind, KINDS[kind].bases[0])
        grant = {"object_type": object_type(kind), "object_id": shared, "action": "access_as_shared"}
        policy = yield from self.make("admin", "rbac_policy", grant | {"target_tenant": target})
        if kind == "subnetpool":
            yield from self.make("member", "network", {})
        yield from self.make("member", *self.records.filled("member", USES[kind](shared)))
        yield from self.some(
            show("member", kind, shared),
            update(
                "admin",
                "rbac_policy",
                policy,
                {"target_tenant": self.random.choice(["@admin", "@member", "*"])},
            ),
            update("admin", kind, shared, {"shared": False}),
            delete("admin", kind, shared),
        )[:2]
        yield delete("admin", "rbac_policy", policy)

    def closing(self):
        network, _ = yield from self.network("admin", OUTSIDE, **{"router:external": True})
        wildcard = yield from self.find("admin", "rbac_policy", f"object_id={network}")
        uses = [
            ("router", {"external_gateway_info": {"network_id": network}}),
            ("floatingip", {"floating_network_id": network}),
        ]
        yield from self.make("member", *self.random.choice(uses))
        grant = {"object_type": "network", "object_id": network, "action": "access_as_external"}
        yield from self.make(
            "admin", "rbac_policy", grant | {"target_tenant": self.random.choice(["@admin", "@member"])}
        )
        yield from self.some(
            delete("admin", "rbac_policy", wildcard),
            update("admin", "rbac_policy", wildcard, {"target_tenant": "@service"}),
            update("admin", "network", network, {"router:external": False}),
            show("member", "network", network),
        )

    def searching(self):
        resource = KINDS[self.random.choice(["port", "port", "network", "subnet", "security_group_rule"])]
        for name in sorted(set(resource.filters)):
            query = urlencode(
                [*THIS_ROUND, (name, filter_value(self.records, resource, name)), ("fields", "id")], safe="@"
            )
            yield Request(
                "admin", "GET", self.records.filled("admin", f"{resource.path}?{query}"), kind=resource.kind
            )

    def several_subnets(self):
        bodies = [
            SUBNETS[0],
            self.random.choice(SUBNETS[4:]),
            self.random.choice(SUBNETS[1:] + UNUSUAL_SUBNETS),
        ]
        bodies[1] = bodies[1] | {"dns_nameservers": ["2001:DB8:0::53"]}
        network, *subnets = yield from self.network("member", *bodies)

        def fixed_ips(count):
            return {"fixed_ips": [{"subnet_id": it} for it in self.random.sample(subnets, count)]}

        port = yield from self.make("member", "port", {"network_id": network} | fixed_ips(1))
        yield from self.make(
            "member", "port", {"network_id": network} | self.random.choice([{}, fixed_ips(2)])
        )
        yield from self.some(
            *[update("member", "port", port, fixed_ips(count)) for count in (0, 1, 2)],
            update("member", "port", port, {"mac_address": "02:00:00:00:00:02"}),
            delete("member", "subnet", self.random.choice(subnets)),
        )

    def small_subnet(self):
        options = [{"enable_dhcp": False}] * 2 + [{"enable_dhcp": False, "gateway_ip": None}] * 2 + [{}]
        bodies = [subnet(self.random.choice(SMALLEST_PREFIXES), **self.random.choice(options))]
        network, _ = yield from self.network("member", *bodies)
        for _ in range(self.random.randint(1, 3)):
            yield from self.make("member", "port", {"network_id": network})
        yield Request("admin", "GET", f"network-ip-availabilities/{network}", kind="ip_availability")

    def trunk(self):
        ports = []
        for network in self.records.filled("member", ["@network1", "@network1", "@network"]):
            ports.append((yield from self.make("member", "port", {"network_id": network})))
        parent, first, second = ports
        trunk = yield from self.make(
            "member", "trunk", {"port_id": parent, "sub_ports": [subport(first, 100)]}
        )
        more = subport(self.random.choice([second] * 3 + ports), self.random.choice([100, 101, 101]))
        yield call("member", f"trunks/{trunk}/add_subports", {"sub_ports": [more]})
        yield from self.some(
            update("admin", "port", self.random.choice([parent, parent, first]), GUEST),
            update("member", "trunk", trunk, {"admin_state_up": False}),
            call("member", f"trunks/{trunk}/remove_subports", {"sub_ports": [{"port_id": first}]}),
            delete("member", "port", self.random.choice(ports)),
            delete("member", "trunk", trunk),
        )
        yield show(self.random.choice(["admin", "member"]), "port", self.random.choice(ports))

    def address_scope(self):
        scope = yield from self.make("member", "address_scope", {"ip_version": 4})
        pool = yield from self.make("member", "subnetpool", POOL | {"address_scope_id": scope})
        network, _ = yield from self.network("member", {"ip_version": 4, "subnetpool_id": pool})
        other, _ = yield from self.network("member", self.random.choice([SUBNETS[1], SUBNETS[3]]))
        prefixes = {"prefixes": [self.random.choice(["10.9.0.0/24", "10.9.4.0/24", "10.0.0.0/16"])]}
        yield call("member", f"subnetpools/{pool}/onboard_network_subnets", {"network_id": other})
        yield from self.some(
            call("member", f"subnetpools/{pool}/add_prefixes", prefixes),
            call("member", f"subnetpools/{pool}/remove_prefixes", prefixes),
            update("member", "subnetpool", pool, {"address_scope_id": None}),
            delete("member", "address_scope", scope),
        )
        yield show("member", "network", self.random.choice([network, other]))

    def gateways(self):
        role = self.random.choice(["admin", "member"])
        network, _ = yield from self.network("admin", OUTSIDE, **{"router:external": True})
        router = yield from self.make(role, "router", {"external_gateway_info": GATEWAY})
        second = {"network_id": network}

        def change(verb, *gateways):
            return call(
                role,
                f"routers/{router}/{verb}_external_gateways",
                {"router": {"external_gateways": gateways}},
            )

        yield change("add", second)
        twice = routes(("10.30.0.0/16", "198.51.100.7")) * self.random.randint(1, 2)
        yield from self.some(
            change("remove", self.random.choice([GATEWAY, second])),
            change("update", *self.random.sample([GATEWAY, second], self.random.randint(1, 2))),
            update(
                role, "router", router, {"external_gateway_info": self.random.choice([None, GATEWAY, second])}
            ),
            update(role, "router", router, {"enable_default_route_ecmp": True}),
            call(role, f"routers/{router}/add_extraroutes", {"router": {"routes": twice}}),
        )

    def qos(self):
        policy = yield from self.make("admin", "policy", {"shared": True})
        rules = [it for it in KINDS.values() if "@policy" in it.path]
        for rule in self.random.sample(rules, 2):
            yield from self.make("admin", rule.kind, rule.bases[0], rule.path.replace("@policy", policy))
        use = {"qos_policy_id": policy}
        yield from self.random.choice(
            [
                self.make("member", "floatingip", {"floating_network_id": "@network0"} | use),
                self.make("member", "router", {"external_gateway_info": GATEWAY | use}),
                self.make("admin", "port", {"network_id": "@network1"} | GUEST | use),
            ]
        )
        yield from self.some(
            update("admin", "policy", policy, {"shared": False}), delete("admin", "policy", policy)
        )

    def segment_range(self):
        first = self.random.randrange(200, 4000, 10)
        ids = {"network_type": "vlan", "physical_network": "@ranged", "minimum": first, "maximum": first + 2}
        owner = self.random.choice([{}, {"shared": False, "project_id": "@member"}])
        kind = "network_segment_range"
        handle = yield from self.make("admin", kind, ids | owner)
        provider = {"provider:network_type": "vlan", "provider:physical_network": "@ranged"}
        network = yield from self.make("admin", "network", provider | {"provider:segmentation_id": first})
        yield from self.some(
            show("admin", kind, handle),
            update(
                "admin", kind, handle, self.random.choice([{"minimum": first + 1}, {"maximum": first + 5}])
            ),
            update("admin", "network", network, {"provider:segmentation_id": first + 1}),
            delete("admin", kind, handle),
        )

    def routed_network(self):
        network = yield from self.make("admin", "network", {})
        first = yield from self.find("admin", "segment", f"network_id={network}")
        vlan = {"network_id": network, "network_type": "vlan", "physical_network": "physnet1"}
        second = yield from self.make("admin", "segment", vlan)
        subnets = []
        for body, segment in zip(SUBNETS, (first, second), strict=False):
            subnets.append(
                (
                    yield from self.make(
                        "admin", "subnet", body | {"network_id": network, "segment_id": segment}
                    )
                )
            )
        yield from self.make("admin", "port", {"network_id": network})
        yield from self.some(
            show("admin", "subnet", subnets[0]),
            delete("admin", "subnet", subnets[1]),
            delete("admin", "segment", second),
            show("admin", "network", network),
        )
