//! How far a cloud has come on its way from Linux bridges to OVN, what is in the way, and what to do next.

use std::collections::BTreeMap;

use baryon_config::ServerSettings;
use baryon_model::driver::{LINUX_BRIDGE, OVN};
use baryon_model::{Format, Host, Job, Network, OVERLAY_PHYSNET, Port, Provider, Role, Shore, Snapshot};
use baryon_rules::capability::{Driver, needs_beyond};
use baryon_rules::conversion;
use serde::{Deserialize, Serialize};

use crate::doctor::{Finding, Level};
use crate::label;

const SUBJECT: &str = "conversion";

#[derive(Debug, Serialize, Deserialize)]
pub struct Progress {
    /// Whether `[ml2] convert_to_ovn` is set.
    pub is_on: bool,
    pub hosts: Vec<HostProgress>,
    pub ports: Tally,
    pub networks: Tally,
    pub routers: Tally,
    pub obstacles: Vec<Finding>,
    pub next: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub linuxbridge: usize,
    pub both: usize,
    pub ovn: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HostProgress {
    pub host: Host,
    pub backend: String,
    pub ports: usize,
    pub routers: usize,
    /// The networks whose two overlays it joins.
    pub gateways: usize,
}

impl FromIterator<Shore> for Tally {
    fn from_iter<I: IntoIterator<Item = Shore>>(shores: I) -> Self {
        let mut tally = Self::default();
        for shore in shores {
            *match shore {
                Shore::LinuxBridge => &mut tally.linuxbridge,
                Shore::Both => &mut tally.both,
                Shore::Ovn => &mut tally.ovn,
            } += 1;
        }
        tally
    }
}

pub fn progress(cloud: &Snapshot, settings: &ServerSettings) -> Progress {
    let guests = || cloud.ports.iter().filter(|port| is_guest(port));
    let mut networks = BTreeMap::new();
    for port in guests() {
        let shore = networks.entry(port.network).or_insert(port.shore());
        *shore = if *shore == port.shore() { *shore } else { Shore::Both };
    }
    let routers = cloud.routers.iter().filter_map(|router| match router.provider {
        _ if router.moving_to.is_some() => Some(Shore::Both),
        Provider::Linux => Some(Shore::LinuxBridge),
        Provider::Ovn => Some(Shore::Ovn),
        Provider::External(_) => None,
    });
    let hosts = hosts(cloud);
    let mut progress = Progress {
        is_on: settings.ml2.convert_to_ovn,
        ports: guests().map(|port| port.shore()).collect(),
        networks: networks.into_values().collect(),
        routers: routers.collect(),
        obstacles: obstacles(cloud, settings, &hosts),
        hosts,
        next: String::new(),
    };
    progress.next = next_step(&progress);
    progress
}

fn is_guest(port: &Port) -> bool {
    port.role == Role::Guest && [LINUX_BRIDGE, OVN].iter().any(|driver| port.binding.is_carried_by(driver))
}

pub fn hosts(cloud: &Snapshot) -> Vec<HostProgress> {
    let carriers = cloud
        .agents
        .iter()
        .filter(|it| matches!(it.job, Job::LinuxBridge(_) | Job::Chassis(_) | Job::OvnTaps(_)));
    let describe = |host: &Host| {
        let is_bridged =
            cloud.agents.linux_bridge_on(host).is_some() && cloud.agents.ovn_taps_on(host).is_none();
        HostProgress {
            host: host.clone(),
            backend: if is_bridged { LINUX_BRIDGE } else { OVN }.into(),
            ports: cloud.ports.by_host(host.clone()).filter(|port| port.role == Role::Guest).count(),
            routers: cloud.routers.by_host(host.clone()).count(),
            gateways: cloud.networks.by_overlay_host(host.clone()).count(),
        }
    };
    BTreeMap::from_iter(carriers.map(|agent| (&agent.host, describe(&agent.host)))).into_values().collect()
}

/// One finding for each kind, with a count and an example. An error is in the way of the whole cloud, or harms it now.
pub fn obstacles(cloud: &Snapshot, settings: &ServerSettings, hosts: &[HostProgress]) -> Vec<Finding> {
    let networks = |test: &dyn Fn(&Network) -> bool| {
        sample(cloud.networks.iter().filter(|it| test(it)).map(|it| label(&**it)))
    };
    let bridged = || cloud.ports.iter().filter(|port| is_guest(port) && port.shore() != Shore::Ovn);
    let shortfall =
        cloud.networks.iter().filter_map(|it| conversion::mtu_shortfall(settings, it)).max().unwrap_or(0);
    let beyond_ovn = bridged().filter_map(|port| {
        Some(format!(
            "{}, for which OVN cannot {}",
            label(&**port),
            needs_beyond(cloud, port, Driver::Ovn).first()?.action()
        ))
    });
    let stuck_routers = cloud.routers.by_provider(Provider::Linux).filter_map(|router| {
        Some(format!(
            "{}: {}",
            label(&**router),
            conversion::router::obstacle(cloud, settings, router, &Provider::Ovn)?
        ))
    });
    let unready = hosts.iter().filter(|it| it.backend == OVN && cloud.overlay_chassis_on(&it.host).is_none());
    let has_tunnels = cloud.networks.iter().any(|it| it.overlay_vni().is_some());

    let error = |found: Option<String>, what: &str, advice: &str| {
        found.map(|it| Finding::error(SUBJECT, format!("{what}: {it}."), advice))
    };
    let warning =
        |found, what, advice| error(found, what, advice).map(|it| Finding { level: Level::Warning, ..it });
    let findings = [
        (cloud.format < Format::V2)
            .then(|| Finding::error(SUBJECT, "The store has format 1.", "baryon db upgrade")),
        error(
            networks(&|it| conversion::mtu_shortfall(settings, it).is_some()),
            "Networks whose MTU leaves no room for Geneve",
            &format!(
                "Raise the underlay's MTU by {shortfall} on every host and switch, and then global_physnet_mtu and path_mtu."
            ),
        ),
        (settings.ml2.convert_to_ovn && !settings.ovn.ovn_metadata_enabled).then(|| {
            Finding::error(
                SUBJECT,
                "On OVN, guests would lose their metadata and name server.",
                "Set [ovn] ovn_metadata_enabled = true.",
            )
        }),
        error(
            networks(&|it| cloud.is_split(it)),
            "Networks whose guests on Linux bridges do not reach those on OVN",
            "Start or enable a host of OVN that has [ovs] plug_taps and a [vxlan] local_ip.",
        ),
        warning(
            sample(unready.filter(|_| has_tunnels).map(|it| it.host.to_string())),
            "Hosts of OVN that cannot join an overlay",
            &format!(
                "Each needs [ovs] plug_taps, a [vxlan] local_ip, and a live chassis that maps {OVERLAY_PHYSNET}."
            ),
        ),
        warning(
            sample(bridged().filter(|it| it.binding.vif_type() == "bridge").map(|it| label(&**it))),
            "Ports that have the vif_type bridge, and cannot migrate to OVN",
            "baryon rebind",
        ),
        warning(sample(beyond_ovn), "Ports that need what OVN lacks", "Take that off them."),
        warning(
            networks(&|it| {
                (it.carries_tags() || it.overlay_vni().is_none())
                    && cloud.has_tunnelled_ports(it.id, LINUX_BRIDGE)
            }),
            "VXLAN networks that carry guests' VLAN tags or have several segments, and so cannot be on both kinds of host",
            "Shelve all guests of each, move its routers, and unshelve the guests on hosts of OVN.",
        ),
        warning(
            sample(
                bridged()
                    .filter(|it| it.shore() == Shore::Both && it.migration.is_none())
                    .map(|it| label(&**it)),
            ),
            "Ports that have bindings on both kinds of host, and do not migrate",
            "If that lasts, delete their inactive bindings.",
        ),
        warning(
            sample(cloud.routers.iter().filter(|it| it.moving_to.is_some()).map(|it| label(&**it))),
            "Routers that are between two providers",
            "If that lasts, look at ovn-northd and the gateway chassis, or move them back.",
        ),
        warning(
            sample(stuck_routers),
            "Routers that cannot move to OVN",
            "Take that off them, or keep them on the provider linux.",
        ),
    ];
    findings.into_iter().flatten().collect()
}

fn sample(mut all: impl Iterator<Item = String>) -> Option<String> {
    all.next().map(|first| format!("{}, such as {first}", 1 + all.count()))
}

fn next_step(Progress { is_on, hosts, ports, routers, obstacles, .. }: &Progress) -> String {
    if let Some(advice) =
        obstacles.iter().find(|it| it.level == Level::Error).and_then(|it| it.advice.clone())
    {
        return advice;
    }
    let left = Vec::from_iter(hosts.iter().filter(|it| it.backend == LINUX_BRIDGE));
    let is_last_with_routers = left.iter().filter(|it| it.routers > 0).count() == 1;
    // Routers go last, so that guests cross while their router stays put.
    let emptiest =
        left.iter().min_by_key(|it| (it.routers > 0 && is_last_with_routers, it.ports, it.routers));
    match emptiest {
        None if *is_on && routers.both > 0 => "Wait for the routers that are moving.".into(),
        None if *is_on && ports.linuxbridge + ports.both > 0 => "Move or unbind the ports that Linux bridges still have.".into(),
        None if *is_on && routers.linuxbridge > 0 => "Move the remaining routers with `baryon convert routers --to ovn`. To keep them on the provider linux, go on to the last step.".into(),
        None if *is_on => "Remove convert_to_ovn and the driver linuxbridge from the servers' config. There is no way back from that.".into(),
        None => "Nothing: no host has Linux bridges.".into(),
        Some(_) if !is_on => "Start OVN's databases, add the driver ovn to the servers' config, and set [ml2] convert_to_ovn.".into(),
        Some(HostProgress { host, ports: 1.., .. }) => format!("Live-migrate the guests of {host}, to a host of OVN if there is one."),
        Some(HostProgress { host, routers: 1.., .. }) if is_last_with_routers => format!("baryon convert routers --to ovn --host {host}"),
        Some(HostProgress { host, routers: 1.., .. }) => format!("baryon drain {host}"),
        Some(HostProgress { host, .. }) => format!("Make {host} a host of OVN."),
    }
}
