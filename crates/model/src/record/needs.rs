//! What a port needs of the back end that binds it.

use crate::{Capabilities, Capability, Port, Provider, Role, Snapshot};

impl Snapshot {
    pub fn needs_of(&self, port: &Port) -> Capabilities {
        let of_rules = port.groups.iter().flat_map(|&group| {
            let keys = self.security_rules.index.by_need.keys_from((group, Capability::ALL[0]));
            keys.take_while(move |(of, _)| *of == group).map(|(_, need)| *need)
        });
        let of_qos = self.qos_rules_of(port).map(|rule| rule.demand.need());
        let network = &self.networks[port.network];
        let own = [
            (Capability::RouterPorts, port.router().is_some()),
            (Capability::Trunks, port.subport.is_some() || self.ports.index.by_parent.contains(port.id)),
            (Capability::GuestVlans, network.carries_tags() && port.role == Role::Guest),
            (Capability::QinQ, network.qinq),
            (Capability::IgnoreUplink, port.ignores_uplink),
        ];
        of_rules.chain(of_qos).chain(wanted(own)).chain(self.needs_of_router_at(port)).collect()
    }

    /// A `linux` router is run by the agent of the host that has its ports.
    fn needs_of_router_at(&self, port: &Port) -> impl Iterator<Item = Capability> {
        let router =
            port.router().filter(|&id| self.routers.get(id).is_some_and(|it| it.provider == Provider::Linux));
        let needs = router.map(|router| {
            let mut subnets = self.subnets.all_of(port.fixed_ips.iter().map(|fixed| fixed.subnet));
            let is_gateway = port.role == Role::RouterGateway(router);
            [
                (Capability::AddressScopes, subnets.any(|subnet| self.scope_of(subnet).is_some())),
                (
                    Capability::FloatingIpQos,
                    is_gateway && self.floating_ips.index.with_qos_on.contains(router),
                ),
            ]
        });
        wanted(needs.into_iter().flatten())
    }
}

fn wanted(all: impl IntoIterator<Item = (Capability, bool)>) -> impl Iterator<Item = Capability> {
    all.into_iter().filter_map(|(capability, is_wanted)| is_wanted.then_some(capability))
}
