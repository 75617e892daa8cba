//! Routers. Their interfaces are the ports whose [`Role`](crate::Role) names them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::is_unset;
use crate::index::indexes;
use crate::{FlavorId, Host, Meta, PortId, Route, RouterId, Text, Uuid};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Router {
    pub id: RouterId,
    pub meta: Meta,
    pub admin_up: bool,
    pub gateway: Option<Gateway>,
    pub routes: Vec<Route>,
    pub zone_hints: Vec<Text>,
    pub flavor: Option<FlavorId>,
    /// Only an operator changes it, between `linux` and `ovn`.
    pub provider: Provider,
    /// For an external driver: that of the service profile through which the router was made.
    pub metainfo: Text,
    /// Used by the provider `linux` alone.
    #[serde(rename = "placement")]
    pub hosts: RouterHosts,
    /// What its provider says is wrong with it.
    pub failure: Option<String>,
    /// Those after `gateway`, which they need.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub extra_gateways: Vec<Gateway>,
    /// Whether every gateway has a default route, and not just the first.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub ecmp: bool,
    /// Whether a default route counts only while its next hop answers BFD.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub bfd: bool,
    /// Whether it does without standbys.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub standalone: bool,
    /// For the provider `ovn`: the priority of each chassis, by its name, once an operator has chosen them.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub chassis: Option<BTreeMap<Text, u16>>,
    /// Until then, the priorities that Neutron had given for each gateway. Those chassis come first.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub inherited_chassis: BTreeMap<PortId, BTreeMap<Text, u16>>,
    /// While this is set, `hosts` run the router, whatever its `provider`.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub moving_to: Option<Provider>,
}

impl Router {
    pub fn gateways(&self) -> impl Iterator<Item = &Gateway> + Clone {
        self.gateway.iter().chain(&self.extra_gateways)
    }

    /// All that decides where OVN runs its gateways.
    pub fn gateway_placement(&self) -> impl PartialEq {
        (self.gateway, &self.extra_gateways, &self.zone_hints, &self.chassis)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gateway {
    pub port: PortId,
    pub snat: bool,
}

/// Who does a router's work.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    Linux,
    Ovn,
    /// By its name in `service_provider`.
    External(Text),
}

/// The hosts that may run a router.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouterHosts {
    /// The preferred one first.
    pub candidates: Vec<Host>,
    /// A secret that the candidates share, to tell each other's votes from forgeries.
    pub election_token: Uuid,
    /// The candidate that last said that it runs the router.
    pub active: Option<Host>,
    /// An operator chose the candidates, so the scheduler leaves them alone.
    pub pinned: bool,
    /// Present until every candidate has taken the router over from Neutron.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub takeover: Option<RouterTakeover>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouterTakeover {
    /// The candidates on which it is still as Neutron's L3 agent left it.
    pub remaining: Vec<Host>,
    /// Not while a host of Neutron's has guests behind it, since those get their metadata from it.
    pub has_begun: bool,
}

impl RouterHosts {
    /// Whether the host must leave Neutron's router as it is. The active one goes last, or a standby's keepalived
    /// would take its place.
    pub fn is_neutrons_on(&self, host: &Host) -> bool {
        self.takeover.as_ref().is_some_and(|RouterTakeover { remaining, has_begun }| {
            let awaits_standbys = self.active.as_ref() == Some(host) && remaining.len() > 1;
            remaining.contains(host) && (!has_begun || awaits_standbys)
        })
    }
}

indexes!(RouterIndexes for Router as router {
    by_provider: Provider = [router.provider.clone()];
    by_moving_to: Provider = router.moving_to.clone();
    by_flavor: FlavorId = router.flavor;
    by_host: Host = router.hosts.candidates.iter().cloned();
    by_candidates: Vec<Host> = (router.provider == Provider::Linux).then(|| router.hosts.candidates.clone());
});
