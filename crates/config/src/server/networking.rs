//! Defaults and limits of the cloud's networks and routers.

use std::time::Duration;

use baryon_model::{Invalid, Mac, Text};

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
        /// A router provider, as `L3_ROUTER_NAT:name:driver[:default]`. Repeat the key for more.
        service_providers: Vec<ServiceProvider> = "", section("service_providers"), named("service_provider");
    }
}

impl Networking {
    pub(super) fn check(&self, reader: &Reader) -> Result<()> {
        if self.base_mac.0[0] & 1 == 1 {
            return Err(reader.refuse(
                "DEFAULT",
                "base_mac",
                "is a multicast address: make its first octet even",
            ));
        }
        if !(68..=65535).contains(&self.global_physnet_mtu) {
            return Err(reader.refuse("DEFAULT", "global_physnet_mtu", "is not an MTU: use 68 to 65535"));
        }
        for (index, provider) in self.service_providers.iter().enumerate() {
            let rivals =
                self.service_providers[..index].iter().filter(|p| p.service_type == provider.service_type);
            for earlier in rivals {
                let problem = if earlier.name == provider.name {
                    format!("{} is listed twice: keep one", provider.name)
                } else if earlier.driver == provider.driver {
                    format!("{} and {} have the same driver: keep one", earlier.name, provider.name)
                } else if earlier.default && provider.default {
                    format!("{} and {} are both the default: keep one", earlier.name, provider.name)
                } else {
                    continue;
                };
                return Err(reader.refuse("service_providers", "service_provider", problem));
            }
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

    fn parse(text: &str) -> std::result::Result<Self, Invalid> {
        let fields: Vec<&str> = text.split(':').map(str::trim).collect();
        match fields[..] {
            [service_type, name, driver] | [service_type, name, driver, "default"]
                if !fields.contains(&"") =>
            {
                Ok(Self {
                    service_type: service_type.into(),
                    name: name.into(),
                    driver: driver.into(),
                    default: fields.len() == 4,
                })
            }
            _ => {
                Err(Invalid(format!("{text:?} is not a provider: write L3_ROUTER_NAT:name:driver[:default]")))
            }
        }
    }
}
