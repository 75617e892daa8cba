//! How an imported cloud's work passes from Neutron's agents to Baryon's.
//!
//! A guest on a host of Neutron's gets its leases, names and metadata from DHCP servers and routers on other hosts.
//! So those stay as they are until the last host of their networks has switched.

use std::collections::BTreeSet;

use baryon_model::{
    Agent, Change, Host, Import, ImportStage, Network, NetworkId, Port, Record, Role, Router, RouterId,
};

use crate::context::ids;
use crate::port::{self, service};
use crate::{Context, Managed, dns};

/// The owner of the ports over which a router's keepalived processes hear each other.
const VRRP_PORT: &str = "network:router_ha_interface";

/// From now on the server acts on the imported records.
pub(crate) fn adopt(cx: &mut Context) {
    if let Some(import) = cx.import().filter(|import| import.stage == ImportStage::Final) {
        let id = import.id;
        cx.edit::<Import>(id, |import| import.stage = ImportStage::Adopted);
        dns::inherit_names(cx);
    }
}

/// Moves on if this transaction has switched a host, or given one up.
pub(crate) fn follow_hosts(cx: &mut Context) {
    let has_switched = |change: &Change| {
        let is_neutrons =
            |side: &Option<std::sync::Arc<Agent>>| side.as_deref().is_some_and(Agent::is_neutrons);
        Agent::delta(change).is_some_and(|delta| is_neutrons(&delta.old) && !is_neutrons(&delta.new))
    };
    if !cx.changes().any(has_switched) {
        return;
    }
    let waiting = BTreeSet::from_iter(cx.agents.of_neutron(()).map(|agent| agent.host.clone()));
    let busy = waiting.iter().flat_map(|host| cx.ports.by_host(host.clone())).map(|port| port.network);
    let busy = BTreeSet::from_iter(busy);

    for network in ids(cx.networks.iter().filter(|network| !busy.contains(&network.id))) {
        take_over_dhcp(cx, network);
    }
    let may_begin = |router: &Router| {
        let mut interfaces =
            cx.ports.by_router(router.id).filter(|it| it.role == Role::RouterInterface(router.id));
        router
            .hosts
            .takeover
            .as_ref()
            .is_some_and(|it| it.remaining.iter().all(|host| !waiting.contains(host)))
            && interfaces.all(|port| !busy.contains(&port.network))
    };
    for router in ids(cx.routers.iter().filter(|router| may_begin(router))) {
        cx.edit::<Router>(router, |router| {
            router.hosts.takeover.iter_mut().for_each(|it| it.has_begun = true)
        });
    }
}

/// Each of Neutron's DHCP ports becomes a service port, so that every host answers at its addresses.
fn take_over_dhcp(cx: &mut Context, network: NetworkId) {
    let old = cx.ports.by_network(network).filter(|port| port.role == Role::Guest && is_dhcp_port(port));
    for id in ids(old.filter(|port| !cx.trunks.index.by_parent.contains(port.id))) {
        let mut port = Port::clone(&cx.ports[id]);
        port::set_role(cx, &mut port, Role::Service);
        port.set_bindings(Vec::new());
        cx.put(port);
    }
    // This fails only for a subnet that has no address left, and so had no DHCP under Neutron either.
    let _ = service::sync(cx, network);
}

/// Whether a DHCP agent made it, whichever agent has it now.
pub fn is_dhcp_port(port: &Port) -> bool {
    port.device_owner == "network:dhcp"
        && (port.device_id.starts_with("dhcp") || port.device_id == "reserved_dhcp_port")
}

/// The host no longer runs Neutron's router. After the last one, keepalived's ports and their network go too.
pub(crate) fn leave_router(cx: &mut Context, id: RouterId, host: &Host) {
    if cx.routers[id].hosts.takeover.is_none() {
        return;
    }
    cx.edit::<Router>(id, |router| {
        router.hosts.takeover.take_if(|takeover| {
            takeover.remaining.retain(|other| other != host);
            takeover.remaining.is_empty()
        });
    });
    if cx.routers[id].hosts.takeover.is_some() {
        return;
    }
    let vrrp = cx.ports.by_device(id.to_string().into());
    for port in ids(vrrp.filter(|port| port.device_owner == VRRP_PORT && port.meta.project.is_empty())) {
        let network = cx.networks[cx.ports[port].network].clone();
        port::remove(cx, port);
        if network.meta.project.is_empty() && !cx.ports.index.by_network.contains(network.id) {
            Network::delete(cx, &network).expect("it has no ports");
        }
    }
}
