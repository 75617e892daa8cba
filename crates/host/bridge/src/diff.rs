//! The steps from the links that a host has to those that it should have.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use baryon_host_kernel::{Link, LinkKind, Links, Setting, Vlan};
use itertools::Itertools;

use crate::layout::{Bridge, Layout, Manager, Tap, Uplink, UplinkKind, is_tap_name};

/// The alias of the links that the agent answers for. It removes no other.
pub const ALIAS: &str = "baryon";

/// The flood peers of each VXLAN device, by its index.
pub type Peers = BTreeMap<u32, BTreeSet<IpAddr>>;

/// A step for one link.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    AddBridge,
    AddVlan(Vlan),
    AddVxlan { vni: u32, local: IpAddr, port: u16, ttl: u8 },
    Delete,
    Set(Setting),
    DisableIpv6,
    AddPeer(IpAddr),
    RemovePeer(IpAddr),
    ForgetFixedDestinations,
}

/// With `netfilter`, the firewall needs `br_netfilter` to see this bridge's packets.
pub fn bridge(bridge: &Bridge, netfilter: bool, links: &Links) -> Result<Vec<Step>, String> {
    let name = &bridge.name;
    let existing = links.get(name);
    let has_netfilter = match existing.map(|link| &link.kind) {
        None => false,
        Some(LinkKind::Bridge { netfilter }) => *netfilter,
        Some(_) => return Err(format!("{name} is not a bridge")),
    };
    let mut steps = match (&bridge.manager, existing) {
        (Manager::Operator { .. }, None) => {
            return Err(format!("the bridge {name} does not exist: make it, or correct bridge_mappings"));
        }
        (Manager::Operator { .. }, Some(_)) => Vec::new(),
        (Manager::Agent, None) => {
            [vec![Step::AddBridge], configure(None, bridge.mtu, None, true, links)].concat()
        }
        (Manager::Agent, Some(_)) => configure(existing, bridge.mtu, None, true, links),
    };
    if netfilter && !has_netfilter {
        steps.push(Step::Set(Setting::Netfilter(true)));
    }
    Ok(steps)
}

/// `home` is the link of the uplink's bridge.
pub fn uplink(
    uplink: &Uplink,
    mtu: u32,
    home: &Link,
    links: &Links,
    peers: &Peers,
) -> Result<Vec<Step>, String> {
    let name = &uplink.name;
    let existing = links.get(name);
    if let Some(link) = existing.filter(|link| link.controller != Some(home.index)) {
        check_free(link, links)?;
    }
    let absent = |name| format!("{name} does not exist: correct physical_interface_mappings");
    let (kind, add) = match uplink.kind {
        UplinkKind::Interface => return Ok(attach_as_it_is(existing.ok_or_else(|| absent(name))?, home)),
        UplinkKind::Vlan { ref parent, tag, qinq } => {
            let &Link { index, mtu: max, .. } = links.get(parent).ok_or_else(|| absent(parent))?;
            if max < mtu {
                return Err(format!("{parent} has MTU {max}, and the network needs {mtu}: raise it"));
            }
            let vlan = Vlan { parent: index, tag, qinq };
            (LinkKind::Vlan(vlan), Step::AddVlan(vlan))
        }
        UplinkKind::Vxlan { vni, local, port, ttl, .. } => {
            // Neutron's have no address of their own, and leave it to the route.
            let has_none = existing.is_some_and(|it| matches!(it.kind, LinkKind::Vxlan { local: None, .. }));
            let kind = LinkKind::Vxlan { vni, local: (!has_none).then_some(local), port, proxy: false };
            (kind, Step::AddVxlan { vni, local, port, ttl })
        }
    };
    // With `arp_responder`, Neutron's swallows ARP for a table that nobody fills any more. That cannot be turned off.
    let is_neutrons_tunnel = |link: &Link| {
        matches!(link.kind, LinkKind::Vxlan { .. }) && !is_ours(link) && link.controller == Some(home.index)
    };
    let must_be_replaced = |link: &Link| link.kind != kind && (is_ours(link) || is_neutrons_tunnel(link));
    let (mut steps, kept) = match existing {
        None => (vec![add], None),
        Some(link) if must_be_replaced(link) => (vec![Step::Delete, add], None),
        Some(link) if link.kind != kind => {
            return Err(format!("{name} exists, but is not the {kind:?} that is needed"));
        }
        Some(link) if matches!(kind, LinkKind::Vlan(_)) && !is_ours(link) => {
            return Ok(attach_as_it_is(link, home));
        }
        Some(link) => (Vec::new(), Some(link)),
    };
    if let UplinkKind::Vxlan { peers: wanted, .. } = &uplink.kind {
        let none = BTreeSet::new();
        let actual = kept.and_then(|link| peers.get(&link.index)).unwrap_or(&none);
        steps.extend(wanted.difference(actual).copied().map(Step::AddPeer));
        // l2population's entries would keep the device from learning where a guest has moved to.
        steps.extend(kept.filter(|link| !is_ours(link)).map(|_| Step::ForgetFixedDestinations));
        steps.extend(actual.difference(wanted).copied().map(Step::RemovePeer));
    }
    // The alias comes with these, and says that the steps above are done.
    steps.extend(configure(kept, mtu, Some(home), true, links));
    Ok(steps)
}

