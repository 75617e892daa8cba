//! What the operator is told about a line that neither command reads.

use strsim::osa_distance;

use crate::ini::Entry;
use crate::key::Key;
use crate::{Verdict, neutron};

/// The verdict, and a reason that may be empty.
pub(crate) fn judge(entry: &Entry, declared: &[Key]) -> (Verdict, String) {
    if entry.name() != entry.key {
        return (Verdict::Unknown, "write this line as key = value".into());
    }
    neutron::judge(entry).unwrap_or_else(|| {
        let hint = likely_meant(entry, declared).map(|(section, key)| format!("is it [{section}] {key}?"));
        (Verdict::Unknown, hint.unwrap_or_default())
    })
}

/// The nearest key in spelling, or else one of Baryon's with this very name in another section.
fn likely_meant(entry: &Entry, declared: &[Key]) -> Option<(&'static str, &'static str)> {
    let (section, name) = (entry.section.trim().to_lowercase(), entry.key.to_lowercase());
    let own = || {
        declared
            .iter()
            .flat_map(|key| [Some(key.name), key.alias].into_iter().flatten().map(|it| (key.section, it)))
    };
    let near = own().chain(neutron::names()).filter_map(|known| {
        Some((typos(known.1, &name)? + typos(&known.0.to_lowercase(), &section)?, known))
    });
    let nearest = near.min_by_key(|(count, _)| *count).map(|(_, known)| known);
    nearest.or_else(|| own().find(|(_, known)| *known == name))
}

/// How many typos turn one into the other, if they are few for its length.
fn typos(known: &str, given: &str) -> Option<usize> {
    let max = if known.len() < 10 { 1 } else { 2 };
    (known.len().abs_diff(given.len()) <= max).then(|| osa_distance(known, given)).filter(|it| *it <= max)
}
