//! Which changes Nova must hear of.

use baryon_model::{Change, Delta, Meta, Notice, NovaEvent, Port, PortId, PortStatus, Uuid};

use crate::Context;

/// Puts into the outbox the events that this transaction's changes call for.
pub(crate) fn queue(cx: &mut Context) {
    if !cx.settings.notifies_nova() {
        return;
    }
    let mut events: Vec<_> = cx.changes().iter().flat_map(|change| events_of(cx, change)).collect();
    events.dedup();
    for (event, server, port) in events {
        let sequence = cx.notices.index.by_sequence.entries().next_back().map_or(0, |(last, _)| last + 1);
        let id = cx.new_id::<Notice>();
        cx.put(Notice { id, meta: Meta::default(), sequence, event, server, port });
    }
}

fn events_of(cx: &Context, change: &Change) -> Vec<(NovaEvent, Uuid, PortId)> {
    let events: Vec<(NovaEvent, &Port)> = match change {
        Change::Port(delta) => port_events(delta),
        Change::FloatingIp(delta) if delta.alters(|floating| floating.target) => {
            let ports = cx
                .ports
                .all_of(delta.sides().filter_map(|floating| floating.target).map(|target| target.port));
            ports.map(|port| (NovaEvent::Changed, &**port)).collect()
        }
        _ => Vec::new(),
    };
    let is_wanted = |event: NovaEvent| match event {
        NovaEvent::Changed => cx.settings.nova.notify_nova_on_port_data_changes,
        _ => cx.settings.nova.notify_nova_on_port_status_changes,
    };
    let wanted = events.into_iter().filter(|(event, _)| is_wanted(*event));
    wanted.filter_map(|(event, port)| Some((event, server_of(port)?, port.id))).collect()
}

fn port_events(delta: &Delta<Port>) -> Vec<(NovaEvent, &Port)> {
    let (old, new) = match (delta.old.as_deref(), delta.new.as_deref()) {
        (Some(old), Some(new)) => (old, new),
        (Some(old), None) => return vec![(NovaEvent::Deleted, old)],
        (None, _) => return Vec::new(),
    };
    let status = match (old.status(), new.status()) {
        (PortStatus::Down, PortStatus::Active) => Some(NovaEvent::Plugged),
        (PortStatus::Active, PortStatus::Down) => Some(NovaEvent::Unplugged),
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
    status.into_iter().chain(is_stale.then_some(NovaEvent::Changed)).map(|event| (event, new)).collect()
}

fn server_of(port: &Port) -> Option<Uuid> {
    port.device_owner.starts_with("compute:").then(|| port.device_id.parse().ok())?
}
