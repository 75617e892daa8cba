//! The router providers of this cloud: the one that its back end brings, and those in `service_provider`.

use baryon_config::ServerSettings;
use baryon_model::{Provider, Router, RouterId, Text};

use crate::{Context, binding};

/// The service type of routers.
pub const L3: &str = "L3_ROUTER_NAT";

const LINUX: &str = "linux";
/// How a config file from Neutron spells OVN's driver.
const NEUTRONS_OVN: &str = "neutron.services.ovn_l3.service_providers.ovn.OvnDriver";

/// The most characters that are kept of a driver's reason.
const MAX_REASON_CHARS: usize = 1024;

#[derive(Debug, Clone, PartialEq)]
pub struct ServiceProvider {
    pub name: Text,
    /// What a service profile names.
    pub driver: Text,
    /// Whether it serves routers that have no flavor. Exactly one does.
    pub default: bool,
    pub provider: Provider,
}

pub fn list(settings: &ServerSettings) -> Vec<ServiceProvider> {
    let has_ovn = binding::has_ovn(settings);
    let listing = |name: &str, driver: &str, default| {
        let provider = match driver {
            LINUX => Provider::Linux,
            binding::OVN | NEUTRONS_OVN => Provider::Ovn,
            _ => Provider::External(name.into()),
        };
        ServiceProvider { name: name.into(), driver: driver.into(), default, provider }
    };
    let configured = settings.networking.service_providers.iter().filter(|line| line.service_type == L3);
    let mut all: Vec<_> = configured.map(|line| listing(&line.name, &line.driver, line.default)).collect();
    all.retain(|listed| has_ovn || listed.provider != Provider::Ovn);

    let own: &[&str] = match has_ovn {
        _ if settings.ml2.convert_to_ovn => &[LINUX, binding::OVN],
        true => &[binding::OVN],
        false => &[LINUX],
    };
    for own in own {
        let own = listing(own, own, !all.iter().any(|listed| listed.default));
        match all.iter_mut().find(|listed| listed.provider == own.provider) {
            Some(listed) => listed.default |= own.default,
            None => all.push(own),
        }
    }
    all
}

pub fn default(settings: &ServerSettings) -> Provider {
    list(settings).into_iter().find(|listed| listed.default).expect("one is the default").provider
}

pub fn by_driver(settings: &ServerSettings, driver: &str) -> Option<Provider> {
    list(settings).into_iter().find(|listed| listed.driver == driver).map(|listed| listed.provider)
}

/// Takes an external driver's word on what is wrong with a router, if the router is that driver's.
pub(crate) fn observe(cx: &mut Context, driver: &Text, id: RouterId, failure: Option<String>) {
    if cx.routers.get(id).is_some_and(|router| router.provider == Provider::External(driver.clone())) {
        let failure = failure.map(|reason| reason.chars().take(MAX_REASON_CHARS).collect());
        cx.edit::<Router>(id, |router| router.failure = failure);
    }
}
