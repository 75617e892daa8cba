//! The `ovn` mechanism driver.

use baryon_config::Ovn;
use baryon_model::{Chassis, FreeForm, PortId, Role, Segment, VnicType, device_name};
use serde_json::Value;

use super::{BindContext, LINUX_BRIDGE, OVN, Offer};
use crate::conversion;

pub(super) fn bind(context: &BindContext) -> Result<Offer, String> {
    let host = &context.binding.host;
    let is_offloaded = context.binding.is_offloaded();
    if context.binding.vnic_type != VnicType::Normal && !is_offloaded {
        let vnic_type = context.binding.vnic_type;
        return Err(format!(
            "it only binds the vnic_type normal, and direct in switchdev mode, not {vnic_type}"
        ));
    }
    let own_segments = &context.snapshot.networks[context.port.network].segments;
    if context.segments.iter().any(|segment| !own_segments.contains(segment)) {
        return Err("it cannot bind a segment that another driver hands on".into());
    }
    // A host that was installed anew leaves a dead chassis behind, beside its live one.
    let agents = context.snapshot.agents.by_host(host.clone());
    let on_host = agents.filter_map(|agent| Some((agent.alive, agent.chassis()?)));
    let chassis = match on_host.max_by_key(|&(alive, _)| alive) {
        Some((true, chassis)) => chassis,
        Some((false, _)) => return Err(format!("the OVN chassis on {host} is dead")),
        None => return Err(format!("no OVN chassis has the hostname {host}")),
    };
    let obstacle = |segment| obstacle(context, chassis, segment);
    let Some(segment) = context.segments.iter().find(|segment| obstacle(segment).is_none()) else {
        let obstacles: Vec<_> = context.segments.iter().filter_map(obstacle).collect();
        return Err(format!("the chassis on {host} {}", obstacles.join(", and ")));
    };
    if !is_offloaded && needs_tap(context) {
        let is_plugged = context.snapshot.agents.ovn_taps_on(host).is_some_and(|(agent, _)| agent.alive);
        let details = FreeForm::from_iter([("port_filter".into(), true.into())]);
        let offer = is_plugged.then(|| Offer { segment: segment.clone(), vif_type: "tap".into(), details });
        return offer
            .ok_or_else(|| format!("the port needs a tap, and no live agent on {host} has [ovs] plug_taps"));
    }
    let vhost_user = chassis.vhost_user && !is_offloaded;
    Ok(Offer {
        segment: segment.clone(),
        vif_type: if vhost_user { "vhostuser" } else { "ovs" }.into(),
        details: details(chassis, &context.settings.ovn, context.port.id, is_offloaded),
    })
}

/// Nova cannot change a running guest's `tap` to `ovs`, or back. During a conversion every guest may have to move.
fn needs_tap(BindContext { snapshot, settings, port, binding, .. }: &BindContext) -> bool {
    let is_live_move = port.binding.host != binding.host && port.binding.bound().is_some();
    let is_converting = conversion::is_on(snapshot, settings);
    let was_tap = matches!(port.binding.vif_type(), "tap" | "bridge");
    let plugs_taps = snapshot.agents.ovn_taps_on(&binding.host).is_some();
    port.role == Role::Guest
        && if is_live_move { was_tap && (is_converting || plugs_taps) } else { is_converting }
}

/// What keeps a chassis from carrying a segment.
fn obstacle(
    BindContext { snapshot, settings, port, .. }: &BindContext,
    chassis: &Chassis,
    segment: &Segment,
) -> Option<String> {
    match segment {
        Segment::Geneve { .. } => None,
        Segment::Vxlan { .. } if conversion::is_on(snapshot, settings) => {
            conversion::obstacle(snapshot, settings, &snapshot.networks[port.network], OVN)
        }
        // OVN uses its own tunnels and keys, so its guests would never meet those on a Linux bridge.
        Segment::Vxlan { .. } if !settings.ml2.mechanism_drivers.iter().any(|name| name == LINUX_BRIDGE) => {
            None
        }
        Segment::Flat { physnet } | Segment::Vlan { physnet, .. } => {
            (!chassis.reaches(segment)).then(|| format!("has no {physnet} in its ovn-bridge-mappings"))
        }
        Segment::Local | Segment::Vxlan { .. } => {
            Some(format!("cannot carry {} networks", segment.network_type()))
        }
    }
}

fn details(chassis: &Chassis, settings: &Ovn, port: PortId, is_offloaded: bool) -> FreeForm {
    let mut details: Vec<(&str, Value)> = vec![
        ("backend", OVN.into()),
        ("bridge_name", chassis.integration_bridge.as_str().into()),
        ("datapath_type", chassis.datapath_type.as_str().into()),
        ("port_filter", (!chassis.vhost_user).into()),
    ];
    if chassis.vhost_user && !is_offloaded {
        let socket = settings.vhost_sock_dir.join(device_name("vhu", port));
        details.extend([
            ("vhostuser_socket", socket.to_string_lossy().into()),
            ("vhostuser_mode", "server".into()),
            ("vhostuser_ovs_plug", true.into()),
        ]);
    } else {
        details.push(("ovs_create_tap", (settings.ovs_create_tap && !is_offloaded).into()));
    }
    details.into_iter().map(|(key, value)| (key.into(), value)).collect()
}
