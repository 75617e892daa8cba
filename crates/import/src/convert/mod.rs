//! From one record of the API to Baryon's. A function here takes or skips every attribute that it knows.

pub mod addressing;
pub mod agent;
mod binding;
pub mod flavor;
pub mod network;
pub mod port;
pub mod project;
pub mod qos;
pub mod router;
pub mod security;

use std::net::IpAddr;

use baryon_model::{FixedIp, IpNet, Route, parse_prefix};
pub use binding::segment_for;

use crate::draft::Draft;
use crate::raw::{Obstacle, Raw, Result};

pub type Convert = fn(&mut Draft, &mut Raw) -> Result<()>;

/// Neutron keeps some as they were written: with a netmask, or as one address.
fn prefix(name: &str, text: &str) -> Result<IpNet> {
    let prefix = parse_prefix(text).or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
    prefix.ok_or_else(|| Obstacle::of_value(name, format_args!("{text:?} is no prefix.")))
}

fn prefixes<All: FromIterator<IpNet>>(raw: &mut Raw, name: &str) -> Result<All> {
    raw.take_any::<Vec<String>>(name)?.iter().map(|text| prefix(name, text)).collect()
}

fn routes(raw: &mut Raw, name: &str) -> Result<Vec<Route>> {
    raw.take_each(name, |it| {
        Ok(Route { destination: prefix(name, it.text("destination"))?, nexthop: it.take("nexthop")? })
    })
}

fn fixed_ips(raw: &mut Raw, name: &str) -> Result<Vec<FixedIp>> {
    raw.take_each(name, |it| Ok(FixedIp { ip: it.take("ip_address")?, subnet: it.take("subnet_id")? }))
}
