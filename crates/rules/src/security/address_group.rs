//! Address groups: named sets of prefixes.

use baryon_model::{Access, AddressGroup, AddressGroupId, IpNet, Kind, Meta, Snapshot, Uuid};
use serde::{Deserialize, Serialize};

use crate::error::{invalid, refuse};
use crate::{Context, Managed, Result, rbac};

const MAX_ADDRESSES: usize = 10_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct New {
    #[serde(default)]
    pub addresses: Vec<IpNet>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Changes {}

impl Managed for AddressGroup {
    type New = New;
    type Changes = Changes;

    fn create(cx: &mut Context, meta: Meta, new: New) -> Result<AddressGroupId> {
        let id = cx.new_id::<Self>();
        cx.put(Self { id, meta, addresses: new.addresses.iter().map(IpNet::trunc).collect() });
        Ok(id)
    }

    fn update(cx: &mut Context, group: Self, _: Changes) -> Result<()> {
        cx.put(group);
        Ok(())
    }

    fn delete(cx: &mut Context, group: &Self) -> Result<()> {
        if cx.security_rules.index.by_remote.contains(group.id.0) {
            refuse!(Conflict "AddressGroupInUse", "Security group rules still name address group {}.", group.id);
        }
        rbac::forget(cx, group.id.0);
        cx.remove::<Self>(group.id);
        Ok(())
    }

    fn is_open_to(&self, snapshot: &Snapshot, project: &str) -> bool {
        snapshot.rbac_policies.grants(self.id, Access::Shared, project)
    }

    fn open_to(snapshot: &Snapshot, project: &str) -> Vec<Uuid> {
        snapshot.rbac_policies.granted_to(Kind::AddressGroup, project).collect()
    }
}

pub(crate) fn add(cx: &mut Context, id: AddressGroupId, addresses: Vec<IpNet>) -> Result<()> {
    let mut group = AddressGroup::clone(&*cx.find(id)?);
    if let Some(known) = addresses.iter().find(|address| group.addresses.contains(&address.trunc())) {
        refuse!(Invalid "AddressesAlreadyExist", "{known} is already in address group {id}.");
    }
    group.addresses.extend(addresses.iter().map(IpNet::trunc));
    if group.addresses.len() > MAX_ADDRESSES {
        invalid!("an address group can have {MAX_ADDRESSES} addresses");
    }
    cx.put(group);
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
