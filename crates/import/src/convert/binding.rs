//! A port's bindings, as they are. No driver is asked again, so Nova's view of each stays true.

use baryon_model::driver::{LINUX_BRIDGE, OVN, ROUTED, SRIOV};
use baryon_model::{
    Binding, Bound, Connectivity, FreeForm, Level, LiveMigration, Outcome, Port, Refusal, Segment, Snapshot,
    Text, WiringState,
};
use serde_json::Value;

use crate::draft::Draft;
use crate::raw::{Obstacle, Raw, Result};

/// Gives the port its bindings. It has all else by now.
pub fn bind(draft: &Draft, port: &mut Port, raw: &mut Raw) -> Result<()> {
    let mut active = binding(
        draft,
        port,
        raw,
        [
            "binding:host_id",
            "binding:vnic_type",
            "binding:profile",
            "binding:vif_type",
            "binding:vif_details",
        ],
    )?;
    // Neutron shows where a virtual port is at the moment. To Baryon a host means that the port is no virtual one.
    if active.outcome == Outcome::Unbound
        && !["compute:", "baremetal:"].iter().any(|it| port.device_owner.starts_with(it))
    {
        active.host = Text::default();
    }
    if raw.take::<Text>("status")? == "ACTIVE" && active.bound().is_some() {
        active.wiring = WiringState::Wired;
    }
    let mut bindings = vec![active];
    for other in raw.take_any::<Vec<Raw>>("bindings")?.iter_mut().filter(|it| it.text("status") == "INACTIVE")
    {
        bindings.push(binding(
            draft,
            port,
            other,
            ["host", "vnic_type", "profile", "vif_type", "vif_details"],
        )?);
    }
    for binding in bindings.iter_mut().filter(|binding| !binding.host.is_empty()) {
        port.generation += 1;
        binding.generation = port.generation;
    }
    port.set_bindings(bindings);
    let to = port
        .binding
        .profile
        .migrating_to()
        .filter(|&to| port.inactive_bindings.iter().any(|it| it.host == to));
    port.migration = to.map(|to| {
        Box::new(LiveMigration {
            awaits_ovn: false,
            from: port.binding.host.clone(),
            to: to.into(),
            made_binding: false,
            handover: None,
        })
    });
    Ok(())
}

fn binding(
    draft: &Draft,
    port: &Port,
    raw: &mut Raw,
    [host, vnic_type, profile, vif_type, details]: [&str; 5],
) -> Result<Binding> {
    let (host, vif_type): (Text, Text) = (raw.take_any(host)?, raw.take_any(vif_type)?);
    let mut details: Raw = raw.take_any(details)?;
    let outcome = match vif_type.as_str() {
        "" | "unbound" | "virtual" => Outcome::Unbound,
        "binding_failed" => failed("Neutron had failed to bind it"),
        _ => {
            let driver = driver(draft, &vif_type, &mut details)?;
            let usual = if driver == ROUTED { Connectivity::L3 } else { Connectivity::L2 };
            let connectivity = details.take_or("connectivity", usual)?;
            match segment_for(&draft.cloud, port, &host) {
                Some(segment) => {
                    let levels = vec![Level { driver, segment }];
                    Outcome::Bound(Box::new(Bound {
                        vif_type,
                        details: details.0.into(),
                        connectivity,
                        levels,
                    }))
                }
                None => failed("its network has no segment"),
            }
        }
    };
    Ok(Binding {
        host,
        vnic_type: raw.take_any(vnic_type)?,
        profile: raw.take_any(profile)?,
        outcome,
        ..Binding::default()
    })
}

/// Such a binding is tried again when its host's agent registers.
fn failed(reason: &str) -> Outcome {
    Outcome::Failed(vec![Refusal { driver: "import".into(), reason: reason.into() }])
}

fn driver(draft: &Draft, vif_type: &str, details: &mut Raw) -> Result<Text> {
    let levels: FreeForm = details.take_any("bound_drivers")?;
    // A binding's own route leaves the drivers out.
    let driver = match (&Vec::from_iter(levels.values().filter_map(Value::as_str))[..], vif_type) {
        ([one], _) => *one,
        ([], "bridge" | "tap") => LINUX_BRIDGE,
        ([], "ovs" | "vhostuser") if details.0.contains_key("ovs_hybrid_plug") => "openvswitch",
        ([], "ovs" | "vhostuser") => OVN,
        ([], "hw_veb" | "hostdev_physical") => SRIOV,
        ([], other) => other,
        (several, _) => {
            let text = format!(
                "It is bound by {}, and the API does not tell on which segments.",
                several.join(" and ")
            );
            return Err(Obstacle::new(text, "Detach it, and attach it again after the move."));
        }
    };
    if !draft.settings.ml2.mechanism_drivers.iter().any(|listed| listed == driver) {
        let advice = "Add that to [ml2] mechanism_drivers if Baryon has it. Otherwise move the guest to a host of another driver.";
        return Err(Obstacle::new(
            format!("It is bound by {driver}, which this cloud will not have."),
            advice,
        ));
    }
    Ok(driver.into())
}

/// The API does not say. It is its subnet's on a routed network, and else the first that the host reaches.
pub fn segment_for(cloud: &Snapshot, port: &Port, host: &str) -> Option<Segment> {
    let subnets = cloud.subnets.all_of(port.fixed_ips.iter().map(|fixed| fixed.subnet));
    let routed =
        cloud.segments.all_of(subnets.filter_map(|subnet| subnet.segment)).map(|it| &it.segment).next();
    let all = &cloud.networks.get(port.network)?.segments;
    let is_reached =
        |segment: &&Segment| cloud.agents.by_host(host.into()).any(|agent| agent.job.reaches(segment));
    routed.or_else(|| all.iter().find(is_reached)).or(all.first()).cloned()
}
