//! The steps that put a port on Open vSwitch, directly or through a bridge of its own, and take it off.
//!
//! ```text
//! tap-xxx ── [ pbr-xxx ] ── pbp-xxx ══ ipb-xxx ── [ br-int ]
//! ```

use baryon_host_kernel::{Error, Result};
use baryon_host_ovs::{Bridge, IFACE_ID, OWNER, Step, Switch};
use baryon_model::{PortId, device_name};
use baryon_ovsdb::{Datum, Row};

use crate::binding::{Device, OvsPort, Vif};

const US: &str = "vif";

/// Where the `openvswitch` agent expects a port that it has not wired yet.
const DEAD_VLAN: i64 = 4095;

/// The names of a port's bridge, of the patch port on it, and of that one's peer on the integration bridge.
struct Names {
    bridge: String,
    near: String,
    far: String,
}

impl Names {
    /// Baryon's, then os-vif's.
    fn of(port: PortId) -> [Self; 2] {
        let [bridge, near, far] = ["pbr-", "pbp-", "ipb-"].map(|prefix| device_name(prefix, port));
        let theirs = format!("pb{}", &port.to_string()[..12]);
        [
            Self { bridge, near, far },
            Self { bridge: theirs, near: format!("pbp{port}"), far: format!("ibp{port}") },
        ]
    }
}

/// Adds what is missing. A port that is there keeps its style, since changing that would cut its guest off.
pub fn plug(switch: &Switch, vif: &Vif, ovs_port: &OvsPort) -> Result<Vec<Step>> {
    let home = &ovs_port.bridge;
    let integration = switch.bridges.get(home).ok_or_else(|| {
        Error::Refused(format!("{home} does not exist: is ovn-controller or the openvswitch agent running?"))
    })?;
    let device = ovs_port.device.name(vif.port);
    let is_direct = integration.ports.contains_key(&device);
    let wants_bridge = ovs_port.port_bridge && !matches!(ovs_port.device, Device::Representor(_));
    let [ours, theirs] = Names::of(vif.port);
    let names = if switch.bridges.contains_key(&theirs.bridge) { theirs } else { ours };
    let is_bridged = !is_direct && (wants_bridge || switch.bridges.contains_key(&names.bridge));

    let mut steps = Vec::new();
    let add = |bridge: &str, name: &str, port, interface| Step::AddPort {
        bridge: bridge.into(),
        name: name.into(),
        port,
        interface,
    };
    let guests_end = ovs_port.device.interface(vif);
    let (name, interface) = match is_bridged.then_some(names) {
        None => (device, guests_end),
        Some(Names { bridge, near, far }) => {
            let patch =
                |peer: &str| Row::new().with("type", "patch").with("options", Datum::map([("peer", peer)]));
            steps.extend([
                Step::AddBridge { name: bridge.clone(), row: port_bridge(integration) },
                add(&bridge, &bridge, Row::new(), Row::new().with("type", "internal")),
                add(&bridge, &device, Row::new(), guests_end),
                add(&bridge, &near, Row::new(), patch(&far)),
            ]);
            (far, patch(&near))
        }
    };
    let labels = [
        (IFACE_ID, vif.port.to_string()),
        ("attached-mac", vif.mac.to_string()),
        ("iface-status", "active".into()),
    ];
    let port = if ovs_port.isolate {
        Row::new().with("tag", DEAD_VLAN).with("trunks", DEAD_VLAN).with("vlan_mode", "trunk")
    } else {
        Row::new()
    };
    steps.push(add(home, &name, port, interface.with("external_ids", Datum::map(labels))));
    steps.into_iter().filter_map(|step| unless_done(switch, step).transpose()).collect()
}

/// A bridge with no controller has the one flow `priority=0 actions=NORMAL`.
fn port_bridge(integration: &Bridge) -> Row {
    Row::new()
        .with("datapath_type", integration.row["datapath_type"].clone())
        // It stands for a cable, so LLDP and the like must pass.
        .with("other_config", Datum::map([("forward-bpdu", "true")]))
        .with("external_ids", Datum::map([(OWNER, US)]))
}

