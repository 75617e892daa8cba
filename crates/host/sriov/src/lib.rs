//! The SR-IOV back end. The hypervisor hands a function to the guest, and the NIC's own switch carries its frames.

use std::collections::BTreeMap;

use baryon_host_kernel::{Error, Kernel, Link, Result, VfLink, VfSetting, is_vf_assigned, vf_number};
use baryon_model::{Physnet, PortId, Text, WiringState};
use baryon_protocol::host::{Function, Plan, Port, Wiring};
use tracing::warn;

/// A physical function's name, and the number of one of its virtual functions.
type Vf = (Text, u32);

const UNASSIGNED: &str = "no guest has its virtual function yet";

pub struct Functions {
    kernel: Kernel,
    mappings: BTreeMap<Physnet, Vec<Text>>,
    in_use: BTreeMap<Vf, PortId>,
    /// For each port, why it is down, if it is.
    outcomes: BTreeMap<PortId, Result<(), String>>,
}

impl Functions {
    pub fn open(mappings: BTreeMap<Physnet, Vec<Text>>) -> Result<Self> {
        Ok(Self { kernel: Kernel::open()?, mappings, in_use: BTreeMap::new(), outcomes: BTreeMap::new() })
    }

    pub fn outcomes(&self) -> impl Iterator<Item = (PortId, Result<(), String>)> {
        self.outcomes.clone().into_iter()
    }

    /// The kernel does not say when a hypervisor takes a function, so that has to be looked for.
    pub fn awaits_a_guest(&self) -> bool {
        self.outcomes.values().any(|outcome| outcome.as_ref().is_err_and(|reason| reason == UNASSIGNED))
    }

    /// Reads each function's settings, and changes those that differ.
    pub fn converge(&mut self, plan: &Plan) {
        let before = std::mem::take(&mut self.in_use);
        self.outcomes.clear();
        for port in plan.ports.values() {
            let Wiring::Sriov(function) = &port.wiring else { continue };
            let outcome = self.wire(port, function).map_err(|error| error.to_string());
            self.outcomes.insert(port.id, outcome);
        }
        // A guest may still hold the function of a port that is gone.
        for vf in before.keys().filter(|vf| !self.in_use.contains_key(vf)) {
            let idle = [VfSetting::Rate { min: 0, max: 0 }, VfSetting::Link(VfLink::Disable)];
            self.apply(vf, &idle).unwrap_or_else(|error| warn!("{error}"));
        }
    }

    fn wire(&mut self, port: &Port, function: &Function) -> Result<()> {
        // A guest that has the whole NIC sets it up itself.
        let Function::Virtual { physnet, pci_slot, vlan, spoof_check, ignores_uplink } = function else {
            return Ok(());
        };
        let vf = self.find(physnet, pci_slot.as_deref())?;
        let holder = *self.in_use.entry(vf.clone()).or_insert(port.id);
        if holder != port.id {
            return Err(Error::Refused(format!("port {holder} has the same pci_slot")));
        }
        let megabits = |kbps: Option<u32>| kbps.map_or(0, |kbps| kbps.div_ceil(1000));
        let (min, max) = (port.qos.egress_min_kbps, port.qos.egress_limit.map(|limit| limit.kbps));
        let mut settings = [
            VfSetting::Vlan(vlan.map_or(0, |tag| tag.get())),
            VfSetting::SpoofCheck(*spoof_check),
            VfSetting::Rate { min: megabits(min), max: megabits(max) },
            VfSetting::Link(link_state(port.enabled, *ignores_uplink)),
        ];
        // The link comes last, and goes first.
        settings.rotate_right(usize::from(!port.enabled));
        self.apply(&vf, &settings)?;
        if !port.enabled {
            return Err(Error::Refused(WiringState::DISABLED.into()));
        }
        // Nova listens for the port only from just before libvirt gives the function its MAC and takes it.
        let (pf, number) = &vf;
        let has_mac = self
            .kernel
            .vf_settings(&self.kernel.existing_link(pf)?, *number)?
            .contains(&VfSetting::Mac(port.mac.0));
        if has_mac && is_vf_assigned(pf, *number) { Ok(()) } else { Err(Error::Refused(UNASSIGNED.into())) }
    }

    fn find(&self, physnet: &Physnet, pci_slot: Option<&str>) -> Result<Vf> {
        let slot = pci_slot.ok_or_else(|| Error::Refused("binding:profile has no pci_slot".into()))?;
        let mut nics = self.mappings.get(physnet).into_iter().flatten();
        nics.find_map(|pf| Some((pf.clone(), vf_number(pf, slot)?))).ok_or_else(|| {
            Error::Refused(format!(
                "{slot} is no virtual function of a NIC on {physnet}: see [sriov_nic] physical_device_mappings"
            ))
        })
    }

    fn apply(&self, (pf, number): &Vf, wanted: &[VfSetting]) -> Result<()> {
        let link: Link = self.kernel.existing_link(pf)?;
        let actual = self.kernel.vf_settings(&link, *number)?;
        let mut missing = wanted.iter().filter(|setting| !actual.contains(setting));
        missing.try_for_each(|&setting| self.kernel.set_vf(&link, *number, setting))
    }
}

fn link_state(enabled: bool, ignores_uplink: bool) -> VfLink {
    match (enabled, ignores_uplink) {
        (false, _) => VfLink::Disable,
        (true, false) => VfLink::Auto,
        (true, true) => VfLink::Enable,
    }
}
