"""Has Manila's network plug-ins, on its own database, make, bind, move and remove share servers' ports."""

import sys
import uuid

import switches
from cloud import DRIVERS, SERVICE_LOGIN, WORK, admin, config_file, expect, member, ports_on, vlan
from manila import context, coordination, db, network
from manila.common.config import CONF
from manila.db.sqlalchemy import api, models
from manila.share.drivers.generic import service_instance
from oslo_log import log

PLUGINS = "manila.network.neutron.neutron_network_plugin"
SETTINGS = f"""
[DEFAULT]
log_file = {WORK}/manila.log
state_path = {WORK}
transport_url = fake://
host = compute-1
driver_handles_share_servers = true
service_instance_user = manila
interface_driver = manila.network.linux.interface.NoopInterfaceDriver
[database]
connection = sqlite:///{WORK}/manila.db
sqlite_synchronous = false
[oslo_concurrency]
lock_path = {WORK}
[neutron]
{SERVICE_LOGIN}
[plain]
network_api_class = {PLUGINS}.NeutronNetworkPlugin
[on_host]
network_api_class = {PLUGINS}.NeutronBindNetworkPlugin
neutron_vnic_type = normal
neutron_host_id = compute-1
[filer-1]
network_api_class = {PLUGINS}.NeutronBindNetworkPlugin
neutron_host_id = filer-1
neutron_physical_net_name = physnet1
neutron_binding_profiles = cable
[filer-2]
network_api_class = {PLUGINS}.NeutronBindNetworkPlugin
neutron_host_id = filer-2
neutron_physical_net_name = physnet1
[cable]
neutron_switch_id = 02:00:00:00:00:aa
neutron_port_id = Ethernet1
neutron_switch_info = switch_ip:192.0.2.9
"""
V4 = {"ip_version": 4, "cidr": "10.0.0.0/24"}
V6 = {"ip_version": 6, "cidr": "2001:db8::/64", "ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac"}


class ShareServer:
    """One of the member's, on a back end that is a section of the settings."""

    def __init__(self, backend, net, subnet):
        self.context, self.plugin, self.net = context.get_admin_context(), network.API(backend), net
        self.share_network = {"id": str(uuid.uuid4()), "project_id": member.project, "user_id": "demo"}
        db.share_network_create(self.context, self.share_network)
        ids = {
            "share_network_id": self.share_network["id"],
            "neutron_net_id": net,
            "neutron_subnet_id": subnet,
        }
        self.subnet = db.share_network_subnet_create(self.context, ids)
        values = {"host": f"{backend}@driver", "status": "creating", "share_network_subnets": [self.subnet]}
        self.record = db.share_server_create(self.context, values)

    def allocate(self, count):
        return self.plugin.allocate_network(
            self.context, self.record, self.share_network, self.subnet, count=count
        )

    def deallocate(self):
        self.plugin.deallocate_network(self.context, self.record["id"], self.share_network, self.subnet)
        assert ports_on(self.net) == []


def members_network():
    net = member.create("network")["id"]
    return net, member.create("subnet", network_id=net, **V4)["id"]


def unbound_ports_are_made_and_found_again():
    net, *subnets = vlan("shares", 10, V4, V6, project_id=member.project)
    for subnet, wanted in zip(subnets, (V4, V6), strict=True):
        server = ShareServer("plain", net, subnet)
        allocations = server.allocate(2)
        assert len(allocations) == len(ports_on(net)) == 2
        for allocation in allocations:
            expect(
                allocation,
                {"network_type": "vlan", "segmentation_id": 10, "mtu": 1500, "cidr": wanted["cidr"]},
            )
            port = member.get(f"ports/{allocation['id']}")
            expect(port, {"device_owner": "manila:share", "mac_address": allocation["mac_address"]})

        server.plugin.unmanage_network_allocations(server.context, server.record["id"])
        addresses = [allocation["ip_address"] for allocation in allocations]
        unknown = server.plugin.manage_network_allocations(
            server.context, addresses, server.record, server.share_network, server.subnet
        )
        assert unknown == []
        server.deallocate()


