//! The host's side of the `routed` and `sriovnicswitch` drivers, and the bandwidth that it offers.

use std::collections::BTreeMap;
use std::net::IpAddr;

use baryon_model::{Bandwidth, Capacity, Invalid, InventoryDefaults, PacketRates, Physnet, Text};
use itertools::Itertools;

use crate::Result;
use crate::key::keys;
use crate::reader::Reader;
use crate::value::{Value, items};

keys! {
    Routed {
        /// The physical networks whose flat network this host routes, with `backend = routed`.
        physical_networks: Vec<Physnet> = "";
        /// The interfaces by which guests' packets may leave this host.
        interfaces: Vec<Device> = "";
        /// The addresses that other hosts route this host's guests to, one for each IP version. All hosts must be
        /// on one link there. Leave it empty where a routing daemon spreads the routes.
        local_ips: Vec<IpAddr> = "";
    }
}

keys! {
    SriovNic {
        /// A list of `physnet:interface`, for the physical functions. A physical network may have several.
        physical_device_mappings: DeviceMappings = "";
    }
}

keys! {
    Providers {
        /// A list of `device:egress:ingress`: the kilobits a second that the scheduler may promise on a mapped device.
        resource_provider_bandwidths: Vec<Capacity> = "";
        /// The name of this host's provider in Placement, if it is not `host`.
        resource_provider_default_hypervisor: Option<Text> = "";
        /// A list of `field:number` for each inventory, such as `allocation_ratio:0.9`.
        resource_provider_inventory_defaults: InventoryDefaults = "";
        /// `:kpps`, the thousands of packets a second that the scheduler may promise on this host, or `:egress:ingress`.
        resource_provider_packet_processing_without_direction: Option<PacketRates> = "",
            alias("resource_provider_packet_processing_with_direction");
    }
}

/// A name that a link can have, and that is safe in a rule set and a path.
#[derive(Debug, Clone, PartialEq)]
pub struct Device(pub Text);

impl Value for Device {
    fn parse(text: &str) -> Result<Self, Invalid> {
        let is_odd = |letter: char| letter.is_whitespace() || "/:\"*\\".contains(letter);
        if matches!(text, "" | "." | "..") || text.len() > 15 || text.contains(is_odd) {
            return Err(Invalid(format!("{text:?} cannot be a device's name: see `ip link`")));
        }
        Ok(Self(text.into()))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct DeviceMappings(pub BTreeMap<Physnet, Vec<Text>>);

impl Value for DeviceMappings {
    fn parse(text: &str) -> Result<Self, Invalid> {
        let mut mappings = BTreeMap::<Physnet, Vec<Text>>::new();
        for item in items(text) {
            let pair = item.split_once(':').filter(|(physnet, _)| !physnet.trim().is_empty());
            let (physnet, device) =
                pair.ok_or_else(|| Invalid(format!("{item:?} is not a pair: write physnet:interface")))?;
            let Device(device) = Device::parse(device.trim())?;
            if mappings.values().flatten().any(|known| *known == device) {
                return Err(Invalid(format!("{device} is listed twice: keep one")));
            }
            mappings.entry(physnet.trim().into()).or_default().push(device);
        }
        Ok(Self(mappings))
    }
}

impl Routed {
    pub(super) fn check(&self, reader: &Reader) -> Result<()> {
        let require = |key, is_empty, advice| {
            reader.refuse_if(is_empty, "routed", key, &format!("must be set with backend = routed: {advice}"))
        };
        require("physical_networks", self.physical_networks.is_empty(), "name a flat network's physnet")?;
        require("interfaces", self.interfaces.is_empty(), "name the interface to the other hosts")?;
        let has_two = !self.local_ips.iter().map(IpAddr::is_ipv4).all_unique();
        reader.refuse_if(has_two, "routed", "local_ips", "has two addresses of one IP version: keep one")
    }
}

impl Providers {
    pub fn bandwidth(&self) -> Bandwidth {
        Bandwidth {
            devices: self.resource_provider_bandwidths.clone(),
            hypervisor: self.resource_provider_default_hypervisor.clone(),
            inventory: self.resource_provider_inventory_defaults.clone(),
            packet_rates: self.resource_provider_packet_processing_without_direction.unwrap_or_default(),
        }
    }

    /// `unclaimed` are the devices that this section maps to physical networks.
    pub(super) fn check(&self, reader: &Reader, section: &str, mut unclaimed: Vec<&str>) -> Result<()> {
        for Capacity { device, .. } in &self.resource_provider_bandwidths {
            let Some(place) = unclaimed.iter().position(|mapped| mapped == device) else {
                let problem = format!("{device} is listed twice, or is in none of this section's mappings");
                return Err(reader.refuse(section, "resource_provider_bandwidths", problem));
            };
            unclaimed.swap_remove(place);
        }
        Ok(())
    }
}
