//! Reads a running Neutron through its API, and turns what it has into Baryon's records. It only ever sends `GET`.
//!
//! ```text
//! source ─▶ read ─▶ convert ─▶ link ─▶ review ─▶ the changes to store
//!            │      one record  records that     what cannot move,
//!            │      at a time   name each other  and what is untidy
//!            └ only what an earlier import lacks, by revision number
//! ```
//!
//! The rules for new requests do not apply: a real cloud holds records that today's Neutron would refuse too.

mod collection;
mod convert;
mod draft;
mod link;
mod raw;
mod read;
mod review;
mod source;
pub mod verify;

use baryon_config::ServerSettings;
use baryon_explain::doctor::{Finding, Level};
use baryon_model::{Change, ImportStage, Snapshot, Timestamp};
use baryon_rules::binding::has_ovn;
pub use source::Source;

use crate::draft::Draft;

/// How often a source that keeps changing is read.
const MAX_ROUNDS: usize = 3;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Source(#[from] baryon_openstack::Error),
    #[error("{0} gave no list: is it the network API?")]
    NoList(String),
    #[error("OVN: {0}")]
    Ovn(#[from] baryon_ovn::Error),
    #[error("the store holds {0}: import into an empty one")]
    Occupied(&'static str),
    #[error("the source's {0} keep changing while they are read, so it is not frozen")]
    Unfrozen(String),
}

pub struct Options {
    /// The source must hold still, and a server may then act on the records.
    pub is_final: bool,
    /// The attributes and collections that the operator has chosen to lose.
    pub without: Vec<String>,
    pub now: Timestamp,
}

pub struct Outcome {
    pub cloud: Snapshot,
    /// From the earlier snapshot to that.
    pub changes: Vec<Change>,
    /// An error keeps the cloud from moving.
    pub findings: Vec<Finding>,
    /// How many records were fetched whole.
    pub fetched: usize,
}

impl Outcome {
    pub fn can_move(&self) -> bool {
        !has_errors(&self.findings)
    }
}

/// `earlier` is what the store holds.
pub async fn import(
    source: &Source,
    settings: &ServerSettings,
    earlier: Snapshot,
    options: &Options,
) -> Result<Outcome> {
    let mut draft = Draft::over(earlier, settings, options)?;
    for round in 1..=MAX_ROUNDS {
        draft.is_lenient = round == MAX_ROUNDS && !options.is_final;
        if has_ovn(settings) {
            draft.round.ovn = baryon_ovn::survey(&settings.ovn).await?;
        }
        let versions = read::all(source, &mut draft).await?;
        link::all(&mut draft);
        review::filtering(source, &mut draft);
        let is_damaged = review::all(&mut draft);
        let changed = read::changed_since(source, &versions).await?.join(", ");
        let needs_quiet = options.is_final || has_errors(&draft.round.findings);
        match (changed.is_empty(), round == MAX_ROUNDS) {
            // Something has changed without its revision number.
            (true, false) if is_damaged && draft.distrust_earlier() => {}
            (true, _) => break,
            (false, true) if options.is_final => return Err(Error::Unfrozen(changed)),
            (false, false) if needs_quiet => tracing::info!("its {changed} have changed meanwhile"),
            (false, _) => {
                let advice = "That will do for a rehearsal.";
                draft.warn("the source", format!("Its {changed} changed while they were read."), advice);
                break;
            }
        }
        draft.begin_round();
    }
    let stage = if options.is_final { ImportStage::Final } else { ImportStage::Rehearsal };
    Ok(draft.finish(source, stage))
}

fn has_errors(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.level == Level::Error)
}
