//! The QoS rules of ports and floating IPs. They match the logical port, so they hold however its tap is plugged, and where it moves.

use baryon_model::{Direction, FloatingIp, Limit, Port, PortId, Qos};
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
        let rule = |&direction| {
            let condition = format!("{} == \"{}\"", port_field(direction), port.id);
            let row = rule(Name::Qos(port.id, direction), &qos, direction, PRIORITY, condition)?;
            Some(
                row.labelled([(label::QOS_PORT, &*port.id.to_string())]).within([Name::Switch(port.network)]),
            )
        };
        rows.extend(Direction::ALL.iter().filter_map(rule));
        rows
    }

    /// A floating IP's rules come before those of its gateway. They hold where `resident` is, which translates it.
    pub(super) fn floating_qos(self, floating: &FloatingIp, gateway: PortId, resident: &str) -> Vec<Planned> {
        let qos = self.cloud.qos_of_floating_ip(floating);
        let rule = |&direction| {
            let (field, end) =
                (port_field(direction), if direction == Direction::Egress { "src" } else { "dst" });
            let condition = format!(
                "{field} == \"{gateway}\" && ip4.{end} == {} && is_chassis_resident(\"{resident}\")",
                floating.ip
            );
            let row =
                rule(Name::FloatingQos(floating.id, direction), &qos, direction, PRIORITY + 1, condition)?;
            Some(
                row.labelled([(label::FLOATING_IP, &*floating.id.to_string())])
                    .within([Name::Switch(floating.network)]),
            )
        };
        Direction::ALL.iter().filter_map(rule).collect()
    }
}

fn port_field(direction: Direction) -> &'static str {
    if direction == Direction::Egress { "inport" } else { "outport" }
}

fn rule(name: Name, qos: &Qos, direction: Direction, priority: i64, condition: String) -> Option<Planned> {
    let (stage, dscp) = match direction {
        Direction::Egress => ("from-lport", qos.dscp),
        Direction::Ingress => ("to-lport", None),
    };
    let limit =
        qos.limit(direction).map(|Limit { kbps, burst_kbits }| [("rate", kbps), ("burst", burst_kbits)]);
    let bandwidth = limit.into_iter().flatten().filter(|(_, amount)| *amount > 0);
    (limit.is_some() || dscp.is_some()).then(|| {
        Planned::new(name)
            .with("direction", stage)
            .with("priority", priority)
            .with("match", condition)
            .with("bandwidth", Datum::map(bandwidth.map(|(key, amount)| (key, i64::from(amount)))))
            .with("action", Datum::map(dscp.map(|dscp| ("dscp", i64::from(dscp.get())))))
    })
}
