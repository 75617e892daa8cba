//! What the records tell of the whole cloud's health.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baryon_config::ServerSettings;
use baryon_model::{
    Format, Host, Outcome, Port, Provider, Router, Snapshot, Software, Timestamp, WiringState,
};
use baryon_routing::lacks_live_chassis;
use baryon_rules::binding::has_ovn;
use baryon_rules::segment;

use super::{Finding, dead, isolation, undelivered, unpublished};
use crate::{conversion, label};

/// More findings of one kind than this are only counted.
const MAX_FINDINGS: usize = 10;

/// In one finding.
const MAX_HOSTS: usize = 100;

/// `absent` are the providers whose drivers are known to be away.
pub fn cloud(
    cloud: &Snapshot,
    settings: &ServerSettings,
    absent: &[Provider],
    now: Timestamp,
) -> Vec<Finding> {
    let events = cloud.nova_events.oldest_first();
    let checks = [
        ("agents", agents(cloud), "Every agent is alive."),
        ("releases", releases(cloud), "The store and every agent are of this server's release."),
        ("ports", ports(cloud), "No port has failed to bind, and no host reports one as down."),
        (
            "routers",
            cloud.routers.iter().filter_map(|it| outage(cloud, absent, it)).collect(),
            "Every router has a place to run.",
        ),
        ("mtu", mtus(cloud, settings), "Every network's MTU fits the configured physical networks."),
        (
            "events",
            Vec::from_iter(undelivered(events.map(Arc::as_ref), now)),
            "No event for Nova is overdue.",
        ),
    ];
    let names = (!cloud.dns_names.is_empty()).then(|| {
        let found = cloud.dns_names.iter().filter_map(|name| unpublished(name, now));
        ("dns", found.collect(), "Designate has every name.")
    });
    let isolation = has_ovn(settings)
        .then(|| ("isolation", isolation::gaps(cloud, settings), "OVN leaves no project open to another."));
    let conversion = settings.ml2.convert_to_ovn.then(|| {
        (
            "conversion",
            conversion::obstacles(cloud, settings, &conversion::hosts(cloud)),
            "Nothing is in the way to OVN.",
        )
    });
    checks
        .into_iter()
        .chain(conversion)
        .chain(names)
        .chain(isolation)
        .flat_map(|(subject, found, well)| summary(subject, found, well))
        .collect()
}

fn summary(subject: &str, mut found: Vec<Finding>, well: &str) -> Vec<Finding> {
    if found.is_empty() {
        return vec![Finding::ok(subject, well)];
    }
    if found.len() > MAX_FINDINGS {
        found.sort_by_key(|finding| std::cmp::Reverse(finding.level));
        let text = format!("{} more are not shown.", found.split_off(MAX_FINDINGS).len());
        found.push(Finding::warning(subject, text, "Deal with those above, and ask again."));
    }
    found
}

fn agents(cloud: &Snapshot) -> Vec<Finding> {
    if cloud.agents.is_empty() {
        let advice = "Start `baryon agent` on each host, or with OVN `ovn-controller`.";
        return vec![Finding::warning("agents", "No host has registered, so no port can be wired.", advice)];
    }
    // One process is several agents.
    let by_text = cloud
        .agents
        .iter()
        .filter(|agent| !agent.is_running())
        .map(|it| dead(it))
        .map(|it| (it.text.clone(), it));
    BTreeMap::from_iter(by_text).into_values().collect()
}

/// One finding for each release that is behind this server's, with its hosts.
pub(super) fn releases(cloud: &Snapshot) -> Vec<Finding> {
    let ours = Software::this_release();
    let mut behind = BTreeMap::<_, BTreeSet<&str>>::new();
    for (host, software) in cloud.agents.iter().filter_map(|it| Some((&it.host, it.software.as_ref()?))) {
        let lacking = Vec::from_iter(ours.features.difference(&software.features).map(|it| it.as_str()));
        if software.release < ours.release || !lacking.is_empty() {
            behind.entry((&software.release, lacking)).or_default().insert(host);
        }
    }
    let hosts = behind.into_iter().map(|((release, lacking), hosts)| {
        let (count, named) = (hosts.len(), Vec::from_iter(hosts.into_iter().take(MAX_HOSTS)).join(", "));
        let lack =
            if lacking.is_empty() { String::new() } else { format!(" without {}", lacking.join(", ")) };
        let text = format!("Hosts whose agents count as release {release}{lack}: {count} ({named}).");
        Finding::warning("releases", text, format!("Restart their agents with release {}.", ours.release))
    });
    let store = (cloud.format < Format::NEWEST).then(|| {
        let text = format!("The store has format {}, so newer features are off.", cloud.format);
        Finding::warning("releases", text, "Once every server has this release, run `baryon db upgrade`.")
    });
    store.into_iter().chain(hosts).collect()
}

