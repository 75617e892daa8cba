//! What keeps the cloud as a whole from moving, and what is untidy about it.

use baryon_explain::doctor::Finding;
use baryon_model::{
    Capability, Network, Outcome, Port, Protocol, Provider, Role, Router, SecurityRule, Snapshot,
};
use baryon_routing::chassis_of;
use baryon_rules::binding::has_ovn;
use baryon_rules::capability::{provider_has, unmet_needs};
use baryon_rules::quota::{LIMITED, default_limit};

use crate::draft::Draft;
use crate::link::{FLOATING_IP_PORT, GATEWAY_PORT, INTERFACE_PORTS};

/// Returns whether no server could run on the records.
pub fn all(draft: &mut Draft) -> bool {
    default_quotas(draft);
    // A record that could not be converted is missing, and all that names it would be listed too.
    if crate::has_errors(&draft.round.findings) {
        return false;
    }
    let (damage, findings) = (baryon_model::check(&draft.cloud), &mut draft.round.findings);
    for it in &damage {
        let finding = if it.is_fatal { Finding::error } else { Finding::warning };
        findings.push(finding(
            &format!("{} {}", it.kind, it.id),
            format!("It is damaged: {}.", it.problem),
            "Change or delete it in Neutron.",
        ));
    }
    if damage.iter().any(|it| it.is_fatal) {
        return true;
    }
    let cloud = &draft.cloud;
    findings.extend(cloud.ports.iter().flat_map(|it| port(cloud, it)));
    findings.extend(cloud.routers.iter().filter_map(|it| router(cloud, it)));
    if has_ovn(draft.settings) {
        findings.extend(cloud.networks.iter().filter_map(|it| network_on_ovn(cloud, it)));
        findings.extend(cloud.security_rules.iter().filter_map(|it| rule_on_ovn(it)));
    }
    false
}

fn default_quotas(draft: &mut Draft) {
    for kind in LIMITED {
        let ours = default_limit(draft.settings, kind);
        let theirs = draft.round.default_quota.0.get(kind.as_str()).and_then(|limit| limit.as_i64());
        if let Some(theirs) = theirs.filter(|&theirs| theirs.max(-1) != ours) {
            let text =
                format!("The default for {kind} is {theirs} in Neutron, and {ours} in Baryon's config.");
            draft.warn("quotas", text, format!("To keep it, set [quotas] quota_{kind} = {theirs}"));
        }
    }
}

fn port(cloud: &Snapshot, port: &Port) -> Vec<Finding> {
    let (id, host, mut found) = (port.id, &port.binding.host, Vec::new());
    let mut note =
        |text: String, advice: String| found.push(Finding::warning(&format!("port {id}"), text, advice));
    let owner = port.device_owner.as_str();
    if port.role == Role::Guest
        && (INTERFACE_PORTS.contains(&owner) || [GATEWAY_PORT, FLOATING_IP_PORT].contains(&owner))
    {
        note(
            format!("It is a {owner} port that nothing owns, and becomes an ordinary one."),
            format!("After the move: openstack port delete {id}"),
        );
    }
    if port.role != Role::Guest || port.subport.is_some() {
        return found;
    }
    if matches!(port.binding.outcome, Outcome::Failed(_)) {
        note(
            format!("Its binding on {host} has failed."),
            format!("Nothing: it is tried again when {host} switches."),
        );
    } else if port.binding.bottom().is_some_and(|level| is_built_in(&level.driver))
        && !cloud.agents.index.by_host.contains(host.clone())
    {
        note(
            format!("It is bound on {host}, which has no agent or chassis."),
            format!("If that host is gone: openstack port unset --host {id}"),
        );
    }
    for other in &port.inactive_bindings {
        let text = format!("A migration is under way, or has left it an inactive binding on {}.", other.host);
        note(text, format!("If none is under way: DELETE /v2.0/ports/{id}/bindings/{}", other.host));
    }
    for need in unmet_needs(cloud, port) {
        note(
            format!("Its back end cannot {}.", need.action()),
            "Take that off the port. It stays as it is until then.".into(),
        );
    }
    found
}

fn network_on_ovn(cloud: &Snapshot, network: &Network) -> Option<Finding> {
    let has_guests = || cloud.ports.by_network(network.id).any(|port| port.binding.bound().is_some());
    (!network.admin_up && has_guests()).then(|| {
        let text =
            "It is administratively down. Neutron's OVN driver ignores that, and Baryon cuts its guests off.";
        let advice = format!("To keep them online: openstack network set --enable {}", network.id);
        Finding::warning(&format!("network {}", network.id), text, advice)
    })
}

fn rule_on_ovn(rule: &SecurityRule) -> Option<Finding> {
    (rule.traffic.protocol == Protocol::Any && rule.protocol_name.is_some()).then(|| {
        let text =
            "Its protocol 0 matches next to nothing with Neutron's OVN driver, and everything with Baryon.";
        let advice = format!("If that is too much: openstack security group rule delete {}", rule.id);
        Finding::warning(&format!("security_group_rule {}", rule.id), text, advice)
    })
}

fn is_built_in(driver: &str) -> bool {
    use baryon_model::driver::{LINUX_BRIDGE, OVN, SRIOV};
    [LINUX_BRIDGE, OVN, SRIOV].contains(&driver)
}

fn router(cloud: &Snapshot, router: &Router) -> Option<Finding> {
    let subject = format!("router {}", router.id);
    let is_multihomed = router.ecmp || router.bfd || !router.extra_gateways.is_empty();
    if is_multihomed && !provider_has(&router.provider, Capability::SeveralGateways) {
        let text = format!("Its provider cannot {}.", Capability::SeveralGateways.action());
        return Some(Finding::error(&subject, text, "Leave it one gateway, with neither."));
    }
    let (first, _) = router
        .chassis
        .iter()
        .flatten()
        .max_by_key(|(_, priority)| **priority)
        .filter(|_| router.provider == Provider::Ovn)?;
    let is_alive = cloud.agents.chassis(()).any(|agent| agent.chassis().is_some_and(|it| it.name == *first));
    let stays = chassis_of(cloud, router).iter().any(|candidate| candidate.chassis.name == *first);
    (is_alive && !stays).then(|| {
        let advice = "Give it enable-chassis-as-gw and the router's zone in ovn-cms-options, and the external network in ovn-bridge-mappings.";
        Finding::error(&subject, format!("Its gateway is on the chassis {first}, where Baryon would not keep it."), advice)
    })
}
