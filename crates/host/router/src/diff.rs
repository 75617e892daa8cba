//! The steps that take a router's namespace from what it holds to its config.
//!
//! A standby has the same interfaces, addresses and NAT rules as the active router, but its interfaces are down. That keeps it
//! silent, and leaves little to do at a takeover.

use std::collections::{BTreeMap, BTreeSet};

use baryon_model::{IpNet, Mac};

use crate::config::{Hop, RouterConfig, Routes};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Active,
    Standby,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Actual {
    pub interfaces: BTreeMap<String, ActualInterface>,
    pub routes: Routes,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ActualInterface {
    pub mac: Option<Mac>,
    pub mtu: u32,
    pub up: bool,
    pub addresses: BTreeSet<IpNet>,
}

/// A string is an interface's name.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    AddInterface(String),
    RemoveInterface(String),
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
    pub fn needs_announcement(&self) -> bool {
        matches!(self, Self::SetUp(_, true) | Self::SetMac(..) | Self::AddAddress(..))
    }

    /// The kernel drops an interface's routes by itself when the interface or its address goes.
    fn may_drop_routes(&self) -> bool {
        matches!(self, Self::RemoveInterface(_) | Self::SetUp(_, false) | Self::RemoveAddress(..))
    }
}

pub fn diff(config: &RouterConfig, role: Role, actual: &Actual) -> Vec<Step> {
    let mut steps = Vec::new();
    let no_routes = Routes::new();
    let routes = if role == Role::Active { &config.routes } else { &no_routes };
    steps.extend(actual.routes.keys().filter(|to| !routes.contains_key(to)).map(|to| Step::RemoveRoute(*to)));

    let strays = actual.interfaces.keys().filter(|name| !config.interfaces.contains_key(*name));
    steps.extend(strays.cloned().map(Step::RemoveInterface));

    for (name, interface) in &config.interfaces {
        let added = ActualInterface::default();
        let has = actual.interfaces.get(name).unwrap_or_else(|| {
            steps.push(Step::AddInterface(name.clone()));
            &added
        });
        if has.mac != Some(interface.mac) {
            steps.push(Step::SetMac(name.clone(), interface.mac));
        }
        if has.mtu != interface.mtu {
            steps.push(Step::SetMtu(name.clone(), interface.mtu));
        }
        let (old, new) = (&has.addresses, &interface.addresses);
        steps.extend(old.difference(new).map(|net| Step::RemoveAddress(name.clone(), *net)));
        steps.extend(new.difference(old).map(|net| Step::AddAddress(name.clone(), *net)));
        let up = interface.enabled && role == Role::Active;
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

    use super::*;
    use crate::config::RouterInterface;

    const INTERFACE: &str = "qg-1";

    fn net(text: &str) -> IpNet {
        text.parse().unwrap()
    }

    fn config() -> RouterConfig {
        let interface = RouterInterface {
            port: Uuid::nil().into(),
            mac: Mac([2, 0, 0, 0, 0, 1]),
            mtu: 1500,
            addresses: [net("203.0.113.2/24")].into(),
            enabled: true,
            switch: None,
        };
        let hop = Hop { interface: INTERFACE.into(), via: Some([203, 0, 113, 1].into()) };
        RouterConfig {
            id: Uuid::nil().into(),
            enabled: true,
            election: None,
            interfaces: [(INTERFACE.into(), interface)].into(),
            routes: [(net("0.0.0.0/0"), [hop].into())].into(),
            rules: Default::default(),
        }
    }

    fn built(role: Role) -> Actual {
        let (RouterConfig { interfaces, routes, .. }, up) = (config(), role == Role::Active);
        let interface = |interface: RouterInterface| ActualInterface {
            mac: Some(interface.mac),
            mtu: interface.mtu,
            up,
            addresses: interface.addresses,
        };
        let interfaces = interfaces.into_iter().map(|(name, wanted)| (name, interface(wanted))).collect();
        Actual { interfaces, routes: if up { routes } else { Routes::new() } }
    }

    fn default_route() -> Step {
        let (destination, hops) = config().routes.pop_first().unwrap();
        Step::SetRoute(destination, hops)
    }

    #[test]
    fn a_router_that_matches_its_config_is_left_alone() {
        for role in [Role::Active, Role::Standby] {
            assert_eq!(diff(&config(), role, &built(role)), []);
        }
    }

    #[test]
    fn a_takeover_only_raises_interfaces_and_adds_routes() {
        let steps = diff(&config(), Role::Active, &built(Role::Standby));
        assert_eq!(steps, [Step::SetUp(INTERFACE.into(), true), default_route()]);
    }

    #[test]
    fn a_new_standby_is_never_raised() {
        let steps = diff(&config(), Role::Standby, &Actual::default());
        assert_eq!(steps[0], Step::AddInterface(INTERFACE.into()));
        assert!(!steps.iter().any(|step| matches!(step, Step::SetUp(..) | Step::SetRoute(..))), "{steps:?}");
    }

    #[test]
    fn routes_are_set_again_after_the_address_under_them_is_swapped() {
        let mut wanted = config();
        wanted.interfaces.get_mut(INTERFACE).unwrap().addresses = [net("203.0.113.3/24")].into();
        assert_eq!(diff(&wanted, Role::Active, &built(Role::Active)).last(), Some(&default_route()));
    }
}
