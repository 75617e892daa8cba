//! Guests that leave this host. Other hosts send their packets here until they hear of the move, which may be after
//! the tap and the binding have gone.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use baryon_host_kernel::Hop;
use baryon_model::PortId;
use baryon_protocol::host::{Plan, Port, Side};
use ipnet::IpNet;

/// How long a guest's packets are passed on, at least, after its binding has gone.
const LINGER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Departed(BTreeMap<PortId, Departure>);

struct Departure {
    /// Each of the guest's addresses, with that of its new host.
    routes: Vec<(IpAddr, IpAddr)>,
    unbound: Option<Instant>,
}

impl Departed {
    pub fn follow(&mut self, plan: &Plan) {
        self.0.retain(|id, it| {
            !plan.ports.contains_key(id) && it.unbound.get_or_insert_with(Instant::now).elapsed() < LINGER
        });
        let is_leaving =
            |port: &&Port| port.enabled && port.handover.is_some_and(|it| it.side == Side::Source);
        for port in plan.ports.values().filter(is_leaving) {
            self.0
                .insert(port.id, Departure { routes: port.routes_to_other_host().collect(), unbound: None });
        }
    }

    /// Adds a route to its new host for each guest that `routes` lead nowhere.
    pub fn pass_on(&self, routes: &mut BTreeMap<IpNet, Hop>) {
        for &(guest, host) in self.0.values().flat_map(|it| &it.routes) {
            if routes.get(&guest.into()).is_none_or(|hop| *hop == Hop::Blackhole) {
                routes.insert(guest.into(), Hop::Via(host));
            }
        }
    }
}
