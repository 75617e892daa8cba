"""Each resource, and which of its attributes are tried in creates, updates and filters."""

import dataclasses

from values import (
    BOOLEANS,
    DIRECTION,
    FORWARDING,
    LABELS,
    NETWORK,
    POOL,
    PORT,
    QOS,
    ROUTER,
    RULE,
    SUBNET,
    SUBNETS,
    SUBPORTS,
    UNUSUAL_SUBNETS,
)


@dataclasses.dataclass
class Resource:
    kind: str
    path: str
    weight: int
    # One of these is the base of each creation.
    bases: list
    create: dict
    update: dict
    filters: list
    is_for_admins: bool = False
    has_project: bool = True

    def __post_init__(self):
        self.create = self.update | self.create


def for_operators(kind, *values, path=None, weight=2):
    return Resource(kind, path or f"{kind}s", weight, *values, is_for_admins=True, has_project=False)


def qos_rule(word, base, update):
    return for_operators(
        f"{word}_rule", [base], {}, update, [*update], path=f"qos/policies/@policy/{word}_rules"
    )


def object_type(kind):
    """What an RBAC policy calls it."""
    return "qos_policy" if kind == "policy" else kind


SHAREABLE = ["network", "security_group", "address_group", "policy", "address_scope", "subnetpool"]