/// An interface in a bridge no longer answers for its addresses, so taking one could cut the host off.
fn check_free(link: &Link, links: &Links) -> Result<(), String> {
    let name = &link.name;
    if let Some(address) = links.host_address(link) {
        return Err(format!(
            "{name} has the host's address {address}, which a bridge would strand: \
             put both into a bridge of your own, and name that in bridge_mappings"
        ));
    }
    match links.controller_of(link) {
        Some(other) if !is_ours(other) => Err(format!("{name} is already in {}: take it out", other.name)),
        _ => Ok(()),
    }
}

/// Uses an interface of the operator's, and changes as little of it as will do.
fn attach_as_it_is(link: &Link, home: &Link) -> Vec<Step> {
    let join = (link.controller != Some(home.index)).then_some(Setting::Controller(Some(home.index)));
    join.into_iter().chain((!link.up).then_some(Setting::Up(true))).map(Step::Set).collect()
}

pub fn tap(tap: &Tap, link: &Link, mtu: u32, home: &Link, links: &Links) -> Vec<Step> {
    let mut steps = configure(Some(link), mtu, Some(home), tap.enabled, links);
    if !tap.enabled {
        // Lowered first, so that it is never up in the bridge.
        steps.sort_by_key(|step| *step != Step::Set(Setting::Up(false)));
    }
    steps
}

/// Makes a subport's device. Each link comes with its steps, since another subport may have had the tag till now.
pub fn subport(name: &str, vlan: Vlan, links: &Links) -> Result<Vec<(String, Vec<Step>)>, String> {
    let kind = LinkKind::Vlan(vlan);
    let mut steps = match links.get(name) {
        Some(link) if link.kind == kind => return Ok(Vec::new()),
        Some(link) if is_subport(link) => vec![Step::Delete],
        Some(_) => return Err(format!("{name} exists, and is no VLAN device: delete that link")),
        None => Vec::new(),
    };
    steps.extend([Step::AddVlan(vlan), Step::Set(Setting::Alias(ALIAS.into()))]);
    let former = links.iter().find(|link| link.kind == kind && is_subport(link));
    Ok(former
        .map(|link| (link.name.clone(), vec![Step::Delete]))
        .into_iter()
        .chain([(name.into(), steps)])
        .collect())
}

pub fn is_subport(link: &Link) -> bool {
    matches!(link.kind, LinkKind::Vlan(_)) && is_tap_name(&link.name)
}

