use baryon_model::{Capability, Software};
use serde_json::{Value, from_value, json};

use crate::host::{Addresses, Amendment, Item, Message, Plan};
use crate::{Announcement, agent, driver};

const FIRST_RELEASE: &str = include_str!("../../baryon/tests/releases/0.1.0/conversations.json");

/// What the first release's agent said, and was told.
fn conversation() -> Value {
    let mut all: Vec<Value> = serde_json::from_str(FIRST_RELEASE).unwrap();
    all.retain(|conversation| conversation["role"] == "agent");
    all.remove(0)
}

fn announced(mut members: Value) -> Result<Software, String> {
    members["versions"] = json!([1]);
    Software::try_from(from_value::<driver::Hello>(members).unwrap().announcement).map_err(|cause| cause.0)
}

#[test]
fn one_who_announces_nothing_is_of_the_first_release() {
    let hello: agent::Hello = from_value(conversation()["hello"].take()).unwrap();
    assert_eq!(Software::try_from(hello.announcement), Ok(Software::first_release()));
    assert_eq!(announced(json!({})), Ok(Software::first_release()));
    assert_eq!(announced(json!(Announcement::from(Software::this_release()))), Ok(Software::this_release()));
}

#[test]
fn a_later_releases_features_are_passed_over() {
    let software = announced(json!({"release": "9.0.0", "features": ["teleport", "egress_limit"]})).unwrap();
    assert_eq!((software.release.major, software.features), (9, [Capability::EgressLimit].into()));
}

#[test]
fn a_release_that_is_no_version_is_refused() {
    for release in ["newest".into(), format!("1.0.0-{}", "a".repeat(64))] {
        assert!(announced(json!({"release": release})).unwrap_err().contains("such as 0.2.0"));
    }
}

/// Adds a member to each object that has fixed ones. The others are maps, or variants named by their only key.
fn add_unknown_members(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(add_unknown_members),
        Value::Object(members) => {
            members
                .iter_mut()
                .filter(|(name, _)| *name != "hosts")
                .for_each(|(_, it)| add_unknown_members(it));
            if members.len() > 1 {
                members.insert("of_a_later_release".into(), true.into());
            }
        }
        _ => {}
    }
}

#[test]
fn members_that_a_reader_does_not_know_are_ignored_at_any_depth() {
    let mut batch = json!({"type": "batch", "revision": 1, "put": conversation()["plan"], "delete": []});
    let plain: Message = from_value(batch.clone()).unwrap();
    assert_eq!(json!(plain), batch, "it is written as it was read");
    add_unknown_members(&mut batch);
    assert_eq!(from_value::<Message>(batch).unwrap(), plain);
}

#[test]
fn an_amendment_turns_the_old_item_into_the_new_one() {
    let item = |prefixes: [&str; 2]| {
        let prefixes = prefixes.map(|prefix| prefix.parse().unwrap()).into();
        Item::Addresses(Addresses { id: Default::default(), prefixes })
    };
    let (old, new) = (item(["10.0.0.1/32", "10.0.0.2/32"]), item(["10.0.0.2/32", "10.0.0.3/32"]));
    let (mut amended, mut fresh) = (Plan::default(), Plan::default());
    amended.put(old.clone());
    amended.put(Item::Amendment(Amendment::between(&old, &new).unwrap()));
    fresh.put(new);
    assert_eq!(amended, fresh);
}
