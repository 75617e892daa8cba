//! A security group is a port group, each of its rules an ACL, and an address group two address sets.

use baryon_model::{
    AddressGroup, Direction, IpNet, IpVersion, Port, Protocol, Remote, Router, SecurityGroup, SecurityRule,
};
use baryon_ovsdb::Datum;
use baryon_routing::RouterView;
use itertools::{chain, join};

use super::{Planned, Planner};
use crate::Name;
use crate::name::label;

const DEFAULT: i64 = 1000;
const BASIC_SERVICE: i64 = 1001;
pub(super) const RULE: i64 = 1002;
const FORBIDDEN: i64 = 1003;

const DHCPV4_REQUEST: &str = "ip4.dst == 255.255.255.255 && udp.src == 68 && udp.dst == 67";
const DHCPV6_REQUEST: &str = "ip6.dst == ff02::1:2 && udp.src == 546 && udp.dst == 547";

/// OVN itself lets neighbour discovery and its own DHCP replies pass.
pub fn port_security() -> Vec<Planned> {
    use Direction::{Egress, Ingress};
    let acls = [
        ("default", Ingress, DEFAULT, "ip", "drop"),
        ("default", Egress, DEFAULT, "ip", "drop"),
        ("dhcp", Egress, BASIC_SERVICE, DHCPV4_REQUEST, "allow"),
        ("dhcp", Egress, BASIC_SERVICE, DHCPV6_REQUEST, "allow"),
        ("rogue-dhcp", Egress, FORBIDDEN, "ip4 && udp.src == 67 && udp.dst == 68", "drop"),
        ("rogue-dhcp", Egress, FORBIDDEN, "ip6 && udp.src == 547 && udp.dst == 546", "drop"),
    ];
    let acls = acls.map(|(purpose, direction, priority, traffic, action)| {
        let condition = condition(&Name::DropGroup, direction, traffic);
        let row = Planned::new(Name::DropGroupAcl(condition.as_str().into()));
        acl(row, direction, priority, condition, action)
            .labelled([(label::PURPOSE, purpose)])
            .within([Name::DropGroup])
    });
    std::iter::once(Planned::new(Name::DropGroup)).chain(acls).collect()
}

pub fn address_sets(group: &AddressGroup) -> Vec<Planned> {
    let set = |version| {
        address_set(Name::AddressSet(group.id, version), version, group.addresses.iter().copied())
            .labelled([("neutron:address_group_id", &*group.id.to_string())])
    };
    vec![set(IpVersion::V4), set(IpVersion::V6)]
}

fn address_set(name: Name, version: IpVersion, prefixes: impl Iterator<Item = IpNet>) -> Planned {
    let prefixes = prefixes.filter(|prefix| IpVersion::of(prefix.addr()) == version);
    Planned::new(name).with("addresses", Datum::set(prefixes.map(|prefix| prefix.trunc().to_string())))
}

