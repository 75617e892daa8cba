//! Where OVN leaves projects open to each other.

use baryon_config::ServerSettings;
use baryon_model::driver::OVN;
use baryon_model::{Network, Provider, Role, Snapshot};
use itertools::Itertools;

use super::Finding;
use crate::label;

pub(super) fn gaps(cloud: &Snapshot, settings: &ServerSettings) -> Vec<Finding> {
    advertisements(cloud).into_iter().chain(snat(cloud, settings)).collect()
}

/// `ovn-northd` lets them pass ahead of every ACL, and port security does not look at them.
fn advertisements(cloud: &Snapshot) -> Option<Finding> {
    let is_mixed = |network: &&Network| {
        let guests = cloud
            .ports
            .by_network(network.id)
            .filter(|it| it.role == Role::Guest && it.binding.is_carried_by(OVN));
        !guests.map(|port| &port.meta.project).all_equal()
    };
    let mut mixed = cloud.networks.iter().map(|it| &**it).filter(is_mixed);
    let (first, count) = (label(mixed.next()?), 1 + mixed.count());
    Some(Finding::warning(
        "isolation",
        format!(
            "OVN cannot stop a guest from sending router advertisements to other projects' guests. Networks that have both: {count}, such as {first}."
        ),
        "Give each project its own network, or have guests there ignore advertisements: net.ipv6.conf.all.accept_ra = 0.",
    ))
}

fn snat(cloud: &Snapshot, settings: &ServerSettings) -> Option<Finding> {
    let count = cloud
        .routers
        .by_provider(Provider::Ovn)
        .filter(|it| it.gateways().any(|gateway| gateway.snat))
        .count();
    (count > 0 && !cloud.ovn_guards_snat(settings.ovn.snat_keeps_outsiders_out)).then(|| {
        Finding::warning(
            "isolation",
            format!("Routers whose SNAT lets a neighbour on the external network route to their private subnets: {count}."),
            "Set [ovn] snat_keeps_outsiders_out = true. It takes effect in a store of format 2.",
        )
    })
}
