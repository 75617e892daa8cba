"""Where Baryon's northbound database is meant to differ from Neutron's. docs/ovn.md has each case."""

import re

CASES = {
    "Bookkeeping": [
        r"Neutron: .*neutron:(revision_number|mtu|provnet-physical-network) =",
        r"Baryon: .*(baryon:generation|external_ids:port_id) =",
        r"NB_Global/options:(mac_prefix|svc_monitor_mac) =",
    ],
    "Defaults": [
        r"Neutron: NB_Global/options:(bfd-min-rx = 1000|bfd-min-tx = 100|bfd-mult = 3)$",
        r"Neutron: NB_Global/options:(fdb|mac_binding)_removal_limit = 0$",
        r"Neutron: .*:(mcast_flood|mcast_flood_unregistered|localnet_learn_fdb|stateless) = false$",
        r"Neutron: .*:broadcast-arps-to-all-routers = true$",
        r"Baryon: .*\[lrp-[^/]*/enabled = True$",
    ],
    "Settings with no effect": [
        r"Neutron: .*:mcast_flood_reports = true$",
        r"Neutron: .*router_gateway\]/options:reside-on-redirect-chassis",
    ],
    "Remote groups": [r"Baryon: .*pairs_@web", r"Neutron: .*ip4.src == \$pg_@web_ip4 "],
    "SNAT": [r"Neutron: .*nat\[snat 0.0.0.0/0\]", r"Baryon: .*(nat\[snat 10\.|/gateway_port\[)"],
    "Routing past SNAT": [r'Baryon: .*acls\[to-lport outport == "@network:router_gateway" && ip4.dst'],
    "A gateway's chassis": [r"router_gateway\]/(gateway_chassis|ha_chassis_group)\["],
    "An external port's chassis": [r"\[@node\]/ha_chassis_group\[\]/(ha_chassis|external_ids)"],
    "Leases": [
        r"dhcpv4_options\[\]/options:(domain_name|server_id) =",
        r"Baryon: .*options:(hostname|next_server|tftp_server) =",
        r"Baryon: .*(dhcpv6_options\[\]/options:(dns_server|domain_search)|ipv6_ra_configs:(dnssl|rdnss)) =",
    ],
    "The service port": [
        r"@private\]/ports\[@network:distributed\]/(addresses|external_ids:neutron:cidrs) =",
        r"Neutron: .*@public\]/ports\[@network:distributed\]",
    ],
}


def case_of(difference):
    return next((case for case, all in CASES.items() if any(re.search(it, difference) for it in all)), None)
