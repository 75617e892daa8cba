//! The invariants of each kind of record.

use super::inspection::{Damage, Inspection};
use crate::*;

pub fn check(cloud: &Snapshot, kind: Kind, found: &mut Vec<Damage>) {
    let mut all = Inspection { cloud, kind, id: Uuid::nil(), found };
    match kind {
        Kind::Credential => all.unique(|it: &Credential| [it.digest.clone()], "token"),
        Kind::DefaultRule => all.each(|it, rule: &DefaultRule| {
            if !rule.is_deleted && rule.traffic.remote != Remote::Group(DefaultRule::PARENT) {
                traffic(it, rule.traffic);
            }
        }),
        Kind::DefaultStatefulness => {
            all.unique(|it: &DefaultStatefulness| [it.meta.project.clone()], "project")
        }
        Kind::Flavor => {
            all.each(|it, flavor: &Flavor| _ = it.refers_to::<ServiceProfile>(flavor.profiles.clone()))
        }
        Kind::FloatingIp => all.each(floating_ip),
        Kind::Import => all.unique(|_: &Import| [()], "purpose"),
        Kind::MechanismDriver => all.unique(|it: &MechanismDriver| [it.meta.name.clone()], "name"),
        Kind::Network => all.each(network),
        Kind::NetworkSegment => {
            all.each(segment);
            all.unique(|it: &NetworkSegment| it.segment.claim().map(|_| it.segment.clone()), "segment id");
        }
        Kind::Port => {
            all.each(port);
            all.unique(|it: &Port| [(it.network, it.mac)], "MAC");
            all.unique(|it: &Port| it.subport.map(|it| (it.parent, it.tag)), "tag in its trunk");
            all.unique(
                |it: &Port| Vec::from_iter(it.fixed_ips.iter().map(|it| (it.subnet, it.ip))),
                "IP address",
            );
        }
        Kind::PortForwarding => all.each(port_forwarding),
        Kind::QosRule => all.each(|it, rule: &QosRule| _ = it.refers_to::<QosPolicy>([rule.policy])),
        Kind::Quota => all.unique(|it: &Quota| [it.meta.project.clone()], "project"),
        Kind::RbacPolicy => all.each(rbac_policy),
        Kind::Router => all.each(router),
        Kind::SecurityGroup => {
            all.unique(
                |it: &SecurityGroup| it.is_default.then(|| it.meta.project.clone()),
                "role of default group",
            );
        }
        Kind::SecurityRule => all.each(security_rule),
        Kind::SegmentRange => all
            .each(|it, range: &SegmentRange| it.requires(!range.ids.is_empty(), "it ends before it starts")),
        Kind::Subnet => all.each(subnet),
        Kind::SubnetPool => all.each(subnet_pool),
        Kind::Topology => all.each(|it, topology: &Topology| {
            it.refers_to::<Network>([topology.network]);
            it.refers_to::<Router>(topology.router);
        }),
        Kind::Trunk => {
            all.each(|it, trunk: &Trunk| _ = it.refers_to::<Port>([trunk.parent]));
            all.unique(|it: &Trunk| [it.parent], "parent");
        }
        // What is in an outbox outlives its port.
        Kind::AddressGroup
        | Kind::AddressScope
        | Kind::DnsName
        | Kind::Agent
        | Kind::NovaEvent
        | Kind::QosPolicy
        | Kind::ServiceProfile => {}
    }
}

fn network(it: &mut Inspection, network: &Network) {
    it.refers_to::<QosPolicy>(network.qos_policy);
    let is_recorded =
        |segment: &Segment| it.cloud.segments.by_network(network.id).any(|record| record.segment == *segment);
    it.requires(network.segments.iter().all(is_recorded), "one of its segments has no record");
}

fn segment(it: &mut Inspection, record: &NetworkSegment) {
    if let Some(network) = it.refers_to::<Network>([record.network]) {
        it.expects(
            record.dynamic || network.segments.contains(&record.segment),
            "its network does not list it",
        );
    }
}

fn subnet(it: &mut Inspection, subnet: &Subnet) {
    it.refers_to::<Network>([subnet.network]);
    it.refers_to::<SubnetPool>(subnet.subnet_pool);
    if let Some(segment) = it.refers_to::<NetworkSegment>(subnet.segment) {
        it.requires(segment.network == subnet.network, "its segment is another network's");
    }
    for pool in &subnet.allocation_pools {
        let fits =
            pool.start <= pool.end && subnet.cidr.contains(&pool.start) && subnet.cidr.contains(&pool.end);
        it.requires(fits, format_args!("its allocation pool {pool} is no range within {}", subnet.cidr));
    }
}

