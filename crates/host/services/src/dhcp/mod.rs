//! DHCP. A port's addresses are fixed in the plan, so there is no lease to remember: each answer is a function of
//! the port and the question. What the guest is told comes from [`baryon_dhcp::Lease`].

mod lease;
#[cfg(test)]
mod tests;
pub mod v4;
pub mod v6;

pub use lease::{LeaseTime, serves};
