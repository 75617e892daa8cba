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

#[cfg(test)]
mod tests {
    use baryon_model::Uuid;

    use super::super::blueprint::Leg;
    use super::*;

    const LEG: &str = "qg-1";

    fn net(text: &str) -> IpNet {
        text.parse().unwrap()
    }

    fn blueprint() -> Blueprint {
        let leg = Leg {
            port: Uuid::nil().into(),
            mac: Mac([2, 0, 0, 0, 0, 1]),
            mtu: 1500,
            addresses: [net("203.0.113.2/24")].into(),
            enabled: true,
            switch: None,
        };
        let hop = Hop { leg: LEG.into(), via: Some([203, 0, 113, 1].into()) };
        Blueprint {
            id: Uuid::nil().into(),
            enabled: true,
            election: None,
            legs: [(LEG.into(), leg)].into(),
            routes: [(net("0.0.0.0/0"), [hop].into())].into(),
            nat: Default::default(),
        }
    }

    fn built(role: Role) -> Actual {
        let (Blueprint { legs, routes, .. }, up) = (blueprint(), role == Role::Active);
        let leg = |leg: Leg| ActualLeg { mac: Some(leg.mac), mtu: leg.mtu, up, addresses: leg.addresses };
        let legs = legs.into_iter().map(|(name, wanted)| (name, leg(wanted))).collect();
        Actual { legs, routes: if up { routes } else { Routes::new() } }
    }

    fn default_route() -> Step {
        let (destination, hops) = blueprint().routes.pop_first().unwrap();
        Step::SetRoute(destination, hops)
    }

    #[test]
    fn a_router_that_matches_its_blueprint_is_left_alone() {
        for role in [Role::Active, Role::Standby] {
            assert_eq!(diff(&blueprint(), role, &built(role)), []);
        }
    }

    #[test]
    fn a_takeover_only_raises_legs_and_adds_routes() {
        let steps = diff(&blueprint(), Role::Active, &built(Role::Standby));
        assert_eq!(steps, [Step::SetUp(LEG.into(), true), default_route()]);
    }

    #[test]
    fn a_new_standby_is_never_raised() {
        let steps = diff(&blueprint(), Role::Standby, &Actual::default());
        assert_eq!(steps[0], Step::AddLeg(LEG.into()));
        assert!(!steps.iter().any(|step| matches!(step, Step::SetUp(..) | Step::SetRoute(..))), "{steps:?}");
    }

    #[test]
    fn routes_are_set_again_after_the_address_under_them_is_swapped() {
        let mut wanted = blueprint();
        wanted.legs.get_mut(LEG).unwrap().addresses = [net("203.0.113.3/24")].into();
        assert_eq!(diff(&wanted, Role::Active, &built(Role::Active)).last(), Some(&default_route()));
    }
}
