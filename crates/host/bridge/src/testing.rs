//! Plans and links for the tests of pure code.

use baryon_host_kernel::{Link, LinkKind};
use baryon_model::{Mac, NetworkId, PortId, SecurityGroupId, Segment, Uuid};
use baryon_protocol::agent::LinuxBridge;
use baryon_protocol::host::{Filter, Item, Network, Owner, Plan, Port, Wiring};

use crate::layout::Fabric;

/// An id whose first digits, and so its devices' names, show the number.
pub fn id<Id: From<Uuid>>(number: u32) -> Id {
    Uuid::from_u128(u128::from(number) << 96).into()
}

/// `physnet1` is on `eth1`.
pub fn fabric() -> Fabric {
    let interface_mappings = [("physnet1".into(), "eth1".into())].into();
    let mappings =
        LinuxBridge { interface_mappings, local_ip: Some([192, 0, 2, 1].into()), ..Default::default() };
    Fabric { mappings, vxlan_port: 8472, vxlan_ttl: 0, arp_responder: true }
}

/// Adds a port, and a network of the same number. With `groups` it has port security.
pub fn add_port(plan: &mut Plan, number: u32, segment: Segment, groups: Option<Vec<SecurityGroupId>>) {
    let (port, network): (PortId, NetworkId) = (id(number), id(number));
    plan.put(Item::Network(Network {
        id: network,
        mtu: 1500,
        domain: "".into(),
        subnets: Vec::new(),
        service_port: None,
        guest_vlans: false,
        qinq: false,
    }));
    plan.put(Item::Port(Port {
        id: port,
        network,
        generation: 1,
        wiring: Wiring::LinuxBridge { segment },
        enabled: true,
        mac: Mac([0xfa, 0x16, 0x3e, 0, 0, number as u8]),
        addresses: Vec::new(),
        owner: Owner::Guest { device_id: "".into(), project_id: "".into() },
        dns_name: "".into(),
        dhcp_options: Vec::new(),
        handover: None,
        trunked: None,
        joins_itself: false,
        agent_plugs: false,
        knows_stations: false,
        qos: Default::default(),
        filter: groups.map(|groups| Filter { pairs: Vec::new(), groups }),
    }));
}

/// Up, and in no bridge.
pub fn link(index: u32, name: &str, kind: LinkKind) -> Link {
    Link {
        index,
        name: name.into(),
        kind,
        mac: None,
        mtu: 1500,
        up: true,
        carrier: true,
        controller: None,
        alias: String::new(),
    }
}
