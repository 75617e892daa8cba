//! External ports: those of machines that have no tap on any host, such as bare metal and SR-IOV guests.
//!
//! Their DHCP and metadata come from a host on their segment. That is the host on which the network's service port is bound.

use std::sync::Arc;

use crate::{Binding, Port, Role, Snapshot, SubnetId, VnicType};

/// The owner of the port through which Octavia's controller reaches its amphorae.
const OCTAVIA_MANAGEMENT: &str = "Octavia:health-mgr";

impl Port {
    pub fn is_external(&self) -> bool {
        use VnicType::{Baremetal, Direct, DirectPhysical, Macvtap};
        self.role == Role::Guest
            && match self.binding.vnic_type {
                Baremetal | Direct | DirectPhysical | Macvtap => !self.binding.is_offloaded(),
                _ => self.device_owner == OCTAVIA_MANAGEMENT && self.binding.bound().is_none(),
            }
    }

    /// The subnet that places an external port on a segment.
    pub fn external_subnet(&self) -> Option<SubnetId> {
        self.fixed_ips.first().filter(|_| self.is_external()).map(|fixed| fixed.subnet)
    }
}

impl Snapshot {
    /// The service port's binding on the host that serves this port, if it is an external one.
    pub fn serving_binding(&self, port: &Port) -> Option<&Binding> {
        let segment = self.subnets.get(port.external_subnet()?)?.segment.and_then(|id| self.segments.get(id));
        self.ports.serving_on(port.network).next()?.bindings().find(|binding| {
            binding.levels().first().is_some_and(|top| segment.is_none_or(|it| it.segment == top.segment))
        })
    }

    /// The external ports of a service port's network. None for any other port.
    pub fn served_through(&self, port: &Port) -> impl Iterator<Item = &Arc<Port>> {
        let network = (port.role == Role::Service).then_some(port.network);
        network.into_iter().flat_map(|network| self.ports.external_on(network))
    }
}
