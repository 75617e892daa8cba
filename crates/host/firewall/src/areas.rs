//! Rules may overlap, and the elements of an nftables set may not.

use std::collections::BTreeMap;

use baryon_model::PortRange;
use ipnet::IpNet;

pub const ALL_PORTS: PortRange = PortRange { first: 0, last: u16::MAX };

/// Some ports of some addresses. The prefix has no host bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Area {
    pub prefix: IpNet,
    pub ports: PortRange,
}

/// The same addresses and ports, with none covered twice.
///
/// Two prefixes are either apart or nested, so each need only give up the ports that those around it have.
pub fn disjoint(areas: Vec<Area>) -> Vec<Area> {
    let mut by_prefix = BTreeMap::<IpNet, Vec<PortRange>>::new();
    for area in areas {
        by_prefix.entry(area.prefix).or_default().push(area.ports);
    }
    let mut result = Vec::new();
    // The prefixes around the current one, each with the ports that it and those around it cover.
    let mut around: Vec<(IpNet, Vec<PortRange>)> = Vec::new();
    for (prefix, ranges) in by_prefix {
        around.retain(|(outer, _)| outer.contains(&prefix));
        let covered = around.last().map_or(&[][..], |(_, covered)| covered);
        let ranges = merged(ranges);
        result.extend(
            ranges.iter().flat_map(|&range| without(range, covered)).map(|ports| Area { prefix, ports }),
        );
        around.push((prefix, merged([covered, &ranges].concat())));
    }
    result
}

/// Sorted, and with a gap between any two.
fn merged(mut ranges: Vec<PortRange>) -> Vec<PortRange> {
    ranges.sort();
    ranges.dedup_by(|next, kept| {
        let touching = next.first <= kept.last.saturating_add(1);
        if touching {
            kept.last = kept.last.max(next.last);
        }
        touching
    });
    ranges
}

/// `holes` are [`merged`].
fn without(mut range: PortRange, holes: &[PortRange]) -> Vec<PortRange> {
    let mut rest = Vec::new();
    for hole in holes {
        if !hole.overlaps(range) {
            continue;
        }
        if hole.first > range.first {
            rest.push(PortRange { first: range.first, last: hole.first - 1 });
        }
        if hole.last >= range.last {
            return rest;
        }
        range.first = hole.last + 1;
    }
    rest.push(range);
    rest
}

#[cfg(test)]
mod tests {
    use std::net::{IpAddr, Ipv4Addr};

    use super::*;

    #[test]
    fn each_allowed_point_is_covered_exactly_once() {
        let mut random = fastrand::Rng::with_seed(1);
        let address = |last| IpAddr::from(Ipv4Addr::new(10, 0, 0, last));
        let ports = [0, 1, 2, 3, 4, 5, 6, u16::MAX - 1, u16::MAX];
        for _ in 0..300 {
            let areas: Vec<_> = (0..random.usize(1..8))
                .map(|_| {
                    let [a, b] = [(); 2].map(|()| ports[random.usize(..ports.len())]);
                    let prefix = IpNet::new_assert(address(random.u8(..8)), random.u8(29..=32)).trunc();
                    Area { prefix, ports: PortRange { first: a.min(b), last: a.max(b) } }
                })
                .collect();
            let pieces = disjoint(areas.clone());
            for (ip, port) in (0..8).flat_map(|last| ports.map(|port| (address(last), port))) {
                let covers = |area: &&Area| {
                    area.prefix.contains(&ip) && (area.ports.first..=area.ports.last).contains(&port)
                };
                let wanted = areas.iter().filter(covers).count().min(1);
                assert_eq!(pieces.iter().filter(covers).count(), wanted, "{ip}:{port} in {areas:?}");
            }
        }
    }
}
