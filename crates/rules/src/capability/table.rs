//! What each back end can do. `docs/capabilities.md` is made from this table.

use baryon_model::driver::{LINUX_BRIDGE, OVN, ROUTED, SRIOV};
use baryon_model::{Capability, Provider, VnicType};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Support {
    Yes,
    No,
    /// It takes the port, and has no part in this. The SR-IOV driver tells Nova that it filters and serves nothing.
    Bypass,
}

/// A mechanism driver, as a column of the table. An external one is asked, and decides itself.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Driver {
    LinuxBridge,
    Ovn,
    Routed,
    VirtualFunction,
    PhysicalFunction,
    External,
}

pub(super) enum Row {
    /// In the order of [`Driver`].
    Drivers([Support; 6]),
    /// In the order of [`Provider`].
    Providers([Support; 3]),
}

#[rustfmt::skip]
pub(super) fn row(capability: Capability) -> Row {
    use {Capability::*, Row::*, Support::*};
    match capability {
        //                            linuxbridge  ovn     routed  SR-IOV VF  SR-IOV PF  external
        RouterPorts       => Drivers([Yes,         Yes,    No,     No,        No,        Yes]),
        UdpLiteDccpPorts  => Drivers([Yes,         No,     Yes,    Bypass,    Bypass,    Yes]),
        AnyDhcpOption     => Drivers([Yes,         No,     Yes,    Bypass,    Bypass,    Yes]),
        EgressLimit       => Drivers([Yes,         Yes,    Yes,    Yes,       No,        Yes]),
        IngressLimit      => Drivers([Yes,         Yes,    Yes,    No,        No,        Yes]),
        DscpMarking       => Drivers([Yes,         Yes,    Yes,    No,        No,        Yes]),
        MinimumBandwidth  => Drivers([Yes,         Yes,    No,     Yes,       Yes,       Yes]),
        ExternalPorts     => Drivers([Yes,         Yes,    No,     No,        No,        No]),
        Trunks            => Drivers([Yes,         Yes,    No,     No,        No,        No]),
        GuestVlans        => Drivers([Yes,         Yes,    No,     No,        No,        No]),
        QinQ              => Drivers([Yes,         Yes,    No,     No,        No,        No]),
        IgnoreUplink      => Drivers([Bypass,      Bypass, Bypass, Yes,       Bypass,    Bypass]),
        PacketRateLimit   => Drivers([Yes,         No,     Yes,    No,        No,        Yes]),
        MinimumPacketRate => Drivers([Yes,         Yes,    No,     No,        No,        Yes]),
        NetworkZones      => Drivers([No,          Yes,    No,     No,        No,        No]),
        FullHandover      => Drivers([Yes,         Yes,    Yes,    No,        No,        No]),
        ArpResponder      => Drivers([Yes,         Yes,    Yes,    No,        No,        No]),
        //                              linux  ovn  external
        Routers           => Providers([Yes,   Yes, Yes]),
        RouterScheduling  => Providers([Yes,   Yes, No]),
        RouterZones       => Providers([No,    Yes, No]),
        DccpForwarding    => Providers([Yes,   No,  Yes]),
        AddressScopes     => Providers([Yes,   Yes, Yes]),
        FloatingIpQos     => Providers([Yes,   Yes, No]),
        SeveralGateways   => Providers([No,    Yes, No]),
        ChassisPriority   => Providers([No,    Yes, No]),
        Draining          => Providers([Yes,   No,  No]),
    }
}

impl Driver {
    /// By its name in `mechanism_drivers`.
    pub fn of(name: &str, vnic_type: VnicType) -> Self {
        match name {
            LINUX_BRIDGE => Self::LinuxBridge,
            OVN => Self::Ovn,
            ROUTED => Self::Routed,
            SRIOV if vnic_type == VnicType::DirectPhysical => Self::PhysicalFunction,
            SRIOV => Self::VirtualFunction,
            _ => Self::External,
        }
    }

    pub fn support(self, capability: Capability) -> Support {
        if let Row::Drivers(cells) = row(capability) { cells[self as usize] } else { Support::No }
    }
}

pub fn provider_has(provider: &Provider, capability: Capability) -> bool {
    let column = match provider {
        Provider::Linux => 0,
        Provider::Ovn => 1,
        Provider::External(_) => 2,
    };
    matches!(row(capability), Row::Providers(cells) if cells[column] == Support::Yes)
}
