//! Which host serves a network's [external ports](Port::is_external): its service port is bound there.
//!
//! A network gets one such host, and a routed one gets one for each segment. Two would both claim the service
//! port's MAC. A host keeps the job for as long as it can do it, unless OVN's router needs it elsewhere.

use std::collections::BTreeSet;

use baryon_model::{
    Agent, AgentId, Binding, Capability, Change, Host, Job, Network, NetworkId, Port, Role, Segment,
    SegmentId, Snapshot, Uuid,
};
use baryon_routing::chassis_of;

use crate::error::refuse;
use crate::{Context, Result, binding};

/// Follows this transaction's changes.
pub(crate) fn elect_hosts(cx: &mut Context) {
    let (mut networks, mut has_agent_changed) = (BTreeSet::new(), false);
    for change in cx.changes() {
        match change {
            Change::Port(delta) if delta.alters(|port| (port.role, port.external_subnet())) => {
                networks.extend(delta.sides().map(|port| port.network))
            }
            Change::Subnet(delta) => networks.extend(delta.sides().map(|subnet| subnet.network)),
            Change::NetworkSegment(delta) => networks.extend(delta.sides().map(|segment| segment.network)),
            Change::Router(delta) if delta.alters(|router| router.gateway_placement()) => {
                networks.extend(cx.ports.by_router(delta.id).map(|port| port.network))
            }
            Change::Network(delta) if delta.alters(|network| &network.dhcp_hosts) => {
                _ = networks.insert(delta.id)
            }
            Change::Agent(_) => has_agent_changed = true,
            _ => {}
        }
    }
    if has_agent_changed {
        networks.extend(cx.ports.index.external_on.keys_from(Uuid::nil().into()));
    }
    networks.into_iter().for_each(|network| elect(cx, network));
}

fn elect(cx: &mut Context, network: NetworkId) {
    let Some(stored) = cx.ports.serving_on(network).next().cloned() else { return };
    if stored.binding.host.is_empty() && !cx.ports.index.external_on.contains(network) {
        return;
    }
    let (mut port, mut bindings) = (Port::clone(&stored), Vec::<Binding>::new());
    for segments in links(cx, network) {
        let is_free = |host: &Host| bindings.iter().all(|taken| taken.host != *host);
        let suits = |agent: &Agent| {
            is_free(&agent.host) && is_wanted(&cx.networks[network], agent) && can_serve(cx, agent, &segments)
        };
        let gateway = gateway_of(cx, network).filter(|agent| suits(agent));
        let present = stored.bindings().find(|binding| {
            binding.levels().first().is_none_or(|top| segments.contains(&top.segment))
                && gateway.is_none_or(|agent| agent.host == binding.host)
                && cx.agents.by_host(binding.host.clone()).any(|agent| suits(agent))
        });
        let binding = present.cloned().or_else(|| {
            // Ids are random, so starting at the network's own spreads networks over the hosts.
            let mut ring = cx.agents.after(network.0).chain(cx.agents.iter()).map(|agent| &**agent);
            let agent = gateway.or_else(|| ring.find(|agent| suits(agent)))?;
            Some(binding::bind_among(cx, &mut port, &agent.host, &segments))
        });
        bindings.extend(binding);
    }
    port.set_bindings(bindings);
    cx.put(port);
}

/// Where OVN runs the gateway of the network's router. Only an external port's own chassis answers its ARP for the
/// router, and only this one has the router's interface.
fn gateway_of(cloud: &Snapshot, network: NetworkId) -> Option<&Agent> {
    let interfaces =
        cloud.ports.routing_on(network).filter(|port| matches!(port.role, Role::RouterInterface(_)));
    let routers = cloud.routers.all_of(interfaces.filter_map(|port| port.router()));
    routers.flat_map(|router| chassis_of(cloud, router)).map(|it| it.agent).find(|agent| agent.alive)
}

/// For each broadcast domain that has external ports, the segments by which a host can reach them.
fn links(cloud: &Snapshot, network: NetworkId) -> Vec<Vec<Segment>> {
    let used = cloud.subnets.by_network(network).filter(|it| cloud.ports.index.external_in.contains(it.id));
    let physical = |id: Option<SegmentId>| {
        let own = id.map(|id| std::slice::from_ref(&cloud.segments[id].segment));
        let segments = own.unwrap_or(&cloud.networks[network].segments).iter();
        Vec::from_iter(segments.filter(|segment| segment.physnet().is_some()).cloned())
    };
    let ids = BTreeSet::from_iter(used.map(|subnet| subnet.segment));
    ids.into_iter().map(physical).filter(|segments| !segments.is_empty()).collect()
}

/// The operator's choice of hosts comes before the user's of zones.
fn is_wanted(network: &Network, agent: &Agent) -> bool {
    if !network.dhcp_hosts.is_empty() {
        return network.dhcp_hosts.contains(&agent.host);
    }
    let mut zones = agent.chassis().into_iter().flat_map(|chassis| &chassis.zones);
    network.zone_hints.is_empty() || zones.any(|zone| network.zone_hints.contains(zone))
}

/// From then on, only hosts that were added serve the network.
pub(crate) fn add_host(cx: &mut Context, id: NetworkId, agent: AgentId) -> Result<()> {
    let (network, agent) = (cx.find::<Network>(id)?, cx.find::<Agent>(agent)?);
    let physical = Vec::from_iter(network.segments.iter().filter(|it| it.physnet().is_some()).cloned());
    if !can_serve(cx, &agent, &physical) {
        refuse!(
            NotFound "InvalidDHCPAgent",
            "Agent {} cannot serve machines without a tap on network {id}: that takes a live Linux bridge agent or \
             gateway chassis on its flat or VLAN segment. Guests are always served by their own host.", agent.id
        );
    }
    if network.dhcp_hosts.contains(&agent.host) {
        refuse!(Conflict "NetworkHostedByDHCPAgent", "Network {id} is on agent {} already.", agent.id);
    }
    cx.edit::<Network>(id, |network| network.dhcp_hosts.push(agent.host.clone()));
    Ok(())
}

