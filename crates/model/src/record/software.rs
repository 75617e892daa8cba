//! Which program an agent or an external driver is, as it announced when it last dialled in.

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::Capability::*;
use crate::{Capabilities, Format, Snapshot, driver};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Software {
    /// The release of Baryon that it is, or was written for.
    pub release: Version,
    /// Those of a port's [needs](Snapshot::needs_of) that it understands.
    pub features: Capabilities,
}

impl Software {
    /// A feature that the agent gains is added here.
    pub fn this_release() -> Self {
        let mut features = Self::first_release().features;
        features.extend([ExternalPorts, Trunks, GuestVlans, QinQ, IgnoreUplink]);
        features.extend([PacketRateLimit, MinimumPacketRate, AddressScopes, FloatingIpQos]);
        features.extend([FullHandover, ArpResponder, Draining]);
        Self { release: env!("CARGO_PKG_VERSION").parse().expect("Cargo has checked it"), features }
    }

    /// Release 0.1 announces nothing, so this list never changes.
    pub fn first_release() -> Self {
        let features =
            [RouterPorts, UdpLiteDccpPorts, EgressLimit, IngressLimit, DscpMarking, MinimumBandwidth];
        Self { release: Version::new(0, 1, 0), features: features.into() }
    }

    /// Format 1 has no room for an announcement, so there every program counts as the first release.
    pub fn as_kept_in(self, format: Format) -> Self {
        if format < Format::V2 { Self::first_release() } else { self }
    }
}

impl Snapshot {
    /// The program that carries a driver's ports on a host. OVN's is none of Baryon's.
    pub fn software_of(&self, driver: &str, host: &str) -> Option<&Software> {
        match driver {
            driver::OVN => None,
            driver::LINUX_BRIDGE | driver::ROUTED | driver::SRIOV => self.agents.software_on(host),
            external => self.mechanism_drivers.by_name(external.into()).next().map(|it| &it.software),
        }
    }
}
