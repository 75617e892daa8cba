//! The virtual functions of an SR-IOV NIC. Each is set through its physical function's link.

use std::fs;
use std::path::Path;

use crate::attribute::{Attributes, attribute, u32_at};
use crate::error::{Context, Error, Result};
use crate::link::Link;
use crate::netlink::Kernel;

// From linux/if_link.h.
const VF_INFO: u16 = 1;
const VF_MAC: u16 = 1;
const VF_VLAN: u16 = 2;
const VF_SPOOFCHK: u16 = 4;
const VF_LINK_STATE: u16 = 5;
const VF_RATE: u16 = 6;
const WITH_VFS_WITHOUT_STATISTICS: u32 = 1 | 1 << 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VfSetting {
    Mac([u8; 6]),
    /// 0 is none.
    Vlan(u16),
    SpoofCheck(bool),
    Link(VfLink),
    /// Of what it sends, in megabits a second. 0 is no bound.
    Rate {
        min: u32,
        max: u32,
    },
}

/// When a virtual function has a link. The numbers are the kernel's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VfLink {
    /// While its physical function has one.
    Auto = 0,
    Enable = 1,
    Disable = 2,
}

/// The number of the virtual function of `pf` that has this PCI address.
pub fn vf_number(pf: &str, pci_address: &str) -> Option<u32> {
    let entries = fs::read_dir(Path::new("/sys/class/net").join(pf).join("device")).ok()?;
    entries.flatten().find_map(|entry| {
        let number = entry.file_name().to_str()?.strip_prefix("virtfn")?.parse().ok()?;
        (fs::read_link(entry.path()).ok()?.file_name()? == pci_address).then_some(number)
    })
}

/// Whether a hypervisor has the function: its network device has left the host, or carries a macvtap.
pub fn is_vf_assigned(pf: &str, vf: u32) -> bool {
    let entries = |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten();
    let mut devices = entries(&Path::new("/sys/class/net").join(pf).join(format!("device/virtfn{vf}/net")));
    devices.all(|it| {
        entries(&it.path()).any(|it| it.file_name().as_encoded_bytes().starts_with(b"upper_macvtap"))
    })
}

impl Kernel {
    /// Those that the NIC's driver knows of.
    pub fn vf_settings(&self, pf: &Link, vf: u32) -> Result<Vec<VfSetting>> {
        let query = about(pf, &attribute(libc::IFLA_EXT_MASK, &WITH_VFS_WITHOUT_STATISTICS.to_ne_bytes()));
        let replies =
            self.socket.request_raw(libc::RTM_GETLINK, &query, 0).to(|| format!("look up {}", pf.name))?;
        replies.first().and_then(|body| parse(body, vf)).ok_or_else(|| {
            Error::Refused(format!("the driver of {} does not show a virtual function {vf}", pf.name))
        })
    }

    pub fn set_vf(&self, pf: &Link, vf: u32, setting: VfSetting) -> Result<()> {
        let done = self.socket.request_raw(libc::RTM_SETLINK, &about(pf, &encode(vf, setting)), 0);
        done.map(drop).to(|| format!("give virtual function {vf} of {} the setting {setting:?}", pf.name))
    }
}

/// A `struct ifinfomsg`, and attributes.
fn about(link: &Link, attributes: &[u8]) -> Vec<u8> {
    [&[0; 4], &link.index.to_ne_bytes()[..], &[0; 8], attributes].concat()
}

