//! Which changes Nova must hear of.

use baryon_config::ServerSettings;
use baryon_model::{Binding, Change, Delta, Meta, NovaEvent, NovaEventName, Port, PortStatus, Uuid};

use crate::Context;
use crate::binding::{LINUX_BRIDGE, OVN, ROUTED};
use crate::context::ids;

/// How many events a project may have waiting, beyond one of each kind for each of its ports.
const SPARE_EVENTS: u64 = 10_000;

/// Puts into the outbox the events that this transaction's changes call for.
pub(crate) fn queue(cx: &mut Context) {
    if cx.settings.notifies_nova() {
        let events = Vec::from_iter(cx.changes().flat_map(|change| events_of(cx, change)));
        events.into_iter().for_each(|event| append(cx, event));
    }
}

/// Nova reads the port afresh for each event, so a new one takes the place of its like.
fn append(cx: &mut Context, mut new: NovaEvent) {
    new.id = cx.new_id::<NovaEvent>();
    new.sequence = cx.nova_events.index.by_sequence.entries().next_back().map_or(0, |(last, _)| last + 1);
    let alike = cx.nova_events.by_news((new.port, new.server, new.event));
    let (mut dropped, project) = (ids(alike), &new.meta.project);
    let limit = SPARE_EVENTS + NovaEventName::ALL.len() as u64 * cx.ports.count_of(project);
    if dropped.is_empty() && cx.nova_events.count_of(project) >= limit {
        dropped = ids(cx.nova_events.queue_of(project).take(1));
    }
    dropped.into_iter().for_each(|id| cx.remove::<NovaEvent>(id));
    cx.put(new);
}

fn events_of(cx: &Context, change: &Change) -> Vec<NovaEvent> {
    let events: Vec<(NovaEventName, &Port)> = match change {
        Change::Port(delta) => port_events(cx, delta),
        Change::FloatingIp(delta) if delta.alters(|floating| floating.target) => {
            let ports = cx
                .ports
                .all_of(delta.sides().filter_map(|floating| floating.target).map(|target| target.port));
            ports.map(|port| (NovaEventName::Changed, &**port)).collect()
        }
        Change::FloatingIp(_) => Vec::new(),
        #[rustfmt::skip]
        Change::AddressGroup(_) | Change::Agent(_) | Change::Credential(_) | Change::Flavor(_) | Change::MechanismDriver(_)
        | Change::Network(_) | Change::NetworkSegment(_) | Change::NovaEvent(_) | Change::PortForwarding(_)
        | Change::QosPolicy(_) | Change::QosRule(_) | Change::Quota(_) | Change::RbacPolicy(_) | Change::Router(_)
        | Change::SecurityGroup(_) | Change::SecurityRule(_) | Change::ServiceProfile(_) | Change::Subnet(_)
        | Change::SubnetPool(_) | Change::Topology(_) | Change::AddressScope(_) | Change::DefaultRule(_)
        | Change::DefaultStatefulness(_) | Change::DnsName(_) | Change::SegmentRange(_) | Change::Trunk(_)
        | Change::Import(_) => Vec::new(),
    };
    let is_wanted = |event: NovaEventName| match event {
        NovaEventName::Changed => cx.settings.nova.notify_nova_on_port_data_changes,
        _ => cx.settings.nova.notify_nova_on_port_status_changes,
    };
    let wanted = events.into_iter().filter(|(event, _)| is_wanted(*event));
    let draft = |(event, port): (NovaEventName, &Port)| {
        let (id, meta) = (Uuid::nil().into(), Meta::of(&port.meta.project));
        Some(NovaEvent { id, meta, sequence: 0, event, server: server_of(port)?, port: port.id })
    };
    wanted.filter_map(draft).collect()
}

