//! The server's gauges that are read off its state at each scrape.

use anyhow::{Context, Result};
use baryon_config::ServerSettings;
use baryon_model::{Binding, Job, Kind, Outcome, PortStatus, Snapshot};
use baryon_rules::binding;
use baryon_telemetry::metrics::{Endpoint, SERVER};
use baryon_watch::Store;

pub async fn start(store: &Store, settings: &ServerSettings) -> Result<()> {
    let Some(address) = settings.http.metrics_listen else { return Ok(()) };
    let (store, has_ovn) = (store.clone(), binding::has_ovn(settings));
    let endpoint = Endpoint::new(&*SERVER, move || measure(&store, has_ovn));
    let started = endpoint.start(address).await;
    started.with_context(|| format!("[metrics] server_listen: cannot listen on {address}"))
}

fn measure(store: &Store, has_ovn: bool) {
    let (cloud, is_leading) = (store.snapshot(), store.is_leading());
    SERVER.revision.set(cloud.revision);
    SERVER.leading.set(is_leading.into());
    SERVER.database_up.set(store.is_in_touch().into());
    measure_outbox(&cloud);
    measure_resources(&cloud);
    measure_agents(&cloud);
    if has_ovn {
        measure_ovn(&cloud, is_leading);
    }
}

fn measure_outbox(cloud: &Snapshot) {
    let age =
        cloud.nova_events.oldest_first().next().map_or(0, |it| baryon_store::now().0 - it.meta.created_at.0);
    SERVER.outbox_events.set(cloud.nova_events.len() as u64);
    SERVER.outbox_oldest_age_seconds.set(u64::try_from(age).unwrap_or(0));
    SERVER.dns_names_unsent.set(cloud.dns_names.index.unsent.entries().count() as u64);
    SERVER.dns_names_refused.set(cloud.dns_names.index.refused.entries().count() as u64);
}

fn measure_resources(cloud: &Snapshot) {
    for (kind, count) in [
        (Kind::Network, cloud.networks.len()),
        (Kind::Subnet, cloud.subnets.len()),
        (Kind::Router, cloud.routers.len()),
        (Kind::FloatingIp, cloud.floating_ips.len()),
        (Kind::SecurityGroup, cloud.security_groups.len()),
        (Kind::SecurityRule, cloud.security_rules.len()),
    ] {
        SERVER.resources.with([kind.as_str()]).set(count as u64);
    }
    let statuses = Vec::from_iter(PortStatus::ALL.iter().map(|status| status.as_str()));
    SERVER.ports.tally(&statuses, cloud.ports.iter().map(|port| port.status().as_str()));
    let bindings = cloud.ports.iter().filter_map(|port| progress(&port.binding));
    SERVER.port_bindings.tally(&["asking", "failed", "bound", "wired"], bindings);
    SERVER.routers_failed.set(cloud.routers.iter().filter(|router| router.failure.is_some()).count() as u64);
}

fn progress(binding: &Binding) -> Option<&'static str> {
    match binding.outcome {
        Outcome::Unbound => None,
        Outcome::Asking(_) => Some("asking"),
        Outcome::Failed(_) => Some("failed"),
        Outcome::Bound(_) => Some(if binding.is_wired() { "wired" } else { "bound" }),
    }
}

fn measure_agents(cloud: &Snapshot) {
    for kind in ["linuxbridge", "routed", "sriov", "l3", "migration", "chassis"] {
        for (state, alive) in [("alive", true), ("dead", false)] {
            let agents = cloud
                .agents
                .iter()
                .filter(|it| it.admin_up && it.is_running() == alive && kind_of(&it.job) == kind);
            SERVER.agents.with([kind, state]).set(agents.count() as u64);
        }
    }
}

fn kind_of(job: &Job) -> &'static str {
    match job {
        Job::LinuxBridge(_) => "linuxbridge",
        Job::Routed(_) => "routed",
        Job::Sriov(_) => "sriov",
        Job::Routing(_) => "l3",
        Job::Handover(_) => "migration",
        Job::OvnTaps(_) => "ovn_taps",
        Job::Chassis(_) => "chassis",
    }
}

fn measure_ovn(cloud: &Snapshot, is_leading: bool) {
    // Asked for, so that a database that has never answered shows as 0.
    for database in ["northbound", "southbound"] {
        SERVER.ovn_connected.with([database]);
    }
    if is_leading {
        SERVER.ovn_backlog_commits.set(cloud.revision.saturating_sub(SERVER.ovn_revision.get()));
    } else {
        SERVER.ovn_backlog_commits.set(0);
        SERVER.ovn_failing_resources.set(0);
    }
}
