//! How much of the writer's time one command of a project may take. Everyone's writes wait for it.
//!
//! The transaction counts the [`Work`], so a new kind of record is covered without a word here. A rule that can write
//! many records calls [`check`] as it goes, so that it stops early. Operators, services and the server itself have no
//! budget, and nobody is refused for the records that a command removes.

#[cfg(test)]
mod tests;

use baryon_config::ServerSettings;
use baryon_model::{Kind, Snapshot, Work};

use crate::error::refuse;
use crate::{Context, Result, quota};

/// In the units of [`Work::cost`]: some 40 ms.
pub const MIN_BUDGET: u64 = 4 << 20;

/// Enough to rewrite several times over an ordinary record, which costs about 2 KiB.
const BUDGET_PER_RECORD: u64 = 8 << 10;

/// What a kind without a limit counts as, beyond the records that the project has: the largest bulk request.
const HEADROOM: u64 = 5000;

/// An operator who raises a project's quotas means it to work on that many records at once.
pub fn of(cloud: &Snapshot, settings: &ServerSettings, project: &str) -> u64 {
    // Trunks have no limit by default, and are never more than ports.
    let records = quota::LIMITED.into_iter().filter(|&kind| kind != Kind::Trunk).map(|kind| {
        let limit = quota::limit(cloud, settings, kind, project);
        limit.try_into().unwrap_or(u64::MAX).min(cloud.count(kind, project) + HEADROOM)
    });
    records.map(|records| records * BUDGET_PER_RECORD).fold(MIN_BUDGET, u64::max)
}

/// Fails if the command has written too much.
pub(crate) fn check(cx: &Context) -> Result<()> {
    check_with(cx, Work::default())
}

/// Fails if the command would have written too much after `planned`. A few records can be written whatever their size.
pub(crate) fn check_with(cx: &Context, planned: Work) -> Result<()> {
    let done = cx.work();
    if done.writes + planned.writes <= Work::SMALL {
        return Ok(());
    }
    ensure_within(cx, done.write_cost() + planned.write_cost())
}

/// Fails if a bulk request has taken too long to go on, be it for its searches alone.
pub(crate) fn check_between_items(cx: &Context) -> Result<()> {
    ensure_within(cx, cx.work().cost())
}

fn ensure_within(cx: &Context, cost: u64) -> Result<()> {
    if cost > MIN_BUDGET && !cx.caller.privileged && cost > of(cx, cx.settings, &cx.caller.project) {
        refuse!(
            Conflict "RequestTooExpensive",
            "This request is more work than the project may ask for at once. Split it, make the records that it \
             changes fewer or smaller, or have an operator send it."
        );
    }
    Ok(())
}
