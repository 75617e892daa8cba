//! What identifies a northbound row, spelled as Neutron spells it, and how to tell that from the row.

use std::str::FromStr;

use baryon_model::{
    AddressGroupId, Direction, FloatingIpId, IpVersion, NetworkId, PortId, RouterId, SecurityGroupId,
    SecurityRuleId, SubnetId, Text, Transport,
};
use baryon_ovsdb::Row;

use crate::{Key, Table};

/// The keys in `external_ids` that are read back.
pub mod label {
    pub const FLOATING_IP: &str = "neutron:fip_id";
    pub const NETWORK: &str = "neutron:network_name";
    pub const QOS_PORT: &str = "neutron:port_id";
    pub const ROUTER: &str = "neutron:router_name";
    pub const RULE: &str = "neutron:security_group_rule_id";
    pub const STATIC_ROUTE: &str = "neutron:is_static_route";
    pub const PORT: &str = "port_id";
    pub const SUBNET: &str = "subnet_id";
    pub const SWITCH: &str = "ls_name";
    pub const GATEWAY: &str = "baryon:gateway_port";
    pub const OVERLAY: &str = "baryon:overlay";
    pub const PURPOSE: &str = "baryon:purpose";
    /// The port's newest binding. `ovn-northd` copies it to the southbound database.
    pub const GENERATION: &str = "baryon:generation";

    pub const IS_GATEWAY: &str = "neutron:is_ext_gw";
    pub const PORTS_FLOATING_IP: &str = "neutron:port_fip";
    pub const PHYSNET: &str = "neutron:provnet-physical-network";
    /// Baryon never writes these two.
    pub const NEUTRONS_ROUTER: &str = "neutron:router_id";
    pub const NEUTRONS_REVISION: &str = "neutron:revision_number";

