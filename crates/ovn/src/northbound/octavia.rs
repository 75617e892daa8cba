//! The one thing that Baryon reads from the load balancers of Octavia's OVN provider: who their members are.
//!
//! A connection to a load balancer's floating IP is translated on the gateway chassis, so the reply must pass there.
//! A distributed floating IP of the member's own would send it straight out instead, from the wrong address.

use std::collections::{BTreeSet, HashMap};

use baryon_model::{FixedIp, Snapshot};
use baryon_ovsdb::{Change, Datum, Replica, Row};
use uuid::Uuid;

use crate::{Key, Name, Planned, Table};

const FLOATING_IP_LABELS: [&str; 2] = ["neutron:vip_fip", "neutron:additional_vip_fips"];

/// The members of the load balancers that have a floating IP.
#[derive(Default)]
pub struct Members {
    by_balancer: HashMap<Uuid, BTreeSet<FixedIp>>,
    memberships: BTreeSet<(FixedIp, Uuid)>,
}

impl Members {
    /// Takes in changes that `replica` already shows, and returns the floating IPs of those who joined or left.
    pub fn update(&mut self, replica: &Replica, changes: &[Change], cloud: &Snapshot) -> Vec<Key> {
        let mut keys = Vec::new();
        for change in changes.iter().filter(|it| it.table == Table::LoadBalancer.as_str()) {
            let old = self.by_balancer.remove(&change.uuid).unwrap_or_default();
            let new = replica.row(change.table, change.uuid).map(members).unwrap_or_default();
            for &member in old.difference(&new) {
                self.memberships.remove(&(member, change.uuid));
            }
            self.memberships.extend(new.iter().map(|&member| (member, change.uuid)));
            keys.extend(old.symmetric_difference(&new).flat_map(|&member| floating_ips(cloud, member)));
            if !new.is_empty() {
                self.by_balancer.insert(change.uuid, new);
            }
        }
        keys
    }

    /// Keeps a member's floating IP on the gateway. The provider clears the same two columns.
    pub fn centralise(&self, cloud: &Snapshot, row: &mut Planned) {
        let Name::FloatingNat(id) = row.name else { return };
        let Some(target) = cloud.floating_ips[id].target else { return };
        if cloud.ports[target.port].fixed_ips.iter().any(|&it| it.ip == target.ip && self.contains(it)) {
            *row.columns.entry("external_mac") = Datum::EMPTY;
            *row.columns.entry("logical_port") = Datum::EMPTY;
        }
    }

    fn contains(&self, address: FixedIp) -> bool {
        self.memberships.range((address, Uuid::nil())..=(address, Uuid::max())).next().is_some()
    }
}

/// Each label `pool_<id>` lists its members, with commas between them.
fn members(balancer: &Row) -> BTreeSet<FixedIp> {
    let labels = &balancer["external_ids"];
    if FLOATING_IP_LABELS.iter().all(|key| labels.get(key).is_none()) {
        return BTreeSet::new();
    }
    let pools = labels.pairs().filter(|(key, _)| key.starts_with("pool_"));
    pools.flat_map(|(_, members)| members.split(',')).filter_map(parse_member).collect()
}

/// From `member_<id>_<address>:<port>_<subnet>`.
fn parse_member(text: &str) -> Option<FixedIp> {
    let mut parts = text.split('_').skip(2);
    let (ip, _) = parts.next()?.rsplit_once(':')?;
    Some(FixedIp { ip: ip.parse().ok()?, subnet: parts.next()?.parse().ok()? })
}

fn floating_ips(cloud: &Snapshot, member: FixedIp) -> impl Iterator<Item = Key> {
    let ports = cloud.ports.by_ip(member.ip).filter(move |port| port.fixed_ips.contains(&member));
    ports.flat_map(|port| cloud.floating_ips.by_port(port.id)).map(|it| Key::FloatingIp(it.id))
}
