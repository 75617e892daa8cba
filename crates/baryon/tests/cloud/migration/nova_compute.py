"""One compute host's use of the network, through Nova's own client and VIF driver.

usage: nova_compute.py CONFIG_FILE

Each line of input is a JSON object with a `step`, its `arguments`, and the last answer as `instance`.
Each line of output holds the instance after that step. Only Nova's database is faked.
"""

import json
import logging
import sys
from typing import Any
from unittest import mock

import nova.conf
import nova.privsep
import os_vif
import vif_plug_ovs.privsep
from nova import context, objects

objects.register_all()

from nova.network import model, neutron  # noqa: E402  (they need the objects)
from nova.virt.libvirt import vif as libvirt_vif  # noqa: E402

PROJECT = "demo"


class Compute:
    """Each step makes the calls of Nova's conductor and compute manager, in their order."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.host = nova.conf.CONF.host
        self.api = neutron.API()
        self.context = context.RequestContext("nova", PROJECT, is_admin=True)
        self.driver = libvirt_vif.LibvirtGenericVIFDriver()
        self.instance = objects.Instance(
            id=1,
            uuid=state["uuid"],
            host=state["host"],
            project_id=PROJECT,
            availability_zone="nova",
            hostname="guest",
            display_name="guest",
            deleted=False,
            flavor=objects.Flavor(vcpus=1, extra_specs={}),
            image_ref="",
            system_metadata={},
            pci_devices=objects.PciDeviceList(objects=[]),
            info_cache=objects.InstanceInfoCache(network_info=model.NetworkInfo.hydrate(state["vifs"])),
        )

    def state(self) -> dict[str, Any]:
        vifs = json.loads(self.instance.get_network_info().json())
        return {"uuid": self.instance.uuid, "host": self.instance.host, "vifs": vifs}

    def add_interface(self, **wish: str) -> None:
        """At boot, or later: an attach makes the same calls."""
        requests = objects.NetworkRequestList(objects=[objects.NetworkRequest(**wish)])
        self.api.validate_networks(self.context, requests, 1)
        self.api.create_resource_requests(self.context, requests)
        new = self.api.allocate_for_instance(self.context, self.instance, requests, bind_host_id=self.host)
        for vif in new:
            self.driver.plug(self.instance, vif)

    def prepare_destination(self) -> None:
        bindings = self.api.bind_ports_to_host(self.context, self.instance, self.host)
        for vif in self.instance.get_network_info():
            binding = bindings[vif["id"]]
            there = objects.VIFMigrateData(
                source_vif=vif,
                supports_os_vif_delegation=True,
                **{key: binding[key] for key in ("vif_type", "vnic_type", "vif_details", "profile")},
            )
            self.driver.plug(self.instance, there.get_dest_vif())
        self.api.setup_networks_on_host(self.context, self.instance, self.host)

    def roll_back(self) -> None:
        self.api.setup_networks_on_host(self.context, self.instance, self.host, teardown=True)
        self.unplug()

    def leave(self, to: str) -> None:
        # Once when the guest stops, and again when the migration has ended.
        for _ in range(2):
            self.api.migrate_instance_start(self.context, self.instance, self.migration(to))
        self.unplug()

    def arrive(self) -> None:
        source = self.instance.host
        self.api.setup_networks_on_host(self.context, self.instance, self.host)
        self.api.migrate_instance_finish(self.context, self.instance, self.migration(self.host), None)
        self.api.get_instance_nw_info(self.context, self.instance)
        self.instance.host = self.host
        self.api.setup_networks_on_host(self.context, self.instance, source, teardown=True)
        self.api.setup_networks_on_host(self.context, self.instance, self.host)

    def delete(self) -> None:
        self.unplug()
        self.api.deallocate_for_instance(self.context, self.instance)

    def unplug(self) -> None:
        for vif in self.instance.get_network_info():
            self.driver.unplug(self.instance, vif)

    def migration(self, to: str) -> Any:
        return objects.Migration(
            source_compute=self.instance.host, dest_compute=to, migration_type="live-migration"
        )


def fake_database() -> None:
    for target in (
        "InstanceInfoCache.save",
        "InstanceInfoCache.refresh",
        "VirtualInterface.create",
        "VirtualInterface.delete_by_instance_uuid",
    ):
        mock.patch(f"nova.objects.{target}").start()
    mock.patch("nova.objects.VirtualInterfaceList.get_by_instance_uuid", return_value=[]).start()


def main() -> None:
    logging.basicConfig(level=logging.ERROR)
    nova.conf.CONF([], default_config_files=[sys.argv[1]], default_config_dirs=[])
    # This process is the lab's root already.
    nova.privsep.sys_admin_pctxt.set_client_mode(False)
    vif_plug_ovs.privsep.vif_plug.set_client_mode(False)
    os_vif.initialize()
    fake_database()
    for line in sys.stdin:
        order = json.loads(line)
        compute = Compute(order["instance"])
        getattr(compute, order["step"])(**order["arguments"])
        print(json.dumps(compute.state()), flush=True)


main()
