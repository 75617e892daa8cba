//! A port, as one of the hosts that it is bound on sees it.

use std::net::IpAddr;

use baryon_model::driver::{LINUX_BRIDGE, OVN, ROUTED, SRIOV};
use baryon_model::{self as model, Binding, Capability, PortId, Qos, Role, Segment, Snapshot, VnicType};
use baryon_protocol::host::{
    Address, ExternalPort, Filter, Function, Handover, Owner, Port, Side, Trunked, Wiring,
};

pub fn plan(cloud: &Snapshot, host: &str, id: PortId) -> Option<Port> {
    let port = cloud.ports.get(id)?;
    let binding = port.binding_on(host)?;
    view(cloud, host, port, binding.generation, wiring(cloud, port, binding)?)
}

/// For the host that serves it.
pub fn external(cloud: &Snapshot, host: &str, id: PortId) -> Option<ExternalPort> {
    let port = cloud.ports.get(id)?;
    let service = cloud.serving_binding(port).filter(|it| it.host == host && serves_external(cloud, host))?;
    let wiring = match service.bottom()?.driver.as_str() {
        LINUX_BRIDGE => Wiring::External,
        OVN => Wiring::Ovn,
        _ => return None,
    };
    view(cloud, host, port, 0, wiring).map(|port| Port { handover: None, qos: Qos::default(), ..port })
}

fn serves_external(cloud: &Snapshot, host: &str) -> bool {
    cloud.agents.has_feature_on(host, Capability::ExternalPorts)
}

fn view(cloud: &Snapshot, host: &str, port: &model::Port, generation: u64, wiring: Wiring) -> Option<Port> {
    let owner = match port.role {
        Role::Guest => {
            let nic = port.subport.and_then(|it| cloud.ports.get(it.parent)).map_or(port, |parent| parent);
            Owner::Guest { device_id: nic.device_id.clone(), project_id: nic.meta.project.clone() }
        }
        Role::RouterInterface(id) | Role::RouterGateway(id) => Owner::Router { id },
        Role::Service if serves_external(cloud, host) => Owner::Service,
        Role::Service | Role::FloatingIp(_) => return None,
    };
    let filter = (port.port_security && wiring.is_on_tap()).then(|| Filter {
        pairs: port.allowed_addresses.iter().map(model::AllowedAddress::pair).collect(),
        groups: port.groups.clone(),
    });
    let is_tunnelled = matches!(wiring, Wiring::LinuxBridge { segment: Segment::Vxlan { .. } });
    let agent_plugs = wiring == Wiring::Ovn && port.binding_on(host).is_some_and(|it| it.vif_type() == "tap");
    Some(Port {
        id: port.id,
        network: port.network,
        generation,
        wiring,
        enabled: cloud.is_enabled(port),
        joins_itself: port.role == Role::Guest
            && port.subport.is_none()
            && port.binding_on(host).is_some_and(|it| it.vif_type() == "bridge"),
        agent_plugs,
        knows_stations: is_tunnelled && cloud.agents.has_feature_on(host, Capability::ArpResponder),
        mac: port.mac,
        addresses: addresses(port),
        owner,
        dns_name: port.dns_name.clone(),
        dhcp_options: port.dhcp_options.clone(),
        filter,
        handover: handover(port, host),
        qos: cloud.qos_of(port),
        trunked: port.subport.map(|it| Trunked { parent: it.parent, tag: it.tag }),
    })
}

fn handover(port: &model::Port, host: &str) -> Option<Handover> {
    // A subport's frames are among its parent's.
    let migration = port.migration.as_ref().filter(|_| port.subport.is_none())?;
    let model::Handover { source, secret, .. } = migration.handover?;
    let sides = [(&migration.from, Side::Source), (&migration.to, Side::Destination)];
    sides.into_iter().find(|(it, _)| *it == host).map(|(_, side)| Handover { side, source, secret })
}

/// Absent if the binding is of a back end in which the agent has no part.
pub fn wiring(cloud: &Snapshot, port: &model::Port, binding: &Binding) -> Option<Wiring> {
    let level = binding.bottom()?;
    match level.driver.as_str() {
        LINUX_BRIDGE => Some(Wiring::LinuxBridge { segment: level.segment.clone() }),
        OVN => Some(Wiring::Ovn),
        ROUTED => Some(Wiring::Routed {
            active: binding.host == port.binding.host,
            other_host: other_host(cloud, port, &binding.host).unwrap_or_default(),
        }),
        SRIOV if binding.vnic_type == VnicType::DirectPhysical => Some(Wiring::Sriov(Function::Physical)),
        SRIOV => Some(Wiring::Sriov(Function::Virtual {
            physnet: level.segment.physnet()?.clone(),
            pci_slot: binding.profile.pci_slot().map(Into::into),
            vlan: if let Segment::Vlan { tag, .. } = level.segment { Some(tag) } else { None },
            spoof_check: port.port_security,
            ignores_uplink: port.ignores_uplink,
        })),
        _ => None,
    }
}

/// Absent unless both hosts of a migration turn their routes when the guest moves.
fn other_host(cloud: &Snapshot, port: &model::Port, host: &str) -> Option<Vec<IpAddr>> {
    let migration = port.migration.as_ref().filter(|it| it.handover.is_some())?;
    let other = if migration.from == host { &migration.to } else { &migration.from };
    let takes_part = |host: &str| {
        cloud.agents.has_feature_on(host, Capability::FullHandover)
            && port.binding_on(host).is_some_and(is_routed)
    };
    let is_party = handover(port, host).is_some() && takes_part(host) && takes_part(other);
    cloud.agents.routed_on(other).filter(|_| is_party).map(|(_, job)| job.local_ips.clone())
}

pub fn is_routed(binding: &Binding) -> bool {
    binding.is_carried_by(ROUTED)
}

pub fn addresses(port: &model::Port) -> Vec<Address> {
    port.fixed_ips.iter().map(|fixed| Address { subnet: fixed.subnet, ip: fixed.ip }).collect()
}
