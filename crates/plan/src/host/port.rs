//! A port, as one of the hosts that it is bound on sees it.

use baryon_model::{self as model, Binding, PortId, Role, Snapshot};
use baryon_protocol::host::{Address, Filter, Handover, Owner, Port, Side, Wiring};

pub fn plan(cloud: &Snapshot, host: &str, id: PortId) -> Option<Port> {
    let port = cloud.ports.get(id)?;
    let binding = port.binding_on(host)?;
    let wiring = wiring(binding)?;
    let owner = match port.role {
        Role::Guest => {
            Owner::Guest { device_id: port.device_id.clone(), project_id: port.meta.project.clone() }
        }
        Role::RouterInterface(id) | Role::RouterGateway(id) => Owner::Router { id },
        Role::Service | Role::FloatingIp(_) => return None,
    };
    let filter = (port.port_security && wiring != Wiring::Ovn).then(|| Filter {
        pairs: port.allowed_addresses.iter().map(model::AllowedAddress::pair).collect(),
        groups: port.groups.clone(),
    });
    Some(Port {
        id,
        network: port.network,
        generation: binding.generation,
        wiring,
        enabled: port.admin_up && cloud.networks[port.network].admin_up,
        mac: port.mac,
        addresses: addresses(port),
        owner,
        dns_name: port.dns_name.clone(),
        dhcp_options: port.dhcp_options.clone(),
        filter,
        handover: handover(port, host),
    })
}

fn handover(port: &model::Port, host: &str) -> Option<Handover> {
    let migration = port.migration.as_ref()?;
    let model::Handover { source, secret } = migration.handover?;
    let sides = [(&migration.from, Side::Source), (&migration.to, Side::Destination)];
    sides.into_iter().find(|(it, _)| *it == host).map(|(_, side)| Handover { side, source, secret })
}

/// Absent if the binding is of a back end in which the agent has no part.
pub fn wiring(binding: &Binding) -> Option<Wiring> {
    let level = binding.bottom()?;
    match level.driver.as_str() {
        "linuxbridge" => Some(Wiring::LinuxBridge { segment: level.segment.clone() }),
        "ovn" => Some(Wiring::Ovn),
        _ => None,
    }
}

pub fn addresses(port: &model::Port) -> Vec<Address> {
    port.fixed_ips.iter().map(|fixed| Address { subnet: fixed.subnet, ip: fixed.ip }).collect()
}
