//! A hypervisor's part in wiring a port, for hosts without Nova. Both directions are safe to repeat.

mod binding;
mod ovs;
mod tap;

pub use binding::{Device, OvsPort, PlugOptions, Vif, VifKind};

use baryon_host_kernel::{Error, Kernel, Result, Setting, TapOptions};
use baryon_host_ovs::{Database, Step, keep_host_out};
use baryon_model::PortId;

use crate::ovs::CreatedBy;

/// Returns what the hypervisor attaches the guest to: a device's name, or a socket's path.
pub fn plug(vif: &Vif, options: TapOptions, database: &Database) -> Result<String> {
    let kernel = Kernel::open()?;
    let VifKind::Ovs(ovs_port) = &vif.kind else {
        return tap::make(&kernel, vif, options).map(|()| vif.port.tap_name());
    };
    let device = ovs_port.device.name(vif.port);
    let is_new_tap = ovs_port.device == Device::Tap && kernel.link(&device)?.is_none();
    if ovs_port.device == Device::Tap {
        tap::make(&kernel, vif, options)?;
    }
    let plugged = plug_into_switch(&kernel, vif, ovs_port, database);
    if plugged.is_err() && is_new_tap {
        tap::remove(&kernel, vif.port)?;
    }
    plugged
        .map(|()| if let Device::VhostUser { socket } = &ovs_port.device { socket.clone() } else { device })
}

fn plug_into_switch(kernel: &Kernel, vif: &Vif, ovs_port: &OvsPort, database: &Database) -> Result<()> {
    let device = ovs_port.device.name(vif.port);
    let link = match ovs_port.device {
        Device::Tap | Device::Representor(_) => Some(kernel.existing_link(&device)?),
        Device::VhostUser { .. } => None,
    };
    let switch = database.change(|switch| {
        // A bridge of this port's own is about to be completed, so it is not left over.
        let mut steps = ovs::remove_orphans(switch, CreatedBy::Baryon, |name| exists(kernel, name));
        let own = ovs::unplug(switch, vif.port);
        steps.retain(|step| !own.contains(step));
        steps.extend(ovs::plug(switch, vif, ovs_port)?);
        Ok(steps)
    })?;
    if let Some(link) = link {
        keep_host_out(&device)?;
        kernel.set_link(&link, [Setting::Up(true)])?;
    }
    let port = switch.ports().find(|(_, name, _)| *name == device);
    let error = port.and_then(|(_, _, port)| port.interface["error"].as_str());
    error.map_or(Ok(()), |message| Err(Error::Program { program: "Open vSwitch", message: message.into() }))
}

/// Needs only the id, since the port may be gone by now. A host without Open vSwitch has no `database`.
pub fn unplug(port: PortId, database: Option<&Database>) -> Result<()> {
    let kernel = Kernel::open()?;
    if let Some(database) = database {
        database.change(|switch| {
            let left_over = ovs::remove_orphans(switch, CreatedBy::Baryon, |name| exists(&kernel, name));
            Ok([ovs::unplug(switch, port), left_over].concat())
        })?;
    }
    tap::remove(&kernel, port)
}

/// Removes every port bridge that leads to no guest, os-vif's too, and returns their names.
pub fn clean(database: &Database) -> Result<Vec<String>> {
    let (kernel, mut steps) = (Kernel::open()?, Vec::new());
    database.change(|switch| {
        steps = ovs::remove_orphans(switch, CreatedBy::Any, |name| exists(&kernel, name));
        Ok(steps.clone())
    })?;
    let bridge_of = |step| if let Step::RemoveBridge(name) = step { Some(name) } else { None };
    Ok(steps.into_iter().filter_map(bridge_of).collect())
}

/// In doubt it does, so that nothing is removed.
fn exists(kernel: &Kernel, link: &str) -> bool {
    !matches!(kernel.link(link), Ok(None))
}
