//! Defaults and limits of the cloud's networks and routers.

use std::time::Duration;

use baryon_model::{Invalid, Mac, Text};
use itertools::Itertools;

use crate::Result;
use crate::key::keys;
use crate::reader::Reader;
use crate::value::Value;

keys! {
    Networking {
        /// Generated MACs keep its first three octets, and the fourth too unless that is 00.
        base_mac: Mac = "fa:16:3e:00:00:00";
        /// The MTU of the physical networks.
        global_physnet_mtu: u32 = "1500";
        /// The domain of guests' host names.
        dns_domain: Text = "openstacklocal";
        /// Seconds of silence after which an agent counts as dead.
        agent_down_time: Duration = "75";
        /// The most name servers in one subnet.
        max_dns_nameservers: usize = "5";
        /// The most host routes in one subnet.
        max_subnet_host_routes: usize = "20";
        /// The most extra routes in one router.
        max_routes: usize = "30";
        /// The most allowed address pairs on one port.
        max_allowed_address_pair: usize = "10";
        /// How many hosts stand ready to run each router. 0 means all.
        max_l3_agents_per_router: usize = "3";
        /// Whether a gateway that does not say has SNAT.
        enable_snat_by_default: bool = "true";
        /// Whether a new router that does not say has a default route through each gateway.
        enable_default_route_ecmp: bool = "false";
        /// Whether a new router that does not say watches its default routes with BFD.
        enable_default_route_bfd: bool = "false";
        /// A router provider, as `L3_ROUTER_NAT:name:driver[:default]`. Repeat the key for more.
        service_providers: Vec<ServiceProvider> = "", section("service_providers"), named("service_provider");
    }
}

impl Networking {
    pub(super) fn check(&self, reader: &Reader) -> Result<()> {
        let refuse_if = |is_bad, key, problem| reader.refuse_if(is_bad, "DEFAULT", key, problem);
        let is_multicast = self.base_mac.0[0] & 1 == 1;
        refuse_if(is_multicast, "base_mac", "is a multicast address: make its first octet even")?;
        let is_mtu = (68..=65535).contains(&self.global_physnet_mtu);
        refuse_if(!is_mtu, "global_physnet_mtu", "is not an MTU: use 68 to 65535")?;
        let pairs = self.service_providers.iter().array_combinations();
        for [one, other] in pairs.filter(|[one, other]| one.service_type == other.service_type) {
            let problem = if one.name == other.name {
                format!("{} is listed twice: keep one", other.name)
            } else if one.driver == other.driver {
                format!("{} and {} have the same driver: keep one", one.name, other.name)
            } else if one.default && other.default {
                format!("{} and {} are both the default: keep one", one.name, other.name)
            } else {
                continue;
            };
            return Err(reader.refuse("service_providers", "service_provider", problem));
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServiceProvider {
    pub service_type: Text,
    pub name: Text,
    pub driver: Text,
    pub default: bool,
}

impl Value for ServiceProvider {
    const REPEATS: bool = true;

    fn parse(text: &str) -> Result<Self, Invalid> {
        let fields: Vec<&str> = text.split(':').map(str::trim).collect();
        let invalid =
            || Invalid(format!("{text:?} is not a provider: write L3_ROUTER_NAT:name:driver[:default]"));
        let [service_type, name, driver] = match fields[..] {
            _ if fields.contains(&"") => return Err(invalid()),
            [kind, name, driver] | [kind, name, driver, "default"] => [kind, name, driver].map(Text::from),
            _ => return Err(invalid()),
        };
        Ok(Self { service_type, name, driver, default: fields.len() == 4 })
    }
}
