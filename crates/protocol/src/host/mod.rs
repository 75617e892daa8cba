//! A host's plan: all that its agent should build, and nothing of other hosts that it does not need.
//!
//! A whole plan is closed: each network, group and address set that an item names is in it.

mod amendment;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use baryon_model::{
    AddressPair, AddressScopeId, DhcpOption, Host, Ipv6Mode, Mac, NetworkId, Physnet, PortId, PortRange,
    ProjectId, Qos, Route, RouterId, SecurityGroupId, Segment, SegmentId, SubnetId, Text, Traffic, VlanTag,
    Vni, is_unset,
};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::amendment::Amendment;
use crate::wire::{self, As};

pub type Message = crate::Message<Key, Item>;

macro_rules! plan {
    ($($(#[$wire:meta])* $kind:ident($id:ty) in $field:ident),+ $(,)?) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(tag = "kind", content = "id", rename_all = "snake_case")]
        pub enum Key {
            $($(#[$wire])* $kind($id)),+
        }

        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "kind", rename_all = "snake_case")]
        #[allow(clippy::large_enum_variant, reason = "most items are ports, which are the largest")]
        pub enum Item {
            $($(#[$wire])* $kind($kind),)+
            Amendment(Amendment),
        }

        impl Item {
            pub fn key(&self) -> Key {
                match self {
                    $(Self::$kind(item) => Key::$kind(item.id),)+
                    Self::Amendment(amendment) => amendment.key(),
                }
            }
        }

        /// The items that a stream has delivered.
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Plan {
            $($(#[$wire])* pub $field: BTreeMap<$id, $kind>),+
        }

        impl Plan {
            pub fn put(&mut self, item: Item) {
                match item {
                    $(Item::$kind(item) => drop(self.$field.insert(item.id, item)),)+
                    Item::Amendment(amendment) => amendment.apply(self),
                }
            }

            pub fn into_items(self) -> impl Iterator<Item = Item> {
                std::iter::empty()$(.chain(self.$field.into_values().map(Item::$kind)))+
            }

            pub fn delete(&mut self, key: Key) {
                match key {
                    $(Key::$kind(id) => drop(self.$field.remove(&id))),+
                }
            }
        }
    };
}

plan! {
    Network(NetworkId) in networks,
    Peers(NetworkId) in peers,
    Names(NetworkId) in names,
    #[serde(rename = "whereabouts")]
    GuestRoutes(NetworkId) in guest_routes,
    Stations(NetworkId) in stations,
    Port(PortId) in ports,
    ExternalPort(PortId) in external_ports,
    Group(SecurityGroupId) in groups,
    Addresses(Uuid) in addresses,
    Router(RouterId) in routers,
    Overlay(NetworkId) in overlays,
}

impl Plan {
    pub fn subports_of(&self, parent: PortId) -> impl Iterator<Item = &Port> {
        self.ports.values().filter(move |port| port.trunked.is_some_and(|it| it.parent == parent))
    }
}

/// A network with a port on this host.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Network {
    pub id: NetworkId,
    pub mtu: u32,
    /// The search domain for guests, without a final dot. May be empty.
    pub domain: Text,
    pub subnets: Vec<Subnet>,
    /// Present once a subnet has DHCP.
    pub service_port: Option<ServicePort>,
    /// Whether guests' own VLAN tags cross it. Port security holds for what is inside them.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub guest_vlans: bool,
    /// Whether its VLAN is an 802.1ad tag.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub qinq: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Subnet {
    pub id: SubnetId,
    pub cidr: IpNet,
    pub gateway: Option<IpAddr>,
    pub dhcp: bool,
    pub dns_servers: Vec<IpAddr>,
    #[serde(with = "As::<Vec<wire::Route>>")]
    pub routes: Vec<Route>,
    pub address_mode: Option<Ipv6Mode>,
    /// Unset if a router outside the cloud sends the advertisements.
    pub ra_mode: Option<Ipv6Mode>,
    /// The MAC of the `linux` router's interface on this subnet. Advertisements are sent in its name.
    pub router_mac: Option<Mac>,
    /// On a routed provider network, only the subnets of one segment share a link.
    pub segment: Option<SegmentId>,
    /// A router passes nothing between two scopes untranslated, and translates nothing within one. Subnets that have
    /// none reach each other, and the outside through NAT.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub address_scope: Option<AddressScopeId>,
}

/// Where DHCP, DNS and metadata answer. Every host uses the same addresses, for its own guests alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ServicePort {
    pub id: PortId,
    pub mac: Mac,
    /// A lease names the first of its subnet.
    pub addresses: Vec<Address>,
    /// An imported network has a port for each of Neutron's DHCP servers, and guests may know any of them.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub other_macs: Vec<Mac>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub subnet: SubnetId,
    pub ip: IpAddr,
}

/// The tunnel ends of all hosts on a VXLAN network, this one's too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Peers {
    pub id: NetworkId,
    pub tunnel_ips: BTreeSet<IpAddr>,
}

/// A VXLAN network whose frames this host of OVN passes to and from its [`Peers`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Overlay {
    pub id: NetworkId,
    pub vni: Vni,
    pub mtu: u32,
    /// Its VLAN on the bridge that OVN has for the overlays.
    pub tag: VlanTag,
}

/// The `dns_name`s of a network's ports, on any host, in lower case and without the domain.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Names {
    pub id: NetworkId,
    pub hosts: BTreeMap<Text, Vec<IpAddr>>,
}

/// For the address of each routed guest of a network, the address of the host that it runs on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GuestRoutes {
    pub id: NetworkId,
    pub guests: BTreeSet<(IpAddr, IpAddr)>,
}

