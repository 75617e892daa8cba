//! What a binding asks of its host.

use baryon_host_kernel::{Error, Result};
use baryon_model::{FreeForm, Mac, PortId, VnicType, device_name};

/// A bound port, as the API shows it.
#[derive(Debug, Clone)]
pub struct Vif {
    pub port: PortId,
    pub mac: Mac,
    /// The network's.
    pub mtu: u32,
    pub kind: VifKind,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum VifKind {
    /// Only the tap. The agent notices it, and does the rest.
    Tap,
    Ovs(OvsPort),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OvsPort {
    /// The integration bridge.
    pub bridge: String,
    pub device: Device,
    /// Hold a new port on a dead VLAN until its back end has wired it.
    pub isolate: bool,
    pub port_bridge: bool,
}

/// The guest's end of a port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Device {
    Tap,
    /// DPDK, with the hypervisor listening on `socket`.
    VhostUser {
        socket: String,
    },
    /// The host's end of an offloaded NIC's virtual function.
    Representor(String),
}

/// The host's own say in it.
#[derive(Debug, Clone, Default)]
pub struct PlugOptions {
    /// For a binding that names no bridge.
    pub integration_bridge: String,
    pub port_bridge: bool,
    pub representor: Option<String>,
}

impl VifKind {
    pub fn of(vif_type: &str, vnic_type: VnicType, details: &FreeForm, options: PlugOptions) -> Result<Self> {
        let refuse = |problem: &str| Err(Error::Refused(problem.into()));
        let detail = |key: &str| details.get(key).and_then(|value| value.as_str()).map(String::from);
        let device = match (vif_type, vnic_type, options.representor) {
            ("ovs", VnicType::Direct | VnicType::Vdpa, Some(name)) => Device::Representor(name),
            ("ovs", VnicType::Direct | VnicType::Vdpa, None) => {
                return refuse("the port is offloaded: name its virtual function's --representor");
            }
            (_, _, Some(_)) => return refuse("only an offloaded port has a representor"),
            ("tap" | "bridge", ..) => return Ok(Self::Tap),
            ("ovs", ..) => Device::Tap,
            ("vhostuser", ..) => match (detail("vhostuser_socket"), detail("vhostuser_mode").as_deref()) {
                (Some(socket), Some("server")) => Device::VhostUser { socket },
                _ => return refuse("a vhostuser port needs a vhostuser_socket, and vhostuser_mode server"),
            },
            _ => return refuse(&format!("cannot plug a port whose binding:vif_type is {vif_type:?}")),
        };
        // Several drivers answer `ovs`. Under the others nobody would ever take the port off the dead VLAN.
        let drivers = details.get("bound_drivers").and_then(|drivers| drivers.as_object());
        let isolate = drivers.is_some_and(|drivers| drivers.values().any(|name| name == "openvswitch"));
        let bridge = detail("bridge_name").unwrap_or(options.integration_bridge);
        Ok(Self::Ovs(OvsPort { bridge, device, isolate, port_bridge: options.port_bridge }))
    }
}

impl Device {
    pub(crate) fn name(&self, port: PortId) -> String {
        match self {
            Self::Tap => port.tap_name(),
            Self::VhostUser { .. } => device_name("vhu", port),
            Self::Representor(name) => name.clone(),
        }
    }
}
