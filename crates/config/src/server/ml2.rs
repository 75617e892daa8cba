//! Segments, and the drivers that bind ports to them.

use std::ops::RangeInclusive;
use std::time::Duration;

use baryon_model::driver::{LINUX_BRIDGE, OVN};
use baryon_model::{BridgeVifType, Invalid, IpVersion, NetworkType, Physnet, Text, VlanTag, Vni};

use crate::key::keys;
use crate::reader::Reader;
use crate::value::{Value, items, parsed};
use crate::{Mapping, Result};

parsed!(BridgeVifType);

keys! {
    Ml2 {
        /// The drivers that bind ports, in the order in which they are tried: `linuxbridge`, `ovn`, `routed`,
        /// `sriovnicswitch`, or the name of an external driver.
        mechanism_drivers: Vec<Text> = "linuxbridge", skipping("l2population");
        /// The cloud is on [its way from Linux bridges to OVN](conversion.md), so guests may migrate between the two.
        convert_to_ovn: bool = "false";
        /// Seconds that an external mechanism driver has to answer, before the binding fails.
        driver_timeout: Duration = "10";
        /// The types of network that may exist.
        type_drivers: Vec<NetworkType> = "local,flat,vlan,vxlan,geneve", skipping("gre");
        /// The types that a project's network gets, in order of preference.
        project_network_types: Vec<NetworkType> = "`vxlan` if `type_drivers` has it, else `local` if it has that",
            computed(default_project_types), alias("tenant_network_types"), skipping("gre");
        /// The largest packet between tunnel endpoints, if less than `global_physnet_mtu`. 0 sets no limit.
        path_mtu: u32 = "0";
        /// A list of `physnet:mtu`, for those with less than `global_physnet_mtu`.
        physical_network_mtus: Mapping<u32> = "";
        /// The IP version of tunnel endpoints: 4 or 6.
        overlay_ip_version: IpVersion = "4";
        /// The physical networks that may carry a flat network. `*` allows any.
        flat_networks: FlatNetworks = "*", section("ml2_type_flat");
        /// A list of `physnet:first:last` for projects' networks. A bare `physnet` allows provider networks only.
        network_vlan_ranges: Vec<VlanRange> = "", section("ml2_type_vlan");
        /// A list of `first:last` for projects' networks.
        vxlan_vni_ranges: Vec<RangeInclusive<Vni>> = "1:65535", section("ml2_type_vxlan"), named("vni_ranges");
        /// A list of `first:last` for projects' networks.
        geneve_vni_ranges: Vec<RangeInclusive<Vni>> = "1:65535", section("ml2_type_geneve"), named("vni_ranges");
        /// Bytes that Geneve adds to a frame, besides the IP header. OVN needs 38.
        geneve_header_size: u32 = "38", section("ml2_type_geneve"), named("max_header_size");
        /// How Linux bridge ports are bound: `tap`, or `bridge` for a Nova that still plugs them itself.
        vif_type: BridgeVifType = "tap", section("linux_bridge");
    }
}

/// Neutron's own default is `local`, which a cloud of provider networks never notices.
fn default_project_types(reader: &Reader) -> String {
    let types = reader.text_if_set("ml2", "type_drivers").unwrap_or("vxlan".into());
    ["vxlan", "local"].into_iter().find(|kind| items(&types).any(|it| it == *kind)).unwrap_or_default().into()
}

impl Ml2 {
    pub(super) fn check(&self, reader: &Reader) -> Result<()> {
        let has_both =
            [LINUX_BRIDGE, OVN].iter().all(|driver| self.mechanism_drivers.iter().any(|it| it == driver));
        let problem = "needs both linuxbridge and ovn in mechanism_drivers";
        reader.refuse_if(self.convert_to_ovn && !has_both, "ml2", "convert_to_ovn", problem)?;
        let Some(kind) = self.project_network_types.iter().find(|it| !self.type_drivers.contains(it)) else {
            return Ok(());
        };
        let problem = format!("{kind} is not in type_drivers: add it there, or choose another type here");
        Err(reader.refuse("ml2", "project_network_types", problem))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FlatNetworks {
    Any,
    Only(Vec<Physnet>),
}

impl FlatNetworks {
    pub fn allows(&self, physnet: &Physnet) -> bool {
        match self {
            Self::Any => true,
            Self::Only(physnets) => physnets.contains(physnet),
        }
    }
}

impl Value for FlatNetworks {
    fn parse(text: &str) -> Result<Self, Invalid> {
        let physnets = Vec::<Physnet>::parse(text)?;
        Ok(if physnets.iter().any(|physnet| physnet == "*") { Self::Any } else { Self::Only(physnets) })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VlanRange {
    pub physnet: Physnet,
    /// The tags that projects' networks draw from.
    pub tags: Option<RangeInclusive<VlanTag>>,
}

impl Value for VlanRange {
    fn parse(text: &str) -> Result<Self, Invalid> {
        let (physnet, tags) =
            text.split_once(':').map_or((text, None), |(physnet, tags)| (physnet, Some(tags)));
        if physnet.is_empty() || tags.is_some_and(|tags| !tags.contains(':')) {
            return Err(Invalid(format!("{text:?} is not a VLAN range: write physnet:first:last")));
        }
        Ok(Self { physnet: physnet.trim().into(), tags: tags.map(Value::parse).transpose()? })
    }
}