def a_port_is_bound_on_a_compute_node():
    server = ShareServer("on_host", *members_network())
    server.allocate(1)
    (port,) = ports_on(server.net)
    expect(port, {"binding:host_id": "compute-1"})
    expect(port["binding:vif_details"], {"bound_drivers": {"0": DRIVERS.split(",")[-1]}})
    server.deallocate()


def a_filers_port_is_bound_and_moves_to_another():
    net, subnet = vlan("filers", 11, V4, project_id=member.project)
    # Manila moves a server only on a network with several segments.
    admin.create("segment", network_id=net, network_type="flat", physical_network="public")
    server = ShareServer("filer-1", net, subnet)
    (allocation,) = server.allocate(1)
    expect(allocation, {"network_type": "vlan", "segmentation_id": 11})
    (port,) = ports_on(net)
    expect(port, {"status": "ACTIVE", "binding:host_id": "filer-1", "binding:vnic_type": "baremetal"})
    expect(port["binding:profile"]["local_link_information"][0], {"port_id": "Ethernet1"})

    def bindings():
        return {it["host"]: it["status"] for it in admin.get(f"ports/{port['id']}/bindings")}

    destination = network.API("filer-2")
    moving = {"id": server.record["id"], "host": server.record["host"], "share_network_subnet": server.subnet}
    destination.extend_network_allocations(server.context, moving)
    destination.delete_extended_allocations(server.context, moving)
    assert bindings() == {"filer-1": "ACTIVE"}
    destination.extend_network_allocations(server.context, moving)
    assert bindings() == {"filer-1": "ACTIVE", "filer-2": "INACTIVE"}
    destination.cutover_network_allocations(server.context, moving, {"id": "moved"})
    assert bindings() == {"filer-2": "ACTIVE"}
    expect(ports_on(net)[0], {"binding:host_id": "filer-2", "device_id": "moved"})
    server.deallocate()


def the_generic_driver_joins_its_service_network_to_a_members_router():
    net, subnet = members_network()
    router = member.create("router")["id"]
    member.call("PUT", f"routers/{router}/add_router_interface", {"subnet_id": subnet})
    manager = service_instance.ServiceInstanceManager()
    helper = manager.network_helper

    def routed_networks():
        return {port["network_id"] for port in admin.get(f"ports?device_id={router}")}

    made = helper.setup_network({"neutron_net_id": net, "neutron_subnet_id": subnet})
    assert routed_networks() == {net, helper.service_network_id}
    (own_port,) = admin.get("ports?device_id=manila-share")
    expect(own_port, {"binding:host_id": "compute-1", "port_security_enabled": False})
    assert [it["subnet_id"] for it in own_port["fixed_ips"]] == [made["service_subnet"]["id"]]
    for group in manager._get_or_create_security_groups(None, allow_ssh_subnet=made["service_subnet"]):
        assert admin.get(f"security-group-rules?security_group_id={group['id']}&direction=ingress")

    ids = {"router_id": router, "subnet_id": made["service_subnet"]["id"]}
    helper.teardown_network({"service_port_id": made["service_port"]["id"], **ids})
    assert routed_networks() == {net}
    assert [port["id"] for port in ports_on(helper.service_network_id)] == [own_port["id"]]


def main():
    log.register_options(CONF)
    CONF(config_file("manila.conf", SETTINGS), project="manila")
    log.setup(CONF, "manila")
    sys.excepthook = sys.__excepthook__
    models.BASE.metadata.create_all(api.get_engine())
    coordination.LOCK_COORDINATOR.start()
    switches.start()

    unbound_ports_are_made_and_found_again()
    a_port_is_bound_on_a_compute_node()
    a_filers_port_is_bound_and_moves_to_another()
    the_generic_driver_joins_its_service_network_to_a_members_router()
    print(f"Manila on {DRIVERS}: made, bound, moved and removed its ports")


if __name__ == "__main__":
    main()
