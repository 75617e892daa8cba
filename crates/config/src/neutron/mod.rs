//! What becomes of a key that is Neutron's and not Baryon's.

mod keys;

use keys::{NOT_NEEDED, Row, UNSUPPORTED};

use crate::Verdict;
use crate::ini::{COMMENT_IN_VALUE, Entry, looks_commented};
use crate::value::{Value, items};

/// Neutron's mechanism drivers that Baryon would take for external ones.
const LACKING_DRIVERS: [&str; 2] = ["openvswitch", "macvtap"];

/// The verdict and its reason, if the key is Neutron's.
pub(crate) fn judge(entry: &Entry) -> Option<(Verdict, String)> {
    let Some((harmless, reason)) = look_up(UNSUPPORTED, &entry.section, &entry.key) else {
        return look_up(NOT_NEEDED, &entry.section, &entry.key)
            .map(|(_, reason)| (Verdict::NotNeeded, reason.into()));
    };
    let is_harmless = |item: &&str| harmless.split('|').any(|known| means_the_same(known, item));
    let requested = Vec::from_iter(items(&entry.value).filter(|item| !is_harmless(item)));
    // Only a choice from a known list is quoted. Any other value may be a secret.
    let is_quotable = harmless.contains('|') && requested.iter().all(|item| is_word(item));
    Some(match requested[..] {
        [] => (Verdict::NotNeeded, "with this value it asks for nothing more".into()),
        _ if looks_commented(&entry.value) => (Verdict::Unsupported, COMMENT_IN_VALUE.into()),
        _ if is_quotable => (Verdict::Unsupported, format!("no {}; {reason}", requested.join(", no "))),
        _ => (Verdict::Unsupported, reason.into()),
    })
}

pub(crate) fn has(section: &str, name: &str) -> bool {
    [UNSUPPORTED, NOT_NEEDED].iter().any(|table| look_up(table, section, name).is_some())
}

/// What a key that Baryon does read asks for in vain, if anything.
pub(crate) fn lack_in(entry: &Entry) -> Option<String> {
    let lists_drivers = entry.section == "ml2" && entry.key == "mechanism_drivers";
    let driver = items(&entry.value).find(|item| lists_drivers && LACKING_DRIVERS.contains(item))?;
    Some(format!(
        "{driver} is not built in, and binds nothing unless you run an external driver of that name"
    ))
}

/// Each section and key that the tables spell out.
pub(crate) fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
    let pairs = UNSUPPORTED.iter().chain(NOT_NEEDED).flat_map(|(sections, keys, _)| {
        sections.split(' ').flat_map(|section| keys.split(' ').map(move |key| (section, parts(key).0)))
    });
    pairs.filter(|(section, key)| !section.ends_with('*') && !key.ends_with('*'))
}

/// The key's harmless values, and its row's reason.
fn look_up(table: &[Row], section: &str, name: &str) -> Option<(&'static str, &'static str)> {
    let mut rows = table.iter().filter(|(sections, ..)| sections.split(' ').any(|it| fits(it, section)));
    rows.find_map(|(_, keys, reason)| {
        keys.split(' ').map(parts).find(|(key, _)| fits(key, name)).map(|(_, values)| (values, *reason))
    })
}

fn parts(key: &str) -> (&str, &str) {
    key.split_once('=').unwrap_or((key, ""))
}

fn fits(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

fn means_the_same(known: &str, given: &str) -> bool {
    match known.parse::<bool>() {
        Ok(flag) => <bool as Value>::parse(given).is_ok_and(|given| given == flag),
        Err(_) => known.eq_ignore_ascii_case(given),
    }
}

fn is_word(text: &str) -> bool {
    text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.".contains(letter))
}
