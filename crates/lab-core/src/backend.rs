//! What differs between the back ends.

use serde_json::{Value, json};

use crate::{Host, Machine, PHYSNET, Resource};

pub trait Backend: Send + Sync {
    /// As `mechanism_drivers` spells it.
    fn name(&self) -> &'static str;

    /// What it needs beyond [`PROGRAMS`](crate::PROGRAMS): each program with its Debian package.
    fn programs(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Starts what the server depends on, and returns INI text for the server.
    fn prepare_controller(&self, controller: &Machine) -> String;

    /// The attributes of a network that it can carry.
    fn guest_network(&self) -> Value {
        json!({})
    }

    /// Readies a host, and returns INI text for its agent. `underlay0` already has the host's underlay address.
    fn prepare_host(&self, host: &Host) -> String;

    /// Readies the machine beyond the cloud.
    fn prepare_outside(&self, _outside: &Machine, _link: &str) {}

    /// Does a hypervisor's part, once the port's tap is up on the host. Its other end is the guest's `eth0`.
    fn plug(&self, _host: &Machine, _guest: &Machine, _port: &Resource) {}

    /// Waits until every host has caught up with the back end's own database, if it has one.
    fn wait_for_flows(&self, _controller: &Machine) {}

    /// Undoes [`Self::plug`], before the tap goes.
    fn unplug(&self, _host: &Machine, _port: &Resource) {}
}

/// Projects' networks are VXLAN. Flat and VLAN networks are on [`PHYSNET`].
pub struct LinuxBridge;

impl Backend for LinuxBridge {
    fn name(&self) -> &'static str {
        "linuxbridge"
    }

    fn prepare_controller(&self, _: &Machine) -> String {
        format!(
            "[ml2]\nmechanism_drivers = linuxbridge\ntype_drivers = local,flat,vlan,vxlan\n\
             tenant_network_types = vxlan\n\
             [ml2_type_flat]\nflat_networks = {PHYSNET}\n\
             [ml2_type_vlan]\nnetwork_vlan_ranges = {PHYSNET}:100:199\n\
             [ml2_type_vxlan]\nvni_ranges = 1000:9999\n"
        )
    }

    fn prepare_host(&self, host: &Host) -> String {
        format!(
            "[linux_bridge]\nphysical_interface_mappings = {PHYSNET}:eth1\n[vxlan]\nlocal_ip = {}\n",
            host.underlay_ip()
        )
    }
}