fn port_events<'a>(cx: &Context, delta: &'a Delta<Port>) -> Vec<(NovaEventName, &'a Port)> {
    let (old, new) = match (delta.old.as_deref(), delta.new.as_deref()) {
        (Some(old), Some(new)) => (old, new),
        (Some(old), None) => return vec![(NovaEventName::Deleted, old)],
        (None, _) => return Vec::new(),
    };
    let status = match (old.status(), new.status()) {
        // Nova takes the event to mean that the destination is ready, so the source must not cause one.
        _ if new.destination().is_some() => {
            let was_told = old.destination().map(|it| &it.host) == new.destination().map(|it| &it.host)
                && may_leave(cx.settings, old);
            (may_leave(cx.settings, new) && !was_told).then_some(NovaEventName::Plugged)
        }
        (PortStatus::Down, PortStatus::Active) => Some(NovaEventName::Plugged),
        (PortStatus::Active, PortStatus::Down) => Some(NovaEventName::Unplugged),
        // A disabled port stays down, and its guest must boot all the same.
        (PortStatus::Down, PortStatus::Down) => {
            (new.binding.wiring.is_disabled() && !old.binding.is_plugged()).then_some(NovaEventName::Plugged)
        }
        _ => None,
    };
    // Nova caches these for each instance, and builds the guest's network metadata from them.
    let is_stale = delta.alters(|port| {
        (
            &port.fixed_ips,
            port.mac,
            port.admin_up,
            &port.device_id,
            &port.groups,
            &port.binding.host,
            &port.binding.outcome,
        )
    });
    status.into_iter().chain(is_stale.then_some(NovaEventName::Changed)).map(|event| (event, new)).collect()
}

/// Whether a migration's destination is as ready as it can be before the guest moves.
pub fn may_leave(settings: &ServerSettings, port: &Port) -> bool {
    let awaits_gate = port.migration.as_ref().and_then(|it| it.handover).is_some_and(|it| it.awaits_gate);
    let awaits_ovn = port.migration.as_ref().is_some_and(|it| it.awaits_ovn);
    // No frame reaches a disabled port, so it needs no gate.
    let is_ready =
        |there: &Binding| there.is_wired() && !awaits_gate && !awaits_ovn || there.wiring.is_disabled();
    port.destination()
        .is_some_and(|there| is_ready(there) || !port.admin_up || !is_plugged_early(settings, there))
}

/// Whether the host has something to wire before the hypervisor starts, which Nova does only after the event.
fn is_plugged_early(settings: &ServerSettings, binding: &Binding) -> bool {
    let Some((bound, level)) = binding.bound().zip(binding.bottom()) else { return false };
    match (level.driver.as_str(), bound.vif_type.as_str()) {
        (LINUX_BRIDGE | OVN | ROUTED, "tap") => true,
        (OVN, "ovs") => {
            settings.ovn.per_port_bridge || bound.details.get("ovs_create_tap") == Some(&true.into())
        }
        _ => false,
    }
}

fn server_of(port: &Port) -> Option<Uuid> {
    port.device_owner.starts_with("compute:").then(|| port.device_id.parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn like_events_merge_and_a_flood_costs_only_its_own_project_its_oldest() {
        let mut cloud =
            Cloud::with_config("ovn", "[nova]\nauth_type = none\nendpoint_override = http://nova.test");
        let (network, _) = cloud.network("10.0.0.0/24", json!({}));
        let [quiet, noisy] = ["quiet", "noisy"].map(|project| {
            cloud.bind(network, json!({"project_id": project, "device_id": Uuid::from_u128(1)}))
        });
        (0..9).for_each(|turn| drop(cloud.update_port(&quiet, json!({"admin_state_up": turn % 2 == 1}))));
        assert_eq!(cloud.snapshot.nova_events.len(), 1);

        for instance in 2..SPARE_EVENTS + 100 {
            cloud.update_port(&noisy, json!({"device_id": Uuid::from_u128(instance.into())}));
        }
        let events = &cloud.snapshot.nova_events;
        assert_eq!([events.count_of("quiet"), events.count_of("noisy")], [1, SPARE_EVENTS + 4]);
        assert_eq!(events.oldest_first().last().unwrap().server, Uuid::from_u128((SPARE_EVENTS + 99).into()));
    }
}
