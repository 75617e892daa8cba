"""The routes that are no plain collection, and what they are tried with."""

import dataclasses

from values import GATEWAYS, SUBPORTS, routes


@dataclasses.dataclass
class Action:
    kind: str
    method: str
    path: str
    bodies: tuple = (None,)
    weight: int = 1
    # Who it is meant for. The others try it less often.
    role: str | None = None


def meant_for(role, *actions):
    return [dataclasses.replace(action, role=role) for action in actions]


def put(path, bodies, weight):
    return Action(path.rpartition("/")[2], "PUT", path, bodies, weight)


def each_wrapped(key, *bodies):
    return [{key: body} for body in bodies]


TAGGED = [
    "network",
    "subnet",
    "subnetpool",
    "port",
    "router",
    "security_group",
    "floatingip",
    "policy",
    "trunk",
]
TAGGINGS = [
    *[("PUT", "tags", {"tags": tags}) for tags in (["b", "a"], ["a", "a"], [], "a", ["x" * 256])],
    ("POST", "tags", {"tags": ["c"]}),
    *[(method, "tags/a", None) for method in ("GET", "PUT", "DELETE")],
    *[(method, "tags", None) for method in ("GET", "DELETE")],
]
INTERFACES = [*[{"subnet_id": "@subnet"}] * 6, *[{"port_id": "@port"}] * 3, {"subnet_id": "wrong"}, {}]
ROUTES = [
    {"router": {"routes": routes(*pairs)}}
    for pairs in (
        [("10.30.0.0/16", "10.0.1.7")],
        [("10.30.0.0/16", "10.0.1.7"), ("10.4.0.0/16", "10.0.1.6")],
        [("10.30.0.0/16", "10.0.1.7")] * 2,
        [("10.30.0.0/16", "10.77.0.1")],
        [("10.30.0.1/16", "10.0.1.7")],
        [],
    )
]
ADDRESSES = each_wrapped(
    "addresses",
    ["10.3.0.1/24"],
    ["10.3.0.0/24", "2001:DB8::/32"],
    ["10.2.0.0/24"],
    ["10.3.0.9"],
    ["wrong"],
    [],
)
PREFIXES = each_wrapped(
    "prefixes",
    ["10.91.0.0/16"],
    ["10.9.0.0/24"],
    ["10.9.128.0/17", "10.8.0.0/16"],
    ["2001:db8::/48"],
    ["wrong"],
    [],
)
GATEWAY_LISTS = [
    {"router": {"external_gateways": gateways}}
    for gateways in ([], {}, GATEWAYS[:1] * 2, GATEWAYS[3:], *[[gateway] for gateway in GATEWAYS])
]
PRIORITIES = [{"ha_chassis_priority": priority} for priority in (5, 100, 40000)]
BINDINGS = each_wrapped(
    "binding", {"host": "compute-2"}, {"host": "compute-2", "vnic_type": "normal"}, {"host": "compute-1"}, {}
)
QUOTAS = each_wrapped(
    "quota",
    {"network": 200, "port": "600"},
    {"subnet": -1},
    {"router": 20},
    {"trunk": 2},
    {"floatingip": 0},
    {"subnetpool": 1, "force": True},
    {"security_group": 100, "check_limit": True},
    {"network": -2},
    {"network": "wrong"},
    {"unknown": 1},
)
ALIASES = {
    "bandwidth_limit": {"max_kbps": 700},
    "dscp_marking": {"dscp_mark": 10},
    "minimum_bandwidth": {"min_kbps": 70},
    "minimum_packet_rate": {"min_kpps": 7},
}

