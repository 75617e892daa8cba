//! The devices that carry this host's networks.

use std::collections::HashSet;
use std::net::IpAddr;
use std::num::NonZeroU16;

use baryon_model::{BridgeVifType, Text};

use crate::key::keys;
use crate::reader::Reader;
use crate::{Mapping, Result};

keys! {
    LinuxBridge {
        /// A list of `physnet:interface`, for flat and VLAN networks.
        physical_interface_mappings: Mapping<Text> = "";
        /// A list of `physnet:bridge`, for bridges that the operator has made.
        bridge_mappings: Mapping<Text> = "";
        /// `tap` or `bridge`, if this host's Nova needs another than the server's `vif_type`.
        host_vif_type: Option<BridgeVifType> = "";
    }
}

keys! {
    Vxlan {
        /// Carry VXLAN networks, if `local_ip` is set.
        enable_vxlan: bool = "true";
        /// This host's tunnel endpoint.
        local_ip: Option<IpAddr> = "";
        /// The tunnels' UDP port. The default is Linux's, as with Neutron; the standard one is 4789.
        udp_dstport: NonZeroU16 = "8472";
        /// The tunnels' time to live, in place of the kernel's.
        ttl: Option<u8> = "";
        /// Answer guests' ARP requests for other hosts' ports here, and spare those hosts the broadcast.
        arp_responder: bool = "true";
    }
}

keys! {
    Ovs {
        /// This host's Open vSwitch database.
        ovsdb_connection: Text = "unix:/var/run/openvswitch/db.sock";
        /// The bridge that OVN programs.
        integration_bridge: Text = "br-int";
        /// `baryon vif` plugs each new port through a bridge of its own.
        per_port_bridge: bool = "false";
        /// With OVN, plug the taps of guests that [come from Linux bridges](conversion.md), and join their overlays.
        plug_taps: bool = "false";
    }
}

impl Vxlan {
    pub fn endpoint(&self) -> Option<IpAddr> {
        self.local_ip.filter(|_| self.enable_vxlan)
    }
}

impl LinuxBridge {
    pub(super) fn check(&self, reader: &Reader) -> Result<()> {
        let mappings = [
            ("physical_interface_mappings", &self.physical_interface_mappings),
            ("bridge_mappings", &self.bridge_mappings),
        ];
        for (key, mapping) in mappings {
            let refuse = |problem: String| Err(reader.refuse("linux_bridge", key, problem));
            let mut seen = HashSet::new();
            for device in mapping.values() {
                if device.len() > 15 || device.contains(|c: char| c.is_whitespace() || "/:\"".contains(c)) {
                    return refuse(format!("{device:?} cannot be a device's name: see `ip link`"));
                }
                if !seen.insert(device) {
                    return refuse(format!(
                        "{device} carries two physical networks: give each its own device"
                    ));
                }
            }
        }
        Ok(())
    }
}