fn unless_done(switch: &Switch, step: Step) -> Result<Option<Step>> {
    let refuse = |problem| Err(Error::Refused(format!("{problem}: take it off")));
    let iface_id = |interface: &Row| interface["external_ids"].get(IFACE_ID).map(String::from);
    let is_done = match &step {
        Step::AddBridge { name, .. } => switch.bridges.contains_key(name),
        Step::AddPort { bridge, name, interface, .. } => match switch.ports().find(|(_, it, _)| it == name) {
            Some((other, ..)) if other != bridge => {
                return refuse(format!("{name} is already on the bridge {other}"));
            }
            Some((_, _, port)) if iface_id(&port.interface) != iface_id(interface) => {
                return refuse(format!("{name} is on {bridge}, but not as this port"));
            }
            found => found.is_some(),
        },
        Step::FloodVlan { .. } | Step::RemoveBridge(_) | Step::RemovePort { .. } => false,
    };
    Ok((!is_done).then_some(step))
}

/// Removes the port in whichever style it has, and whoever plugged it. The agent's own devices stay.
pub fn unplug(switch: &Switch, port: PortId) -> Vec<Step> {
    let (id, names) = (port.to_string(), Names::of(port));
    let bridges =
        names.map(|names| names.bridge).into_iter().filter(|name| switch.bridges.contains_key(name));
    let ports = switch.ports().filter(|(_, _, port)| {
        let labels = &port.interface["external_ids"];
        labels.get(IFACE_ID) == Some(&id) && labels.get(OWNER).is_none()
    });
    ports.map(removal).chain(bridges.map(Step::RemoveBridge)).collect()
}

/// Whose port bridges may be taken for left over.
#[derive(Clone, Copy, PartialEq)]
pub enum CreatedBy {
    /// Always safe, since Baryon makes the tap first and all the rest at once.
    Baryon,
    /// One of os-vif's may be half made, or waiting for its tap.
    Any,
}

/// Removes the port bridges that lead to no guest: a tap does not outlive a crash, but the database does.
pub fn remove_orphans(switch: &Switch, created_by: CreatedBy, exists: impl Fn(&str) -> bool) -> Vec<Step> {
    let is_port_bridge = |name: &str, bridge: &Bridge| {
        bridge.row["external_ids"].get(OWNER) == Some(US) || created_by == CreatedBy::Any && is_os_vifs(name)
    };
    let has_guest = |bridge: &Bridge| {
        bridge.ports.iter().any(|(name, port)| match port.interface["type"].as_str().unwrap_or_default() {
            "patch" | "internal" => false,
            "" | "system" => exists(name),
            _ => true,
        })
    };
    let mut steps = Vec::new();
    for (name, _) in switch.bridges.iter().filter(|(name, it)| is_port_bridge(name, it) && !has_guest(it)) {
        let is_far_end = |port: &str| {
            port.strip_prefix("ipb-").is_some_and(|id| name.strip_prefix("pbr-") == Some(id))
                || is_os_vifs(name) && port.strip_prefix("ibp").is_some_and(|id| id.starts_with(&name[2..]))
        };
        steps.extend(switch.ports().filter(|(_, port, _)| is_far_end(port)).map(removal));
        steps.push(Step::RemoveBridge(name.clone()));
    }
    steps
}

fn removal<P>((bridge, name, _): (&str, &str, P)) -> Step {
    Step::RemovePort { bridge: bridge.into(), name: name.into() }
}

/// `pb` and the first 12 characters of an id.
fn is_os_vifs(bridge: &str) -> bool {
    bridge
        .strip_prefix("pb")
        .is_some_and(|id| format!("{id}0-0000-0000-000000000000").parse::<PortId>().is_ok())
}

impl Device {
    fn interface(&self, vif: &Vif) -> Row {
        let row = Row::new().with("mtu_request", i64::from(vif.mtu));
        match self {
            Self::Tap | Self::Representor(_) => row,
            Self::VhostUser { socket } => row
                .with("type", "dpdkvhostuserclient")
                .with("options", Datum::map([("vhost-server-path", &**socket)])),
        }
    }
}
