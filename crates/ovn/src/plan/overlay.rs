//! How OVN reaches ports that Linux bridges carry.
//!
//! On a physical network it sends their frames out as it does any that are not for this host. A VXLAN network gets an
//! `l2gateway` port, which has their addresses. That type learns no MAC, so it hides no guest that has come over.

use baryon_model::{
    Direction, Network, OVERLAY_PHYSNET, OverlayGateway, Port, Provider, Role, Router, Shore,
};
use baryon_ovsdb::Datum;

use super::port::addresses;
use super::security::{RULE, acl};
use super::{Planned, Planner};
use crate::Name;
use crate::name::label;

impl Planner<'_> {
    pub(super) fn overlay_gateway(self, network: &Network) -> Vec<Planned> {
        let Some(OverlayGateway { chassis, tag, .. }) = &network.overlay_gateway else { return Vec::new() };
        let (name, tag) = (Name::OverlayPort(network.id), Datum::set([i64::from(tag.get())]));
        let is_ovns =
            |port: &Port| port.router().is_some_and(|id| self.cloud.routers[id].provider == Provider::Ovn);
        let behind = self
            .cloud
            .ports
            .by_network(network.id)
            .filter(|it| it.shore() == Shore::LinuxBridge && !is_ovns(it));
        // It sees a migrating guest's connections in one direction only, and would take them for invalid.
        let untracked = |&direction| {
            let field = if direction == Direction::Ingress { "outport" } else { "inport" };
            let condition = format!("{field} == \"{}\" && ip", name.text());
            acl(
                Planned::new(Name::OverlayAcl(network.id, direction)),
                direction,
                RULE,
                condition,
                "allow-stateless",
            )
            .labelled([(label::OVERLAY, &*network.id.to_string())])
        };
        let port = Planned::new(name.clone())
            .with("type", "l2gateway")
            .with("addresses", Datum::set(behind.map(|port| addresses(port)).chain(["unknown".into()])))
            .with("options", Datum::map([("network_name", OVERLAY_PHYSNET), ("l2gateway-chassis", chassis)]))
            .with("tag_request", tag.clone())
            .with("tag", tag);
        Direction::ALL
            .iter()
            .map(untracked)
            .chain([port])
            .map(|row| row.within([Name::Switch(network.id)]))
            .collect()
    }

    /// A router that is about to come, with only its gateways, and those joined to nothing. Their chassis need a second
    /// or two to start BFD, and none claims a gateway before that.
    pub(super) fn coming_router(self, router: &Router) -> Vec<Planned> {
        self.router(router).into_iter().filter(|row| row.name == Name::Router(router.id)).collect()
    }

    pub(super) fn coming_gateway(self, router: &Router, port: &Port) -> Vec<Planned> {
        let is_coming =
            router.moving_to == Some(Provider::Ovn) && port.role == Role::RouterGateway(router.id);
        let rows = is_coming.then(|| self.router_port(router, port)).into_iter().flatten();
        rows.filter(|row| matches!(row.name, Name::RouterPort(_) | Name::GatewayChassis(..))).collect()
    }

    /// Corrects a bound port's row for a cloud that has hosts of both kinds.
    pub(super) fn beside_bridges(self, row: Planned, port: &Port) -> Planned {
        let shore = port.shore();
        if !self.settings.convert_to_ovn || port.bound_hosts().next().is_none() {
            return row;
        }
        if shore == Shore::Ovn {
            // Its chassis must take flooded frames for it before any other floods them, and after the last has stopped.
            let addresses =
                Datum::set(row.columns["addresses"].atoms().filter_map(|it| it.as_str()).chain(["unknown"]));
            return row.with("addresses", addresses);
        }
        // Naming a Linux bridge host keeps every chassis from claiming it.
        let is_stale = |host| port.migration.as_ref().is_some_and(|it| ![&it.from, &it.to].contains(&host));
        let on_ovn =
            port.bindings().find(|it| it.is_carried_by(baryon_model::driver::OVN) && !is_stale(&it.host));
        let row = row.with(
            "options",
            Datum::map([("requested-chassis", on_ovn.unwrap_or(&port.binding).host.as_str())]),
        );
        match shore {
            // Its frames then go to its tap and to the bridges alike, so no controller has to act when it resumes.
            Shore::Both => row.with("addresses", "unknown"),
            _ if self.cloud.networks[port.network].overlay_vni().is_some() => {
                row.with("addresses", Datum::EMPTY)
            }
            _ => row.with("addresses", addresses(port)),
        }
    }
}
