//! A port on two hosts at once: the `binding-extended` API, and `migrating_to` in `binding:profile`.
//!
//! Nova creates the destination's binding, sets `migrating_to`, moves the guest, activates that binding, and
//! deletes the source's. To roll back it clears `migrating_to` and deletes the destination's.

use baryon_model::{
    Binding, Capability, Format, Handover, Host, LiveMigration, Outcome, Port, PortId, Profile, Role, Shore,
    Uuid, VnicType,
};
use serde::{Deserialize, Serialize};

use super::{Changes, LINUX_BRIDGE, OVN, bind, check_profile};
use crate::error::{invalid, refuse};
use crate::{Class, Context, Error, Result, conversion, set, trunk};

/// Each is in a host's plan, and Nova never needs more than two.
const MAX_BINDINGS: usize = 16;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Action {
    Create(BindingRequest),
    Update(BindingRequest),
    Activate,
    Delete,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct BindingRequest {
    pub vnic_type: Option<VnicType>,
    pub profile: Option<Profile>,
}

pub(crate) fn run(cx: &mut Context, id: PortId, host: Host, action: Action) -> Result<()> {
    let mut port = Port::clone(&*cx.find::<Port>(id)?);
    ensure_movable(&port)?;
    match action {
        Action::Create(request) => create(cx, &mut port, host, request)?,
        Action::Update(request) => update(cx, &mut port, &host, request)?,
        Action::Activate => activate(&mut port, &host)?,
        Action::Delete => delete(&mut port, &host)?,
    }
    sync_migration(cx, &mut port);
    cx.put(port);
    Ok(())
}

/// Only a guest's or a share's port has bindings that a client may manage.
pub fn ensure_movable(port: &Port) -> Result<()> {
    if !is_movable(port) {
        refuse!(
            Invalid "BadRequest",
            "Port {} has no bindings to manage: it is a subport, or its device_owner starts with neither compute: nor manila:.", port.id
        );
    }
    Ok(())
}

fn is_movable(port: &Port) -> bool {
    port.role == Role::Guest
        && port.subport.is_none()
        && ["compute:", "manila:"].iter().any(|it| port.device_owner.starts_with(it))
}

pub fn find<'a>(port: &'a Port, host: &str) -> Result<&'a Binding> {
    port.binding_on(host).filter(|_| !host.is_empty()).ok_or_else(|| {
        let message = format!("Port {} has no binding on the host {host}.", port.id);
        Error::new(Class::NotFound, "PortBindingNotFound", message)
    })
}

/// The new binding is the active one if the port has no other.
fn create(cx: &Context, port: &mut Port, host: Host, request: BindingRequest) -> Result<()> {
    if host.is_empty() {
        invalid!("a binding needs a host");
    }
    if port.binding_on(&host).is_some() {
        refuse!(Conflict "PortBindingAlreadyExists", "Port {} already has a binding on the host {host}.", port.id);
    }
    if port.bindings().count() >= MAX_BINDINGS {
        invalid!("a port can have {MAX_BINDINGS} bindings: delete those that are left from earlier moves");
    }
    let mut binding = request.applied_to(Binding { host, ..Binding::default() })?;
    // Nova copies the profile from its cache, which may still tell of the last migration.
    binding.profile.clear_migrating_to();
    let binding = bind_or_refuse(cx, port, binding)?;
    trunk::ensure_subports_can_follow(cx, port.id, &binding.host)?;
    if port.binding.host.is_empty() {
        port.binding = binding;
    } else {
        port.inactive_bindings.push(binding);
    }
    Ok(())
}

fn update(cx: &Context, port: &mut Port, host: &str, request: BindingRequest) -> Result<()> {
    let old = find(port, host)?.clone();
    let mut new = request.applied_to(old.clone())?;
    if new.vnic_type != old.vnic_type || old.bound().is_none() {
        new = bind_or_refuse(cx, port, new)?;
    } else if old.is_carried_by(LINUX_BRIDGE)
        && let Outcome::Bound(offer) = super::attempt(cx, port, &new)
        && offer.levels == old.levels()
    {
        // The host's `vif_type` may have changed. A tap that is in its bridge is the same under either.
        new.outcome = Outcome::Bound(offer);
    }
    super::set_on(port, host, |binding| *binding = new);
    Ok(())
}

/// Neither binding is disturbed, so a port that was wired at both hosts stays `ACTIVE`.
fn activate(port: &mut Port, host: &str) -> Result<()> {
    let mut binding = find(port, host)?.clone();
    if port.binding.host == host {
        refuse!(Conflict "PortBindingAlreadyActive", "The binding of port {} on the host {host} is already active.", port.id);
    }
    binding.profile.clear_migrating_to();
    port.inactive_bindings.retain(|inactive| inactive.host != host);
    let former = std::mem::replace(&mut port.binding, binding);
    port.inactive_bindings.extend((!former.host.is_empty()).then_some(former));
    Ok(())
}

fn delete(port: &mut Port, host: &str) -> Result<()> {
    find(port, host)?;
    port.inactive_bindings.retain(|inactive| inactive.host != host);
    if port.binding.host == host {
        port.binding = Binding { vnic_type: port.binding.vnic_type, ..Binding::default() };
    } else if port.binding.profile.migrating_to() == Some(host) {
        // Nova would not set it again for its next try, and would wait in vain for the event that follows.
        port.binding.profile.clear_migrating_to();
    }
    Ok(())
}

