//! What `baryon import` prints, in words or as JSON.

use std::collections::BTreeMap;

use anyhow::Result;
use baryon_explain::doctor::Level;
use baryon_import::Outcome;
use baryon_import::verify::{Comparison, Difference};
use baryon_ovn::{Preview, RowChange};
use itertools::Itertools;
use serde_json::json;

use crate::client::{say, say_json};

pub fn import(outcome: &Outcome, is_stored: bool, as_json: bool) -> Result<()> {
    let Outcome { cloud, changes, findings, fetched } = outcome;
    if as_json {
        let records = BTreeMap::from_iter(cloud.records().map(|record| record.key().0).counts());
        return Ok(say_json(&json!({
            "can_move": outcome.can_move(), "stored": is_stored, "findings": findings,
            "records": records, "fetched": fetched, "changed": changes.len(),
        }))?);
    }
    for finding in findings {
        say(format_args!("{}: {}: {}", finding.level, finding.subject, finding.text))?;
        finding.advice.iter().try_for_each(|advice| say(format_args!("    {advice}")))?;
    }
    let errors = findings.iter().filter(|finding| finding.level == Level::Error).count();
    let size = format!(
        "{} networks, {} ports and {} routers",
        cloud.networks.len(),
        cloud.ports.len(),
        cloud.routers.len()
    );
    Ok(match (errors, is_stored) {
        (0, true) => say(format_args!(
            "Imported {size}: {fetched} records were fetched, and {} changed.",
            changes.len()
        )),
        (0, false) => say(format_args!("The cloud can move, with {size}. Nothing was stored.")),
        _ => say(format_args!("The cloud cannot move, for {errors} reasons. Nothing was stored.")),
    }?)
}

/// An admin's, and perhaps a member's. Returns whether the two APIs agree.
pub fn comparisons(all: &[Comparison], as_json: bool) -> Result<bool> {
    if as_json {
        say_json(&json!({"admin": all.first(), "member": all.get(1)}))?;
    } else {
        for (who, Comparison { records, differences }) in ["an admin", "a member"].iter().zip(all) {
            for Difference { kind, id, attribute, source, baryon } in differences {
                match attribute.as_str() {
                    "" => say(format_args!(
                        "{kind} {id}: only in {}",
                        if source == true { "Neutron" } else { "Baryon" }
                    ))?,
                    _ => say(format_args!(
                        "{kind} {id}: {attribute} is {source} in Neutron, and {baryon} in Baryon"
                    ))?,
                }
            }
            say(format_args!("As {who}: {records} records, with {} differences.", differences.len()))?;
        }
        if all.len() == 1 {
            say("Nothing was compared as a member: that takes --member-cloud.")?;
        }
    }
    Ok(all.iter().all(|comparison| comparison.differences.is_empty()))
}

/// Returns whether a server would make these changes.
pub fn preview(preview: &Preview, as_json: bool) -> Result<bool> {
    if as_json {
        say_json(&json!(preview))?;
        return Ok(preview.refusal.is_none());
    }
    for RowChange { table, row, action, values, effects } in &preview.changes {
        say(format_args!("{action} {table} {row}"))?;
        values.iter().try_for_each(|it| {
            say(format_args!("    {}: {:?} becomes {:?}", it.name, it.before, it.after))
        })?;
        effects.iter().try_for_each(|effect| say(format_args!("    ! {effect}")))?;
    }
    let effects = BTreeMap::from_iter(preview.changes.iter().flat_map(|change| &change.effects).counts());
    let verdict = if effects.is_empty() {
        "None treats traffic differently."
    } else {
        "These treat traffic differently:"
    };
    say(format_args!("{} changes. {verdict}", preview.changes.len()))?;
    effects.iter().try_for_each(|(effect, rows)| say(format_args!("{rows:6} rows: {effect}")))?;
    preview
        .refusal
        .iter()
        .try_for_each(|why| say(format_args!("A server would make none of them: {why}")))?;
    Ok(preview.refusal.is_none())
}
