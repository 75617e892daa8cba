//! The items that grow with the cloud are sent whole only once. After that, a host hears what changed in them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use baryon_model::{IpNet, NetworkId, Text, Uuid};
use serde::{Deserialize, Serialize};

use super::{Item, Key, Plan, Station};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "of", rename_all = "snake_case")]
pub enum Amendment {
    Addresses {
        id: Uuid,
        add: Vec<IpNet>,
        remove: Vec<IpNet>,
    },
    Names {
        id: NetworkId,
        put: BTreeMap<Text, Vec<IpAddr>>,
        remove: Vec<Text>,
    },
    #[serde(rename = "whereabouts")]
    GuestRoutes {
        id: NetworkId,
        add: Vec<(IpAddr, IpAddr)>,
        remove: Vec<(IpAddr, IpAddr)>,
    },
    Stations {
        id: NetworkId,
        add: Vec<Station>,
        remove: Vec<Station>,
    },
}

impl Amendment {
    /// Absent for a kind of item that is always sent whole.
    pub fn between(old: &Item, new: &Item) -> Option<Self> {
        match (old, new) {
            (Item::Addresses(old), Item::Addresses(new)) => Some(Self::Addresses {
                id: new.id,
                add: new.prefixes.difference(&old.prefixes).copied().collect(),
                remove: old.prefixes.difference(&new.prefixes).copied().collect(),
            }),
            (Item::Names(old), Item::Names(new)) => {
                let changed = new.hosts.iter().filter(|(name, ips)| old.hosts.get(*name) != Some(ips));
                Some(Self::Names {
                    id: new.id,
                    put: changed.map(|(name, ips)| (name.clone(), ips.clone())).collect(),
                    remove: old.hosts.keys().filter(|name| !new.hosts.contains_key(*name)).cloned().collect(),
                })
            }
            (Item::GuestRoutes(old), Item::GuestRoutes(new)) => Some(Self::GuestRoutes {
                id: new.id,
                add: new.guests.difference(&old.guests).copied().collect(),
                remove: old.guests.difference(&new.guests).copied().collect(),
            }),
            (Item::Stations(old), Item::Stations(new)) => Some(Self::Stations {
                id: new.id,
                add: new.stations.difference(&old.stations).copied().collect(),
                remove: old.stations.difference(&new.stations).copied().collect(),
            }),
            _ => None,
        }
    }

    pub(super) fn key(&self) -> Key {
        match *self {
            Self::Addresses { id, .. } => Key::Addresses(id),
            Self::Names { id, .. } => Key::Names(id),
            Self::GuestRoutes { id, .. } => Key::GuestRoutes(id),
            Self::Stations { id, .. } => Key::Stations(id),
        }
    }

    pub(super) fn apply(self, plan: &mut Plan) {
        match self {
            Self::Addresses { id, add, remove } => {
                amend(plan.addresses.get_mut(&id).map(|it| &mut it.prefixes), add, &remove)
            }
            Self::Names { id, put, remove } => {
                let Some(names) = plan.names.get_mut(&id) else { return };
                for name in &remove {
                    names.hosts.remove(name);
                }
                names.hosts.extend(put);
            }
            Self::GuestRoutes { id, add, remove } => {
                amend(plan.guest_routes.get_mut(&id).map(|it| &mut it.guests), add, &remove)
            }
            Self::Stations { id, add, remove } => {
                amend(plan.stations.get_mut(&id).map(|it| &mut it.stations), add, &remove)
            }
        }
    }
}

fn amend<T: Ord>(set: Option<&mut BTreeSet<T>>, add: Vec<T>, remove: &[T]) {
    let Some(set) = set else { return };
    for member in remove {
        set.remove(member);
    }
    set.extend(add);
}
