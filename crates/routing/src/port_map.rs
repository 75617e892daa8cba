//! The arithmetic of a port forwarding.

use baryon_model::PortRange;

#[derive(Debug, Clone, Copy)]
pub struct PortMap {
    pub external: PortRange,
    /// One port, or as many as `external`, mapped in order.
    pub internal: PortRange,
}

impl PortMap {
    /// Absent for a port that is not forwarded.
    pub fn translate(self, port: u16) -> Option<u16> {
        let offset = port.checked_sub(self.external.first).filter(|_| port <= self.external.last)?;
        Some(self.internal.first.saturating_add(offset).min(self.internal.last))
    }

    /// Each external port with its internal one, for a back end that cannot take the range.
    pub fn pairs(self) -> impl Iterator<Item = (u16, u16)> {
        (self.external.first..=self.external.last).filter_map(move |port| Some((port, self.translate(port)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_maps_in_order_or_onto_one_port() {
        let external = PortRange { first: 65533, last: 65535 };
        let onto = |first, last| PortMap { external, internal: PortRange { first, last } };
        assert_eq!(Vec::from_iter(onto(80, 82).pairs()), [(65533, 80), (65534, 81), (65535, 82)]);
        assert!(onto(65535, 65535).pairs().all(|(_, internal)| internal == 65535));
        assert_eq!(onto(80, 82).translate(65532), None);
    }
}
