//! Where a row that Neutron wrote keeps its form, because Baryon's own would disturb traffic or the way back.

use baryon_model::{Role, RouterId, Snapshot};
use baryon_ovsdb::{Datum, Replica};
use baryon_routing::chassis_of;

use super::inventory::Inventory;
use crate::name::label;
use crate::{Key, Name, Planned, Table};

/// A guest renews its lease at the server that gave it.
const DHCP_SERVER: [&str; 2] = ["server_id", "server_mac"];

pub fn adapt(rows: &mut Vec<Planned>, key: Key, cloud: &Snapshot, replica: &Replica, inventory: &Inventory) {
    let has_group = |router| inventory.find(&Name::RouterChassisGroup(router)).is_some();
    match key {
        Key::Router(id) if !rows.is_empty() && has_group(id) => rows.extend(chassis_group(cloud, id)),
        Key::Port(id) => {
            if let Some(Role::RouterGateway(router)) = cloud.ports.get(id).map(|port| port.role)
                && has_group(router)
            {
                rows.retain(|row| !matches!(row.name, Name::GatewayChassis(..)));
                for row in rows.iter_mut().filter(|row| row.name == Name::RouterPort(id)) {
                    row.references.push(("ha_chassis_group", Name::RouterChassisGroup(router)));
                }
            }
        }
        _ => {}
    }
    for row in rows.iter_mut().filter(|row| row.name.table() == Table::Dhcp) {
        let found = inventory.find(&row.name).and_then(|uuid| replica.row(Table::Dhcp.as_str(), uuid));
        if let Some(found) = found.filter(|it| it["external_ids"].get(label::NEUTRONS_REVISION).is_some()) {
            let options = row.columns.entry("options");
            let kept = |key| found["options"].get(key).filter(|_| DHCP_SERVER.contains(&key));
            *options = Datum::map(options.pairs().map(|(key, value)| (key, kept(key).unwrap_or(value))));
        }
    }
}

fn chassis_group(cloud: &Snapshot, router: RouterId) -> impl Iterator<Item = Planned> {
    let members = chassis_of(cloud, &cloud.routers[router]).into_iter().map(move |candidate| {
        Planned::new(Name::RouterChassis(router, candidate.chassis.name.clone()))
            .with("chassis_name", candidate.chassis.name.as_str())
            .with("priority", i64::from(candidate.priority))
            .within([Name::RouterChassisGroup(router)])
    });
    std::iter::once(Planned::new(Name::RouterChassisGroup(router))).chain(members)
}
