//! The routed back end in a lab.

use serde_json::{Value, json};

use crate::{Backend, Host, Machine, PHYSNET};

/// Carries the flat network on [`PHYSNET`], from host to host over `underlay0`.
pub struct Routed;

impl Backend for Routed {
    fn name(&self) -> &'static str {
        "routed"
    }

    fn prepare_controller(&self, _: &Machine) -> String {
        "[ml2]\nmechanism_drivers = routed\n".into()
    }

    fn guest_network(&self) -> Value {
        json!({"provider:network_type": "flat", "provider:physical_network": PHYSNET})
    }

    fn prepare_host(&self, host: &Host) -> String {
        let ipv4 = host.underlay_ip();
        let ipv6 = format!("2001:db8:fffe::{}", ipv4.octets()[3]);
        host.ip(&format!("address add {ipv6}/64 dev underlay0 nodad"));
        format!(
            "[routed]\nphysical_networks = {PHYSNET}\ninterfaces = underlay0\nlocal_ips = {ipv4}, {ipv6}\n"
        )
    }
}
