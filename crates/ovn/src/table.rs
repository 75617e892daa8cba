//! The northbound tables that Baryon writes, and which of their columns are its own.

use baryon_model::words;

words!(
    /// A table comes before those whose rows it holds.
    Table {
        Switch = "Logical_Switch",
        Router = "Logical_Router",
        PortGroup = "Port_Group",
        ChassisGroup = "HA_Chassis_Group",
        GroupChassis = "HA_Chassis",
        SwitchPort = "Logical_Switch_Port",
        RouterPort = "Logical_Router_Port",
        GatewayChassis = "Gateway_Chassis",
        Acl = "ACL",
        Qos = "QoS",
        AddressSet = "Address_Set",
        Dhcp = "DHCP_Options",
        Dns = "DNS",
        Nat = "NAT",
        Bfd = "BFD",
        Route = "Logical_Router_Static_Route",
        Policy = "Logical_Router_Policy",
        LoadBalancer = "Load_Balancer",
    }
);

/// A column that lists rows of another table. Each member adds and removes itself, so nobody handles the
/// whole list, and members that are not Baryon's stay.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct List {
    pub parent: Table,
    pub column: &'static str,
    pub member: Table,
    /// Whether a member may also be in a list that is someone else's.
    pub shared: bool,
}

const fn list(parent: Table, column: &'static str, member: Table, shared: bool) -> List {
    List { parent, column, member, shared }
}

const LISTS: &[List] = &[
    list(Table::Switch, "ports", Table::SwitchPort, false),
    list(Table::Switch, "dns_records", Table::Dns, true),
    list(Table::Switch, "load_balancer", Table::LoadBalancer, true),
    list(Table::Switch, "qos_rules", Table::Qos, false),
    list(Table::Switch, "acls", Table::Acl, false),
    list(Table::PortGroup, "ports", Table::SwitchPort, true),
    list(Table::PortGroup, "acls", Table::Acl, false),
    list(Table::ChassisGroup, "ha_chassis", Table::GroupChassis, false),
    list(Table::Router, "ports", Table::RouterPort, false),
    list(Table::Router, "nat", Table::Nat, false),
    list(Table::Router, "static_routes", Table::Route, false),
    list(Table::Router, "policies", Table::Policy, false),
    list(Table::Router, "load_balancer", Table::LoadBalancer, true),
    list(Table::RouterPort, "gateway_chassis", Table::GatewayChassis, false),
];

impl Table {
    /// The columns that Baryon keeps as planned, or at their default if the plan is silent. Those that the live
    /// schema lacks are skipped. All others, such as an ACL's logging, are the operator's.
    pub fn columns(self) -> impl Iterator<Item = &'static str> {
        let columns: &[&str] = match self {
            Self::Switch => &["name", "other_config"],
            Self::Router => &["name", "enabled", "options"],
            Self::PortGroup | Self::ChassisGroup => &["name"],
            Self::GroupChassis => &["chassis_name", "priority"],
            Self::SwitchPort => &[
                "name",
                "type",
                "enabled",
                "addresses",
                "port_security",
                "options",
                "parent_name",
                "tag",
                "tag_request",
                "dhcpv4_options",
                "dhcpv6_options",
                "ha_chassis_group",
            ],
            Self::RouterPort => {
                &["name", "enabled", "mac", "networks", "options", "ipv6_ra_configs", "ha_chassis_group"]
            }
            Self::GatewayChassis => &["name", "chassis_name", "priority"],
            Self::Acl => &["direction", "priority", "match", "action"],
            Self::Qos => &["direction", "priority", "match", "action", "bandwidth"],
            Self::AddressSet => &["name", "addresses"],
            Self::Dhcp => &["cidr", "options"],
            Self::Dns => &["records"],
            Self::Nat => {
                &["type", "external_ip", "external_mac", "logical_ip", "logical_port", "gateway_port"]
            }
            Self::Route => &["ip_prefix", "nexthop", "policy", "output_port", "bfd"],
            Self::Bfd => &["logical_port", "dst_ip"],
            Self::Policy => &["priority", "match", "action", "nexthops"],
            Self::LoadBalancer => &["name", "protocol", "vips"],
        };
        columns.iter().copied().chain(["external_ids"])
    }

    pub fn lists(self) -> impl Iterator<Item = &'static List> {
        LISTS.iter().filter(move |list| list.parent == self)
    }
}
