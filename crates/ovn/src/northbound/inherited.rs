//! Where a row that Neutron wrote keeps its form, because Baryon's own would disturb traffic or the way back.

use baryon_model::{IpNet, Role, RouterId, Snapshot};
use baryon_ovsdb::{Datum, Replica};
use baryon_routing::{RouterView, chassis_of};

use super::inventory::Inventory;
use crate::name::label;
use crate::plan::snat_rule;
use crate::{Key, Name, Planned, Table};

/// A guest renews its lease at the server that gave it.
const DHCP_SERVER: [&str; 2] = ["server_id", "server_mac"];

pub fn adapt(rows: &mut Vec<Planned>, key: Key, cloud: &Snapshot, replica: &Replica, inventory: &Inventory) {
    let has_group = |router| inventory.find(&Name::RouterChassisGroup(router)).is_some();
    match key {
        Key::Router(id) if !rows.is_empty() => {
            if has_group(id) {
                rows.extend(chassis_group(cloud, id));
            }
            keep_single_snat(rows, cloud, id, inventory);
        }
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

/// Neutron's one rule for every source stays, until an address scope or a second gateway needs several.
fn keep_single_snat(rows: &mut Vec<Planned>, cloud: &Snapshot, router: RouterId, inventory: &Inventory) {
    let everything = IpNet::default();
    let name = Name::Snat(router, everything.to_string().into());
    if inventory.find(&name).is_some()
        && let view = RouterView::of(cloud, &cloud.routers[router])
        && let [gateway] = &view.gateways[..]
        && view.in_scope_of(gateway).is_empty()
    {
        rows.retain(|row| !matches!(row.name, Name::Snat(..)));
        rows.extend(snat_rule(router, gateway, everything, name));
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
