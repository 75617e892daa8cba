//! What a change to a row means for traffic. One that is not known to be harmless gets words too.

use std::collections::BTreeSet;

use baryon_model::{Role, Snapshot};

use super::{Action, ValueChange};
use crate::{Name, Table};

/// Stands for a column where a row joins or leaves another's list.
pub const MEMBERSHIP: &str = "listed in";

/// Values that only spell out what OVN does anyway, or what Baryon says in another place.
const WITHOUT_EFFECT: [(&str, Option<&str>); 11] = [
    ("enabled", Some("true")),
    ("gateway_port", None),
    ("options:hostname", None),
    ("options:localnet_learn_fdb", Some("false")),
    ("options:mcast_flood", Some("false")),
    ("options:mcast_flood_reports", None),
    ("options:requested-chassis", Some("")),
    ("other_config:broadcast-arps-to-all-routers", Some("true")),
    ("other_config:fdb_age_threshold", None),
    ("other_config:mcast_flood_unregistered", Some("false")),
    ("other_config:vlan-passthru", Some("false")),
];

const GATEWAYS: &str = "A router's gateway gets other chassis, and may move.";
const LEASES: &str = "Guests get other DHCP options when they renew, such as a host name.";
const QOS: &str = "A QoS limit or mark begins, ends or changes.";
const SNAT: &str =
    "SNAT covers each subnet by itself, and none in the address scope of the external network.";
const TRANSLATION: &str = "A floating IP or a port forwarding is translated differently, or on another host.";
const ROUTES: &str = "A router's routes change.";

pub fn of_row(cloud: &Snapshot, name: &Name, action: Action) -> Option<&'static str> {
    Some(match (name, action) {
        (Name::DropGroupAcl(_), Action::Add) => {
            "With port security, a guest can ask for a lease whatever its groups say, and cannot serve DHCP."
        }
        // Neutron keeps such a group for each network too. A port that uses one has a change of its own.
        (Name::RouterChassis(id, _), _) if cloud.networks.get(id.0.into()).is_some() => return None,
        (Name::Snat(..) | Name::GatewaySnat(..), _) => SNAT,
        (Name::SnatGuard(_), _) => "SNAT begins or ceases to keep outsiders from a router's private subnets.",
        _ => match name.table() {
            Table::Dns | Table::AddressSet | Table::ChassisGroup => return None,
            Table::Dhcp => LEASES,
            Table::GatewayChassis | Table::GroupChassis => GATEWAYS,
            Table::Qos => QOS,
            Table::Route | Table::Policy | Table::Bfd => ROUTES,
            _ if action == Action::Add => "OVN lacks something that the API has, which begins to work.",
            _ => "OVN has something that the API lacks, which stops working.",
        },
    })
}

pub fn of_value(
    cloud: &Snapshot,
    row: &Name,
    ValueChange { name, before, after }: &ValueChange,
) -> Option<&'static str> {
    let is_default = |value: Option<&str>| {
        value.is_none_or(|it| [before, after].iter().all(|side| *side == it || side.is_empty()))
    };
    if name.starts_with("external_ids")
        || WITHOUT_EFFECT.iter().any(|&(it, value)| it == name && is_default(value))
    {
        return None;
    }
    let is_gateway = matches!(row, Name::SwitchPort(id) | Name::RouterPort(id)
        if cloud.ports.get(*id).is_some_and(|port| matches!(port.role, Role::RouterGateway(_))));
    Some(match (row.table(), name.as_str()) {
        (_, "options:requested-chassis" | "options:reside-on-redirect-chassis") if is_gateway => return None,
        (Table::Acl, "priority") | (Table::Dns, _) => return None,
        (Table::Acl, "match") if terms(before) == terms(after) => return None,
        (Table::Acl | Table::AddressSet, _) => "A security group rule lets other packets through.",
        (Table::SwitchPort, MEMBERSHIP) => "A port joins or leaves a security group, as the API says.",
        (Table::SwitchPort, "port_security" | "addresses") => {
            "A port may use, or gets frames for, other addresses."
        }
        (Table::SwitchPort, "options:requested-chassis") => "A port is tied to the host that the API names.",
        (Table::SwitchPort, "enabled") if after == "false" => {
            "A port is cut off, since it or its network is administratively down."
        }
        (Table::Router, "options:chassis") => {
            "A router whose external network is a tunnel routes on every host, and only translates on one."
        }
        (Table::SwitchPort, "options:qos_min_rate") => QOS,
        (Table::SwitchPort, "ha_chassis_group") => "Another host serves a machine that has no tap.",
        (Table::SwitchPort, "dhcpv4_options" | "dhcpv6_options") | (Table::Dhcp, _) => LEASES,
        (Table::RouterPort, "ha_chassis_group") | (Table::GatewayChassis | Table::GroupChassis, _) => {
            GATEWAYS
        }
        (Table::RouterPort, "options:reside-on-redirect-chassis" | "options:redirect-type") => {
            "Traffic of a flat or VLAN network may be routed on another host."
        }
        (Table::RouterPort, "options:gateway_mtu") => {
            "A router answers packets that are too big for it with ICMP."
        }
        (Table::RouterPort, _) if name.starts_with("ipv6_ra_configs") => "Router advertisements change.",
        (Table::Nat | Table::LoadBalancer, _) => TRANSLATION,
        (Table::Qos, _) => QOS,
        (Table::Route | Table::Policy | Table::Bfd, _) => ROUTES,
        _ => "One of OVN's own settings changes: see the row.",
    })
}

/// Without those that every packet meets.
fn terms(condition: &str) -> BTreeSet<&str> {
    condition.split(" && ").filter(|term| !term.ends_with("/0")).collect()
}
