"""Has Ironic's network interfaces and DHCP provider, on its own database, take nodes through their life.

A cloud with the driver `switches` gets the interface `neutron`, which waits for its ports. Others get `flat`.
"""

import itertools
import sys
import uuid
from contextlib import contextmanager
from unittest import mock

import switches
from cloud import DRIVERS, SERVICE_LOGIN, WORK, admin, config_file, expect, member, ports_on, vlan
from ironic import objects
from ironic.common import context, dhcp_factory, pxe_utils, service
from ironic.conductor import task_manager
from ironic.db.sqlalchemy import models
from oslo_db.sqlalchemy import enginefacade

INTERFACE = "neutron" if "switches" in DRIVERS else "flat"
BOOT_INTERFACES = ["pxe", "ipxe", "http", "http-ipxe"]
SETTINGS = f"""
[DEFAULT]
log_file = {WORK}/ironic.log
state_path = {WORK}
transport_url = fake://
my_ipv6 = 2001:db8::10
enabled_hardware_types = fake-hardware
enabled_network_interfaces = {INTERFACE}
enabled_boot_interfaces = {",".join(BOOT_INTERFACES)}
enabled_deploy_interfaces = fake
enabled_management_interfaces = fake
enabled_power_interfaces = fake
enabled_vendor_interfaces = fake
enabled_bios_interfaces = fake
enabled_firmware_interfaces = fake
enabled_inspect_interfaces = fake
enabled_raid_interfaces = fake
[agent]
neutron_agent_status_retry_interval = 1
[database]
connection = sqlite:///{WORK}/ironic.db
sqlite_synchronous = false
[deploy]
http_root = {WORK}
http_url = http://192.0.2.10:8080
[pxe]
tftp_root = {WORK}
tftp_server = 192.0.2.10
[neutron]
cleaning_network = provisioning
provisioning_network = provisioning
{SERVICE_LOGIN}
"""
V4 = {"ip_version": 4, "cidr": "10.0.0.0/24"}
V6 = {"ip_version": 6, "cidr": "2001:db8:1::/64", "ipv6_address_mode": "dhcpv6-stateful"}
CABLE = {"switch_id": "02:00:00:00:00:aa", "port_id": "Ethernet1"}
macs = (f"52:54:00:00:00:{number:02x}" for number in itertools.count(1))


@contextmanager
def new_node(boot="ipxe", **nic):
    """Yields the task that a conductor would have for it, at a request such as Nova's."""
    request = context.RequestContext(
        auth_token=admin.session.get_token(), project_id=admin.project, roles=["admin"]
    )
    interfaces = {"network_interface": INTERFACE, "boot_interface": boot}
    node = objects.Node(request, uuid=str(uuid.uuid4()), driver="fake-hardware", **interfaces)
    node.create()
    nic = {"local_link_connection": CABLE, "physical_network": "physnet1", "pxe_enabled": True, **nic}
    objects.Port(request, node_id=node.id, address=next(macs), **nic).create()
    with task_manager.acquire(request, node.uuid) as task:
        yield task


def expect_bound(port, task):
    wanted = {"binding:host_id": task.node.uuid, "binding:vnic_type": "baremetal"}
    expect(port, {"mac_address": task.ports[0].address, **wanted})
    if INTERFACE == "neutron":
        expect(port, {"status": "ACTIVE", "binding:vif_type": "other"})
        expect(port["binding:profile"], {"local_link_information": [CABLE]})


def boot_options(task):
    boot = task.driver.boot
    how = {"ipxe_enabled": boot.ipxe_enabled, "http_boot_enabled": boot.http_boot_enabled}
    return [it for ip in (4, 6) for it in pxe_utils.dhcp_options_for_instance(task, ip_version=ip, **how)]


def set_options(task, options, net):
    dhcp_factory.DHCPFactory().update_dhcp(task, options)
    (port,) = ports_on(net)
    missing = [option for option in options if option not in port["extra_dhcp_opts"]]
    assert options and not missing, f"the port lacks {missing}"
    # OVN lacks some of them, and the diagnosis says so. None may be left out for making no sense.
    findings = admin.get(f"baryon/ports/{port['id']}/diagnosis")["findings"]
    left_out = [it["text"] for it in findings if "DHCP option" in it["text"] and "OVN" not in it["text"]]
    assert not left_out, left_out


