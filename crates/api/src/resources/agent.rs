//! Agents and chassis.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use baryon_model::{Agent, Capability, Format, FreeForm, Job, Text, Timestamp};
use baryon_rules::agent::sends_heartbeats;
use serde_json::{Value, json};

use super::look_up;
use crate::describe::{Attribute, Datum, Operation, Resource, Shape, attribute};
use crate::http::{Routes, View};

pub static AGENT: LazyLock<Resource<Agent>> = LazyLock::new(|| Resource {
    attributes: attributes(),
    operations: &[Operation::Update, Operation::Delete],
    ..Resource::new("agent", "agents", "/agents")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&AGENT);
}

fn attributes() -> Vec<Attribute<Agent>> {
    vec![
        Attribute::id(),
        Attribute { shape: Shape::TEXT.clearable(), ..Attribute::description() },
        attribute("host", Shape::TEXT, |_, it: &Agent| (&it.host).into())
            .indexed(|cloud, host| look_up(&cloud.agents.index.by_host, host)),
        attribute("agent_type", Shape::word(AgentType::ALL), |_, it| agent_type(&it.job).as_str().into()),
        attribute("binary", Shape::TEXT, |_, it| match it.job {
            Job::Chassis(_) => "ovn-controller".into(),
            _ if it.is_neutrons() => "neutron-agent".into(),
            _ => "baryon-agent".into(),
        }),
        attribute("topic", Shape::TEXT, |_, _| "n/a".into()),
        attribute("admin_state_up", Shape::Bool, |_, it: &Agent| it.admin_up.into()).changeable(),
        attribute("draining", Shape::Bool, |_, it: &Agent| it.draining.into()).changeable().since(Format::V2),
        attribute("alive", Shape::Bool, |_, it| it.is_running().into()),
        attribute("availability_zone", Shape::TEXT.nullable(), |_, it| {
            it.chassis().map(|it| it.zones.join(", ")).into()
        }),
        attribute("configurations", Shape::Free, |_, it| configurations(&it.job).into()),
        attribute("release", Shape::TEXT.nullable(), |_, it: &Agent| {
            it.software.as_ref().map(|software| software.release.to_string()).into()
        })
        .since(Format::V2),
        attribute("features", Shape::word(Capability::ALL).list(), |_, it: &Agent| {
            Datum::list(it.software.iter().flat_map(|software| &software.features).map(|it| it.as_str()))
        })
        .since(Format::V2),
        attribute("created_at", Shape::TEXT, |_, it| spaced(it.meta.created_at)),
        attribute("started_at", Shape::TEXT, |_, it| spaced(it.started_at)),
        attribute("heartbeat_timestamp", Shape::TEXT, |view, it| spaced(last_heard(view, it))),
    ]
}

baryon_model::words!(AgentType {
    LinuxBridge = "Linux bridge agent",
    Routed = "Routed agent",
    Sriov = "NIC Switch agent",
    Routing = "L3 agent",
    Handover = "Migration agent",
    OvnTaps = "OVN tap agent",
    GatewayChassis = "OVN Controller Gateway agent",
    Chassis = "OVN Controller agent",
});

fn agent_type(job: &Job) -> AgentType {
    match job {
        Job::LinuxBridge(_) => AgentType::LinuxBridge,
        Job::Routed(_) => AgentType::Routed,
        Job::Sriov(_) => AgentType::Sriov,
        Job::Routing(_) => AgentType::Routing,
        Job::Handover(_) => AgentType::Handover,
        Job::OvnTaps(_) => AgentType::OvnTaps,
        Job::Chassis(chassis) if chassis.gateway => AgentType::GatewayChassis,
        Job::Chassis(_) => AgentType::Chassis,
    }
}

/// Under the keys that Neutron's agents use.
fn configurations(job: &Job) -> FreeForm {
    let value = match job {
        Job::LinuxBridge(job) => json!({
            "interface_mappings": job.interface_mappings,
            "bridge_mappings": job.bridge_mappings,
            "tunneling_ip": job.local_ip,
            "tunnel_types": Vec::from_iter(job.local_ip.map(|_| "vxlan")),
        }),
        Job::Routed(job) => json!({"physical_networks": job.physnets, "local_ips": job.local_ips}),
        Job::Sriov(job) => json!({"device_mappings": job.device_mappings}),
        Job::Routing(job) => json!({"agent_mode": "legacy", "election_ip": job.election_ip}),
        Job::Handover(address) => json!({"handover_ip": address.ip(), "handover_port": address.port()}),
        Job::OvnTaps(job) => json!({"tunneling_ip": job.local_ip}),
        Job::Chassis(chassis) => {
            json!({"chassis_name": chassis.name, "bridge-mappings": joined(&chassis.bridge_mappings)})
        }
    };
    if let Value::Object(members) = value { members } else { FreeForm::new() }
}

fn joined(mappings: &BTreeMap<Text, Text>) -> String {
    Vec::from_iter(mappings.iter().map(|(physnet, bridge)| format!("{physnet}:{bridge}"))).join(",")
}

fn last_heard(view: &View, agent: &Agent) -> Timestamp {
    let heartbeat = view.api.watch.last_heartbeat(&agent.host).filter(|_| sends_heartbeats(agent));
    heartbeat.unwrap_or(agent.meta.updated_at)
}

/// Agents' times alone are written like this.
fn spaced(time: Timestamp) -> Datum<'static> {
    jiff::Timestamp::from_second(time.0).unwrap_or_default().strftime("%F %T").to_string().into()
}