/// Takes a tap out of service. One that is up and in no bridge would lead to the host's own stack.
pub fn detach(link: &Link, links: &Links) -> Vec<Step> {
    let lower = link.up.then_some(Setting::Up(false));
    let leave = is_in_our_bridge(link, links).then_some(Setting::Controller(None));
    lower.into_iter().chain(leave).map(Step::Set).collect()
}

/// The taps in the agent's bridges that the layout does not know.
pub fn strays<'a>(layout: &Layout, links: &'a Links) -> Vec<&'a Link> {
    let known = |link: &Link| {
        let home = links.controller_of(link).and_then(|home| layout.bridges.get(&home.name));
        home.is_some_and(|home| home.taps.contains_key(&link.name))
    };
    let is_stray = |link: &&Link| is_tap_name(&link.name) && is_in_our_bridge(link, links) && !known(link);
    links.iter().filter(is_stray).collect()
}

/// The agent's bridges, uplinks and subports' devices that no port needs.
pub fn unused<'a>(layout: &Layout, links: &'a Links) -> Vec<&'a Link> {
    let mut needed = BTreeSet::new();
    for bridge in layout.bridges.values().filter(|bridge| is_needed(bridge, links)) {
        needed.insert(&bridge.name);
        needed.extend(bridge.uplink.as_ref().map(|uplink| &uplink.name));
        needed.extend(bridge.taps.iter().filter(|(_, tap)| tap.trunked.is_some()).map(|(name, _)| name));
    }
    // The host may live on an address that somebody put on a bridge, and so on that bridge's uplink too.
    let addressed = |link: &Link| links.host_address(link).is_some();
    let lived_on = |link: &Link| addressed(link) || links.controller_of(link).is_some_and(addressed);
    let made = |link: &Link| {
        matches!(link.kind, LinkKind::Bridge { .. } | LinkKind::Vlan(_) | LinkKind::Vxlan { .. })
    };
    let is_unused = |it: &&Link| made(it) && is_ours(it) && !needed.contains(&it.name) && !lived_on(it);
    // An uplink that outlived its bridge would lead to the host's own stack.
    let is_bridge = |link: &&Link| matches!(link.kind, LinkKind::Bridge { .. });
    links.iter().filter(is_unused).sorted_by_key(is_bridge).collect()
}

/// A hypervisor that joins its tap itself must not see the bridge go just before.
pub fn is_needed(bridge: &Bridge, links: &Links) -> bool {
    let has_parent = |tap: &Tap| tap.trunked.is_some_and(|it| links.get(&it.parent.tap_name()).is_some());
    bridge.taps.iter().any(|(name, tap)| tap.joins_itself || links.get(name).is_some() || has_parent(tap))
}

/// What a link of the agent's needs, `None` being one that was just made. IPv6 goes before the link comes up.
fn configure(link: Option<&Link>, mtu: u32, home: Option<&Link>, up: bool, links: &Links) -> Vec<Step> {
    let is = |test: &dyn Fn(&Link) -> bool| link.is_some_and(test);
    let placed = is(&|link| home.is_none_or(|home| link.controller == Some(home.index)));
    let has_ipv6 = is(&|link| links.addresses_of(link).any(|address| address.is_link_local()));
    let steps = [
        (!is(&|link| link.mtu == mtu)).then_some(Step::Set(Setting::Mtu(mtu))),
        (!is(&is_ours) || !placed || has_ipv6).then_some(Step::DisableIpv6),
        (!is(&is_ours)).then(|| Step::Set(Setting::Alias(ALIAS.into()))),
        home.filter(|_| !placed).map(|home| Step::Set(Setting::Controller(Some(home.index)))),
        (is(&|link| link.up) != up).then_some(Step::Set(Setting::Up(up))),
    ];
    steps.into_iter().flatten().collect()
}

pub fn is_ours(link: &Link) -> bool {
    link.alias == ALIAS
}

/// Whether the tap is in a bridge of the agent's, or in the operator's by the agent's doing.
fn is_in_our_bridge(tap: &Link, links: &Links) -> bool {
    links
        .controller_of(tap)
        .is_some_and(|home| matches!(home.kind, LinkKind::Bridge { .. }) && (is_ours(home) || is_ours(tap)))
}