/// The addresses of a VXLAN network that no other port may use, so that any host can answer ARP for them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stations {
    pub id: NetworkId,
    pub stations: BTreeSet<Station>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Station {
    pub ip: Ipv4Addr,
    pub mac: Mac,
    /// Absent for a router, which moves with no word from the server.
    pub tunnel_ip: Option<IpAddr>,
}

/// A port bound to this host. A `linux` router's ports are in the plan of each of its candidates.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub id: PortId,
    pub network: NetworkId,
    /// Names this binding in reports.
    pub generation: u64,
    pub wiring: Wiring,
    /// False if the port or its network is administratively down.
    pub enabled: bool,
    /// With the `vif_type` `bridge`, the hypervisor puts the tap into its bridge, and fails if it is there already.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub joins_itself: bool,
    /// With the `vif_type` `tap` on OVN, the agent puts the tap on the integration bridge.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub agent_plugs: bool,
    /// The plan has its network's [`Stations`]. Only for an agent with the feature `arp_responder`.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub knows_stations: bool,
    pub mac: Mac,
    pub addresses: Vec<Address>,
    pub owner: Owner,
    pub dns_name: Text,
    #[serde(with = "As::<Vec<wire::DhcpOption>>")]
    pub dhcp_options: Vec<DhcpOption>,
    /// Absent without port security, and where OVN does the filtering.
    pub filter: Option<Filter>,
    /// Present while the guest migrates to or from this host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handover: Option<Handover>,
    #[serde(default, skip_serializing_if = "Qos::is_empty", with = "wire::Qos")]
    pub qos: Qos,
    /// Present for a trunk's subport. Its parent is in the plan too.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub trunked: Option<Trunked>,
}

impl Port {
    /// While a routed guest is handed over: each of its addresses, with the other host's of that IP version.
    pub fn routes_to_other_host(&self) -> impl Iterator<Item = (IpAddr, IpAddr)> {
        let hosts = if let Wiring::Routed { other_host, .. } = &self.wiring { &other_host[..] } else { &[] };
        let like = |ip: IpAddr| hosts.iter().find(|host| host.is_ipv4() == ip.is_ipv4());
        self.addresses.iter().filter_map(move |address| Some((address.ip, *like(address.ip)?)))
    }
}

/// The subport's frames come through its parent's tap, with this tag.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Trunked {
    pub parent: PortId,
    pub tag: VlanTag,
}

/// The port of a machine that has no tap. This host serves it, because the network's service port is bound here.
/// Only for an agent with the feature `external_ports`, as is [`Owner::Service`].
pub type ExternalPort = Port;

/// The destination's agent fetches from the source's the frames that came while the guest was paused.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Handover {
    pub side: Side,
    /// Where the source's agent listens.
    pub source: SocketAddr,
    /// Known to these two agents alone.
    pub secret: Uuid,
}

