//! Port security and security groups.

use std::net::IpAddr;

use baryon_model::{Direction, IpNet, Port, Remote, SecurityGroup, SecurityGroupId, SecurityRule, VnicType};

use super::{Stopped, Walk};
use crate::label;

impl Walk<'_> {
    pub(super) fn check_source(&mut self, port: &Port) -> Result<(), Stopped> {
        let source = self.packet.source.ip();
        if !is_filtered(port) || port.source_prefixes().any(|prefix| prefix.contains(&source)) {
            return Ok(());
        }
        Err(self.stop(
            port,
            format!("Port security does not let {} send from {source}.", label(port)),
            format!("openstack port set --allowed-address ip-address={source} {}", port.id),
        ))
    }

    pub(super) fn filter(&mut self, port: &Port, direction: Direction) -> Result<(), Stopped> {
        if !is_filtered(port) {
            return Ok(());
        }
        if self.packet.is_reply && self.tracking.contains(&port.id) {
            self.pass(port, format!("The groups of {} are stateful, and pass the reply.", label(port)));
            return Ok(());
        }
        let cloud = self.cloud;
        let groups = port.groups.iter().map(|&id| &*cloud.security_groups[id]);
        let groups = Vec::from_iter(groups.filter(|group| self.sight.group(group)));
        let mut rules = groups.iter().flat_map(|group| cloud.security_rules.by_group(group.id));
        if let Some(rule) = rules.find(|rule| self.allows(rule, direction)) {
            let group = &*cloud.security_groups[rule.group];
            self.pass(group, format!("The {direction} rule {} of {} allows it.", rule.id, label(group)));
        } else if groups.len() < port.groups.len() {
            self.has_assumed = true;
            self.pass(
                port,
                format!("Suppose that a group of {}, which you may not see, allows it.", label(port)),
            );
        } else {
            return Err(self.refuse(port, &groups, direction));
        }
        if groups.iter().all(|group| group.stateful) {
            self.tracking.push(port.id);
        }
        Ok(())
    }

    fn allows(&self, rule: &SecurityRule, direction: Direction) -> bool {
        let (traffic, remote) = (rule.traffic, self.remote(direction));
        traffic.direction == direction
            && traffic.ip_version == self.packet.version()
            && self.packet.is_of(traffic.protocol)
            && match traffic.remote {
                Remote::Any => true,
                Remote::Prefix(prefix) => prefix.contains(&remote),
                Remote::Group(group) => self.is_member(remote, group),
                Remote::AddressGroup(id) => {
                    self.cloud.address_groups[id].addresses.iter().any(|prefix| prefix.contains(&remote))
                }
            }
    }

    fn is_member(&self, address: IpAddr, group: SecurityGroupId) -> bool {
        let candidates = self.cloud.ports.by_ip(address).chain(self.cloud.ports.with_pairs_in(group));
        candidates
            .filter(|port| port.groups.contains(&group) && self.sight.port(port))
            .any(|port| self.cloud.member_prefixes(port).any(|prefix| prefix.contains(&address)))
    }

    fn remote(&self, direction: Direction) -> IpAddr {
        if direction == Direction::Ingress { self.packet.source } else { self.packet.destination }.ip()
    }

    fn refuse(&mut self, port: &Port, groups: &[&SecurityGroup], direction: Direction) -> Stopped {
        let (packet, name) = (self.packet, label(port));
        let Some(first) = groups.first() else {
            let text = format!("With port security and no group, {name} allows no {direction}.");
            return self.stop(port, text, format!("openstack port set --security-group GROUP {}", port.id));
        };
        let names = Vec::from_iter(groups.iter().map(|group| label(*group))).join(" or ");
        let stateless =
            if packet.is_reply && !first.stateful { " Stateless groups need rules for replies." } else { "" };
        let protocol = match (packet.transport, packet.is_reply) {
            (None, _) => "icmp".into(),
            (Some(transport), true) => transport.to_string(),
            (Some(transport), false) => format!("{transport} --dst-port {}", packet.destination.port()),
        };
        let advice = format!(
            "openstack security group rule create --{direction} --ethertype {} --protocol {protocol} --remote-ip {} {}",
            packet.version().ethertype(),
            IpNet::from(self.remote(direction)),
            first.id
        );
        self.stop(
            port,
            format!("At {name}, no {direction} rule of {names} allows {packet}.{stateless}"),
            advice,
        )
    }
}

/// A NIC's virtual function goes round the host's filters, unless the host's switch controls it.
fn is_filtered(port: &Port) -> bool {
    port.port_security && (port.binding.vnic_type == VnicType::Normal || port.binding.is_offloaded())
}
