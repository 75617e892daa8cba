//! How the model's values are written on the wire. The stored form of each may change with a format; this may not.
//!
//! Each mirror names every field of its value, so one that is added to the model does not compile until it has a
//! place here, and a capability that keeps it from those who would overlook it. Unlike
//! the store, readers ignore members that they do not know.

use std::collections::BTreeMap;
use std::net::IpAddr;

use baryon_model::{
    self as model, AddressGroupId, Connectivity, Direction, Dscp, InventoryDefaults, IpNet, IpVersion, Mac,
    Physnet, SecurityGroupId, Text, VlanTag, Vni, VnicType, is_unset,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
pub use serde_with::As;
use serde_with::{DeserializeAs, SerializeAs};

/// Lets `#[serde(with = "As::<Vec<wire::Route>>")]` write a `Vec<model::Route>`, and so on.
macro_rules! mirrors {
    ($($name:ident),+ $(,)?) => {$(
        impl SerializeAs<model::$name> for $name {
            fn serialize_as<S: Serializer>(value: &model::$name, output: S) -> Result<S::Ok, S::Error> {
                Self::serialize(value, output)
            }
        }

        impl<'de> DeserializeAs<'de, model::$name> for $name {
            fn deserialize_as<D: Deserializer<'de>>(input: D) -> Result<model::$name, D::Error> {
                Self::deserialize(input)
            }
        }
    )+};
}

mirrors!(Segment, Level, Route, AddressPair, DhcpOption, PortRange, Traffic, Limit, PacketLimit);
mirrors!(LinuxBridge, Routed, Sriov, Routing, Capacity);

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Segment", tag = "type", rename_all = "lowercase")]
pub enum Segment {
    Local,
    Flat { physnet: Physnet },
    Vlan { physnet: Physnet, tag: VlanTag },
    Vxlan { vni: Vni },
    Geneve { vni: Vni },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Level")]
pub struct Level {
    driver: Text,
    #[serde(with = "Segment")]
    segment: model::Segment,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Route")]
pub struct Route {
    destination: IpNet,
    nexthop: IpAddr,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::AddressPair")]
pub struct AddressPair {
    mac: Mac,
    prefix: IpNet,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::DhcpOption")]
pub struct DhcpOption {
    opt_name: Text,
    opt_value: Text,
    ip_version: IpVersion,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::PortRange")]
pub struct PortRange {
    first: u16,
    last: u16,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Traffic")]
pub struct Traffic {
    direction: Direction,
    ip_version: IpVersion,
    #[serde(with = "Protocol")]
    protocol: model::Protocol,
    #[serde(with = "Remote")]
    remote: model::Remote,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Protocol", rename_all = "snake_case")]
enum Protocol {
    Any,
    Icmp {
        r#type: Option<u8>,
        code: Option<u8>,
    },
    Number {
        number: u8,
        #[serde(default, with = "As::<Option<PortRange>>")]
        ports: Option<model::PortRange>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Remote", rename_all = "snake_case")]
enum Remote {
    Any,
    Prefix(IpNet),
    Group(SecurityGroupId),
    AddressGroup(AddressGroupId),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Qos")]
pub struct Qos {
    #[serde(default, with = "As::<Option<Limit>>")]
    egress_limit: Option<model::Limit>,
    #[serde(default, with = "As::<Option<Limit>>")]
    ingress_limit: Option<model::Limit>,
    dscp: Option<Dscp>,
    egress_min_kbps: Option<u32>,
    ingress_min_kbps: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "As::<Option<PacketLimit>>")]
    egress_packet_limit: Option<model::PacketLimit>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "As::<Option<PacketLimit>>")]
    ingress_packet_limit: Option<model::PacketLimit>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::PacketLimit")]
struct PacketLimit {
    kpps: u32,
    burst_kpackets: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Limit")]
struct Limit {
    kbps: u32,
    burst_kbits: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Declaration")]
pub struct Declaration {
    #[serde(default)]
    connectivity: Connectivity,
    vnic_types: Option<Vec<VnicType>>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::LinuxBridge")]
pub struct LinuxBridge {
    interface_mappings: BTreeMap<Physnet, Text>,
    bridge_mappings: BTreeMap<Physnet, Text>,
    local_ip: Option<IpAddr>,
    #[serde(default, with = "Bandwidth")]
    bandwidth: model::Bandwidth,
    #[serde(default, skip_serializing_if = "is_unset")]
    vif_type: Option<model::BridgeVifType>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Routed")]
pub struct Routed {
    physnets: Vec<Physnet>,
    local_ips: Vec<IpAddr>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Sriov")]
pub struct Sriov {
    device_mappings: BTreeMap<Physnet, Vec<Text>>,
    #[serde(default, with = "Bandwidth")]
    bandwidth: model::Bandwidth,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Routing")]
pub struct Routing {
    election_ip: Option<IpAddr>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Bandwidth")]
struct Bandwidth {
    #[serde(default, with = "As::<Vec<Capacity>>")]
    devices: Vec<model::Capacity>,
    hypervisor: Option<Text>,
    #[serde(default)]
    inventory: InventoryDefaults,
    #[serde(default, skip_serializing_if = "is_unset", with = "PacketRates")]
    packet_rates: model::PacketRates,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::PacketRates")]
struct PacketRates {
    any: u32,
    egress: u32,
    ingress: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Capacity")]
struct Capacity {
    device: Text,
    egress: u32,
    ingress: u32,
}