ACTIONS = [
    put("routers/@router/add_router_interface", INTERFACES, 12),
    put("routers/@router/remove_router_interface", INTERFACES, 6),
    put("routers/@router/add_extraroutes", ROUTES, 4),
    put("routers/@router/remove_extraroutes", ROUTES, 3),
    put("address-groups/@address_group/add_addresses", ADDRESSES, 4),
    put("address-groups/@address_group/remove_addresses", ADDRESSES, 3),
    *[
        put(f"routers/@router/{verb}_external_gateways", GATEWAY_LISTS, 3)
        for verb in ("add", "update", "remove")
    ],
    *[put(f"subnetpools/@subnetpool/{verb}_prefixes", PREFIXES, 3) for verb in ("add", "remove")],
    put("subnetpools/@subnetpool/onboard_network_subnets", [*[{"network_id": "@network"}] * 5, {}], 3),
    *[
        put(f"trunks/@trunk/{verb}_subports", each_wrapped("sub_ports", *SUBPORTS), 4)
        for verb in ("add", "remove")
    ],
    Action("get_subports", "GET", "trunks/@trunk/get_subports", weight=2),
    Action("floatingip_pool", "GET", "floatingip-pools"),
    Action("availability_zone", "GET", "availability_zones"),
    Action("service_provider", "GET", "service-providers"),
    Action("extension", "GET", "extensions/unknown"),
    Action("extension", "GET", "extensions", weight=2),
    Action("rule_type", "GET", "qos/rule-types"),
    Action("quota", "GET", "quotas/tenant"),
    *[
        Action("quota", "GET", f"quotas/{project}{part}")
        for project in ("@admin", "@member")
        for part in ("", "/default", "/details")
    ],
    Action("topology", "GET", "auto-allocated-topology/@member?fields=dry-run"),
    Action("topology", "GET", "auto-allocated-topology/@member"),
    Action("topology", "GET", "auto-allocated-topology/@admin?fields=dry-run"),
    Action("topology", "DELETE", "auto-allocated-topology/@member"),
    *meant_for(
        "service",
        Action("binding", "GET", "ports/@port/bindings"),
        Action("binding", "GET", "ports/@port2/bindings", weight=2),
        Action("binding", "POST", "ports/@port2/bindings", BINDINGS, 4),
        Action("binding", "GET", "ports/@port2/bindings/compute-2"),
        Action("binding", "PUT", "ports/@port2/bindings/compute-2/activate", weight=2),
        Action("binding", "DELETE", "ports/@port2/bindings/compute-2"),
    ),
    *meant_for(
        "admin",
        Action("quota", "GET", "quotas"),
        Action("quota", "PUT", "quotas/@member", QUOTAS, 4),
        Action("quota", "DELETE", "quotas/@member", weight=2),
        Action("rule_type", "GET", "qos/rule-types/dscp_marking"),
        Action("rule_type", "GET", "qos/rule-types/bandwidth_limit"),
        Action("rule_type", "GET", "qos/rule-types/minimum_bandwidth"),
        Action("rule_type", "GET", "qos/rule-types?all_rules=true"),
        Action("dhcp_agent", "GET", "networks/@network/dhcp-agents"),
        Action("dhcp_network", "GET", "agents/@agent0/dhcp-networks"),
        Action("l3_agent", "GET", "routers/@router/l3-agents", weight=2),
        Action("l3_router", "POST", "agents/@agent0/l3-routers", [{"router_id": "@router"}], 2),
        Action("l3_router", "PUT", "agents/@agent0/l3-routers/@router", PRIORITIES),
        Action("l3_router", "DELETE", "agents/@agent0/l3-routers/@router"),
        Action("ip_availability", "GET", "network-ip-availabilities/@network", weight=2),
        Action("ip_availability", "GET", "network-ip-availabilities?project_id=@member"),
        Action("ip_availability", "GET", "network-ip-availabilities?project_id=@admin&ip_version=4"),
        Action(
            "flavor_profile",
            "POST",
            "flavors/@flavor/service_profiles",
            [{"service_profile": {"id": "@service_profile"}}],
            3,
        ),
        Action("flavor_profile", "DELETE", "flavors/@flavor/service_profiles/@service_profile"),
        *[
            Action(f"alias_{word}_rule", method, f"qos/alias_{word}_rules/@{word}_rule", [body])
            for word, change in ALIASES.items()
            for method, body in (("GET", None), ("PUT", {f"alias_{word}_rule": change}))
        ],
    ),
]