impl Planner<'_> {
    /// `ovn-northd` keeps an address set for each port group, but leaves its members' address pairs out of that.
    pub(super) fn port_group(self, group: &SecurityGroup) -> Vec<Planned> {
        let pairs = |version| {
            let allowed = self.cloud.ports.with_pairs_in(group.id).flat_map(|port| &port.allowed_addresses);
            // During a conversion a member's row has its own addresses only at times.
            let members = self.settings.convert_to_ovn.then(|| self.cloud.ports.by_group(group.id));
            let own = members.into_iter().flatten().flat_map(|port| port.ips().map(IpNet::from));
            address_set(
                Name::PairSet(group.id, version),
                version,
                allowed.map(|it| it.pair().prefix).chain(own),
            )
        };
        let versions = [IpVersion::V4, IpVersion::V6].into_iter().filter(|_| self.cloud.groups_hold_pairs());
        let rows = chain!([Planned::new(Name::PortGroup(group.id))], versions.map(pairs));
        rows.map(|row| row.labelled([("neutron:security_group_id", &*group.id.to_string())])).collect()
    }

    /// On the external switch, where a packet for a floating IP or a reply still has the router's outer address.
    pub(super) fn snat_guard(self, router: &Router, port: &Port) -> Option<Planned> {
        self.cloud.ovn_guards_snat(self.settings.snat_keeps_outsiders_out).then_some(())?;
        let view = RouterView::of(self.cloud, router);
        let gateway = view.gateways.iter().find(|gateway| gateway.port.id == port.id)?;
        let private = Some(view.guarded_by(self.cloud, gateway)).filter(|it| !it.is_empty())?;
        let condition = format!("outport == \"{}\" && ip4.dst == {{{}}}", port.id, join(private, ", "));
        let row =
            acl(Planned::new(Name::SnatGuard(port.id)), Direction::Ingress, FORBIDDEN, condition, "drop");
        Some(row.labelled([(label::GATEWAY, &*port.id.to_string())]).within([Name::Switch(port.network)]))
    }

    /// Nothing for a rule that OVN cannot express: allowing more than was asked would be worse.
    pub(super) fn acl(self, rule: &SecurityRule) -> Option<Planned> {
        let (group, traffic) = (Name::PortGroup(rule.group), rule.traffic);
        let ip = format!("ip{}", u8::from(traffic.ip_version));
        let remote = match traffic.remote {
            Remote::Any => None,
            Remote::Prefix(prefix) => (prefix.prefix_len() > 0).then(|| prefix.trunc().to_string()),
            Remote::Group(id) if !self.cloud.groups_hold_pairs() => {
                Some(format!("${}_{ip}", Name::PortGroup(id).text()))
            }
            Remote::Group(id) => {
                let (members, pairs) = (Name::PortGroup(id), Name::PairSet(id, traffic.ip_version));
                Some(format!("{{${}_{ip}, ${}}}", members.text(), pairs.text()))
            }
            Remote::AddressGroup(id) => Some(format!("${}", Name::AddressSet(id, traffic.ip_version).text())),
        };
        let end = if traffic.direction == Direction::Ingress { "src" } else { "dst" };
        let mut terms = vec![ip.clone()];
        terms.extend(remote.map(|remote| format!("{ip}.{end} == {remote}")));
        terms.extend(protocol_terms(traffic.protocol, traffic.ip_version)?);

        let condition = condition(&group, traffic.direction, &terms.join(" && "));
        let action =
            if self.cloud.security_groups[rule.group].stateful { "allow-related" } else { "allow-stateless" };
        let row = acl(Planned::new(Name::Acl(rule.id)), traffic.direction, RULE, condition, action);
        Some(row.labelled([(label::RULE, &*rule.id.to_string())]).within([group]))
    }
}

fn protocol_terms(protocol: Protocol, version: IpVersion) -> Option<Vec<String>> {
    Some(match protocol {
        Protocol::Any => Vec::new(),
        Protocol::Icmp { r#type, code } => {
            let icmp = format!("icmp{}", u8::from(version));
            let field = |name, value: Option<u8>| value.map(|value| format!("{icmp}.{name} == {value}"));
            chain!([icmp.clone()], field("type", r#type), field("code", code)).collect()
        }
        Protocol::Number { number, ports } => vec![match (transport(number), ports) {
            (None, None) => format!("ip.proto == {number}"),
            (None, Some(_)) => return None,
            (Some(name), None) => name.into(),
            (Some(name), Some(it)) if it.count() == 1 => format!("{name} && {name}.dst == {}", it.first),
            (Some(name), Some(it)) => {
                format!("{name} && {name}.dst >= {} && {name}.dst <= {}", it.first, it.last)
            }
        }],
    })
}

/// The protocols whose ports OVN can match.
fn transport(number: u8) -> Option<&'static str> {
    match number {
        6 => Some("tcp"),
        17 => Some("udp"),
        132 => Some("sctp"),
        _ => None,
    }
}

fn condition(group: &Name, direction: Direction, traffic: &str) -> String {
    let port = if direction == Direction::Ingress { "outport" } else { "inport" };
    format!("{port} == @{} && {traffic}", group.text())
}

pub(super) fn acl(
    row: Planned,
    direction: Direction,
    priority: i64,
    condition: String,
    action: &str,
) -> Planned {
    row.with("direction", if direction == Direction::Ingress { "to-lport" } else { "from-lport" })
        .with("priority", priority)
        .with("match", condition)
        .with("action", action)
}
