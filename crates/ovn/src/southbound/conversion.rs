//! When OVN is ready for a guest or a router that comes from a Linux bridge host, or goes to one.

use std::sync::Arc;

use baryon_model::{Port, Provider, Router, Snapshot};
use baryon_ovsdb::{Datum, Replica, Row};
use baryon_rules::Command;

use super::arrivals::Awaited;
use super::ports::PortBindings;
use crate::Name;

impl PortBindings {
    pub fn conversion_findings(
        &mut self,
        replica: &Replica,
        cloud: &Snapshot,
        ports: &[&Arc<Port>],
    ) -> Vec<Command> {
        let crossing = ports.iter().filter(|port| port.migration.as_ref().is_some_and(|it| it.awaits_ovn));
        let ports = Vec::from_iter(crossing.filter_map(|port| {
            let needed = self.carriers_of_port(replica, cloud, port);
            self.is_ready(replica, cloud, Awaited::Crossing(port.id), needed)
                .then_some((port.id, port.generation))
        }));
        let routers = Vec::from_iter(cloud.routers.by_moving_to(Provider::Ovn).filter_map(|router| {
            let needed = self.carriers_of_router(replica, cloud, router);
            self.is_ready(replica, cloud, Awaited::Router(router.id), needed).then_some(router.id)
        }));
        let ports = (!ports.is_empty()).then_some(Command::ObserveCrossings(ports));
        ports
            .into_iter()
            .chain((!routers.is_empty()).then_some(Command::ObserveMovedRouters(routers)))
            .collect()
    }

    fn is_ready(
        &mut self,
        replica: &Replica,
        cloud: &Snapshot,
        what: Awaited,
        needed: Option<Vec<&Row>>,
    ) -> bool {
        match needed {
            Some(needed) => self.arrivals.has_flows(replica, cloud, what, &needed),
            None => {
                self.arrivals.ask_again(what);
                false
            }
        }
    }

    /// The chassis of its tap and of its network's gateway. Absent until they have claimed them, as they are now.
    fn carriers_of_port<'a>(
        &self,
        replica: &'a Replica,
        cloud: &Snapshot,
        port: &Port,
    ) -> Option<Vec<&'a Row>> {
        let own =
            self.row(replica, &port.id.to_string()).filter(|row| row["mac"] == Datum::set(["unknown"]))?;
        let gateway = cloud.networks[port.network].overlay_gateway.as_ref();
        let gateway = gateway.map(|_| self.row(replica, &Name::OverlayPort(port.network).text()));
        [Some(own)].into_iter().chain(gateway).map(|row| holder(replica, row?)).collect()
    }

    fn carriers_of_router<'a>(
        &self,
        replica: &'a Replica,
        cloud: &Snapshot,
        router: &Router,
    ) -> Option<Vec<&'a Row>> {
        let external =
            router.gateways().filter(|it| router.admin_up && !cloud.ports[it.port].fixed_ips.is_empty());
        let external = external.map(|gateway| format!("cr-{}", Name::RouterPort(gateway.port).text()));
        let networks = cloud.networks.all_of(cloud.ports.by_router(router.id).map(|port| port.network));
        let overlays =
            networks.filter(|it| it.overlay_gateway.is_some()).map(|it| Name::OverlayPort(it.id).text());
        external.chain(overlays).map(|name| holder(replica, self.row(replica, &name)?)).collect()
    }
}

pub(super) fn holder<'a>(replica: &'a Replica, row: &Row) -> Option<&'a Row> {
    replica.row("Chassis", row["chassis"].uuids().next()?)
}