fn subnet_pool(it: &mut Inspection, pool: &SubnetPool) {
    it.refers_to::<AddressScope>(pool.address_scope);
    let lengths = [pool.min_prefix_len, pool.default_prefix_len, pool.max_prefix_len];
    it.requires(
        lengths.iter().all(|&length| length <= pool.ip_version.bits()),
        "a prefix length is too long",
    );
}

fn port(it: &mut Inspection, port: &Port) {
    it.refers_to::<Network>([port.network]);
    it.refers_to::<SecurityGroup>(port.groups.iter().copied());
    it.refers_to::<QosPolicy>(port.qos_policy);
    for FixedIp { ip, subnet } in &port.fixed_ips {
        if let Some(subnet) = it.refers_to::<Subnet>([*subnet]) {
            let fits = subnet.network == port.network && subnet.cidr.contains(ip);
            it.requires(fits, format_args!("{ip} is not an address of subnet {} on its network", subnet.id));
        }
    }
    if let Some(Subport { parent, .. }) = port.subport {
        it.requires(
            it.cloud.trunks.index.by_parent.contains(parent),
            format_args!("its parent {parent} has no trunk"),
        );
    }
    let has_levels = port.bindings().filter_map(Binding::bound).all(|bound| !bound.levels.is_empty());
    it.requires(has_levels, "it is bound by no driver");
    let is_owned = match port.role {
        Role::Guest | Role::Service => None,
        Role::RouterInterface(router) => it.refers_to::<Router>([router]).map(|_| true),
        Role::RouterGateway(router) => {
            it.refers_to::<Router>([router]).map(|router| router.gateways().any(|it| it.port == port.id))
        }
        Role::FloatingIp(floating) => {
            it.refers_to::<FloatingIp>([floating]).map(|it| it.floating_port == port.id)
        }
    };
    it.requires(is_owned != Some(false), "its router or floating IP has another port in its place");
}

fn router(it: &mut Inspection, router: &Router) {
    it.refers_to::<Flavor>(router.flavor);
    for gateway in router.gateways() {
        if let Some(port) = it.refers_to::<Port>([gateway.port]) {
            it.requires(port.role == Role::RouterGateway(router.id), "its gateway's port is not its own");
        }
    }
}

fn floating_ip(it: &mut Inspection, floating: &FloatingIp) {
    it.refers_to::<Network>([floating.network]);
    it.refers_to::<Router>(floating.router);
    it.refers_to::<QosPolicy>(floating.qos_policy);
    if let Some(port) = it.refers_to::<Port>([floating.floating_port]) {
        let reserves = port.role == Role::FloatingIp(floating.id) && port.ips().any(|ip| ip == floating.ip);
        it.requires(reserves, format_args!("port {} does not reserve its address", port.id));
    }
    floating.target.into_iter().for_each(|to| target(it, to));
}

fn port_forwarding(it: &mut Inspection, forwarding: &PortForwarding) {
    it.refers_to::<FloatingIp>([forwarding.floating_ip]);
    target(it, forwarding.target);
    ports(it, [forwarding.external_ports, forwarding.internal_ports]);
}

fn target(it: &mut Inspection, Target { port, ip }: Target) {
    if let Some(port) = it.refers_to::<Port>([port]) {
        it.expects(
            port.ips().any(|own| own == ip),
            format_args!("it leads to {ip}, which port {} lacks", port.id),
        );
    }
}

fn security_rule(it: &mut Inspection, rule: &SecurityRule) {
    it.refers_to::<SecurityGroup>([rule.group]);
    traffic(it, rule.traffic);
}

fn traffic(it: &mut Inspection, traffic: Traffic) {
    match traffic.remote {
        Remote::Group(id) => _ = it.refers_to::<SecurityGroup>([id]),
        Remote::AddressGroup(id) => _ = it.refers_to::<AddressGroup>([id]),
        Remote::Any | Remote::Prefix(_) => {}
    }
    if let Protocol::Number { ports: range, .. } = traffic.protocol {
        ports(it, range);
    }
}

fn ports(it: &mut Inspection, ranges: impl IntoIterator<Item = PortRange>) {
    it.requires(
        ranges.into_iter().all(|range| range.first <= range.last),
        "a range of ports ends before it starts",
    );
}

fn rbac_policy(it: &mut Inspection, RbacPolicy { object_kind: kind, object, .. }: &RbacPolicy) {
    let exists = it.cloud.meta(*kind, *object).is_some();
    it.requires(exists, format_args!("it refers to {kind} {object}, which does not exist"));
}
