//! Why a port is not `ACTIVE`, or is and still passes nothing.

use std::sync::Arc;

use baryon_model::driver::{LINUX_BRIDGE, OVN, ROUTED, SRIOV};
use baryon_model::{
    Agent, Binding, DnsNameId, Job, Outcome, Port, PortStatus, Provider, Refusal, Role, Router, Snapshot,
    Subport, Timestamp, WiringState,
};

use super::{Finding, Level, dead, undelivered, unpublished};
use crate::label;

pub fn port(cloud: &Snapshot, absent: &[Provider], port: &Port, now: Timestamp) -> Vec<Finding> {
    let mut findings = Vec::from_iter(admin_down(cloud, port));
    match (port.role, port.router().map(|id| &*cloud.routers[id])) {
        (Role::Service | Role::FloatingIp(_), _) if port.binding.host.is_empty() => {
            findings.push(Finding::ok("binding", "It only reserves an address, and needs no host."));
        }
        (_, Some(router)) if port.binding.host.is_empty() => findings.push(of_router(cloud, absent, router)),
        _ if port.binding.host.is_empty() && port.subport.is_some() => {}
        _ if port.binding.host.is_empty() => findings.push(Finding::error(
            "binding",
            "It is on no host.",
            format!("Attach it to a server, or bind it: openstack port set --host HOST {}", port.id),
        )),
        _ => {
            let is_on = findings.is_empty();
            findings.extend(on_host(cloud, port, &port.binding, is_on));
            // A migration's destination is bound before its tap is there.
            let others =
                port.inactive_bindings.iter().flat_map(|binding| on_host(cloud, port, binding, is_on));
            findings.extend(
                others.map(|finding| Finding { level: finding.level.min(Level::Warning), ..finding }),
            );
        }
    }
    findings.extend(of_trunk(cloud, port));
    findings.extend(cloud.dns_names.get(DnsNameId::of(port.id.0)).and_then(|name| unpublished(name, now)));
    if let Some(migration) = &port.migration {
        let text = format!("It is migrating from {} to {}.", migration.from, migration.to);
        findings.push(Finding::ok("migration", text));
    }
    if port.role == Role::Guest {
        findings.extend(of_guest(cloud, port));
    }
    let events = cloud.nova_events.oldest_first();
    findings.extend(undelivered(events.map(Arc::as_ref).filter(|event| event.port == port.id), now));
    if baryon_routing::port_status(cloud, port) == PortStatus::Active {
        findings.insert(0, Finding::ok("status", "It is ACTIVE."));
    }
    findings
}

fn admin_down(cloud: &Snapshot, port: &Port) -> Option<Finding> {
    let (what, command) = match (port.admin_up, cloud.networks[port.network].admin_up) {
        (false, _) => ("It", format!("port set --enable {}", port.id)),
        (_, false) => ("Its network", format!("network set --enable {}", port.network)),
        _ => return None,
    };
    Some(Finding::error(
        "status",
        format!("{what} is administratively down."),
        format!("openstack {command}"),
    ))
}

fn of_trunk(cloud: &Snapshot, port: &Port) -> Option<Finding> {
    let diagnose = |port: &Port| format!("baryon doctor port {}", port.id);
    if let Some(Subport { parent, tag }) = port.subport {
        let parent = &*cloud.ports[parent];
        let text = format!("It is the subport with the VLAN tag {tag} of {}", label(parent));
        return Some(match parent.status() {
            PortStatus::Active => Finding::ok("trunk", text + "."),
            _ => Finding::error("trunk", text + ", which is DOWN.", diagnose(parent)),
        });
    }
    let trunk = cloud.trunks.by_parent(port.id).next()?;
    let status = cloud.trunk_status(trunk);
    let text = format!("It is the parent of {}, which is {status}.", label(&**trunk));
    let mut enabled = cloud.ports.by_parent(port.id).filter(|it| cloud.is_enabled(it));
    Some(match enabled.find(|it| it.status() != PortStatus::Active) {
        Some(subport) => {
            let cause = match &subport.binding.wiring {
                WiringState::Down(reason) => format!(": {reason}"),
                _ => String::new(),
            };
            Finding::warning(
                "trunk",
                format!("{text} It carries {}, which is DOWN{cause}.", label(&**subport)),
                diagnose(subport),
            )
        }
        None => Finding::ok("trunk", text),
    })
}

fn of_router(cloud: &Snapshot, absent: &[Provider], router: &Router) -> Finding {
    super::outage(cloud, absent, router).unwrap_or_else(|| match &router.provider {
        Provider::Linux => super::cloud::unscheduled(cloud, router),
        Provider::Ovn => Finding::ok("binding", format!("OVN runs it, as part of {}.", label(router))),
        Provider::External(driver) => Finding::ok("binding", format!("The driver {driver} runs it.")),
    })
}