/// Applies a port update's `binding:` attributes. A new `binding:host_id` ends any migration, and leaves the
/// port on that host alone.
pub(crate) fn change(cx: &mut Context, port: &mut Port, changes: Changes) -> Result<()> {
    if changes.host.as_ref().is_some_and(|host| *host != port.binding.host) {
        trunk::ensure_no_subport(port)?;
    }
    if port.role != Role::Guest || port.subport.is_some() {
        return super::change(cx, port, changes);
    }
    // The guest's host could no longer unplug what it plugged.
    if port.binding.bound().is_some() && changes.vnic_type.is_some_and(|it| it != port.binding.vnic_type) {
        refuse!(Conflict "PortInUse", "Port {} is bound, so its vnic_type cannot change.", port.id);
    }
    let new_host = changes.host.clone().filter(|host| *host != port.binding.host);
    if let Some(host) = &new_host
        && find(port, host).is_ok()
    {
        activate(port, host)?;
    }
    super::change(cx, port, changes)?;
    if new_host.is_some() {
        port.inactive_bindings.clear();
        port.binding.profile.clear_migrating_to();
    }
    sync_migration(cx, port);
    Ok(())
}

/// Starts and ends the port's migration, to match its bindings and its `migrating_to`.
fn sync_migration(cx: &mut Context, port: &mut Port) {
    let here = port.binding.host.clone();
    let can_leave = is_movable(port) && port.binding.bound().is_some();
    let target =
        port.binding.profile.migrating_to().filter(|&host| can_leave && host != here).map(Host::from);
    let stored = cx.ports.get(port.id).cloned();
    port.vacated.take_if(|_| target.is_some() || stored.as_ref().is_some_and(|it| it.binding.host != here));
    let on_ovn = stored.iter().flat_map(|it| it.bindings()).find(|binding| binding.is_carried_by(OVN));
    if port.shore() == Shore::LinuxBridge && conversion::is_on(cx, cx.settings) {
        port.vacated = on_ovn.map(|binding| binding.host.clone());
    }
    if let Some(migration) = port.migration.take() {
        let is_under_way = here == migration.from && target.as_ref() == Some(&migration.to);
        let has_arrived = here == migration.to && target.is_none() && find(port, &migration.from).is_ok();
        if is_under_way || has_arrived {
            port.migration = Some(migration);
            return;
        }
        let source = stored.as_ref().and_then(|it| it.binding_on(&migration.from));
        let is_still_claimed = source.is_some_and(|it| it.is_carried_by(OVN) && it.is_plugged());
        if here == migration.to && is_still_claimed && migration.handover.is_some() && cx.format >= Format::V2
        {
            port.vacated = Some(migration.from);
        }
        if migration.made_binding {
            port.inactive_bindings.retain(|inactive| inactive.host != migration.to);
        }
    }
    let Some(to) = target else { return };
    let made_binding = port.binding_on(&to).is_none();
    if made_binding {
        let Binding { vnic_type, profile, .. } = port.binding.clone();
        let (mut tried, request) =
            (port.clone(), BindingRequest { vnic_type: Some(vnic_type), profile: Some(profile) });
        // An evacuation sets `migrating_to` too, while the profile still names the source's devices and bandwidth.
        if create(cx, &mut tried, to.clone(), request).is_err() {
            return;
        }
        *port = tried;
    }
    let source = cx.agents.handover_on(&to).and(cx.agents.handover_on(&here));
    let awaits_gate = cx.agents.has_feature_on(&to, Capability::FullHandover);
    let handover = source.map(|source| Handover { source, secret: cx.random_uuid(), awaits_gate });
    let awaits_ovn = port.shore() == Shore::Both && conversion::is_on(cx, cx.settings);
    port.migration = Some(Box::new(LiveMigration { from: here, to, made_binding, handover, awaits_ovn }));
}

/// The secret tells this migration from an earlier one to the same host.
pub(crate) fn observe_gate(cx: &mut Context, host: &Host, id: PortId, secret: Uuid) {
    let Some(mut port) = cx.ports.get(id).map(|port| Port::clone(port)) else { return };
    let handover = port.migration.as_mut().filter(|it| it.to == *host).and_then(|it| it.handover.as_mut());
    if let Some(handover) = handover.filter(|it| it.secret == secret) {
        handover.awaits_gate = false;
        cx.put(port);
    }
}

/// OVN sends the port's frames to both hosts of its migration, unless it has had another binding since.
pub(crate) fn observe_crossing(cx: &mut Context, id: PortId, generation: u64) {
    if cx.ports.get(id).is_some_and(|port| port.generation == generation) {
        cx.edit::<Port>(id, |port| port.migration.iter_mut().for_each(|it| it.awaits_ovn = false));
    }
}

/// A binding that failed is not kept: the error makes Nova try another host.
fn bind_or_refuse(cx: &Context, port: &mut Port, binding: Binding) -> Result<Binding> {
    let binding = bind(cx, port, binding);
    ensure_not_failed(port.id, &binding).map(|()| binding)
}

pub fn ensure_not_failed(port: PortId, binding: &Binding) -> Result<()> {
    if let Outcome::Failed(refusals) = &binding.outcome {
        let reasons: Vec<_> = refusals.iter().map(|it| format!("{}: {}", it.driver, it.reason)).collect();
        refuse!(
            Conflict "PortBindingError",
            "Port {port} cannot be bound to the host {} ({}).", binding.host, reasons.join("; ")
        );
    }
    Ok(())
}

impl BindingRequest {
    fn applied_to(self, mut binding: Binding) -> Result<Binding> {
        check_profile(self.profile.as_ref())?;
        set(&mut binding.vnic_type, self.vnic_type);
        set(&mut binding.profile, self.profile);
        Ok(binding)
    }
}
