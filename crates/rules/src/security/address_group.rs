//! Address groups: named sets of prefixes.

use std::collections::BTreeSet;

use baryon_model::{AddressGroup, AddressGroupId, IpNet, Meta};
use serde::{Deserialize, Serialize};

use crate::error::{invalid, refuse};
use crate::{Context, Managed, NoChanges, Result, rbac};

const MAX_ADDRESSES: usize = 10_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    #[serde(default)]
    pub addresses: Vec<IpNet>,
}

impl Managed for AddressGroup {
    type New = New;
    type Changes = NoChanges;

    fn create(cx: &mut Context, meta: Meta, new: New) -> Result<AddressGroupId> {
        ensure_size(new.addresses.len())?;
        let id = cx.new_id::<Self>();
        cx.put(Self { id, meta, addresses: new.addresses.iter().map(IpNet::trunc).collect() });
        Ok(id)
    }

    fn after_create(cx: &mut Context, ids: &[AddressGroupId]) -> Result<()> {
        let filled =
            cx.address_groups.all_of(ids.iter().copied()).filter(|group| !group.addresses.is_empty());
        BTreeSet::from_iter(filled.map(|group| &group.meta.project))
            .into_iter()
            .try_for_each(|it| ensure_room(cx, it, 0))
    }

    fn delete(cx: &mut Context, group: &Self) -> Result<()> {
        if cx.security_rules.index.by_remote.contains(group.id.0)
            || cx.default_rules.index.by_remote.contains(group.id.0)
        {
            refuse!(Conflict "AddressGroupInUse", "Security group rules still name address group {}.", group.id);
        }
        rbac::forget(cx, group.id.0);
        cx.remove::<Self>(group.id);
        Ok(())
    }
}

fn ensure_size(addresses: usize) -> Result<()> {
    if addresses > MAX_ADDRESSES {
        invalid!("an address group can have {MAX_ADDRESSES} addresses");
    }
    Ok(())
}

fn ensure_room(cx: &Context, project: &str, more: usize) -> Result<()> {
    let used: usize = cx.address_groups.by_project(project.into()).map(|group| group.addresses.len()).sum();
    let max = cx.settings.quotas.max_group_addresses;
    if used + more > max {
        refuse!(Conflict "OverQuota", "A project's address groups can have {max} addresses in all, and these would have {}.", used + more);
    }
    Ok(())
}

pub(crate) fn add(cx: &mut Context, id: AddressGroupId, addresses: Vec<IpNet>) -> Result<()> {
    let group = cx.find::<AddressGroup>(id)?;
    let added = BTreeSet::from_iter(addresses.iter().map(IpNet::trunc));
    if let Some(known) = added.intersection(&group.addresses).next() {
        refuse!(Invalid "AddressesAlreadyExist", "{known} is already in address group {id}.");
    }
    ensure_size(group.addresses.len() + added.len())?;
    ensure_room(cx, &group.meta.project, added.len())?;
    cx.edit::<AddressGroup>(id, |group| group.addresses.extend(added));
    Ok(())
}

pub(crate) fn remove(cx: &mut Context, id: AddressGroupId, addresses: Vec<IpNet>) -> Result<()> {
    let mut group = AddressGroup::clone(&*cx.find(id)?);
    if let Some(unknown) = addresses.iter().find(|address| !group.addresses.remove(&address.trunc())) {
        refuse!(NotFound "AddressesNotFound", "{unknown} is not in address group {id}.");
    }
    cx.put(group);
    Ok(())
}
