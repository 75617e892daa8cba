//! Port binding: asking the mechanism drivers, in order, whether they can carry a port on a host.

pub mod bandwidth;
pub mod external;
mod linux_bridge;
pub mod multiple;
mod ovn;
mod routed;
mod search;
mod sriov;
#[cfg(test)]
mod tests;

use baryon_config::ServerSettings;
pub use baryon_model::driver::{LINUX_BRIDGE, OVN, ROUTED, SRIOV};
use baryon_model::{
    Binding, Connectivity, FreeForm, Host, Offer, Outcome, Port, PortId, Profile, Segment, Snapshot,
    VnicType, WiringState,
};
use serde::{Deserialize, Serialize};

use crate::context::ids;
use crate::error::invalid;
use crate::{Context, Result, capability, segment, set};

/// The most bytes in `binding:profile`, as in Neutron.
const MAX_PROFILE_BYTES: usize = 4095;

/// How one of Baryon's own drivers would carry the port, or why it cannot. It only reads: the back end acts once the
/// binding is stored.
type Bind = fn(&BindContext) -> Result<Offer, String>;

fn driver(name: &str) -> Option<(Connectivity, Bind)> {
    match name {
        LINUX_BRIDGE => Some((Connectivity::L2, linux_bridge::bind)),
        OVN => Some((Connectivity::L2, ovn::bind)),
        ROUTED => Some((Connectivity::L3, routed::bind)),
        SRIOV => Some((Connectivity::L2, sriov::bind)),
        _ => None,
    }
}

/// Whether the name is in `mechanism_drivers`, and is none of Baryon's own.
pub fn is_external(settings: &ServerSettings, name: &str) -> bool {
    driver(name).is_none() && settings.ml2.mechanism_drivers.iter().any(|listed| listed == name)
}

pub fn has_ovn(settings: &ServerSettings) -> bool {
    settings.ml2.mechanism_drivers.iter().any(|name| name == OVN)
}

struct BindContext<'a> {
    snapshot: &'a Snapshot,
    settings: &'a ServerSettings,
    port: &'a Port,
    binding: &'a Binding,
    segments: &'a [Segment],
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    #[serde(rename = "binding:host_id")]
    pub host: Option<Host>,
    #[serde(rename = "binding:vnic_type")]
    pub vnic_type: Option<VnicType>,
    #[serde(rename = "binding:profile")]
    pub profile: Option<Profile>,
}

/// Applies a request to the port's active binding. A binding that works is not disturbed without need.
pub(crate) fn change(cx: &mut Context, port: &mut Port, changes: Changes) -> Result<()> {
    if changes.host.is_none() && changes.vnic_type.is_none() && changes.profile.is_none() {
        return Ok(());
    }
    check_profile(changes.profile.as_ref())?;
    let mut binding = port.binding.clone();
    set(&mut binding.host, changes.host);
    set(&mut binding.vnic_type, changes.vnic_type);
    set(&mut binding.profile, changes.profile);
    let was_addressed = segment::routed::give_deferred_addresses(cx, port, &binding)?;
    let has_moved = (&binding.host, binding.vnic_type) != (&port.binding.host, port.binding.vnic_type);
    let is_reallocated = binding.profile.allocation() != port.binding.profile.allocation();
    if was_addressed || has_moved || is_reallocated || matches!(binding.outcome, Outcome::Failed(_)) {
        binding = bind(cx, port, binding);
    }
    port.binding = binding;
    Ok(())
}

fn check_profile(profile: Option<&Profile>) -> Result<()> {
    if profile.is_some_and(|profile| is_too_long(profile.as_written())) {
        invalid!("binding:profile is longer than {MAX_PROFILE_BYTES} bytes");
    }
    Ok(())
}

fn is_too_long(members: &FreeForm) -> bool {
    serde_json::to_vec(members).is_ok_and(|json| json.len() > MAX_PROFILE_BYTES)
}