#[cfg(test)]
mod tests {
    use baryon_model::{PortId, Segment};
    use baryon_protocol::host::Plan;

    use super::*;
    use crate::testing::{add_port, fabric, id, link};
    use baryon_host_kernel::Address;

    const BRIDGE: LinkKind = LinkKind::Bridge { netfilter: false };

    fn flat_plan() -> Plan {
        let mut plan = Plan::default();
        add_port(&mut plan, 1, Segment::Flat { physnet: "physnet1".into() }, None);
        plan
    }

    #[test]
    fn a_tap_is_up_only_once_it_is_in_its_bridge_and_then_needs_nothing_more() {
        let (home, wanted) = (
            link(1, "brq", BRIDGE),
            Tap { port: id(1), enabled: true, filtered: true, joins_itself: false, trunked: None },
        );
        let new = Link { up: false, ..link(2, "tap", LinkKind::Tap) };
        let steps = tap(&wanted, &new, 1500, &home, &Links::default());
        assert_eq!(steps[0], Step::DisableIpv6);
        assert!(steps.ends_with(&[Step::Set(Setting::Controller(Some(1))), Step::Set(Setting::Up(true))]));
        let wired = Link { up: true, controller: Some(1), alias: ALIAS.into(), ..new };
        assert_eq!(tap(&wanted, &wired, 1500, &home, &Links::default()), []);
    }

    #[test]
    fn a_subport_takes_its_tag_from_the_one_that_had_it() {
        let [old, new] = [1, 2].map(|number| id::<PortId>(number).tap_name());
        let (vlan, mut links) = (Vlan { parent: 1, tag: 100, qinq: false }, Links::default());
        links.insert(link(2, &old, LinkKind::Vlan(vlan)));
        assert_eq!(subport(&old, vlan, &links).unwrap(), []);
        let changes = subport(&new, vlan, &links).unwrap();
        assert_eq!(changes[0], (old, vec![Step::Delete]));
        assert_eq!((&changes[1].0, &changes[1].1[0]), (&new, &Step::AddVlan(vlan)));
    }

    #[test]
    fn a_bridge_that_the_host_has_an_address_on_is_shared_and_never_removed() {
        let mut links = Links::default();
        links.insert(Link { alias: ALIAS.into(), ..link(1, "brq00000001-00", BRIDGE) });
        links.insert(Link { controller: Some(1), ..link(2, "eth1", LinkKind::Other) });
        assert_eq!(unused(&Layout::default(), &links).len(), 1);

        links.insert_address(Address { link: 1, net: "192.0.2.7/24".parse().unwrap() });
        assert!(unused(&Layout::default(), &links).is_empty());
        let layout = Layout::new(&flat_plan(), &fabric(), &links);
        assert_eq!(
            layout.bridges["brq00000001-00"].manager,
            Manager::Operator { members: ["eth1".into()].into() }
        );
    }

    #[test]
    fn an_interface_is_not_taken_from_the_operators_bond_or_from_another_network() {
        let mut links = Links::default();
        links.insert(link(1, "bond0", LinkKind::Other));
        links.insert(Link { controller: Some(1), ..link(2, "eth1", LinkKind::Other) });
        let eth1 = Uplink { name: "eth1".into(), kind: UplinkKind::Interface };
        let steps = uplink(&eth1, 1500, &link(3, "brq", BRIDGE), &links, &Peers::new());
        assert_eq!(steps.unwrap_err(), "eth1 is already in bond0: take it out");

        let mut plan = flat_plan();
        add_port(&mut plan, 2, Segment::Flat { physnet: "physnet1".into() }, None);
        let layout = Layout::new(&plan, &fabric(), &links);
        assert!(layout.refused[&id::<PortId>(2)].starts_with("eth1 already carries the network"));
        assert_eq!(layout.bridges.values().flat_map(|bridge| &bridge.taps).count(), 1);
    }
}
