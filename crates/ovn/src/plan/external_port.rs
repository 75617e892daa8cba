//! The port of a machine on a physical network. One chassis answers its DHCP, and lets it reach the service port.

use baryon_model::Port;

use super::{Planned, Planner};
use crate::Name;

impl Planner<'_> {
    /// Makes the switch port an `external` one, and returns the rows that name its chassis. With no chassis it stays
    /// a plain port, or none would answer its ARP for the router.
    pub(super) fn external_port(self, port: &Port, switch_port: &mut Planned) -> Vec<Planned> {
        let host = self.cloud.serving_binding(port).map(|binding| binding.host.clone());
        let agents = host.into_iter().flat_map(|host| self.cloud.agents.by_host(host));
        let Some(chassis) = agents.filter(|agent| agent.alive).find_map(|agent| agent.chassis()) else {
            return Vec::new();
        };
        *switch_port.columns.entry("type") = "external".into();
        let group = Name::ChassisGroup(port.id);
        switch_port.references.push(("ha_chassis_group", group.clone()));
        let member = Planned::new(Name::GroupChassis(port.id, chassis.name.clone()))
            .with("chassis_name", chassis.name.as_str())
            .with("priority", 1)
            .within([group.clone()]);
        vec![Planned::new(group), member]
    }
}