@contextmanager
def cleaning(task, net):
    task.driver.network.add_cleaning_network(task)
    (port,) = ports_on(net)
    expect_bound(port, task)
    yield port
    task.driver.network.remove_cleaning_network(task)
    assert ports_on(net) == []


def each_boot_interface_sets_its_options(net):
    for boot in BOOT_INTERFACES:
        with new_node(boot) as task, cleaning(task, net) as port:
            addresses = dhcp_factory.DHCPFactory().provider.get_ip_addresses(task)
            assert addresses == [port["fixed_ips"][0]["ip_address"]]
            set_options(task, boot_options(task), net)


def ipxe_is_told_apart_by_option_175(net):
    """Ironic spells it so for a provider that has no tag for iPXE. Older releases sent `tag:!175`."""
    provider = dhcp_factory.DHCPFactory().provider
    for prefix in "", "tag:":
        with new_node() as task, cleaning(task, net):
            with mock.patch.object(provider, "supports_ipxe_tag", return_value=False):
                loader, *others = pxe_utils.dhcp_options_for_instance(task, ipxe_enabled=True, ip_version=4)
            assert loader["opt_name"] == "!175,67"
            set_options(task, [{**loader, "opt_name": prefix + loader["opt_name"]}, *others], net)


def an_infiniband_port_has_its_client_id(net):
    client_id = "ff:00:00:00:00:00:02:00:00:02:c9:00:52:54:00:00:00:00:00:01"
    with new_node(extra={"client-id": client_id}) as task, cleaning(task, net) as port:
        assert port["extra_dhcp_opts"] == [{"opt_name": "61", "opt_value": client_id, "ip_version": 4}]


def stateful_ipv6_gives_an_address_to_each_stage_of_the_boot():
    net, _ = vlan("provisioning6", 21, V6)
    with new_node() as task:
        task.node.driver_info = {"cleaning_network": net}
        with cleaning(task, net) as port:
            assert len(port["fixed_ips"]) == 4
            set_options(task, [it for it in boot_options(task) if it["ip_version"] == 6], net)


def a_members_port_is_deployed_and_given_back(provisioning):
    net, _ = vlan("tenant", 22, V4, project_id=member.project)
    vif = member.create("port", network_id=net)["id"]
    with new_node() as task:
        interface, (nic,) = task.driver.network, task.ports
        interface.validate(task)
        interface.vif_attach(task, {"id": vif})
        interface.add_provisioning_network(task)
        booting_from = provisioning if INTERFACE == "neutron" else net
        expect_bound(ports_on(booting_from)[0], task)
        set_options(task, [it for it in boot_options(task) if it["ip_version"] == 4], booting_from)
        interface.remove_provisioning_network(task)
        assert ports_on(provisioning) == []

        interface.configure_tenant_networks(task)
        port = admin.get(f"ports/{vif}")
        expect_bound(port, task)
        (described,) = interface.get_node_network_data(task)["networks"]
        expect(described, {"ip_address": port["fixed_ips"][0]["ip_address"], "netmask": "255.255.255.0"})

        interface.unconfigure_tenant_networks(task)
        port = admin.get(f"ports/{vif}")
        expect(port, {"binding:host_id": "", "binding:vif_type": "unbound", "status": "DOWN"})
        assert port["mac_address"] != nic.address

        # The node gets another NIC.
        nic.address = next(macs)
        interface.port_changed(task, nic)
        expect(admin.get(f"ports/{vif}"), {"mac_address": nic.address})
        interface.vif_detach(task, vif)
    member.call("DELETE", f"ports/{vif}")


def main():
    service.prepare_command(["ironic", *config_file("ironic.conf", SETTINGS)])
    sys.excepthook = sys.__excepthook__
    models.Base.metadata.create_all(enginefacade.writer.get_engine())
    if INTERFACE == "neutron":
        switches.start()
    provisioning, *_ = vlan("provisioning", 20, V4, V6, shared=True)

    each_boot_interface_sets_its_options(provisioning)
    ipxe_is_told_apart_by_option_175(provisioning)
    an_infiniband_port_has_its_client_id(provisioning)
    stateful_ipv6_gives_an_address_to_each_stage_of_the_boot()
    a_members_port_is_deployed_and_given_back(provisioning)
    print(f"Ironic's interface {INTERFACE} on {DRIVERS}: made, bound, updated and removed its ports")


if __name__ == "__main__":
    main()
