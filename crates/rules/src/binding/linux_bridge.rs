//! The `linuxbridge` mechanism driver.

use baryon_model::{BridgeVifType, FreeForm, LinuxBridge, Segment, VnicType};

use super::{BindContext, LINUX_BRIDGE, Offer};
use crate::conversion;

pub(super) fn bind(context: &BindContext) -> Result<Offer, String> {
    let host = &context.binding.host;
    if context.binding.vnic_type != VnicType::Normal {
        return Err(format!("it only binds the vnic_type normal, not {}", context.binding.vnic_type));
    }
    let Some((agent, abilities)) = context.snapshot.agents.linux_bridge_on(host) else {
        return Err(format!("no Linux bridge agent has registered as {host}"));
    };
    // The record of a disabled agent outlasts its job.
    if context.snapshot.agents.ovn_taps_on(host).is_some() {
        return Err(format!("{host} is a host of OVN by now"));
    }
    if !agent.alive {
        return Err(format!("the Linux bridge agent on {host} is dead"));
    }
    let Some(segment) = context.segments.iter().find(|segment| obstacle(abilities, segment).is_none()) else {
        let obstacles: Vec<_> =
            context.segments.iter().filter_map(|segment| obstacle(abilities, segment)).collect();
        return Err(format!("the agent on {host} {}", obstacles.join(", and ")));
    };
    let BindContext { snapshot, settings, port, .. } = context;
    if matches!(segment, Segment::Vxlan { .. })
        && conversion::is_on(snapshot, settings)
        && let Some(reason) =
            conversion::obstacle(snapshot, settings, &snapshot.networks[port.network], LINUX_BRIDGE)
    {
        return Err(format!("the agent on {host} {reason}"));
    }

    let vif_type = abilities.vif_type.unwrap_or(context.settings.ml2.vif_type);
    let mut details = FreeForm::from_iter([("port_filter".into(), true.into())]);
    if vif_type == BridgeVifType::Bridge {
        let mapped = segment.physnet().and_then(|physnet| abilities.bridge_mappings.get(physnet));
        let bridge = mapped.map_or_else(|| context.port.network.bridge_name(), ToString::to_string);
        details.insert("bridge_name".into(), bridge.into());
    }
    Ok(Offer { segment: segment.clone(), vif_type: vif_type.as_str().into(), details })
}

/// What keeps an agent from carrying a segment.
fn obstacle(agent: &LinuxBridge, segment: &Segment) -> Option<String> {
    match segment {
        Segment::Local => None,
        Segment::Flat { physnet } | Segment::Vlan { physnet, .. } => {
            let is_mapped =
                agent.interface_mappings.contains_key(physnet) || agent.bridge_mappings.contains_key(physnet);
            (!is_mapped).then(|| format!("has no mapping for the physical network {physnet}"))
        }
        Segment::Vxlan { .. } => agent.local_ip.is_none().then(|| "has no [vxlan] local_ip".into()),
        Segment::Geneve { .. } => Some("cannot carry Geneve".into()),
    }
}
