//! Guests that leave this host. Other hosts send their packets here until they hear of the move, which may be after
//! the tap and the binding have gone.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use baryon_host_kernel::Hop;
use baryon_model::PortId;
use baryon_protocol::host::{Plan, Side};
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
        for port in plan.ports.values().filter(|it| it.handover.is_some_and(|it| it.side == Side::Source)) {
            self.0
                .insert(port.id, Departure { routes: port.routes_to_other_host().collect(), unbound: None });
        }
    }

    /// The routes that a handover may have turned. They stay when the tap goes.
    pub fn leaving(&self) -> impl Iterator<Item = (IpNet, Hop)> {
        self.0.values().filter(|it| it.unbound.is_none()).flat_map(Departure::onward)
    }

    /// The routes of guests whose binding has gone. Any other claim on their addresses comes first.
    pub fn gone(&self) -> impl Iterator<Item = (IpNet, Hop)> {
        self.0.values().filter(|it| it.unbound.is_some()).flat_map(Departure::onward)
    }
}

impl Departure {
    fn onward(&self) -> impl Iterator<Item = (IpNet, Hop)> {
        self.routes.iter().map(|&(guest, host)| (guest.into(), Hop::Via(host)))
    }
}
