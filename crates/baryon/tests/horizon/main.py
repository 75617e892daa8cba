"""Builds a network through Horizon's forms, opens every page that shows it, and takes it down again.

scripts/horizon starts Baryon and Keystone, and runs this.
"""

import json
import logging
import sys
from unittest import mock

import django
from browser import Browser, calls, watch

MEMBER_PANELS = ["networks", "routers", "security_groups", "floating_ips", "network_topology"]
ADMIN_PANELS = ["networks", "routers", "floating_ips", "rbac_policies"]


def the(items, **wanted):
    (item,) = [it for it in items["items"] if wanted.items() <= it.items()]
    return item["id"]


def offer_public_network(admin, project):
    subnet = {"with_subnet": "on", "subnet_name": "public", "cidr": "203.0.113.0/24"}
    provider = {"network_type": "vlan", "physical_network": "physnet1", "segmentation_id": 7}
    admin.submit(
        "/admin/networks/create/", name="public", tenant_id=project, external="on", **provider, **subnet
    )


def build(member):
    member.submit("/project/networks/create", net_name="web", subnet_name="web", cidr="10.0.0.0/24")
    subnets = member.rest("neutron/subnets/")
    subnet = the(subnets, name="web")
    public, network = (
        next(it["network_id"] for it in subnets["items"] if it["name"] == name) for name in ("public", "web")
    )
    at_network = f"/project/networks/{network}"
    member.submit(f"{at_network}/update", name="front")
    member.submit(f"{at_network}/subnets/{subnet}/update", dns_nameservers="192.0.2.53")
    member.submit(f"{at_network}/ports/create", name="guest")
    port = the(member.rest(f"neutron/ports/?network_id={network}"), name="guest")
    member.submit(f"{at_network}/ports/{port}/update", name="server")
    member.submit(f"/project/networks/ports/{port}/addallowedaddresspairs", ip="10.0.0.99")

    member.submit("/project/routers/create/", name="edge", external_network=public)
    (router,) = [it["id"] for it in json.loads(member.get("/project/network_topology/json"))["routers"]]
    member.submit(f"/project/routers/{router}/update", name="gate")
    member.submit(f"/project/routers/{router}/addinterface", subnet_id=subnet)
    member.submit(f"/project/routers/{router}/addrouterroute", destination="10.9.0.0/16", nexthop="10.0.0.9")

    member.submit("/project/security_groups/create/", name="ssh")
    group = the(member.rest("network/securitygroups/"), name="ssh")
    member.submit(f"/project/security_groups/{group}/update/", description="Logging in")
    member.submit(f"/project/security_groups/{group}/add_rule/", rule_menu="tcp", port=22)

    member.submit("/project/floating_ips/allocate/", pool=public)
    floating = the(member.rest("network/floatingips/"))
    (fixed,) = [it for it in member.rest("neutron/ports/")["items"] if it["id"] == port][0]["fixed_ips"]
    target = f"{port}_{fixed['ip_address']}"
    member.submit("/project/floating_ips/associate/", ip_id=floating, port_id=target)
    assert the(member.rest("network/floatingips/"), port_id=port) == floating
    return {"network": network, "port": port, "router": router, "group": group, "floating": floating}


def open_launch_dialog(user):
    """What the dialog asks about networks. Returns the networks and the ports that it offers."""
    assert the(user.rest("network/securitygroups/"), name="default")
    assert user.rest("neutron/extensions/")["items"]
    networks = user.rest("neutron/networks/")["items"]
    ports = [port for it in networks for port in user.rest(f"neutron/ports/?network_id={it['id']}")["items"]]
    return {it["name"] for it in networks}, {it["name"] for it in ports}


def use_qos_panel(admin):
    policy = admin.rest("neutron/qos_policies/", "POST", {"name": "slow"})["id"]
    at_policy = f"neutron/qos/policies/{policy}"
    admin.rest(f"{at_policy}/bandwidth_limit_rules/", "POST", {"max_kbps": 1000})
    admin.rest(f"{at_policy}/dscp_marking_rules/", "POST", {"dscp_mark": 8})
    admin.rest(f"{at_policy}/minimum_bandwidth_rules/", "POST", {"min_kbps": 100})
    assert the(admin.rest("neutron/qos_policies/"), name="slow") == policy
    assert len(admin.rest(f"neutron/qos_policies/{policy}/")["rules"]) == 3
    admin.rest(f"neutron/qos_policies/{policy}/", "DELETE")


def administer(admin, made, project):
    grant = {"action_object_type": "shared_network", "network_id": made["network"], "target_tenant": project}
    admin.submit("/admin/rbac_policies/create/", **grant)
    admin.submit(f"/admin/networks/{made['network']}/update", name="front")
    assert admin.rest("neutron/agents/")["items"]
    use_qos_panel(admin)


def take_down(member, made):
    at_router = f"/project/routers/{made['router']}/"
    member.press("/project/floating_ips/", "floating_ips", "disassociate", made["floating"])
    member.press("/project/floating_ips/", "floating_ips", "release", made["floating"])
    member.press(at_router, "extra_routes", "delete", "10.0.0.9:10.9.0.0/16")
    member.press("/project/routers/", "routers", "delete", made["router"])
    member.press(f"/project/networks/{made['network']}/detail", "ports", "delete", made["port"])
    member.press("/project/security_groups/", "security_groups", "delete", made["group"])
    member.press("/project/networks/", "networks", "delete", made["network"])
    assert [it["name"] for it in member.rest("neutron/subnets/")["items"]] == ["public"]


def main(baryon):
    logging.captureWarnings(True)
    django.setup()
    watch(baryon)
    # There is no Nova. Some panels ask it for the names of servers.
    mock.patch("openstack_dashboard.api.nova.server_list", return_value=([], False)).start()
    # Django's client sets an attribute of this name on every response.
    mock.patch("openstack_dashboard.api.rest.utils._RestResponse.json", None).start()
    admin, member = Browser("admin"), Browser("demo")
    project = admin.client.session["token"].project["id"]

    offer_public_network(admin, project)
    made = build(member)
    networks, ports = open_launch_dialog(member)
    assert "front" in networks and "server" in ports, (networks, ports)
    administer(admin, made, project)
    assert "front" in open_launch_dialog(admin)[0]
    kinds = member.crawl([f"/project/{panel}/" for panel in MEMBER_PANELS])
    kinds |= admin.crawl([f"/admin/{panel}/" for panel in ADMIN_PANELS])
    take_down(member, made)
    print(
        f"Horizon answered {admin.pages + member.pages} requests, among them {len(kinds)} kinds of page, "
        f"with {calls.total()} calls to {len(calls)} of Baryon's routes and no error"
    )


if __name__ == "__main__":
    main(sys.argv[1])
