//! Gives this host's routers back to Neutron's L3 agent.

use baryon_host_kernel::{Namespace, Result, nft};
use baryon_host_neutron::namespaces::has_router_rules;
use baryon_model::RouterId;

use crate::diff::Role;
use crate::ha_groups::HaGroups;
use crate::namespace;
use crate::state_dir::RouterStateDir;

/// Removes the standbys, which Neutron would raise with the active router's addresses. An active router keeps
/// Baryon's rules until Neutron's are in. Returns those that wait for that.
pub fn hand_back() -> Result<Vec<RouterId>> {
    let is_active = |id: &RouterId| RouterStateDir::role_of(*id) == Role::Active;
    if let Some(mut groups) = HaGroups::load() {
        groups.elections.retain(|id, _| is_active(id));
        groups.save()?;
    }
    let mut waiting = Vec::new();
    for id in RouterStateDir::list() {
        match Namespace::open(&namespace::name(id))?.filter(|_| is_active(&id)) {
            None => crate::remove(id)?,
            Some(namespace) if has_router_rules(&namespace)? => {
                namespace.run(|| nft::delete_tables(|name| name == "baryon"))?;
                RouterStateDir::open(id)?.delete()?;
            }
            Some(_) => waiting.push(id),
        }
    }
    // The elector ends with its last election.
    if let Some(groups) = HaGroups::load().filter(|_| waiting.is_empty()) {
        HaGroups { elections: Default::default(), ..groups }.save()?;
    }
    Ok(waiting)
}
