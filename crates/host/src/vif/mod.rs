//! A hypervisor's part in wiring a port, for hosts without Nova. Both directions are safe to repeat.

mod tap;

use baryon_model::{Mac, PortId};

use crate::kernel::{Kernel, TapOptions};
use crate::{Error, Result};

/// A bound port, as the API shows it.
#[derive(Debug, Clone)]
pub struct Vif {
    pub port: PortId,
    pub mac: Mac,
    /// The network's.
    pub mtu: u32,
    pub style: Style,
}

/// What a port's `binding:vif_type` asks of the host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Style {
    /// Only the tap. The agent notices it, and does the rest.
    Tap,
}

impl Style {
    pub fn of(vif_type: &str) -> Result<Self> {
        match vif_type {
            "tap" | "bridge" => Ok(Self::Tap),
            _ => Err(Error::Refused(format!("cannot plug a port whose binding:vif_type is {vif_type:?}"))),
        }
    }
}

pub fn plug(vif: &Vif, options: TapOptions) -> Result<()> {
    let kernel = Kernel::open()?;
    match vif.style {
        Style::Tap => tap::make(&kernel, vif, options),
    }
}

/// Needs only the id, since the port may be gone by now.
pub fn unplug(port: PortId) -> Result<()> {
    tap::remove(&Kernel::open()?, port)
}
