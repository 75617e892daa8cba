//! From Linux bridges to OVN, one host at a time. Each state on the way follows from where ports are bound.

pub(crate) mod gateway;
pub mod router;
#[cfg(test)]
mod tests;

use baryon_config::ServerSettings;
use baryon_model::driver::{LINUX_BRIDGE, OVN};
use baryon_model::{Format, Network, Segment, Snapshot};

use crate::{Context, segment};

pub fn is_on(cloud: &Snapshot, settings: &ServerSettings) -> bool {
    settings.ml2.convert_to_ovn && cloud.format >= Format::V2
}

/// Follows this transaction's changes.
pub(crate) fn follow(cx: &mut Context) {
    if cx.format >= Format::V2 {
        router::finish_returns(cx);
        gateway::elect_all(cx);
    }
}

/// By how many bytes the underlay is too small for OVN to carry a VXLAN network.
pub fn mtu_shortfall(settings: &ServerSettings, network: &Network) -> Option<u32> {
    let geneve = Segment::Geneve { vni: network.overlay_vni()? };
    Some(network.mtu.saturating_sub(segment::max_mtu(settings, &[geneve]))).filter(|&bytes| bytes > 0)
}

/// What keeps a driver from a VXLAN network that the other one may have too. It completes "the chassis on the host".
pub(crate) fn obstacle(
    cloud: &Snapshot,
    settings: &ServerSettings,
    network: &Network,
    driver: &str,
) -> Option<String> {
    let is_mixed = cloud.has_tunnelled_ports(network.id, if driver == OVN { LINUX_BRIDGE } else { OVN });
    if driver == OVN && network.overlay_vni().is_none() {
        Some("cannot join a VXLAN segment that is one of several".into())
    } else if let Some(bytes) = mtu_shortfall(settings, network).filter(|_| driver == OVN) {
        Some(format!("needs an underlay MTU that is {bytes} bytes larger for this network"))
    } else if is_mixed && network.carries_tags() {
        Some("cannot pass guests' VLAN tags between Linux bridges and OVN".into())
    } else if is_mixed && network.overlay_gateway.is_none() && gateway::choose(cloud, network).is_none() {
        Some("finds no host to join this network's two overlays: see `baryon convert status`".into())
    } else {
        None
    }
}
