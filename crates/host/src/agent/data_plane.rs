//! What the host's loop asks of a back end that wires taps itself.

use std::os::fd::BorrowedFd;

use baryon_protocol::host::Plan;

use crate::bridge::Outcomes;

pub trait DataPlane: Send {
    /// One of these is readable when the host has changed.
    fn events(&self) -> [BorrowedFd<'_>; 2];

    /// Takes note of the host's changes, or reads it all `afresh`. Returns whether the firewall was tampered with.
    fn catch_up(&mut self, afresh: bool) -> bool;

    /// Wires every port whose tap exists. Without `changed`, the plan must be the same as at the last call.
    fn converge(&mut self, plan: &Plan, changed: bool) -> Outcomes;

    /// Does a little of what can wait. Returns whether another pass should follow at once.
    fn has_more_to_do(&mut self) -> bool;
}
