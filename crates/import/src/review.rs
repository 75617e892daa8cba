//! What keeps the cloud as a whole from moving, and what is untidy about it.

use std::collections::BTreeMap;

use baryon_explain::doctor::Finding;
use baryon_model::{Capability, Network, Outcome, Port, PortId, Role, Router, Snapshot, Text, VnicType};
use baryon_routing::gateway_chassis;
use baryon_rules::binding::has_ovn;
use baryon_rules::capability::{provider_has, unmet_needs};
use baryon_rules::quota::{LIMITED, default_limit};

use crate::Source;
use crate::draft::Draft;
use crate::link::{FLOATING_IP_PORT, GATEWAY_PORT, INTERFACE_PORTS};

/// Returns whether no server could run on the records.
pub fn all(draft: &mut Draft) -> bool {
    default_quotas(draft);
    // A record that could not be converted is missing, and all that names it would be listed too.
    if crate::has_errors(&draft.round.findings) {
        return false;
    }
    let mut damage = baryon_model::check(&draft.cloud);
    while draft.is_lenient && damage.iter().any(|it| it.is_fatal) {
        for it in damage.iter().filter(|it| it.is_fatal) {
            draft.leave_out(it.kind, it.id, format!("It does not fit the rest: {}.", it.problem));
        }
        damage = baryon_model::check(&draft.cloud);
    }
    let findings = &mut draft.round.findings;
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
    findings.extend(cloud.networks.iter().filter_map(|it| external_network(cloud, it)));
    if has_ovn(draft.settings) {
        findings.extend(cloud.networks.iter().filter_map(|it| network_on_ovn(cloud, it)));
        findings.extend(cloud.ports.iter().filter_map(|it| port_on_ovn(it)));
    }
    false
}

/// A Neutron that filters nothing shows no sign of that on its ports.
pub fn filtering(source: &Source, draft: &mut Draft) {
    let lacks = |alias| !source.extensions.contains(alias);
    if lacks("port-security") && (has_ovn(draft.settings) || lacks("security-group")) {
        let advice = "Add port_security to its [ml2] extension_drivers, and set each port as it should be.";
        draft.round.findings.push(Finding::error(
            "the source",
            "It has no port security, and Baryon would filter every port.",
            advice,
        ));
    } else if lacks("security-group") {
        let guests = draft.cloud.ports.iter().filter(|it| it.port_security && it.role == Role::Guest);
        for id in Vec::from_iter(guests.map(|port| port.id.to_string())) {
            let text = "The source has no security groups, and without one Baryon lets nothing pass.";
            draft.refuse("port", &id, text, format!("openstack port set --disable-port-security {id}"));
        }
    }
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

fn external_network(cloud: &Snapshot, network: &Network) -> Option<Finding> {
    let policy = network.qos_policy.filter(|_| cloud.rbac_policies.is_external(network.id))?;
    let text =
        "In Neutron its QoS policy also limits its floating IPs and gateways, and in Baryon only its ports.";
    let advice = format!("To keep that, give each of them the policy {policy}.");
    Some(Finding::warning(&format!("network {}", network.id), text, advice))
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

fn port_on_ovn(port: &Port) -> Option<Finding> {
    let has = |key| port.binding.profile.as_written().contains_key(key);
    let what = match () {
        _ if has("vtep-physical-switch") => "a hardware VTEP",
        _ if has("parent_name") && port.subport.is_none() => "a parent without a trunk",
        _ if port.binding.vnic_type == VnicType::RemoteManaged && port.binding.bound().is_some() => "a DPU",
        _ => return None,
    };
    let text = format!("It is plugged through {what}, which Baryon's OVN driver cannot do.");
    Some(Finding::error(&format!("port {}", port.id), text, format!("openstack port delete {}", port.id)))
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
    let has_moved = |(&gateway, inherited): (&PortId, &BTreeMap<Text, u16>)| {
        let (first, _) = inherited.iter().max_by_key(|(_, priority)| **priority)?;
        let is_known =
            cloud.agents.chassis(()).any(|agent| agent.chassis().is_some_and(|it| it.name == *first));
        let stays =
            gateway_chassis(cloud, router, &cloud.ports[gateway]).iter().any(|it| it.chassis.name == *first);
        (is_known && !stays)
            .then(|| format!("Its gateway is on the chassis {first}, where Baryon would not keep it."))
    };
    let advice = "Give it enable-chassis-as-gw and the router's zone in ovn-cms-options, and the external network in ovn-bridge-mappings.";
    router.inherited_chassis.iter().find_map(has_moved).map(|text| Finding::error(&subject, text, advice))
}