/// Which drivers may bind a port depends on whether it has addresses, unless an `l2` one has it already.
pub(crate) fn follow_addresses(cx: &Context, old: &Port, port: &mut Port) {
    let has_flipped = old.fixed_ips.is_empty() != port.fixed_ips.is_empty();
    let is_l2 = port.binding.bound().is_some_and(|bound| bound.connectivity == Connectivity::L2);
    if has_flipped && !is_l2 && old.generation == port.generation && !port.binding.host.is_empty() {
        port.binding = bind(cx, port, port.binding.clone());
    }
}

/// Binds afresh, under the port's next generation.
pub(crate) fn bind(cx: &Context, port: &mut Port, binding: Binding) -> Binding {
    port.generation += 1;
    let outcome = attempt(cx, port, &binding);
    Binding { generation: port.generation, outcome, wiring: WiringState::Unreported, ..binding }
}

/// As [`bind`], on a new host and to one of these segments.
pub(crate) fn bind_among(cx: &Context, port: &mut Port, host: &Host, segments: &[Segment]) -> Binding {
    port.generation += 1;
    let binding = Binding { host: host.clone(), generation: port.generation, ..Binding::default() };
    Binding { outcome: search::run(cx, port, &binding, segments, Vec::new()), ..binding }
}

/// What would come of a binding.
pub(crate) fn attempt(cx: &Context, port: &Port, binding: &Binding) -> Outcome {
    if binding.host.is_empty() {
        return Outcome::Unbound;
    }
    search::run(cx, port, binding, segment::routed::open_to(cx, port), Vec::new())
}

/// Whether some driver might bind the port to this segment.
pub(crate) fn might_bind(cx: &Context, port: &Port, binding: &Binding, segment: &Segment) -> bool {
    !matches!(search::run(cx, port, binding, std::slice::from_ref(segment), Vec::new()), Outcome::Failed(_))
}

/// Tries again those bindings on a host that have failed, or that need a feature which is gone.
pub(crate) fn retry_on(cx: &mut Context, host: &Host) {
    ids(cx.ports.by_host(host.clone())).into_iter().for_each(|id| retry(cx, id, host));
}

fn retry(cx: &mut Context, id: PortId, host: &Host) {
    let stored = cx.ports[id].clone();
    let is_due =
        |it: &&Binding| matches!(it.outcome, Outcome::Failed(_)) || capability::is_outgrown(cx, &stored, it);
    let Some(before) = stored.binding_on(host).filter(is_due) else { return };
    let mut port = Port::clone(&stored);
    let retried = bind(cx, &mut port, before.clone());
    if retried.outcome != before.outcome {
        set_on(&mut port, host, |binding| *binding = retried);
        cx.put(port);
    }
}

/// What a back end says of one binding.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Observation {
    pub port: PortId,
    pub generation: u64,
    pub wiring: WiringState,
}

/// A host's own back end does not speak for what an external driver has bound there.
pub(crate) fn observe_own(cx: &mut Context, host: &Host, seen: Observation) {
    let level = cx.ports.get(seen.port).and_then(|port| port.binding_on(host)?.bottom());
    if level.is_some_and(|level| !is_external(cx.settings, &level.driver)) {
        observe(cx, host, seen);
    }
}

/// Only the host that has this very binding can speak for it.
fn observe(cx: &mut Context, host: &Host, Observation { port, generation, wiring }: Observation) {
    let binding = cx.ports.get(port).and_then(|port| port.binding_on(host));
    if binding.is_some_and(|binding| binding.generation == generation && binding.bound().is_some()) {
        cx.edit::<Port>(port, |port| set_on(port, host, |binding| binding.wiring = wiring));
    }
}

fn set_on(port: &mut Port, host: &str, change: impl FnOnce(&mut Binding)) {
    if let Some(binding) = port.binding_on_mut(host) {
        change(binding);
    }
}
