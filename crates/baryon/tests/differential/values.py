"""The values that attributes are tried with. `@kind` is some record of that kind.

A request asks only for addresses that end below 40, in subnets whose allocation pools leave those out.
So it never meets an address that one of the services chose.
"""

BOOLEANS = [True, False]
LABELS = {"name": ["", "a", "b", "c", "ünï", "x" * 255], "description": ["", "text"]}
QOS = {"qos_policy_id": ["@policy", None]}


def subnet(cidr, first=None, last=None, **more):
    pools = {"allocation_pools": [{"start": first, "end": last}]} if first else {}
    return {"network_id": "@network", "ip_version": 6 if ":" in cidr else 4, "cidr": cidr} | pools | more


def automatic(prefix, mode):
    """A subnet whose addresses follow from the MAC."""
    return subnet(f"{prefix}/64", gateway_ip=f"{prefix}1", ipv6_ra_mode=mode, ipv6_address_mode=mode)


def routes(*pairs):
    return [{"destination": destination, "nexthop": nexthop} for destination, nexthop in pairs]


def subport(port, vlan):
    return {"port_id": port, "segmentation_type": "vlan", "segmentation_id": vlan}


SUBNETS = [
    subnet("10.0.1.0/24", "10.0.1.100", "10.0.1.200"),
    subnet("10.0.2.0/24", "10.0.2.100", "10.0.2.200"),
    subnet("2001:DB8:1::/64", "2001:db8:1::100", "2001:db8:1::200", gateway_ip="2001:db8:1::1"),
    subnet("10.9.0.7/24"),
    automatic("2001:db8:2::", "slaac"),
    automatic("2001:db8:3::", "dhcpv6-stateless"),
]
UNUSUAL_SUBNETS = [
    subnet("10.8.4.0/24", allocation_pools=[]),
    subnet("10.8.5.0/24", allocation_pools=None),
    subnet("10.8.6.0/255.255.255.0"),
]
SMALLEST_PREFIXES = ["10.8.7.0/30", "10.8.7.8/31", "10.8.7.16/32", "2001:db8:7::8/127", "2001:db8:7::10/128"]
NETWORK = {
    "admin_state_up": BOOLEANS,
    "mtu": [0, 1300, "1400", 9000, 60],
    "port_security_enabled": BOOLEANS,
    "shared": [True, False],
    "router:external": [True, False],
    "dns_domain": ["", "Example.ORG.", "example.org", "<project_id>.example.org."],
} | QOS
SUBNET = {
    "enable_dhcp": BOOLEANS,
    "dns_nameservers": [[], None, ["9.9.9.9", "1.1.1.1"], ["2001:DB8:0::53"], ["1.1.1.1", "1.1.1.1"]],
    "host_routes": [[], None, routes(("10.20.0.0/16", "10.0.1.9"), ("10.10.0.0/16", "10.0.1.8"))],
    "allocation_pools": [
        [{"start": "10.0.1.150", "end": "10.0.1.199"}, {"start": "10.0.1.50", "end": "10.0.1.140"}],
        [{"start": "10.0.2.100", "end": "10.0.2.200"}, {"start": "10.0.2.150", "end": "10.0.2.250"}],
    ],
    "gateway_ip": [None, "10.0.1.1", "10.0.1.2", "10.0.1.150", "2001:DB8:1:0::2"],
    "service_types": [[], ["compute:nova"], ["network:floatingip", "network:router_gateway"], ["other"]],
    "dns_publish_fixed_ip": BOOLEANS,
    "segment_id": [None, "@segment"],
}
PORT = {
    "admin_state_up": BOOLEANS,
    "device_id": ["", "device"],
    "device_owner": ["", "compute:nova", "other"],
    "mac_address": ["02:00:00:00:00:01", "02-00-00-00-00-0A", "ff:ff:ff:ff:ff:ff"],
    "fixed_ips": [
        [],
        [{"subnet_id": "@subnet"}],
        [{"subnet_id": "@subnet"}, {"subnet_id": "@subnet"}],
        [{"subnet_id": "@subnet", "ip_address": "10.0.2.21"}],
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
    "dns_domain": ["", "Example.ORG.", "example.org"],
    "numa_affinity_policy": [None, "required", "preferred", "legacy", "socket"],
    "binding:host_id": ["", None, "compute-1", "compute-2", "elsewhere"],
    "binding:profile": [{}, None, {"key": "value"}],
    "binding:vnic_type": ["normal", "macvtap"],
} | QOS
RULE = {
    "direction": ["ingress", "egress"],
    "ethertype": ["IPv4", "ipv6"],
    "protocol": [None, 6, 256, *"tcp UDP 17 icmp icmpv6 ipv6-icmp 58 vrrp 0 sctp any 1 112".split()],
    "port_range_min": [None, 0, 1, 8, 22.0, "80"],
    "port_range_max": [None, 0, 80, 65535, 65536],
    "remote_ip_prefix": [None, "0.0.0.0/0", "10.0.0.7/24", "10.0.0.7", "2001:DB8::/32"],
    "remote_group_id": [None, "@security_group"],
    "remote_address_group_id": [None, "@address_group"],
    "description": ["", "text"],
}
GATEWAYS = [
    {"network_id": "@network0"},
    {"network_id": "@network0", "enable_snat": False},
    {"network_id": "@network0", "qos_policy_id": "@policy"},
    {"network_id": "@network0", "external_fixed_ips": [{"ip_address": "203.0.113.21"}]},
    {"network_id": "@network"},
]
ROUTER = {
    "admin_state_up": BOOLEANS,
    "external_gateway_info": [None, {}, *GATEWAYS],
    "routes": [[], None, routes(("10.20.0.0/16", "10.0.1.9"), ("10.10.0.0/16", "10.0.1.8"))],
    "enable_default_route_ecmp": BOOLEANS,
    "enable_default_route_bfd": BOOLEANS,
    "ha": BOOLEANS,
}
SUBPORTS = [
    [],
    [subport("@port", 100)],
    [subport("@port", 101), subport("@port", 102)],
    [subport("@port", 4095)],
    [{"port_id": "@port", "segmentation_type": "inherit"}],
    [{"port_id": "@port"}],
]
FORWARDING = {"protocol": "tcp", "internal_port_id": "@port0", "internal_ip_address": "10.0.1.30"}
POOL = {
    "min_prefixlen": [16, "24"],
    "default_prefixlen": [24, 28],
    "max_prefixlen": [28, 32],
    "default_quota": [512],
    "prefixes": [["10.90.128.0/17", "10.9.0.0/16", "10.90.0.0/17"], ["2001:db8::/48"]],
    "address_scope_id": ["@address_scope", None],
}
DIRECTION = {"direction": ["ingress", "egress"]}
