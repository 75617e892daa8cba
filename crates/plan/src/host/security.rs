//! Security groups, and the addresses that their rules refer to.

use baryon_model::{SecurityGroupId, Snapshot, Uuid};
use baryon_protocol::host::{Addresses, Group};

pub fn group(cloud: &Snapshot, id: SecurityGroupId) -> Option<Group> {
    let stateful = cloud.security_groups.get(id)?.stateful;
    Some(Group { id, stateful, rules: cloud.security_rules.by_group(id).map(|rule| rule.traffic).collect() })
}

/// `id` is an address group's or a security group's.
pub fn addresses(cloud: &Snapshot, id: Uuid) -> Addresses {
    let prefixes = match cloud.address_groups.get(id.into()) {
        Some(group) => group.addresses.clone(),
        None => cloud.ports.by_group(id.into()).flat_map(|port| cloud.member_prefixes(port)).collect(),
    };
    Addresses { id, prefixes }
}
