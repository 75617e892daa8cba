use std::collections::BTreeSet;

use baryon_model::{Direction, IpVersion, Protocol, Remote, Traffic, Uuid};
use baryon_protocol::host::{Addresses, Group, Item};
use serde_json::json;

use super::*;
use crate::parts::{Part, Parts};
use crate::schedule::{Change, Schedule};

/// An id whose first digits, and so its devices' names, show the number.
fn id<Id: From<Uuid>>(number: u32) -> Id {
    Uuid::from_u128(u128::from(number) << 96).into()
}

/// With `groups` it has port security.
fn port(number: u32, groups: Option<&[u32]>) -> Item {
    let filter = groups
        .map(|groups| json!({"pairs": [], "groups": Vec::<Uuid>::from_iter(groups.iter().copied().map(id))}));
    let port = json!({
        "id": id::<Uuid>(number), "network": id::<Uuid>(1), "generation": 1, "enabled": true,
        "mac": format!("fa:16:3e:00:00:{number:02x}"), "dns_name": "", "addresses": [], "dhcp_options": [],
        "wiring": {"driver": "linux_bridge", "segment": {"type": "local"}},
        "owner": {"type": "guest", "device_id": "", "project_id": ""}, "filter": filter,
    });
    Item::Port(serde_json::from_value(port).unwrap())
}

/// Port 1 is in a group that lets in its own members. Port 2 has no port security.
fn plan(members: &[&str]) -> Plan {
    let mut plan = Plan::default();
    plan.put(port(1, Some(&[7])));
    plan.put(port(2, None));
    let (direction, remote) = (Direction::Ingress, Remote::Group(id(7)));
    let rule = Traffic { direction, ip_version: IpVersion::V4, protocol: Protocol::Any, remote };
    plan.put(Item::Group(Group { id: id(7), stateful: true, rules: [rule].into() }));
    plan.put(Item::Addresses(Addresses {
        id: id(7),
        prefixes: members.iter().map(|it| it.parse().unwrap()).collect(),
    }));
    plan
}

fn switches(plan: &Plan) -> [Switch<'_>; 1] {
    [Switch {
        name: "brq00000001-00",
        sealed: true,
        uplinks: Vec::new(),
        tunnelled: false,
        ports: plan.ports.values().collect(),
    }]
}

#[test]
fn a_new_member_is_one_element_and_no_change_is_no_script() {
    let mut planner = Planner::new([]);
    let [before, after] =
        [&["10.0.0.1/32", "10.1.0.0/16"][..], &["10.0.0.1/32", "10.0.0.2/32", "10.1.0.0/16"]]
            .map(plan)
            .map(|plan| planner.parts(&plan, &switches(&plan), Tracking::Bridge));
    assert_eq!(
        Schedule::new(&before, &after, &BTreeMap::new(), 1).now.script(Tracking::Bridge),
        "add element bridge baryon hosts4_00000007-0000-0000-0000-000000000000 { 10.0.0.2 }\n"
    );
    assert_eq!(Schedule::new(&after, &after, &BTreeMap::new(), 1).now.script(Tracking::Bridge), "");
}

#[test]
fn without_connection_tracking_only_filtered_ports_are_refused() {
    let plan = plan(&[]);
    let parts = Planner::new([]).parts(&plan, &switches(&plan), Tracking::Unavailable);
    assert_eq!([1, 2].map(|port| parts::protect(&parts, &plan.ports[&id(port)])), [false, true]);
    assert!(!parts::render(parts.values(), Tracking::Unavailable).script_from_scratch().contains("ct "));
}

#[test]
fn a_bridge_gets_back_the_zone_that_it_had() {
    let plan = plan(&[]);
    let parts = Planner::new([("br-ex".into(), 9), ("brq00000001-00".into(), 77)]).parts(
        &plan,
        &switches(&plan),
        Tracking::Netfilter,
    );
    assert!(parts.values().any(|part| *part == Part::Zone("brq00000001-00".into(), 77)));
}