RESOURCES = [
    Resource(
        "network",
        "networks",
        8,
        [
            *[{}] * 12,
            {"provider:network_type": "vlan", "provider:physical_network": "physnet1"},
            {"provider:network_type": "flat", "provider:physical_network": "@physnet"},
            {"provider:network_type": "geneve", "provider:segmentation_id": "@vni"},
            {
                "provider:network_type": "flat",
                "provider:physical_network": "@physnet",
                "provider:segmentation_id": 0,
            },
        ],
        {
            "vlan_transparent": BOOLEANS,
            "qinq": BOOLEANS,
            "provider:network_type": ["geneve", "vlan", "flat", "gre"],
            "availability_zone_hints": [[], ["nowhere"]],
            "project_id": ["@member"],
        },
        LABELS | NETWORK,
        [
            "name",
            "shared",
            "mtu",
            "admin_state_up",
            "router:external",
            "tags",
            "not-tags",
            "description",
            "status",
        ],
    ),
    Resource(
        "subnet",
        "subnets",
        12,
        [
            *SUBNETS,
            *UNUSUAL_SUBNETS,
            {"network_id": "@network", "ip_version": 4, "subnetpool_id": "@subnetpool"},
            {"network_id": "@network", "ip_version": 4, "use_default_subnetpool": True, "prefixlen": 26},
        ],
        {"ip_version": [4, "6"], "ipv6_address_mode": ["dhcpv6-stateful"]},
        LABELS | SUBNET,
        [
            "name",
            "network_id",
            "ip_version",
            "enable_dhcp",
            "gateway_ip",
            "cidr",
            "ipv6_ra_mode",
            "subnetpool_id",
        ],
    ),
    Resource(
        "subnetpool",
        "subnetpools",
        3,
        [{"name": "a", "prefixes": ["10.9.0.0/16"], "default_prefixlen": 24}],
        {"shared": [False, True], "is_default": [True]},
        LABELS | POOL,
        ["name", "shared", "address_scope_id", "ip_version"],
    ),
    Resource(
        "address_scope",
        "address-scopes",
        3,
        [{"ip_version": 4}] * 3 + [{"ip_version": 6}],
        {},
        {"name": LABELS["name"], "shared": BOOLEANS},
        ["name", "shared", "ip_version"],
    ),
    Resource(
        "port",
        "ports",
        14,
        [{"network_id": "@network"}],
        {"project_id": ["@member"], "device_profile": [None, "profile"], "propagate_uplink_status": BOOLEANS},
        LABELS | PORT,
        ["name", "network_id", "device_id", "admin_state_up", "mac_address", "tags-any", "dns_name"]
        + ["device_owner", "binding:host_id"] * 3,
    ),
    Resource(
        "trunk",
        "trunks",
        4,
        [{"port_id": "@port"}],
        {"sub_ports": SUBPORTS},
        LABELS | {"admin_state_up": BOOLEANS},
        ["name", "port_id", "admin_state_up"],
    ),
    Resource(
        "router",
        "routers",
        5,
        [{}],
        {"flavor_id": ["@flavor"], "availability_zone_hints": [[], ["nowhere"]]},
        LABELS | ROUTER,
        ["name", "admin_state_up"],
    ),
    Resource(
        "floatingip",
        "floatingips",
        5,
        [{"floating_network_id": "@network0"}],
        {
            "floating_network_id": ["@network"],
            "subnet_id": ["@subnet"],
            "floating_ip_address": ["203.0.113.20", "10.0.0.1"],
            "dns_name": ["", "Guest"],
            "dns_domain": ["", "example.org."],
        },
        {
            "description": ["", "text"],
            "port_id": ["@port", "@port1", None],
            "fixed_ip_address": ["10.0.1.31"],
            "router_id": ["@router", "@router0", None],
        }
        | QOS,
        ["port_id", "floating_network_id", "description", "router_id", "fixed_ip_address"],
    ),
    Resource(
        "port_forwarding",
        "floatingips/@floatingip/port_forwardings",
        3,
        [
            FORWARDING | {"external_port": 80, "internal_port": 8080},
            FORWARDING | {"external_port_range": "90:92", "internal_port_range": "190:192"},
        ],
        {},
        {
            "description": ["", "text"],
            "protocol": ["udp", "TCP"],
            "external_port": [81, "82", 0],
            "internal_port": [22],
        },
        ["protocol"],
        has_project=False,
    ),
    Resource(
        "security_group",
        "security-groups",
        5,
        [{}],
        {},
        {"name": ["", "a", "b", "default"], "description": ["", "text"], "stateful": BOOLEANS},
        ["name", "stateful"],
    ),
    Resource(
        "security_group_rule",
        "security-group-rules",
        10,
        [
            {"security_group_id": "@security_group", "direction": "ingress"},
            {
                "security_group_id": "@security_group",
                "direction": "ingress",
                "protocol": "tcp",
                "port_range_min": 1,
                "port_range_max": 80,
            },
        ],
        RULE,
        {},
        [
            "security_group_id",
            "direction",
            "remote_group_id",
            "ethertype",
            "remote_ip_prefix",
            "port_range_min",
        ]
        + ["protocol"] * 3,
    ),
    for_operators(
        "default_security_group_rule",
        [
            {"direction": "ingress", "used_in_default_sg": True, "used_in_non_default_sg": False},
            {
                "direction": "egress",
                "protocol": "tcp",
                "used_in_default_sg": False,
                "used_in_non_default_sg": True,
            },
        ],
        RULE
        | {
            "remote_group_id": [None, "PARENT"],
            "used_in_default_sg": BOOLEANS,
            "used_in_non_default_sg": BOOLEANS,
        },
        {},
        ["direction", "protocol", "ethertype", "remote_group_id", "used_in_default_sg"],
        path="default-security-group-rules",
    ),
    for_operators(
        "security_groups_default_statefulness",
        [{}, {"project_id": None}, {"project_id": "@member"}, {"project_id": "@admin"}],
        {},
        {"stateful": BOOLEANS},
        ["stateful", "project_id"],
        path="security-groups-default-statefulness",
    ),
    Resource(
        "address_group",
        "address-groups",
        3,
        [{}],
        {"addresses": [[], None, ["10.2.0.7/24", "10.10.0.0/16", "2001:DB8::/32"]]},
        LABELS,
        ["name"],
    ),
    Resource(
        "rbac_policy",
        "rbac-policies",
        3,
        [
            {
                "object_type": object_type(kind),
                "object_id": f"@{kind}",
                "action": "access_as_shared",
                "target_tenant": "@member",
            }
            for kind in SHAREABLE
        ],
        {"action": ["access_as_external"]},
        {"target_tenant": ["@admin", "@member", "*"]},
        ["action", "object_id", "object_type", "target_tenant"],
    ),
    Resource(
        "policy",
        "qos/policies",
        2,
        [{}],
        {},
        LABELS | {"shared": [True, False], "is_default": [False, False, True]},
        ["name", "shared"],
        is_for_admins=True,
    ),
    qos_rule(
        "bandwidth_limit",
        {"max_kbps": 1000},
        DIRECTION | {"max_kbps": [500, "2000"], "max_burst_kbps": [0, 100]},
    ),
    qos_rule("dscp_marking", {"dscp_mark": 8}, {"dscp_mark": [0, "16", 3]}),
    qos_rule("minimum_bandwidth", {"min_kbps": 100}, DIRECTION | {"min_kbps": [50, "1500"]}),
    qos_rule(
        "packet_rate_limit", {"max_kpps": 100}, DIRECTION | {"max_kpps": [0, 50], "max_burst_kpps": [0, 10]}
    ),
    qos_rule(
        "minimum_packet_rate",
        {"min_kpps": 10},
        {"direction": ["ingress", "egress", "any"], "min_kpps": [5, 500]},
    ),
    for_operators(
        "network_segment_range",
        [
            {"network_type": "vlan", "physical_network": "@ranged", "minimum": 100, "maximum": 103},
            {"network_type": "vxlan", "minimum": 2000, "maximum": 2003},
            {
                "network_type": "vxlan",
                "minimum": 2010,
                "maximum": 2010,
                "shared": False,
                "project_id": "@member",
            },
        ],
        {"shared": BOOLEANS, "project_id": ["@member"], "physical_network": ["@ranged"]},
        LABELS | {"minimum": [0, 98, 102, 1990], "maximum": [101, 110, 2020]},
        ["name", "network_type", "physical_network"],
    ),
    for_operators(
        "segment",
        [
            {"network_id": "@network", "network_type": "geneve"},
            {"network_id": "@network", "network_type": "vlan", "physical_network": "physnet1"},
            {"network_id": "@network", "network_type": "flat", "physical_network": "@physnet"},
        ],
        {"segmentation_id": ["@vni"]},
        LABELS,
        [],
    ),
    for_operators(
        "flavor", [{"service_type": "L3_ROUTER_NAT"}], {}, LABELS | {"enabled": BOOLEANS}, ["name"]
    ),
    for_operators(
        "service_profile",
        [{"metainfo": "text"}],
        {},
        {"description": ["", "text"], "metainfo": ["", "other"], "enabled": BOOLEANS},
        [],
    ),
    for_operators("agent", [], {"host": ["compute-1", "elsewhere"]}, {}, ["host"]),
]
KINDS = {resource.kind: resource for resource in RESOURCES}
