"""A small cloud with one of each thing that has rows in OVN."""

from service import Request

PROVIDER = {"provider:network_type": "vlan", "provider:physical_network": "physnet1"}


def create(kind, name, path=None, **attributes):
    path = path or kind.replace("_", "-") + "s"
    return Request("admin", "POST", path, {kind: attributes}, kind, [f"@{name}"])


def subnet(name, network, cidr, **more):
    return create("subnet", name, network_id=network, cidr=cidr, ip_version=6 if ":" in cidr else 4, **more)


def port(name, number, *addresses, network="@private", **more):
    more = {"security_groups": ["@web"], "mac_address": f"02:00:00:00:00:{number:02x}", **more}
    fixed_ips = [{"ip_address": address} for address in addresses]
    return create("port", name, network_id=network, fixed_ips=fixed_ips, **more)


def rule(name, **more):
    return create("security_group_rule", name, security_group_id="@web", direction="ingress", **more)


def interface(port):
    return Request("admin", "PUT", "routers/@router/add_router_interface", {"port_id": port})


def guest(name):
    return {"device_owner": "compute:nova", "device_id": name, "binding:host_id": "compute-1"}


def options(version, **values):
    return [{"opt_name": name, "opt_value": value, "ip_version": version} for name, value in values.items()]


STATEFUL = {"ipv6_ra_mode": "dhcpv6-stateful", "ipv6_address_mode": "dhcpv6-stateful"}
UNSECURED = {"security_groups": [], "port_security_enabled": False}
ROUTE = {"destination": "10.7.0.0/16", "nexthop": "10.0.0.77"}
GATEWAY = {"network_id": "@public", "external_fixed_ips": [{"ip_address": "203.0.113.9"}]}

REQUESTS = [
    create("network", "public", **PROVIDER, **{"router:external": True}),
    create("network", "provider", **PROVIDER),
    create("network", "private"),
    subnet("outside", "@public", "203.0.113.0/24", enable_dhcp=False),
    subnet("racked", "@provider", "10.1.0.0/24", allocation_pools=[{"start": "10.1.0.2", "end": "10.1.0.2"}]),
    subnet("four", "@private", "10.0.0.0/24", allocation_pools=[{"start": "10.0.0.2", "end": "10.0.0.2"}],
           host_routes=[ROUTE]),
    subnet("six", "@private", "fd00::/64", allocation_pools=[{"start": "fd00::2", "end": "fd00::2"}],
           **STATEFUL),
    create("security_group", "web"),
    create("address_group", "offices", addresses=["192.0.2.0/24"]),
    rule("https", protocol="tcp", port_range_min=443, port_range_max=443, remote_ip_prefix="192.0.2.0/24"),
    rule("peers", protocol="udp", port_range_min=1, port_range_max=9, remote_group_id="@web"),
    rule("ping", protocol="icmp", remote_address_group_id="@offices"),
    create("policy", "slow", "qos/policies"),
    create("bandwidth_limit_rule", "limit", "qos/policies/@slow/bandwidth_limit_rules", max_kbps=1000),
    port("vip", 1, "10.0.0.10"),
    port("vm", 2, "10.0.0.11", "fd00::11", dns_name="vm", allowed_address_pairs=[{"ip_address": "10.0.0.10"}],
         **guest("vm")),
    port("open", 3, "10.0.0.12", qos_policy_id="@slow", **UNSECURED, **guest("open")),
    port("node", 4, "10.1.0.13", network="@provider", extra_dhcp_opts=options(4, tftp_server="10.1.0.9"),
         **{"binding:vnic_type": "baremetal"}),
    port("inner", 5, "10.0.0.1", **UNSECURED),
    port("inner_six", 6, "fd00::1", **UNSECURED),
    port("inner_vlan", 7, "10.1.0.1", network="@provider", **UNSECURED),
    create("router", "router", external_gateway_info=GATEWAY),
    *map(interface, ["@inner", "@inner_six", "@inner_vlan"]),
    Request("admin", "PUT", "routers/@router", {"router": {"routes": [ROUTE]}}),
    create("floatingip", "floating", floating_network_id="@public", floating_ip_address="203.0.113.11",
           port_id="@vm", fixed_ip_address="10.0.0.11"),
    create("floatingip", "forwarder", floating_network_id="@public", floating_ip_address="203.0.113.12"),
    create("port_forwarding", "ssh", "floatingips/@forwarder/port_forwardings", protocol="tcp",
           external_port=2222, internal_port_id="@open", internal_ip_address="10.0.0.12", internal_port=22),
]  # fmt: skip