/// One finding for each host and kind of trouble. A port that is down may only belong to a guest that is off.
fn ports(cloud: &Snapshot) -> Vec<Finding> {
    let mut troubled = BTreeMap::<_, Vec<&Port>>::new();
    for port in cloud.ports.iter().filter(|port| port.admin_up) {
        let has_failed = matches!(port.binding.outcome, Outcome::Failed(_));
        if has_failed || matches!(port.binding.wiring, WiringState::Down(_)) {
            troubled.entry((&port.binding.host, has_failed)).or_default().push(port);
        }
    }
    let findings = troubled.into_iter().map(|((host, has_failed), ports)| {
        let (count, first) = (ports.len(), ports[0]);
        let advice = format!("baryon doctor port {}", first.id);
        match &first.binding.wiring {
            WiringState::Down(reason) if !has_failed => {
                let text = format!("Ports that are down on {host}: {count}. For {}, {reason}.", label(first));
                Finding::warning("ports", text, advice)
            }
            _ => Finding::error("ports", format!("Ports that no driver binds on {host}: {count}."), advice),
        }
    });
    findings.collect()
}

/// Why nothing runs a router.
pub fn outage(cloud: &Snapshot, absent: &[Provider], it: &Router) -> Option<Finding> {
    router(cloud, it).or_else(|| {
        let text =
            || format!("Nothing runs {}, because the driver of its flavor is not connected.", label(it));
        absent.contains(&it.provider).then(|| Finding::error("routers", text(), "Start that driver."))
    })
}

fn router(cloud: &Snapshot, router: &Router) -> Option<Finding> {
    let mut gateways = router.gateways().map(|gateway| &cloud.ports[gateway.port]);
    match (&router.failure, &router.provider) {
        (Some(reason), _) => Some(Finding::error(
            "routers",
            format!("The provider of {} says: {reason}.", label(router)),
            "Correct that. The log of its driver or agent has more.",
        )),
        (_, Provider::Linux) => {
            let is_used = cloud.ports.by_router(router.id).next().is_some();
            let is_alive =
                |host: &Host| cloud.agents.routing_on(host).is_some_and(|(agent, _)| agent.is_running());
            (is_used && !router.hosts.candidates.iter().any(is_alive)).then(|| unscheduled(cloud, router))
        }
        _ if gateways.any(|it| lacks_live_chassis(cloud, router, it)) => Some(Finding::error(
            "routers",
            format!("No live chassis carries the gateway of {}.", label(router)),
            "Enable a chassis that has the external network and is in the router's zones. To offer one: \
             ovs-vsctl set open . external_ids:ovn-cms-options=enable-chassis-as-gw",
        )),
        _ => None,
    }
}

pub(super) fn unscheduled(cloud: &Snapshot, router: &Router) -> Finding {
    let (name, hosts) = (label(router), &router.hosts);
    let (text, advice) = if !hosts.candidates.is_empty() {
        let text = format!("Every host of {name} has a dead agent: {}.", hosts.candidates.join(", "));
        (text, "Start one of those agents. Until then the router forwards only if its host is up.".into())
    } else if hosts.pinned {
        let text = format!("No host runs {name}, because an operator has taken it off all of them.");
        (text, format!("openstack network agent add router --l3 AGENT {}", router.id))
    } else if cloud.agents.routing(()).any(|agent| agent.is_running() && agent.admin_up) {
        let text =
            format!("No host runs {name}, because none of those that run routers has all of its networks.");
        (
            text,
            "Map its physical networks on one of them, and give that a [vxlan] local_ip for the others."
                .into(),
        )
    } else {
        let advice =
            "Start or enable an agent with [baryon] run_routers on a host that has the router's networks.";
        (format!("No host runs {name}."), advice.to_owned())
    };
    Finding::error("routers", text, advice)
}

fn mtus(cloud: &Snapshot, settings: &ServerSettings) -> Vec<Finding> {
    let findings = cloud.networks.iter().filter_map(|network| {
        let (mtu, most) = (network.mtu, segment::max_mtu(settings, &network.segments));
        (mtu > most).then(|| {
            Finding::error(
                "mtu",
                format!("The MTU of {} is {mtu}, and the config allows {most}.", label(&**network)),
                format!("Raise global_physnet_mtu, or: openstack network set --mtu {most} {}", network.id),
            )
        })
    });
    findings.collect()
}