/// A port that is switched off has been told so already.
fn on_host(cloud: &Snapshot, port: &Port, binding: &Binding, is_on: bool) -> Vec<Finding> {
    let host = &binding.host;
    let driver = match &binding.outcome {
        Outcome::Unbound => return Vec::new(),
        Outcome::Asking(pending) => {
            let text = format!("The driver {} has yet to answer for {host}.", pending.question.driver);
            return vec![Finding::warning(
                "binding",
                text,
                "`baryon doctor` says whether that driver is connected.",
            )];
        }
        Outcome::Failed(refusals) if refusals.is_empty() => {
            return vec![Finding::error(
                "binding",
                format!("No driver was asked for {host}."),
                "Set [ml2] mechanism_drivers.",
            )];
        }
        Outcome::Failed(refusals) => return refusals.iter().map(|it| refused(cloud, host, it)).collect(),
        Outcome::Bound(bound) => bound.levels.last().map_or("", |level| &level.driver),
    };
    let mut findings = vec![Finding::ok("binding", format!("{driver} has bound it on {host}."))];
    let mut agents = agents_of(cloud, host, driver).peekable();
    if let Some(&first) = agents.peek()
        && !agents.any(|agent| agent.is_running())
    {
        // What a dead agent last said is no longer news.
        findings.push(dead(first));
        return findings;
    }
    let tap = port.id.tap_name();
    let advice = format!(
        "If {tap} is missing, start the guest or plug it on {host}: nova-compute's log says why it has not. \
         For anything else, try `baryon doctor --agent-config-file FILE` there."
    );
    findings.extend(match &binding.wiring {
        WiringState::Wired => Some(Finding::ok("wiring", format!("It is wired on {host}."))),
        _ if !is_on => None,
        WiringState::Down(reason) => Some(Finding::error("wiring", format!("On {host}: {reason}."), advice)),
        WiringState::Unreported => {
            Some(Finding::error("wiring", format!("{host} has not reported {tap} as plugged."), advice))
        }
    });
    findings
}

fn refused(cloud: &Snapshot, host: &str, Refusal { driver, reason }: &Refusal) -> Finding {
    let advice = match agents_of(cloud, host, driver).max_by_key(|agent| agent.is_running()) {
        Some(agent) if !agent.is_running() => dead(agent).advice.unwrap_or_default(),
        Some(_) => format!("Correct that on {host}, and the port binds by itself. Or choose another host."),
        None => format!(
            "Run that back end on {host}, under the very name that Nova has for it. \
             `openstack network agent list` shows the names that are known."
        ),
    };
    Finding::error("binding", format!("{driver} does not bind it on {host}: {reason}."), advice)
}

fn agents_of<'a>(
    cloud: &'a Snapshot,
    host: &str,
    driver: &'a str,
) -> impl Iterator<Item = &'a Agent> + use<'a> {
    cloud.agents.by_host(host.into()).map(Arc::as_ref).filter(move |agent| match agent.job {
        Job::LinuxBridge(_) => driver == LINUX_BRIDGE,
        Job::Chassis(_) | Job::OvnTaps(_) => driver == OVN,
        Job::Routed(_) => driver == ROUTED,
        Job::Sriov(_) => driver == SRIOV,
        Job::Routing(_) | Job::Handover(_) => false,
    })
}

fn of_external(cloud: &Snapshot, port: &Port) -> Finding {
    match cloud.serving_binding(port) {
        Some(binding) => Finding::ok("dhcp", format!("It has no tap, and is served by {}.", binding.host)),
        None => Finding::warning(
            "dhcp",
            "It has no tap, and no host on its segment gives it DHCP and metadata.",
            "That takes a flat or VLAN network, and on it a Linux bridge agent with the feature external_ports, \
             or an OVN chassis with enable-chassis-as-gw.",
        ),
    }
}

/// What leaves a wired guest without a network all the same.
fn of_guest(cloud: &Snapshot, port: &Port) -> Vec<Finding> {
    let mut findings = Vec::new();
    if port.fixed_ips.is_empty() {
        let advice = format!("If it needs one: openstack port set --fixed-ip subnet=SUBNET {}", port.id);
        findings.push(Finding::warning("addresses", "It has no address.", advice));
    }
    for subnet in port.fixed_ips.iter().map(|fixed| &*cloud.subnets[fixed.subnet]).filter(|it| !it.dhcp) {
        let text = format!("DHCP is off on {}.", label(subnet));
        let advice =
            format!("Configure the guest another way, or: openstack subnet set --dhcp {}", subnet.id);
        findings.push(Finding::warning("addresses", text, advice));
    }
    if port.external_subnet().is_some_and(|subnet| cloud.subnets[subnet].dhcp) {
        findings.push(of_external(cloud, port));
    }
    let is_on_ovn = cloud.serving_binding(port).unwrap_or(&port.binding).is_carried_by(OVN);
    let on_ovn = baryon_dhcp::ovn::unsupported(&port.dhcp_options).filter(|_| is_on_ovn);
    for (option, why) in
        baryon_dhcp::ignored(&port.dhcp_options).chain(on_ovn.map(|(it, why)| (it, why.into())))
    {
        let text = format!("The DHCP option {:?} is not sent as asked: {why}.", option.opt_name);
        findings.push(Finding::warning("dhcp", text, "Correct or remove it in the port's extra_dhcp_opts."));
    }
    if port.port_security && port.groups.is_empty() {
        findings.push(Finding::warning(
            "groups",
            "It has port security and no group, so next to nothing passes.",
            format!("openstack port set --security-group GROUP {}", port.id),
        ));
    }
    findings
}