    /// Whether a label goes if the plan lacks it. Other tools keep their own on Baryon's rows, and Neutron needs its
    /// own for the way back.
    pub fn is_ours(key: &str) -> bool {
        key.starts_with("baryon:")
            || [IS_GATEWAY, PORTS_FLOATING_IP, PHYSNET, "neutron:subnet_id"].contains(&key)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Name {
    /// The port group of all ports with port security.
    DropGroup,
    /// One of its ACLs, by its match.
    DropGroupAcl(Text),
    AddressSet(AddressGroupId, IpVersion),
    PortGroup(SecurityGroupId),
    /// The allowed address pairs of a group's members.
    PairSet(SecurityGroupId, IpVersion),
    Acl(SecurityRuleId),
    Switch(NetworkId),
    /// With its physical network and VLAN. It keeps whatever name it has, since a new one would cut the traffic.
    Localnet(NetworkId, Text, Option<i64>),
    /// Leads to the network's ports on Linux bridges.
    OverlayPort(NetworkId),
    OverlayAcl(NetworkId, Direction),
    /// Never planned: Neutron keeps all of a network's names in one row.
    NetworkDns(NetworkId),
    SubnetDhcp(SubnetId),
    Router(RouterId),
    /// Only on a router that Neutron gave one, in the place of each gateway's `GatewayChassis`.
    RouterChassisGroup(RouterId),
    RouterChassis(RouterId, Text),
    /// With the prefix that it translates.
    Snat(RouterId, Text),
    /// With its destination, its next hop and its port, if it names one.
    Route(RouterId, Text, Text, Text),
    /// With its port and next hop.
    Bfd(RouterId, Text, Text),
    SwitchPort(PortId),
    PortDhcp(PortId, SubnetId),
    PortDns(PortId),
    /// Names the chassis that serves an external port.
    ChassisGroup(PortId),
    GroupChassis(PortId, Text),
    Qos(PortId, Direction),
    RouterPort(PortId),
    GatewayChassis(PortId, Text),
    /// As `Snat`, on a router with several gateways.
    GatewaySnat(PortId, Text),
    /// Keeps outsiders from the prefixes that a gateway translates.
    SnatGuard(PortId),
    FloatingNat(FloatingIpId),
    FloatingQos(FloatingIpId, Direction),
    /// Sends what a floating IP's target sends through that address's gateway.
    FloatingPolicy(FloatingIpId),
    Forwardings(FloatingIpId, Transport),
}

/// A row that has a [`Name`].
#[derive(Debug, Clone, PartialEq)]
pub struct Recognised {
    pub name: Name,
    /// False if someone else could have made such a row. It is then used if the plan wants it, but never deleted.
    pub certain: bool,
}

impl Name {
    /// The one key that plans this row.
    pub fn key(&self) -> Key {
        match *self {
            Self::DropGroup | Self::DropGroupAcl(_) => Key::PortSecurity,
            Self::AddressSet(id, _) => Key::AddressGroup(id),
            Self::PortGroup(id) | Self::PairSet(id, _) => Key::Group(id),
            Self::Acl(id) => Key::Rule(id),
            Self::Switch(id) | Self::Localnet(id, ..) | Self::OverlayPort(id) | Self::OverlayAcl(id, _) => {
                Key::Network(id)
            }
            Self::NetworkDns(id) => Key::NetworkDns(id),
            Self::SubnetDhcp(id) => Key::Subnet(id),
            Self::Router(id)
            | Self::RouterChassisGroup(id)
            | Self::RouterChassis(id, _)
            | Self::Snat(id, _)
            | Self::Route(id, ..)
            | Self::Bfd(id, ..) => Key::Router(id),
            Self::SwitchPort(id)
            | Self::PortDhcp(id, _)
            | Self::PortDns(id)
            | Self::ChassisGroup(id)
            | Self::GroupChassis(id, _)
            | Self::Qos(id, _)
            | Self::RouterPort(id)
            | Self::GatewaySnat(id, _)
            | Self::SnatGuard(id)
            | Self::GatewayChassis(id, _) => Key::Port(id),
            Self::FloatingNat(id)
            | Self::FloatingQos(id, _)
            | Self::FloatingPolicy(id)
            | Self::Forwardings(id, _) => Key::FloatingIp(id),
        }
    }

    pub fn table(&self) -> Table {
        match self {
            Self::DropGroup | Self::PortGroup(_) => Table::PortGroup,
            Self::DropGroupAcl(_) | Self::Acl(_) | Self::SnatGuard(_) | Self::OverlayAcl(..) => Table::Acl,
            Self::AddressSet(..) | Self::PairSet(..) => Table::AddressSet,
            Self::Switch(_) => Table::Switch,
            Self::Localnet(..) | Self::SwitchPort(_) | Self::OverlayPort(_) => Table::SwitchPort,
            Self::NetworkDns(_) | Self::PortDns(_) => Table::Dns,
            Self::SubnetDhcp(_) | Self::PortDhcp(..) => Table::Dhcp,
            Self::ChassisGroup(_) | Self::RouterChassisGroup(_) => Table::ChassisGroup,
            Self::GroupChassis(..) | Self::RouterChassis(..) => Table::GroupChassis,
            Self::Qos(..) | Self::FloatingQos(..) => Table::Qos,
            Self::Router(_) => Table::Router,
            Self::Snat(..) | Self::GatewaySnat(..) | Self::FloatingNat(_) => Table::Nat,
            Self::Bfd(..) => Table::Bfd,
            Self::FloatingPolicy(_) => Table::Policy,
            Self::Route(..) => Table::Route,
            Self::RouterPort(_) => Table::RouterPort,
            Self::GatewayChassis(..) => Table::GatewayChassis,
            Self::Forwardings(..) => Table::LoadBalancer,
        }
    }

    /// The row's `name` column. Empty in the tables that have none.
    pub fn text(&self) -> String {
        // A name in a match cannot hold a hyphen.
        let identifier = |text: String| text.replace('-', "_");
        match self {
            Self::DropGroup => "neutron_pg_drop".into(),
            Self::AddressSet(id, version) => identifier(format!("ag_{id}_ip{}", u8::from(*version))),
            Self::PortGroup(id) => identifier(format!("pg_{id}")),
            Self::PairSet(id, version) => identifier(format!("pairs_{id}_ip{}", u8::from(*version))),
            Self::Switch(id) => format!("neutron-{id}"),
            Self::Router(id) | Self::RouterChassisGroup(id) => format!("neutron-{id}"),
            Self::SwitchPort(id) => id.to_string(),
            Self::ChassisGroup(id) => format!("neutron-extport-{id}"),
            Self::OverlayPort(id) => format!("baryon-overlay-{id}"),
            Self::RouterPort(id) => format!("lrp-{id}"),
            Self::GatewayChassis(id, chassis) => format!("lrp-{id}_{chassis}"),
            Self::Forwardings(id, protocol) => format!("pf-floatingip-{id}-{protocol}"),
            _ => String::new(),
        }
    }

    /// Tells a row's name, if it has one of Baryon's. `parent` is that of the row that lists it.
    pub(crate) fn recognise(table: Table, row: &Row, parent: Option<&Self>) -> Option<Recognised> {
        let labelled = |key| row["external_ids"].get(key).is_some();
        let name = match row["name"].as_str() {
            Some(text) if text.starts_with("provnet-") => Self::from_content(table, row, parent?)?,
            // A network's group has such a name too.
            Some(text) if table == Table::ChassisGroup && !text.starts_with("neutron-extport-") => {
                Self::RouterChassisGroup(
                    id_after("neutron-", text).filter(|_| labelled(label::NEUTRONS_ROUTER))?,
                )
            }
            Some(text) => Self::from_text(table, text).filter(|name| name.text() == text)?,
            None => Self::from_labels(table, row).or_else(|| Self::from_content(table, row, parent?))?,
        };
        let certain = match &name {
            Self::SwitchPort(_) | Self::RouterPort(_) => labelled(label::NETWORK),
            Self::DropGroupAcl(_) => labelled(label::PURPOSE),
            // Neutron leaves its own rule unlabelled.
            Self::Snat(_, prefix) => labelled(label::ROUTER) || prefix == "0.0.0.0/0",
            Self::Route(..) => labelled(label::STATIC_ROUTE) || labelled(label::IS_GATEWAY),
            Self::GatewayChassis(port, _) => parent == Some(&Self::RouterPort(*port)),
            _ => true,
        };
        Some(Recognised { name, certain })
    }

    fn from_text(table: Table, text: &str) -> Option<Self> {
        Some(match table {
            Table::Switch => Self::Switch(id_after("neutron-", text)?),
            Table::Router => Self::Router(id_after("neutron-", text)?),
            Table::PortGroup => id_after("pg_", text).map_or(Self::DropGroup, Self::PortGroup),
            Table::AddressSet => {
                let (group, version) = text.rsplit_once("_ip")?;
                let version = version.parse::<u8>().ok()?.try_into().ok()?;
                match id_after("ag_", group) {
                    Some(id) => Self::AddressSet(id, version),
                    None => Self::PairSet(id_after("pairs_", group)?, version),
                }
            }
            Table::SwitchPort => id_after("baryon-overlay-", text)
                .map(Self::OverlayPort)
                .or_else(|| text.parse().ok().map(Self::SwitchPort))?,
            Table::ChassisGroup => Self::ChassisGroup(id_after("neutron-extport-", text)?),
            Table::RouterPort => Self::RouterPort(id_after("lrp-", text)?),
            Table::GatewayChassis => {
                let (port, chassis) = text.split_once('_')?;
                Self::GatewayChassis(id_after("lrp-", port)?, chassis.into())
            }
            Table::LoadBalancer => {
                let (floating_ip, protocol) = text.rsplit_once('-')?;
                Self::Forwardings(id_after("pf-floatingip-", floating_ip)?, protocol.parse().ok()?)
            }
            Table::Acl
            | Table::Bfd
            | Table::Policy
            | Table::Dhcp
            | Table::Dns
            | Table::GroupChassis
            | Table::Nat
            | Table::Qos
            | Table::Route => return None,
        })
    }

    fn from_labels(table: Table, row: &Row) -> Option<Self> {
        let labels = &row["external_ids"];
        let text = |column| row[column].as_str().map(Text::from);
        let floating_ip = labels.get(label::FLOATING_IP).and_then(|id| id.parse().ok());
        let direction = || {
            Some(if row["direction"].as_str()? == "from-lport" {
                Direction::Egress
            } else {
                Direction::Ingress
            })
        };
        let port = labels.get(label::PORT).and_then(|id| id.parse().ok());
        Some(match table {
            Table::Acl => match (labels.get(label::GATEWAY), labels.get(label::OVERLAY)) {
                (Some(gateway), _) => Self::SnatGuard(gateway.parse().ok()?),
                (_, Some(network)) => Self::OverlayAcl(network.parse().ok()?, direction()?),
                _ => Self::Acl(labels.get(label::RULE)?.parse().ok()?),
            },
            Table::Nat => match labels.get(label::GATEWAY) {
                Some(gateway) => Self::GatewaySnat(gateway.parse().ok()?, text("logical_ip")?),
                None => Self::FloatingNat(floating_ip?),
            },
            Table::Policy => Self::FloatingPolicy(floating_ip?),
            Table::Bfd => {
                let router = id_after("neutron-", labels.get(label::ROUTER)?)?;
                Self::Bfd(router, text("logical_port")?, text("dst_ip")?)
            }
            Table::Qos => {
                let direction = direction()?;
                match floating_ip {
                    Some(id) => Self::FloatingQos(id, direction),
                    // Neutron labels a gateway's rule with its router.
                    None if labels.get(label::NEUTRONS_ROUTER).is_some() => {
                        Self::Qos(text("match")?.split('"').nth(1)?.parse().ok()?, direction)
                    }
                    None => Self::Qos(labels.get(label::QOS_PORT)?.parse().ok()?, direction),
                }
            }
            Table::Dhcp => {
                let subnet = labels.get(label::SUBNET)?.parse().ok()?;
                port.map_or(Self::SubnetDhcp(subnet), |port| Self::PortDhcp(port, subnet))
            }
            Table::Dns => {
                let network = id_after("neutron-", labels.get(label::SWITCH)?)?;
                port.map_or(Self::NetworkDns(network), Self::PortDns)
            }
            _ => return None,
        })
    }

    fn from_content(table: Table, row: &Row, parent: &Self) -> Option<Self> {
        let text = |column| row[column].as_str().map(Text::from);
        match (parent, table) {
            (Self::DropGroup, Table::Acl) => Some(Self::DropGroupAcl(text("match")?)),
            (Self::Switch(id), Table::SwitchPort) => {
                let physnet = row["options"].get("network_name").unwrap_or_default();
                Some(Self::Localnet(*id, physnet.into(), row["tag"].as_integer()))
            }
            (Self::ChassisGroup(id), Table::GroupChassis) => {
                Some(Self::GroupChassis(*id, text("chassis_name")?))
            }
            (Self::RouterChassisGroup(id), Table::GroupChassis) => {
                Some(Self::RouterChassis(*id, text("chassis_name")?))
            }
            (Self::Router(id), Table::Nat) if text("type")? == "snat" => {
                Some(Self::Snat(*id, text("logical_ip")?))
            }
            (Self::Router(id), Table::Route) => Some(Self::Route(
                *id,
                text("ip_prefix")?,
                text("nexthop")?,
                text("output_port").unwrap_or_default(),
            )),
            _ => None,
        }
    }
}

fn id_after<Id: FromStr>(prefix: &str, text: &str) -> Option<Id> {
    text.strip_prefix(prefix)?.replace('_', "-").parse().ok()
}