baryon_model::words!(Side { Source = "source", Destination = "destination" });

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "driver", rename_all = "snake_case")]
pub enum Wiring {
    /// The agent joins the tap to this segment, and reports on it.
    LinuxBridge {
        #[serde(with = "wire::Segment")]
        segment: Segment,
    },
    /// OVN carries the port and knows its status. The agent serves metadata, and plugs routers into `br-int`.
    Ovn,
    /// The host routes the tap's packets. It gets the guest's own once the binding is `active`.
    Routed {
        active: bool,
        /// During a handover, the addresses of its other host. The routes then follow the guest, not the bindings.
        #[serde(default, skip_serializing_if = "is_unset")]
        other_host: Vec<IpAddr>,
    },
    Sriov(Function),
    /// Of an [`ExternalPort`]: its frames come through the bridge, to the service port's tap.
    External,
}

impl Wiring {
    /// Whether the agent itself wires a tap for the port.
    pub fn is_on_tap(&self) -> bool {
        matches!(self, Self::LinuxBridge { .. } | Self::Routed { .. })
    }
}

/// The part of a NIC that a guest has.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "function", rename_all = "snake_case")]
pub enum Function {
    Physical,
    Virtual {
        physnet: Physnet,
        pci_slot: Option<Text>,
        vlan: Option<VlanTag>,
        spoof_check: bool,
        /// Whether it has a link even if its NIC has none.
        #[serde(default, skip_serializing_if = "is_unset")]
        ignores_uplink: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Owner {
    /// `device_id` is Nova's instance id, or any other text of the user's. A subport has its parent's.
    Guest {
        device_id: Text,
        project_id: ProjectId,
    },
    Router {
        id: RouterId,
    },
    /// The network's service port, whose tap the agent makes.
    Service,
}

/// Port security: the port may use only its own addresses and `pairs`, for what its groups allow.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Filter {
    #[serde(with = "As::<Vec<wire::AddressPair>>")]
    pub pairs: Vec<AddressPair>,
    /// All stateful, or all stateless.
    pub groups: Vec<SecurityGroupId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub id: SecurityGroupId,
    pub stateful: bool,
    #[serde(with = "As::<BTreeSet<wire::Traffic>>")]
    pub rules: BTreeSet<Traffic>,
}

/// What a rule's remote security group or address group stands for, under that group's id. May overlap.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Addresses {
    pub id: Uuid,
    pub prefixes: BTreeSet<IpNet>,
}

/// A router of the provider `linux` that this host is a candidate for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Router {
    pub id: RouterId,
    /// A router that is administratively down stands by on every host.
    pub enabled: bool,
    /// Absent if it is not enabled, or if this host has no election address and is therefore the only candidate.
    pub election: Option<Election>,
    /// The server knows of no active host, so one that is says so again. Only for an agent with the feature `draining`.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub is_unclaimed: bool,
    pub interfaces: Vec<PortId>,
    pub gateway: Option<Gateway>,
    #[serde(with = "As::<Vec<wire::Route>>")]
    pub routes: Vec<Route>,
    pub floating_ips: Vec<FloatingIp>,
}

/// The candidates agree among themselves on who runs the router, with no help from the server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Election {
    /// Names the router in heartbeats. It is random, lasts as long as the router and is shown to no user, so
    /// nobody else can forge one.
    pub token: Uuid,
    /// The preferred host first.
    pub candidates: Vec<Candidate>,
    /// This host hands the router over as soon as another has its connections.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub is_leaving: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub host: Host,
    pub ip: IpAddr,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gateway {
    pub port: PortId,
    pub snat: bool,
    /// Present where the port's own wiring does not name it. Only for an agent with the feature `draining`.
    #[serde(default, skip_serializing_if = "is_unset", with = "As::<Option<wire::Segment>>")]
    pub segment: Option<Segment>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FloatingIp {
    pub ip: Ipv4Addr,
    /// Takes all traffic for the floating address. Never set together with `forwardings`.
    pub fixed_ip: Option<Ipv4Addr>,
    pub forwardings: Vec<Forwarding>,
    /// Its bandwidth limits and its mark. Egress is what leaves with this address.
    #[serde(default, skip_serializing_if = "is_unset", with = "wire::Qos")]
    pub qos: Qos,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Forwarding {
    /// The IP protocol number of TCP, UDP, SCTP or DCCP.
    pub protocol: u8,
    #[serde(with = "wire::PortRange")]
    pub external_ports: PortRange,
    pub internal_ip: Ipv4Addr,
    /// One port, or as many as `external_ports`, mapped in order.
    #[serde(with = "wire::PortRange")]
    pub internal_ports: PortRange,
}
