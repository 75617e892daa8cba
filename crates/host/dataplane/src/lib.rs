//! What the agent, the back ends that wire taps, and the guests' services agree on.

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;
use std::time::Instant;

use baryon_model::{Mac, PortId};
use baryon_protocol::host::Plan;

/// Every routed tap has it, on every host, so a guest that moves has nothing to learn.
pub const HOST_MAC: Mac = Mac([0xee; 6]);

/// For each port, the index of its tap if that is in service, or else the reason.
pub type Outcomes = BTreeMap<PortId, Result<u32, String>>;

/// What the agent's loop asks of a back end that wires taps itself.
pub trait DataPlane: Send {
    /// One of these is readable when the host has changed.
    fn events(&self) -> Vec<BorrowedFd<'_>>;

    /// When a pass is due even if nothing happens.
    fn deadline(&self) -> Option<Instant> {
        None
    }

    /// Takes note of the host's changes, or reads it all `afresh`. Returns whether the firewall was tampered with.
    fn catch_up(&mut self, afresh: bool) -> bool;

    /// Wires every port whose tap exists. Without `changed`, the plan must be the same as at the last call.
    fn converge(&mut self, plan: &Plan, changed: bool) -> Outcomes;

    /// Whether the port's own rules are still on their way. A tap that was in service stays so meanwhile.
    fn is_loading(&self, port: PortId) -> bool;

    /// The conntrack zone of the port's connections, if its rules depend on them.
    fn zone_of(&self, port: PortId) -> Option<u16>;

    /// Does a little of what can wait. Returns whether another pass should follow at once.
    fn has_more_to_do(&mut self) -> bool;
}
