//! What the northbound database should hold. Pure.
//!
//! Users' text goes into `external_ids` and DNS records, which OVN does not parse, and through
//! [`baryon_dhcp::ovn`] into DHCP options. Every match and option elsewhere is made of ids, numbers and addresses.

mod dhcp;
mod dns;
mod external_port;
mod floating_ip;
mod network;
mod overlay;
mod port;
mod qos;
mod router;
mod router_port;
mod security;

use std::time::Duration;

use baryon_model::{Provider, Snapshot};
use baryon_ovsdb::{Datum, Row};

pub(crate) use self::router::snat_rule;
use crate::{Key, Name};

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub dhcp: baryon_dhcp::Settings,
    pub lease_time: Duration,
    pub distributed_floating_ips: bool,
    pub snat_keeps_outsiders_out: Option<bool>,
    pub convert_to_ovn: bool,
    pub fdb_age_threshold: Duration,
    /// If absent, what the database has stays, and is false if it has nothing.
    pub ignore_lsp_down: Option<bool>,
}

/// One row as it should be.
#[derive(Debug, Clone, PartialEq)]
pub struct Planned {
    pub name: Name,
    pub columns: Row,
    /// Columns that refer to one other row.
    pub references: Vec<(&'static str, Name)>,
    /// The rows that list this one.
    pub parents: Vec<Name>,
}

/// The rows of one key. None if its record is gone.
pub fn plan(cloud: &Snapshot, settings: &Settings, key: Key) -> Vec<Planned> {
    let planner = Planner { cloud, settings };
    let rows = match key {
        Key::PortSecurity => Some(security::port_security()),
        Key::AddressGroup(id) => cloud.address_groups.get(id).map(|it| security::address_sets(it)),
        Key::Group(id) => cloud.security_groups.get(id).map(|it| planner.port_group(it)),
        Key::Rule(id) => cloud.security_rules.get(id).map(|it| Vec::from_iter(planner.acl(it))),
        Key::Network(id) => cloud
            .networks
            .get(id)
            .map(|it| [network::switch(cloud, settings, it), planner.overlay_gateway(it)].concat()),
        Key::Subnet(id) => cloud.subnets.get(id).map(|it| Vec::from_iter(planner.subnet_dhcp(it))),
        Key::Router(id) => planner.router_with_rows(id).map(|it| match it.provider {
            Provider::Ovn => planner.router(it),
            _ => planner.coming_router(it),
        }),
        Key::Port(id) => cloud.ports.get(id).map(|it| planner.with_qos(it, planner.port(it))),
        Key::FloatingIp(id) => cloud.floating_ips.get(id).map(|it| planner.floating_ip(it)),
        Key::NetworkDns(_) => None,
    };
    rows.unwrap_or_default()
}

#[derive(Clone, Copy)]
struct Planner<'a> {
    cloud: &'a Snapshot,
    settings: &'a Settings,
}

impl Planned {
    pub(crate) fn new(name: Name) -> Self {
        let text = name.text();
        let columns = if text.is_empty() { Row::new() } else { Row::new().with("name", text) };
        Self { name, columns, references: Vec::new(), parents: Vec::new() }
    }

    pub(crate) fn with(self, column: &str, value: impl Into<Datum>) -> Self {
        Self { columns: self.columns.with(column, value), ..self }
    }

    fn labelled<'a>(self, labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        self.with("external_ids", Datum::map(labels))
    }

    fn add_option(&mut self, key: &str, value: &str) {
        let options = self.columns.entry("options");
        *options = Datum::map(options.pairs().chain([(key, value)]));
    }

    fn referring(mut self, column: &'static str, target: Name) -> Self {
        self.references.push((column, target));
        self
    }

    pub(crate) fn within(mut self, parents: impl IntoIterator<Item = Name>) -> Self {
        self.parents.extend(parents);
        self
    }
}
