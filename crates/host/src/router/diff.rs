//! The steps that take a router's namespace from what it holds to its blueprint.
//!
//! A standby has the same legs, addresses and NAT rules as the active router, but its legs are down. That keeps it
//! silent, and leaves little to do at a takeover.

use std::collections::{BTreeMap, BTreeSet};

use baryon_model::{IpNet, Mac};

use super::blueprint::{Blueprint, Hop, Routes};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Active,
    Standby,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Actual {
    pub legs: BTreeMap<String, ActualLeg>,
    pub routes: Routes,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ActualLeg {
    pub mac: Option<Mac>,
    pub mtu: u32,
    pub up: bool,
    pub addresses: BTreeSet<IpNet>,
}

/// A string is a leg's name.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    AddLeg(String),
    RemoveLeg(String),
    SetMac(String, Mac),
    SetMtu(String, u32),
    SetUp(String, bool),
    AddAddress(String, IpNet),
    RemoveAddress(String, IpNet),
    SetRoute(IpNet, BTreeSet<Hop>),
    RemoveRoute(IpNet),
}

impl Step {
    /// Whether neighbours may now have the wrong idea of where one of the router's addresses is.
    pub fn is_news(&self) -> bool {
        matches!(self, Self::SetUp(_, true) | Self::SetMac(..) | Self::AddAddress(..))
    }

    /// The kernel drops a leg's routes by itself when the leg or its address goes.
    fn may_drop_routes(&self) -> bool {
        matches!(self, Self::RemoveLeg(_) | Self::SetUp(_, false) | Self::RemoveAddress(..))
    }
}

pub fn diff(blueprint: &Blueprint, role: Role, actual: &Actual) -> Vec<Step> {
    let mut steps = Vec::new();
    let no_routes = Routes::new();
    let routes = if role == Role::Active { &blueprint.routes } else { &no_routes };
    steps.extend(actual.routes.keys().filter(|to| !routes.contains_key(to)).map(|to| Step::RemoveRoute(*to)));

    let strays = actual.legs.keys().filter(|name| !blueprint.legs.contains_key(*name));
    steps.extend(strays.cloned().map(Step::RemoveLeg));

    for (name, leg) in &blueprint.legs {
        let new = ActualLeg::default();
        let has = actual.legs.get(name).unwrap_or_else(|| {
            steps.push(Step::AddLeg(name.clone()));
            &new
        });
        if has.mac != Some(leg.mac) {
            steps.push(Step::SetMac(name.clone(), leg.mac));
        }
        if has.mtu != leg.mtu {
            steps.push(Step::SetMtu(name.clone(), leg.mtu));
        }
        steps.extend(
            has.addresses.difference(&leg.addresses).map(|net| Step::RemoveAddress(name.clone(), *net)),
        );
        steps
            .extend(leg.addresses.difference(&has.addresses).map(|net| Step::AddAddress(name.clone(), *net)));
        let up = leg.enabled && role == Role::Active;
        if has.up != up {
            steps.push(Step::SetUp(name.clone(), up));
        }
    }

    let unsure = steps.iter().any(Step::may_drop_routes);
    let changed = routes.iter().filter(|(to, hops)| unsure || actual.routes.get(to) != Some(hops));
    // A next hop may itself be reached through one of the direct routes.
    let (direct, indirect): (Vec<_>, Vec<_>) =
        changed.partition(|(_, hops)| hops.iter().all(|hop| hop.via.is_none()));
    steps.extend(direct.into_iter().chain(indirect).map(|(to, hops)| Step::SetRoute(*to, hops.clone())));
    steps
}
