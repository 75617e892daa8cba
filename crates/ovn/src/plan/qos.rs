//! A port's QoS rules. They match the logical port, so they hold however its tap is plugged, and where it moves.

use baryon_model::{Direction, Limit, Port, Qos};
use baryon_ovsdb::Datum;

use super::{Planned, Planner};
use crate::Name;
use crate::name::label;

/// Neutron's.
const PRIORITY: i64 = 2002;

impl Planner<'_> {
    /// Adds the port's rules to its rows.
    pub(super) fn with_qos(self, port: &Port, mut rows: Vec<Planned>) -> Vec<Planned> {
        let qos = self.cloud.qos_of(port);
        let Some(own) = rows.iter_mut().find(|row| row.name == Name::SwitchPort(port.id)) else {
            return rows;
        };
        if let Some(kbps) = qos.egress_min_kbps {
            own.add_option("qos_min_rate", &(u64::from(kbps) * 1000).to_string());
        }
        rows.extend(Direction::ALL.iter().filter_map(|&direction| rule(port, &qos, direction)));
        rows
    }
}

fn rule(port: &Port, qos: &Qos, direction: Direction) -> Option<Planned> {
    let (stage, field, dscp) = match direction {
        Direction::Egress => ("from-lport", "inport", qos.dscp),
        Direction::Ingress => ("to-lport", "outport", None),
    };
    let limit =
        qos.limit(direction).map(|Limit { kbps, burst_kbits }| [("rate", kbps), ("burst", burst_kbits)]);
    let bandwidth = limit.into_iter().flatten().filter(|(_, amount)| *amount > 0);
    (limit.is_some() || dscp.is_some()).then(|| {
        Planned::new(Name::Qos(port.id, direction))
            .with("direction", stage)
            .with("priority", PRIORITY)
            .with("match", format!("{field} == \"{}\"", port.id))
            .with("bandwidth", Datum::map(bandwidth.map(|(key, amount)| (key, i64::from(amount)))))
            .with("action", Datum::map(dscp.map(|dscp| ("dscp", i64::from(dscp.get())))))
            .labelled([(label::QOS_PORT, &*port.id.to_string())])
            .within([Name::Switch(port.network)])
    })
}
