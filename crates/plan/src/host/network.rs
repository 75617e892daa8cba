//! What all ports of a network share.

use std::collections::{BTreeMap, BTreeSet};

use baryon_model::{self as model, Host, Mac, NetworkId, Provider, Role, Snapshot};
use baryon_protocol::host::{GuestRoutes, Names, Network, Overlay, Peers, ServicePort, Subnet};

use super::port;

pub fn plan(cloud: &Snapshot, id: NetworkId, default_domain: &str) -> Option<Network> {
    let network = cloud.networks.get(id)?;
    let domain = network.search_domain().unwrap_or(default_domain);
    Some(Network {
        id,
        // A network with no subnet may ask for less than the kernel allows a link.
        mtu: network.mtu.max(model::IpVersion::V4.min_mtu()),
        domain: domain.trim_end_matches('.').into(),
        subnets: cloud.subnets.by_network(id).map(|it| subnet(cloud, it)).collect(),
        service_port: service_port(cloud, id),
        guest_vlans: network.carries_tags(),
        qinq: network.qinq,
    })
}

fn service_port(cloud: &Snapshot, network: NetworkId) -> Option<ServicePort> {
    let all = || cloud.ports.serving_on(network);
    all().next().map(|first| ServicePort {
        id: first.id,
        mac: first.mac,
        addresses: all().flat_map(|it| port::addresses(it)).collect(),
        other_macs: all().skip(1).map(|it| it.mac).collect(),
    })
}

fn subnet(cloud: &Snapshot, subnet: &model::Subnet) -> Subnet {
    Subnet {
        id: subnet.id,
        cidr: subnet.cidr,
        gateway: subnet.gateway,
        dhcp: subnet.dhcp,
        dns_servers: subnet.dns_servers.clone(),
        routes: subnet.routes.clone(),
        address_mode: subnet.address_mode,
        ra_mode: subnet.ra_mode,
        router_mac: router_mac(cloud, subnet),
        segment: subnet.segment,
        address_scope: cloud.scope_of(subnet),
    }
}

/// Of several routers on a subnet, the one on the gateway address is the way out. Any project can put one
/// on a shared subnet, so another address counts only for the subnet's owner.
fn router_mac(cloud: &Snapshot, subnet: &model::Subnet) -> Option<Mac> {
    let interfaces = cloud.ports.routing_on(subnet.network).filter(|port| {
        let Role::RouterInterface(router) = port.role else { return false };
        let router = &cloud.routers[router];
        let is_trusted = |ip| Some(ip) == subnet.gateway || router.meta.project == subnet.meta.project;
        matches!(router.provider, Provider::Linux | Provider::Ovn)
            && router.admin_up
            && port.ip_on(subnet.id).is_some_and(is_trusted)
    });
    interfaces.min_by_key(|port| port.ip_on(subnet.id) != subnet.gateway).map(|port| port.mac)
}

pub fn peers(cloud: &Snapshot, id: NetworkId) -> Peers {
    let places = cloud.ports.index.by_network_and_host.keys_from((id, Host::default()));
    let hosts = places.take_while(|(network, _)| *network == id).map(|(_, host)| host);
    let bridged = hosts.filter(|host| cloud.agents.ovn_taps_on(host).is_none());
    let ends = bridged.filter_map(|host| cloud.agents.linux_bridge_on(host)?.1.local_ip);
    Peers { id, tunnel_ips: ends.chain(cloud.overlay_gateway_ip(id)).collect() }
}

pub fn overlay(cloud: &Snapshot, host: &Host, id: NetworkId) -> Option<Overlay> {
    let network = cloud.networks.get(id)?;
    let gateway = network.overlay_gateway.as_ref().filter(|gateway| gateway.host == *host)?;
    Some(Overlay { id, vni: network.overlay_vni()?, mtu: network.mtu, tag: gateway.tag })
}

pub fn names(cloud: &Snapshot, id: NetworkId) -> Names {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    for port in cloud.ports.named_on(id) {
        let label = port.dns_name.split('.').next().unwrap_or_default();
        hosts.entry(label.to_ascii_lowercase().into()).or_default().extend(port.ips());
    }
    Names { id, hosts }
}

pub fn guest_routes(cloud: &Snapshot, id: NetworkId) -> GuestRoutes {
    let mut guests = BTreeSet::new();
    for port in cloud.ports.by_network(id).filter(|port| port::is_routed(&port.binding)) {
        let hosts =
            cloud.agents.routed_on(&port.binding.host).into_iter().flat_map(|(_, job)| &job.local_ips);
        let pairs = hosts.flat_map(|&host| port.ips().map(move |ip| (ip, host)));
        guests.extend(pairs.filter(|(ip, host)| ip.is_ipv4() == host.is_ipv4()));
    }
    GuestRoutes { id, guests }
}
