//! The resources: one description each, and the routes that only that resource has.

mod address_group;
mod address_scope;
mod agent;
mod availability;
mod binding;
mod conversion;
mod credential;
mod diagnosis;
mod flavor;
mod floating_ip;
pub mod gateway;
mod group_defaults;
mod history;
mod network;
mod port;
mod port_forwarding;
mod qos;
mod quota;
mod rbac;
mod router;
mod scheduler;
mod security;
mod segment;
mod segment_range;
mod subnet;
mod subnet_pool;
mod topology;
mod trace;
pub mod trunk;
mod zone;

use std::fmt::Display;
use std::str::FromStr;

use baryon_model::{FixedIp, Index, Route};
use compact_str::ToCompactString;

use crate::describe::{Datum, Ids, Shape, optional, required};
use crate::http::Routes;

pub fn register(routes: &mut Routes) {
    address_group::register(routes);
    address_scope::register(routes);
    agent::register(routes);
    availability::register(routes);
    binding::register(routes);
    credential::register(routes);
    diagnosis::register(routes);
    conversion::register(routes);
    flavor::register(routes);
    floating_ip::register(routes);
    gateway::register(routes);
    group_defaults::register(routes);
    history::register(routes);
    network::register(routes);
    port::register(routes);
    port_forwarding::register(routes);
    qos::register(routes);
    quota::register(routes);
    rbac::register(routes);
    router::register(routes);
    scheduler::register(routes);
    security::register(routes);
    segment::register(routes);
    segment_range::register(routes);
    subnet::register(routes);
    subnet_pool::register(routes);
    topology::register(routes);
    trace::register(routes);
    trunk::register(routes);
    zone::register(routes);
}

/// Looks a filter's value up in an index. An index leaves out the records whose key is empty.
fn look_up<'a, K: Ord + Clone + FromStr>(index: &'a Index<K>, text: &str) -> Option<Ids<'a>> {
    let ids = text.parse().ok().into_iter().flat_map(|key| index.ids(key));
    if text.is_empty() { None } else { Some(Box::new(ids)) }
}

fn fixed_ips_shape() -> Shape {
    Shape::Object(vec![optional("subnet_id", Shape::Id), optional("ip_address", Shape::Ip)]).list()
}

fn fixed_ips(all: &[FixedIp]) -> Datum<'_> {
    let all = in_text_order(all, |it| it.ip);
    Datum::list(all.into_iter().map(|it| [("subnet_id", Datum::id(it.subnet)), ("ip_address", it.ip.into())]))
}

/// Neutron's database holds addresses as text, and gives them in that order.
fn in_text_order<T, K: Display>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_by_cached_key(|it| key(it).to_compact_string());
    items
}

fn routes_shape() -> Shape {
    route_shape().set().clearable()
}

fn route_shape() -> Shape {
    Shape::Object(vec![required("destination", Shape::Prefix), required("nexthop", Shape::Ip)])
}

fn routes(all: &[Route]) -> Datum<'_> {
    let all = in_text_order(all, |it| format!("{} {}", it.destination, it.nexthop));
    Datum::list(all.iter().map(|it| [("destination", it.destination.into()), ("nexthop", it.nexthop.into())]))
}
