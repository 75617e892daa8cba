//! The bandwidth that a host's devices offer to the scheduler.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Number;

use super::{Invalid, Text};
use crate::record::is_unset;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bandwidth {
    pub devices: Vec<Capacity>,
    /// The name of the host's own resource provider, if that is not the host's name.
    pub hypervisor: Option<Text>,
    pub inventory: InventoryDefaults,
    /// Format 1's servers overlook it. That loses nothing, since the host says it again.
    #[serde(skip_serializing_if = "is_unset")]
    pub packet_rates: PacketRates,
}

/// The thousands of packets a second that a host's switch can process. 0 offers none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PacketRates {
    pub any: u32,
    pub egress: u32,
    pub ingress: u32,
}

/// `hypervisor:kpps` or `hypervisor:egress:ingress`. A host has one switch, so the hypervisor's name adds nothing.
impl FromStr for PacketRates {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let rates = match Vec::from_iter(text.split(':').skip(1).map(|it| amount(it.trim())))[..] {
            [Some(any)] => Self { any, ..Self::default() },
            [Some(egress), Some(ingress)] => Self { any: 0, egress, ingress },
            _ => {
                return Err(Invalid(format!(
                    "{text:?} is not a packet rate: write :kpps or :egress:ingress"
                )));
            }
        };
        Ok(rates)
    }
}

/// Placement keeps amounts as signed 32-bit numbers.
fn amount(text: &str) -> Option<u32> {
    if text.is_empty() { Some(0) } else { text.parse::<i32>().ok()?.try_into().ok() }
}

/// In kilobits a second. 0 offers none in that direction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Capacity {
    pub device: Text,
    pub egress: u32,
    pub ingress: u32,
}

impl Capacity {
    /// The name under which an agent offers the bandwidth of its tunnels.
    pub const TUNNELS: &str = "rp_tunnelled";
}

/// `device:egress:ingress`, where either number may be left out.
impl FromStr for Capacity {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parts: Vec<&str> = text.split(':').map(str::trim).collect();
        let capacity = match parts[..] {
            ["", ..] => None,
            [device] => Some((device, (0, 0))),
            [device, egress, ingress] => amount(egress).zip(amount(ingress)).map(|both| (device, both)),
            _ => None,
        };
        let (device, (egress, ingress)) = capacity.ok_or_else(|| {
            Invalid(format!("{text:?} is not a bandwidth: write device:egress:ingress, in kilobits a second"))
        })?;
        Ok(Self { device: device.into(), egress, ingress })
    }
}

/// The fields of a Placement inventory besides its total.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct InventoryDefaults(pub BTreeMap<Text, Number>);

impl InventoryDefaults {
    const FIELDS: [&str; 5] = ["allocation_ratio", "max_unit", "min_unit", "reserved", "step_size"];

    /// Each item is `field:number`.
    pub fn parse<'a>(items: impl Iterator<Item = &'a str>) -> Result<Self, Invalid> {
        let field = |item: &str| {
            let (name, number) = item.split_once(':')?;
            let (name, number) = (name.trim(), number.trim().parse::<Number>().ok()?);
            let fits = number.is_u64() || name == "allocation_ratio" && number.as_f64()? > 0.0;
            (Self::FIELDS.contains(&name) && fits).then(|| (name.into(), number))
        };
        let fields = items.map(|item| {
            field(item).ok_or_else(|| {
                Invalid(format!("{item:?} is not field:number, with a field of {}", Self::FIELDS.join(", ")))
            })
        });
        fields.collect::<Result<_, _>>().map(Self)
    }
}
