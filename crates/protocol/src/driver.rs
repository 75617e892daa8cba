//! What an external driver watches and reports. Both calls are `POST`s with `Authorization: Bearer <token>`.
//!
//! Each item says all that a driver needs to act on it, so a driver needs no client of the Networking API.

use std::net::{IpAddr, Ipv4Addr};

use baryon_model::{
    AddressScopeId, Declaration, FlavorId, FloatingIpId, IpNet, Mac, NetworkId, PortId, ProjectId, Route,
    RouterId, Segment, SubnetId, Text, is_unset,
};
use serde::{Deserialize, Serialize};

use crate::agent::PortReport;
use crate::announcement::Announcement;
use crate::host::Forwarding;
use crate::mechanism::{Answer, Bound, Question};
use crate::wire::{self, As};

/// Takes a [`Hello`], and answers with the stream of the [`Item`]s of the driver that the token was issued for.
pub const WATCH_PATH: &str = "/baryon/driver/watch";

/// Takes a [`Report`] and answers 204 once it is durable.
pub const REPORT_PATH: &str = "/baryon/driver/report";

pub type Message = crate::Message<Key, Item>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    /// The protocol versions that the driver speaks.
    pub versions: Vec<u32>,
    #[serde(flatten)]
    pub announcement: Announcement,
    /// Read if the driver is one of `mechanism_drivers`.
    #[serde(flatten, with = "wire::Declaration")]
    pub declaration: Declaration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", content = "id", rename_all = "snake_case")]
pub enum Key {
    Router(RouterId),
    Interface(PortId),
    Gateway(PortId),
    FloatingIp(FloatingIpId),
    Question(PortId),
    Port(PortId),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Item {
    Router(Router),
    Interface(Port),
    Gateway(Gateway),
    FloatingIp(FloatingIp),
    Question(Question),
    Port(Bound),
}

impl Item {
    pub fn key(&self) -> Key {
        match self {
            Self::Router(router) => Key::Router(router.id),
            Self::Interface(port) => Key::Interface(port.id),
            Self::Gateway(gateway) => Key::Gateway(gateway.port.id),
            Self::FloatingIp(floating) => Key::FloatingIp(floating.id),
            Self::Question(question) => Key::Question(question.id),
            Self::Port(port) => Key::Port(port.id),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Router {
    pub id: RouterId,
    pub name: Text,
    pub project_id: ProjectId,
    /// Absent if the driver is the default provider and the router has no flavor.
    pub flavor_id: Option<FlavorId>,
    /// The operator's text for the driver, from the flavor's service profile.
    pub metainfo: Text,
    pub enabled: bool,
    #[serde(with = "As::<Vec<wire::Route>>")]
    pub routes: Vec<Route>,
    /// The user has asked for no standbys, with `ha: false`.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub standalone: bool,
}

/// Where a router meets a network.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub id: PortId,
    pub router_id: RouterId,
    /// False if the port or its network is administratively down.
    pub enabled: bool,
    pub mac: Mac,
    pub addresses: Vec<Address>,
    pub network: Network,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub ip: IpAddr,
    pub subnet_id: SubnetId,
    pub cidr: IpNet,
    /// The subnet's gateway: on an external network, the router's next hop.
    pub gateway: Option<IpAddr>,
    /// A router should not translate between two addresses of one scope.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub address_scope_id: Option<AddressScopeId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Network {
    pub id: NetworkId,
    pub mtu: u32,
    #[serde(with = "As::<Vec<wire::Segment>>")]
    pub segments: Vec<Segment>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gateway {
    #[serde(flatten)]
    pub port: Port,
    pub snat: bool,
}

/// A floating IP is a driver's while one of its routers carries it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FloatingIp {
    pub id: FloatingIpId,
    pub router_id: RouterId,
    pub ip: Ipv4Addr,
    /// Takes all traffic for the floating address. Never set together with `forwardings`.
    pub fixed_ip: Option<Ipv4Addr>,
    pub port_id: Option<PortId>,
    pub forwardings: Vec<Forwarding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Of the last `batch` or `synced` that the driver has dealt with.
    pub revision: u64,
    /// Those whose state changed. Any that are not this driver's are ignored.
    #[serde(default)]
    pub routers: Vec<RouterReport>,
    #[serde(default)]
    pub answers: Vec<Answer>,
    /// Those that the driver has bound at the lowest level.
    #[serde(default)]
    pub ports: Vec<PortReport>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RouterReport {
    pub id: RouterId,
    #[serde(flatten)]
    pub state: RouterState,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum RouterState {
    Active,
    Failed { reason: String },
}
