//! Baryon's own mechanism drivers, as `mechanism_drivers` and a binding's levels name them.

pub const LINUX_BRIDGE: &str = "linuxbridge";
pub const OVN: &str = "ovn";
pub const ROUTED: &str = "routed";
pub const SRIOV: &str = "sriovnicswitch";
