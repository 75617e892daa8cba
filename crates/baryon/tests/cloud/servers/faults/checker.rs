//! Finds what no single, faultless server could have answered.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use serde_json::Value;

use super::client::{Event, Operation, Outcome, PORT_QUOTA};

/// A resource, and a time throughout which it certainly existed.
struct Life<'a> {
    resource: &'a Value,
    from: Instant,
    /// When a client first tried to delete it.
    until: Option<Instant>,
}

impl Life<'_> {
    fn spans(&self, time: Instant) -> bool {
        self.from <= time && self.until.is_none_or(|until| time < until)
    }
}

pub fn violations(history: &[Event]) -> Vec<String> {
    let mut by_resource = BTreeMap::<&str, Vec<&Event>>::new();
    for event in history {
        event.id().inspect(|id| by_resource.entry(id).or_default().push(event));
    }
    let lives = Vec::from_iter(by_resource.values().filter_map(|events| life(events)));

    let mut found = Vec::new();
    found.extend(history.iter().filter_map(odd_status));
    found.extend(by_resource.iter().flat_map(|(id, events)| Some(format!("{id} {}", anachronism(events)?))));
    found.extend(applied_twice(history));
    found.extend(given_twice(&lives));
    found.extend(over_quota(&lives));
    found
}

pub fn summary(history: &[Event]) -> String {
    let count = |test: fn(&Event) -> bool| history.iter().filter(|event| test(event)).count();
    let (writes, refused, unknown) = (
        count(|event| event.is_write() && event.answer().is_some()),
        count(|event| matches!(event.outcome, Outcome::Refused(409))),
        count(|event| matches!(event.outcome, Outcome::Unknown)),
    );
    format!(
        "{} requests, {writes} answered writes, {refused} over quota, {unknown} unanswered",
        history.len()
    )
}

fn life<'a>(events: &[&'a Event]) -> Option<Life<'a>> {
    let first =
        events.iter().filter(|event| event.answer().is_some_and(Value::is_object)).min_by_key(|it| it.end)?;
    let deletions = events.iter().filter(|event| matches!(event.operation, Operation::Delete(_)));
    Some(Life { resource: first.answer()?, from: first.end, until: deletions.map(|event| event.start).min() })
}

fn odd_status(event: &Event) -> Option<String> {
    match (&event.operation, &event.outcome) {
        (Operation::Create, Outcome::Refused(409))
        | (Operation::Show(_) | Operation::Delete(_), Outcome::Refused(404)) => None,
        (operation, Outcome::Refused(status)) => Some(format!("{operation:?} got status {status}")),
        _ => None,
    }
}

/// A lost write or a stale read of one resource.
fn anachronism(events: &[&Event]) -> Option<String> {
    let life = life(events)?;
    let revision = |event: &Event| event.answer()?["revision_number"].as_u64();
    let is_missing = |event: &Event| matches!(event.outcome, Outcome::Refused(404));
    let is_deletion = |event: &Event| matches!(event.operation, Operation::Delete(_));
    let is_rename = |event: &Event| matches!(event.operation, Operation::Rename(_));
    for later in events {
        let could_be_gone =
            events.iter().any(|it| is_deletion(it) && it.start < later.end && it.start != later.start);
        if is_missing(later) && life.from < later.start && !could_be_gone {
            return Some(format!("was missing on server {}, though nobody had deleted it", later.server));
        }
        for earlier in events.iter().filter(|earlier| !std::ptr::eq(**earlier, *later)) {
            let is_before = earlier.end < later.start;
            let saw_it_gone = is_missing(earlier) || (is_deletion(earlier) && earlier.answer().is_some());
            if is_before && saw_it_gone && later.answer().is_some() {
                return Some("came back after its deletion".into());
            }
            let Some((old, new)) = revision(earlier).zip(revision(later)) else { continue };
            if is_before && new < old + u64::from(is_rename(later)) {
                return Some(format!(
                    "was at revision {old}, and then {:?} on server {} gave {new}",
                    later.operation, later.server
                ));
            }
            if old == new && earlier.answer()?["name"] != later.answer()?["name"] {
                return Some(format!("had two names at revision {old}"));
            }
        }
    }
    None
}

/// A write's name on two resources, or at two revisions of a network. A port's revision also follows its status.
fn applied_twice(history: &[Event]) -> Vec<String> {
    let mut places = BTreeMap::<&str, BTreeSet<_>>::new();
    for resource in history.iter().filter_map(Event::answer) {
        let Some(name) = resource["name"].as_str().filter(|name| !name.is_empty()) else { continue };
        let revision = resource["revision_number"].as_u64().filter(|_| resource["mac_address"].is_null());
        places.entry(name).or_default().insert((resource["id"].as_str(), revision));
    }
    places.retain(|_, places| places.len() > 1);
    places.keys().map(|name| format!("the write of {name} was applied twice")).collect()
}

/// The address, the MAC or the segment of a resource.
fn claims(resource: &Value) -> Vec<String> {
    match &resource["mac_address"] {
        Value::Null => {
            vec![format!("{} {}", resource["provider:network_type"], resource["provider:segmentation_id"])]
        }
        mac => vec![mac.to_string(), resource["fixed_ips"][0]["ip_address"].to_string()],
    }
}

fn given_twice(lives: &[Life]) -> BTreeSet<String> {
    let mut holders = BTreeMap::<String, Vec<&Life>>::new();
    for life in lives {
        claims(life.resource).into_iter().for_each(|claim| holders.entry(claim).or_default().push(life));
    }
    let is_shared =
        |lives: &[&Life]| lives.iter().any(|one| lives.iter().filter(|it| it.spans(one.from)).count() > 1);
    let shared = holders.into_iter().filter(|(_, lives)| is_shared(lives));
    shared.map(|(claim, _)| format!("{claim} was given twice")).collect()
}

fn over_quota(lives: &[Life]) -> BTreeSet<String> {
    let ports = Vec::from_iter(lives.iter().filter(|life| life.resource["mac_address"].is_string()));
    let project = |life: &Life| life.resource["project_id"].to_string();
    let fellows =
        |one: &Life| ports.iter().filter(|it| it.spans(one.from) && project(it) == project(one)).count();
    let over = ports.iter().filter(|port| fellows(port) > PORT_QUOTA);
    over.map(|port| format!("the project {} passed its quota", project(port))).collect()
}
