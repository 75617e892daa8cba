use baryon_model::{Direction, IpVersion, Protocol, Remote, Traffic, Uuid};
use baryon_protocol::host::{Addresses, Group, Item};
use serde_json::json;

use super::*;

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
        parts::script(&before, &after, Tracking::Bridge),
        "add element bridge baryon hosts4_00000007-0000-0000-0000-000000000000 { 10.0.0.2 }\n"
    );
    assert_eq!(parts::script(&after, &after, Tracking::Bridge), "");
}

#[test]
fn without_connection_tracking_only_filtered_ports_are_refused() {
    let plan = plan(&[]);
    let parts = Planner::new([]).parts(&plan, &switches(&plan), Tracking::Unavailable);
    let refusal = ("tap00000001-00".into(), Protection::Missing(Tracking::ADVICE.into()));
    assert_eq!(unprotected(&switches(&plan), &parts), [refusal].into());
    assert!(!parts::render(parts.values(), Tracking::Unavailable).script_from_scratch().contains("ct "));
}

#[test]
fn a_bridge_gets_back_the_zone_that_the_kernel_lists() {
    let listing = "table inet baryon {\n\tmap zones {\n\t\ttypeof iifname : ct zone\n\t\t\
                       elements = { \"br-ex\" : 9,\n\t\t\t     \"brq00000001-00\" : 77 }\n\t}\n}\n";
    let plan = plan(&[]);
    let parts = Planner::new(parse_zones(listing)).parts(&plan, &switches(&plan), Tracking::Netfilter);
    assert!(parts.values().any(|part| *part == Part::Zone("brq00000001-00".into(), 77)));
}