/// Group `number` lets in the members of these groups.
fn group(number: u32, remotes: &[u32]) -> Item {
    let rule = |&remote| Traffic {
        direction: Direction::Ingress,
        ip_version: IpVersion::V4,
        protocol: Protocol::Any,
        remote: Remote::Group(id(remote)),
    };
    Item::Group(Group { id: id(number), stateful: true, rules: remotes.iter().map(rule).collect() })
}

fn members(group: u32, count: u32) -> Item {
    let prefixes = (0..count).map(|number| std::net::IpAddr::from(number.to_be_bytes()).into()).collect();
    Item::Addresses(Addresses { id: id(group), prefixes })
}

fn link(port: u32) -> Key {
    Key::Link(id::<PortId>(port).tap_name())
}

fn busy_with(running: &[Change]) -> BTreeMap<Key, Vec<Key>> {
    running.iter().flat_map(|change| &change.new).map(|(key, part)| (key.clone(), part.needs())).collect()
}

#[test]
fn a_large_group_holds_up_only_its_own_ports() {
    let (mut plan, mut planner, mut installed) = (plan(&[]), Planner::new([]), Parts::new());
    [group(8, &[7, 8]), members(8, 1000), port(3, Some(&[7, 8]))].into_iter().for_each(|item| plan.put(item));
    let first = Schedule::new(
        &installed,
        &planner.parts(&plan, &switches(&plan), Tracking::Bridge),
        &BTreeMap::new(),
        4,
    );
    assert_eq!([1, 2, 3].map(|port| first.now.new.contains_key(&link(port))), [true, true, false]);
    assert!(first.background[0].new.contains_key(&link(3)));
    first.now.apply_to(&mut installed);

    // Port 4 changes the members of a group that the large change refers to as well.
    [port(4, Some(&[7])), members(7, 1), port(5, Some(&[7, 8]))].into_iter().for_each(|item| plan.put(item));
    let wanted = planner.parts(&plan, &switches(&plan), Tracking::Bridge);
    let second = Schedule::new(&installed, &wanted, &busy_with(&first.background), 3);
    assert_eq!(Vec::from_iter(second.now.new.into_keys()), [Key::Members(id(7), IpVersion::V4), link(4)]);
    assert!(
        second.background.is_empty()
            && second.waiting.contains(&link(3))
            && second.waiting.contains(&link(5))
    );
}

#[test]
fn in_whatever_order_changes_end_no_part_lacks_what_it_needs_and_all_get_in() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut plan, mut planner) = (Plan::default(), Planner::new([]));
        let (mut installed, mut wanted, mut running) = (Parts::new(), Parts::new(), Vec::<Change>::new());
        let commit = |change: Change, installed: &mut Parts| {
            let mut keys = change.old.keys().chain(change.new.keys());
            assert!(
                keys.all(|key| installed.get(key) == change.old.get(key)),
                "seed {seed}: {change:?} is stale"
            );
            change.apply_to(installed);
            let needs: BTreeSet<Key> = installed.values().flat_map(Part::needs).collect();
            assert!(needs.iter().all(|need| installed.contains_key(need)), "seed {seed}");
        };
        for step in 0..80 {
            let (number, some) = (random.u32(1..4), Vec::from_iter((1..4).filter(|_| random.bool())));
            match random.u8(..4) {
                _ if step >= 60 => {}
                0 => plan.put(group(number, &some)),
                1 => plan.put(members(number, [0, 1, 300, 600][random.usize(..4)])),
                2 => plan.put(port(number, Some(&some))),
                _ => drop(plan.ports.remove(&id(number))),
            }
            wanted = planner.parts(&plan, &switches(&plan), Tracking::Bridge);
            let Schedule { now, background, waiting } =
                Schedule::new(&installed, &wanted, &busy_with(&running), 2 - running.len());
            commit(now, &mut installed);
            assert!(
                wanted.iter().all(|(key, part)| waiting.contains(key) || installed.get(key) == Some(part))
            );
            running.extend(background);
            if !running.is_empty() && (step >= 60 || random.u8(..4) == 0) {
                commit(running.remove(random.usize(..running.len())), &mut installed);
            }
        }
        assert_eq!(installed, wanted, "seed {seed}");
    }
}