fn encode(vf: u32, setting: VfSetting) -> Vec<u8> {
    let (kind, numbers) = match setting {
        VfSetting::Mac([a, b, c, d, e, f]) => (
            VF_MAC,
            vec![vf, u32::from_ne_bytes([a, b, c, d]), u32::from_ne_bytes([e, f, 0, 0]), 0, 0, 0, 0, 0, 0],
        ),
        VfSetting::Vlan(tag) => (VF_VLAN, vec![vf, tag.into(), 0]),
        VfSetting::SpoofCheck(on) => (VF_SPOOFCHK, vec![vf, on.into()]),
        VfSetting::Link(state) => (VF_LINK_STATE, vec![vf, state as u32]),
        VfSetting::Rate { min, max } => (VF_RATE, vec![vf, min, max]),
    };
    let value: Vec<u8> = numbers.into_iter().flat_map(u32::to_ne_bytes).collect();
    attribute(libc::IFLA_VFINFO_LIST, &attribute(VF_INFO, &attribute(kind, &value)))
}

fn parse(body: &[u8], vf: u32) -> Option<Vec<VfSetting>> {
    let mut all = Attributes::after(16, body).nested(libc::IFLA_VFINFO_LIST).each();
    let info = all.find(|info| info.bytes(VF_VLAN).and_then(|value| u32_at(0, value)) == Some(vf))?;
    let number = |kind, place: usize| u32_at(4 * place, info.bytes(kind)?);
    let link_state =
        |state| [VfLink::Auto, VfLink::Enable, VfLink::Disable].into_iter().find(|&it| it as u32 == state);
    let settings = [
        info.bytes(VF_MAC).and_then(|value| value.get(4..10)?.try_into().ok()).map(VfSetting::Mac),
        number(VF_VLAN, 1).map(|tag| VfSetting::Vlan(tag as u16)),
        // A driver that has no such check leaves it at -1.
        number(VF_SPOOFCHK, 1).map(|on| VfSetting::SpoofCheck(on == 1)),
        number(VF_LINK_STATE, 1).and_then(link_state).map(VfSetting::Link),
        number(VF_RATE, 1).zip(number(VF_RATE, 2)).map(|(min, max)| VfSetting::Rate { min, max }),
    ];
    Some(settings.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use rtnetlink::packet_core::Emitable;
    use rtnetlink::packet_route::link::{
        LinkAttribute, LinkVfInfo, VfInfo, VfInfoLinkState, VfInfoMac, VfInfoRate, VfInfoSpoofCheck,
        VfInfoVlan, VfLinkState,
    };

    use super::*;

    const SETTINGS: [VfSetting; 5] = [
        VfSetting::Mac([2, 3, 4, 5, 6, 7]),
        VfSetting::Vlan(123),
        VfSetting::SpoofCheck(true),
        VfSetting::Link(VfLink::Enable),
        VfSetting::Rate { min: 10, max: 500 },
    ];

    /// `SETTINGS`, as the netlink library spells them.
    fn spelled(vf: u32) -> Vec<VfInfo> {
        vec![
            VfInfo::Mac(VfInfoMac::new(vf, &[2, 3, 4, 5, 6, 7])),
            VfInfo::Vlan(VfInfoVlan::new(vf, 123, 0)),
            VfInfo::SpoofCheck(VfInfoSpoofCheck::new(vf, true)),
            VfInfo::LinkState(VfInfoLinkState::new(vf, VfLinkState::Enable)),
            VfInfo::Rate(VfInfoRate::new(vf, 10, 500)),
        ]
    }

    fn bytes(functions: Vec<Vec<VfInfo>>) -> Vec<u8> {
        let list = LinkAttribute::VfInfoList(functions.into_iter().map(LinkVfInfo).collect());
        let mut bytes = vec![0; list.buffer_len()];
        list.emit(&mut bytes);
        bytes
    }

    #[test]
    fn settings_are_written_and_read_as_the_netlink_library_has_them() {
        for (setting, info) in SETTINGS.into_iter().zip(spelled(5)) {
            assert_eq!(encode(5, setting), bytes(vec![vec![info]]));
        }
        let listing =
            [vec![0; 16], bytes(vec![vec![VfInfo::Vlan(VfInfoVlan::new(4, 9, 0))], spelled(5)])].concat();
        assert_eq!(parse(&listing, 5), Some(SETTINGS.into()));
        assert_eq!(parse(&listing, 6), None);
    }
}
