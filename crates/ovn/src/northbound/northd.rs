//! What the release of `ovn-northd` allows. The controllers are upgraded before it, so they are no older.

use baryon_dhcp::ovn::BOOT_FILES;
use baryon_ovsdb::{Datum, Replica};

use super::claim::GLOBAL;
use crate::{Name, Planned};

/// Its year and month. The least of all until `ovn-northd` has run.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Release(u8, u8);

impl Release {
    pub fn of(replica: &Replica) -> Self {
        let version = replica.global(GLOBAL, "options").get("northd_internal_version").unwrap_or_default();
        let mut numbers = version.split('.').map(|it| it.parse().unwrap_or(0));
        Self(numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
    }

    /// An option that OVN does not know would cost the port all of its DHCPv6.
    pub fn withhold_unknown(self, row: &mut Planned) {
        let Name::PortDhcp(port, _) = row.name else { return };
        let is_ipv6 = row.columns["cidr"].as_str().is_some_and(|cidr| cidr.contains(':'));
        let options = row.columns.entry("options");
        if self < Self(23, 6) && is_ipv6 && BOOT_FILES.iter().any(|key| options.get(key).is_some()) {
            tracing::warn!("port {port} gets no boot file over DHCPv6: that takes OVN 23.06");
            *options = Datum::map(options.pairs().filter(|(key, _)| !BOOT_FILES.contains(key)));
        }
    }
}