pub(crate) fn remove_host(cx: &mut Context, id: NetworkId, agent: AgentId) -> Result<()> {
    let (network, agent) = (cx.find::<Network>(id)?, cx.find::<Agent>(agent)?);
    if !network.dhcp_hosts.contains(&agent.host) {
        refuse!(Conflict "NetworkNotHostedByDhcpAgent", "Network {id} was not added to agent {}. To move it, add it to another.", agent.id);
    }
    cx.edit::<Network>(id, |network| network.dhcp_hosts.retain(|host| *host != agent.host));
    Ok(())
}

fn can_serve(cloud: &Snapshot, agent: &Agent, segments: &[Segment]) -> bool {
    let is_willing = || match &agent.job {
        Job::LinuxBridge(_) => cloud.agents.has_feature_on(&agent.host, Capability::ExternalPorts),
        Job::Chassis(chassis) => chassis.gateway,
        Job::Routed(_) | Job::Sriov(_) | Job::Routing(_) | Job::Handover(_) | Job::OvnTaps(_) => false,
    };
    agent.is_running() && agent.admin_up && segments.iter().any(|it| agent.job.reaches(it)) && is_willing()
}

#[cfg(test)]
mod tests {
    use baryon_model::Software;

    use super::*;
    use crate::testing::*;

    fn server_of(cloud: &Cloud, port: &Port) -> Option<String> {
        cloud.snapshot.serving_binding(&cloud.port(port.id.0)).map(|binding| binding.host.to_string())
    }

    fn bare_metal() -> Value {
        json!({"binding:vnic_type": "baremetal"})
    }

    #[test]
    fn a_host_on_the_segment_serves_until_it_stops_or_the_last_machine_goes() {
        let mut cloud = Cloud::new("linuxbridge");
        let network = cloud.provider_network("vlan", Some("rack1"));
        cloud.host("elsewhere", json!({"linux_bridge": bridges("rack2")}));
        cloud.host_with("old", Software::first_release(), json!({"linux_bridge": bridges("rack1")}));
        let machine = cloud.new_port(network, bare_metal());
        assert_eq!(server_of(&cloud, &machine), None);

        for host in ["host1", "host2", "host3"] {
            cloud.host(host, json!({"linux_bridge": bridges("rack1")}));
            assert_eq!(server_of(&cloud, &machine).unwrap(), "host1");
        }
        cloud.run(json!({"SetAgentAlive": ["host2", false]})).unwrap();
        cloud.run(json!({"SetAgentStopped": "host1"})).unwrap();
        assert_eq!(server_of(&cloud, &machine).unwrap(), "host3");

        let guest = cloud.bind(network, json!({}));
        assert_eq!(server_of(&cloud, &guest), None);
        cloud.run(delete("Port", machine.id.0)).unwrap();
        assert_eq!(cloud.snapshot.ports.by_host("host3".into()).count(), 0);
    }

    #[test]
    fn on_ovn_the_host_is_that_of_the_routers_gateway() {
        let mut cloud = Cloud::new("ovn");
        (1..=5).for_each(|number| cloud.chassis(number));
        let public = json!({"router:external": true, "provider:network_type": "flat", "provider:physical_network": "rack1"});
        let (public, _) = cloud.network("203.0.113.0/24", public);
        for _ in 0..5 {
            let network = cloud.provider_network("vlan", Some("rack1"));
            let (machine, router) =
                (cloud.new_port(network, bare_metal()), cloud.create("Router", json!({})));
            cloud.run(json!({"AddInterface": [router, {"subnet_id": machine.fixed_ips[0].subnet}]})).unwrap();
            cloud
                .run(update("Router", router, json!({"external_gateway_info": {"network_id": public}})))
                .unwrap();
            let (now, router) = (&cloud.snapshot, &cloud.snapshot.routers[router.into()]);
            let first = chassis_of(now, router)[0].agent;
            assert_eq!(server_of(&cloud, &machine).unwrap(), first.host);
        }
    }

    #[test]
    fn each_segment_of_a_routed_network_gets_a_host_of_its_own() {
        let mut cloud = Cloud::new("linuxbridge");
        let on = |rack| json!({"provider:network_type": "vlan", "provider:physical_network": rack});
        let network = cloud.create("Network", on("rack1"));
        let first = cloud.snapshot.segments.by_network(network.into()).next().unwrap().id.0;
        let second = json!({"network_id": network, "network_type": "vlan", "physical_network": "rack2"});
        let second = cloud.create("NetworkSegment", second);
        let machines = [(1, first), (2, second)].map(|(rack, segment)| {
            let mut job = bridges("rack1");
            job["interface_mappings"][format!("rack{rack}")] = "eth2".into();
            cloud.host(&format!("host{rack}"), json!({"linux_bridge": job}));
            let subnet = json!({"network_id": network, "segment_id": segment, "ip_version": 4,
                                "cidr": format!("10.{rack}.0.0/24")});
            let mut port = bare_metal();
            port["fixed_ips"] = json!([{"subnet_id": cloud.create("Subnet", subnet)}]);
            cloud.new_port(network, port)
        });
        assert_eq!(machines.map(|port| server_of(&cloud, &port).unwrap()), ["host1", "host2"]);
    }
}
