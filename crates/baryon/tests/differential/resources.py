"""For each resource, the values that its attributes are tried with. `@kind` is some record of that kind."""

import dataclasses

BOOLEANS = [True, False, "True", "false", 1]
LABELS = {"name": ["", "a", "b", "ünï", "x" * 255], "description": ["", "text"]}
# Tried on every attribute.
WRONG = [None, 7, -1, "wrong", [], {}, ["wrong"], [{}], "x" * 300, "@nothing"]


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


def subnet(cidr, first, last, **more):
    pools = [{"start": first, "end": last}]
    version = 6 if ":" in cidr else 4
    return {"network_id": "@network", "ip_version": version, "cidr": cidr, "allocation_pools": pools} | more


def routes(*pairs):
    return [{"destination": destination, "nexthop": nexthop} for destination, nexthop in pairs]


def for_operators(kind, *values):
    return Resource(kind, f"{kind}s", 2, *values, is_for_admins=True, has_project=False)


def qos_rule(word, base, update):
    path = f"qos/policies/@policy/{word}_rules"
    return Resource(f"{word}_rule", path, 2, [base], {}, update, [], is_for_admins=True, has_project=False)


NETWORK = {
    "admin_state_up": BOOLEANS,
    "mtu": [0, 1300, "1400", 9000, 60],
    "port_security_enabled": BOOLEANS,
    "shared": [True, False],
    "router:external": [True, False],
    "dns_domain": ["", "Example.ORG.", "example.org"],
    "qos_policy_id": ["@policy", None],
}
SUBNET = {
    "enable_dhcp": BOOLEANS,
    "dns_nameservers": [[], None, ["9.9.9.9", "1.1.1.1"], ["2001:db8::53"], ["1.1.1.1", "1.1.1.1"]],
    "host_routes": [[], None, routes(("10.20.0.0/16", "10.0.1.9"), ("10.10.0.0/16", "10.0.1.8"))],
    "allocation_pools": [
        [{"start": "10.0.1.150", "end": "10.0.1.199"}, {"start": "10.0.1.50", "end": "10.0.1.140"}],
        [{"start": "10.0.2.100", "end": "10.0.2.200"}, {"start": "10.0.2.150", "end": "10.0.2.250"}],
    ],
    "gateway_ip": [None, "10.0.1.1", "10.0.1.2", "10.0.1.150", "2001:DB8:1:0::2"],
}
PORT = {
    "admin_state_up": BOOLEANS,
    "device_id": ["", "device"],
    "device_owner": ["", "compute:nova", "other"],
    "mac_address": ["02:00:00:00:00:01", "02-00-00-00-00-0A", "ff:ff:ff:ff:ff:ff"],
    "fixed_ips": [
        [],
        [{"subnet_id": "@subnet"}],
        [{"ip_address": "10.0.1.20"}],
        [{"ip_address": "10.0.1.22"}, {"ip_address": "10.0.1.3"}],
        [{"ip_address": "2001:DB8:1::0020"}],
    ],
    "port_security_enabled": BOOLEANS,
    "security_groups": [[], None, ["@security_group"], ["@security_group", "@security_group"]],
    "allowed_address_pairs": [
        [],
        None,
        [{"ip_address": "10.5.0.9"}, {"ip_address": "10.4.0.0/24", "mac_address": "02:00:00:00:00:aa"}],
        [{"ip_address": "0.0.0.0/0"}],
    ],
    "extra_dhcp_opts": [
        [],
        [{"opt_name": "tftp-server", "opt_value": "10.0.0.5"}, {"opt_name": "mtu", "opt_value": "1400"}],
        [{"opt_name": "dns-server", "opt_value": "2001:db8::1", "ip_version": 6}],
    ],
    "dns_name": ["", "Guest", "guest.rig.test.", "guest.other.", "-bad"],
    "binding:host_id": ["", None, "compute-1", "compute-2", "elsewhere"],
    "binding:profile": [{}, None, {"key": "value"}],
    "binding:vnic_type": ["normal", "macvtap"],
    "qos_policy_id": ["@policy", None],
}
RULE = {
    "direction": ["ingress", "egress"],
    "ethertype": ["IPv4", "ipv6"],
    "protocol": [
        None,
        "tcp",
        "UDP",
        6,
        "17",
        "icmp",
        "icmpv6",
        "ipv6-icmp",
        "58",
        "vrrp",
        "0",
        256,
        "sctp",
        "any",
        "1",
        "112",
    ],
    "port_range_min": [None, 0, 1, 8, "80"],
    "port_range_max": [None, 0, 80, 65535, 65536],
    "remote_ip_prefix": [None, "0.0.0.0/0", "10.0.0.7/24", "10.0.0.7", "2001:DB8::/32"],
    "remote_group_id": [None, "@security_group"],
    "remote_address_group_id": [None, "@address_group"],
    "description": ["", "text"],
}
GATEWAYS = [None, {}, {"network_id": "@network0"}, {"network_id": "@network0", "enable_snat": False}]
FORWARDING = {"protocol": "tcp", "internal_port_id": "@port0", "internal_ip_address": "10.0.1.30"}
POOL = {
    "min_prefixlen": [16, "24"],
    "default_prefixlen": [24, 28],
    "max_prefixlen": [28, 32],
    "default_quota": [512],
}
DIRECTION = {"direction": ["ingress", "egress"]}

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
        ],
        {
            "provider:network_type": ["geneve", "vlan", "flat", "gre"],
            "availability_zone_hints": [[], ["nowhere"]],
            "project_id": ["@member"],
        },
        LABELS | NETWORK,
        ["name", "shared", "mtu", "admin_state_up", "router:external", "tags", "not-tags"],
    ),
    Resource(
        "subnet",
        "subnets",
        12,
        [
            subnet("10.0.1.0/24", "10.0.1.100", "10.0.1.200"),
            subnet("10.0.2.0/24", "10.0.2.100", "10.0.2.200"),
            subnet("2001:DB8:1::/64", "2001:db8:1::100", "2001:db8:1::200", gateway_ip="2001:db8:1::1"),
            {"network_id": "@network", "ip_version": 4, "cidr": "10.9.0.7/24"},
            {
                "network_id": "@network",
                "ip_version": 6,
                "cidr": "2001:db8:2::/64",
                "gateway_ip": "2001:db8:2::1",
                "ipv6_ra_mode": "slaac",
                "ipv6_address_mode": "slaac",
            },
            {"network_id": "@network", "ip_version": 4, "subnetpool_id": "@subnetpool"},
            {"network_id": "@network", "ip_version": 4, "use_default_subnetpool": True, "prefixlen": 26},
        ],
        {"ip_version": [4, "6"], "ipv6_address_mode": ["dhcpv6-stateful"]},
        LABELS | SUBNET,
        ["name", "network_id", "ip_version", "enable_dhcp", "gateway_ip"],
    ),
    Resource(
        "subnetpool",
        "subnetpools",
        3,
        [{"name": "a", "prefixes": ["10.9.0.0/16"], "default_prefixlen": 24}],
        {"shared": [False, True], "is_default": [True]},
        LABELS | POOL | {"prefixes": [["10.90.128.0/17", "10.9.0.0/16", "10.90.0.0/17"], ["2001:db8::/48"]]},
        ["name", "shared"],
    ),
    Resource(
        "port",
        "ports",
        14,
        [{"network_id": "@network"}],
        {"project_id": ["@member"]},
        LABELS | PORT,
        ["name", "network_id", "device_id", "device_owner", "admin_state_up", "mac_address", "tags-any"],
    ),
    Resource(
        "router",
        "routers",
        5,
        [{}],
        {"flavor_id": ["@flavor"], "availability_zone_hints": [[], ["nowhere"]]},
        LABELS
        | {
            "admin_state_up": BOOLEANS,
            "external_gateway_info": [*GATEWAYS, {"network_id": "@network"}],
            "routes": [[], None, routes(("10.20.0.0/16", "10.0.1.9"), ("10.10.0.0/16", "10.0.1.8"))],
        },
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
        },
        {
            "description": ["", "text"],
            "port_id": ["@port", "@port1", None],
            "fixed_ip_address": ["10.0.1.31"],
        },
        ["port_id", "floating_network_id", "description"],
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
        ["security_group_id", "direction", "remote_group_id"],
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
                "object_type": kind,
                "object_id": f"@{kind.removeprefix('qos_')}",
                "action": "access_as_shared",
                "target_tenant": "@member",
            }
            for kind in ("network", "security_group", "address_group", "qos_policy")
        ],
        {"action": ["access_as_external"]},
        {"target_tenant": ["@admin", "@member", "*"]},
        ["action", "object_id"],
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
