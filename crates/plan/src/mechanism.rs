//! An external mechanism driver's plan: the questions that it has yet to answer, and the ports that it has bound.

use baryon_model::{self as model, Binding, Change, Level, PortId, Snapshot, Text};
use baryon_protocol::driver::Key;
use baryon_protocol::mechanism::{Bound, Place, Port, Question};

use crate::Touched;

pub fn candidates(cloud: &Snapshot, driver: &Text) -> impl Iterator<Item = Key> {
    let parts = cloud.ports.iter().flat_map(|port| parts(port));
    parts.filter(move |(name, _)| *name == driver).map(|(_, key)| key)
}

/// If two of a port's bindings ask one driver, the second waits for the first.
pub fn question(cloud: &Snapshot, driver: &Text, id: PortId) -> Option<Question> {
    let stored = cloud.ports.get(id)?;
    let mut open = stored.bindings().filter_map(|binding| Some((binding, &binding.pending()?.question)));
    let (binding, question) = open.find(|(_, question)| question.driver == driver)?;
    let place = place(stored, binding, &question.above);
    Some(Question { id, place, segments: question.segments.clone(), port: port(cloud, stored) })
}

pub fn bound(cloud: &Snapshot, driver: &Text, id: PortId) -> Option<Bound> {
    let stored = cloud.ports.get(id)?;
    let own = stored.bindings().filter(|binding| binding.levels().iter().any(|level| level.driver == driver));
    let bindings: Vec<_> = own.map(|binding| place(stored, binding, binding.levels())).collect();
    (!bindings.is_empty()).then(|| Bound { id, bindings, port: port(cloud, stored) })
}

pub fn affected(change: &Change, cloud: &Snapshot) -> Vec<Touched<Key>> {
    let ports: Vec<&model::Port> = match change {
        Change::Port(delta) => delta.sides().collect(),
        Change::Network(delta) if delta.alters(|it| (it.admin_up, it.mtu, it.qos_policy)) => {
            cloud.ports.by_network(delta.id).map(AsRef::as_ref).collect()
        }
        Change::Subnet(delta) if delta.alters(|it| (it.gateway, it.subnet_pool)) => {
            cloud.ports.by_subnet(delta.id).map(AsRef::as_ref).collect()
        }
        Change::SubnetPool(delta) if delta.alters(|pool| pool.address_scope) => {
            let subnets = cloud.subnets.by_subnet_pool(delta.id);
            subnets.flat_map(|subnet| cloud.ports.by_subnet(subnet.id)).map(AsRef::as_ref).collect()
        }
        Change::QosRule(delta) => {
            delta.sides().take(1).flat_map(|rule| cloud.ports_under(rule.policy)).map(AsRef::as_ref).collect()
        }
        Change::Network(_) | Change::Subnet(_) => Vec::new(),
        Change::AddressGroup(_)
        | Change::Agent(_)
        | Change::Credential(_)
        | Change::Flavor(_)
        | Change::FloatingIp(_)
        | Change::MechanismDriver(_)
        | Change::NetworkSegment(_)
        | Change::NovaEvent(_)
        | Change::PortForwarding(_)
        | Change::QosPolicy(_)
        | Change::Quota(_)
        | Change::RbacPolicy(_)
        | Change::Router(_)
        | Change::SecurityGroup(_)
        | Change::SecurityRule(_)
        | Change::ServiceProfile(_)
        | Change::SubnetPool(_)
        | Change::Topology(_)
        | Change::Import(_)
        | Change::AddressScope(_)
        | Change::DefaultRule(_)
        | Change::DefaultStatefulness(_)
        | Change::DnsName(_)
        | Change::SegmentRange(_)
        | Change::Trunk(_) => Vec::new(),
    };
    ports.into_iter().flat_map(parts).map(|(driver, key)| Touched::Own(driver.clone(), key)).collect()
}

/// Each driver that has a part in the port, with the key of that part.
fn parts(port: &model::Port) -> impl Iterator<Item = (&Text, Key)> {
    let asked = port.bindings().filter_map(Binding::pending).map(|pending| &pending.question.driver);
    let binding = port.bindings().flat_map(Binding::levels).map(|level| &level.driver);
    asked
        .map(|driver| (driver, Key::Question(port.id)))
        .chain(binding.map(|driver| (driver, Key::Port(port.id))))
}

fn place(port: &model::Port, binding: &Binding, levels: &[Level]) -> Place {
    Place {
        generation: binding.generation,
        host: binding.host.clone(),
        active: binding.host == port.binding.host,
        vnic_type: binding.vnic_type,
        profile: binding.profile.as_written().clone(),
        levels: levels.into(),
    }
}

fn port(cloud: &Snapshot, port: &model::Port) -> Port {
    let network = &cloud.networks[port.network];
    Port {
        project_id: port.meta.project.clone(),
        network_id: network.id,
        mtu: network.mtu,
        enabled: cloud.is_enabled(port),
        mac: port.mac,
        addresses: crate::driver::addresses(cloud, port),
        ip_allocation: port.ip_allocation,
        device_id: port.device_id.clone(),
        device_owner: port.device_owner.clone(),
        port_security: port.port_security,
        security_groups: port.groups.clone(),
        qos: cloud.qos_of(port),
    }
}
