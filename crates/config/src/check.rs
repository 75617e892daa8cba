//! Says of each line of an operator's files what Baryon makes of it.

use std::collections::HashSet;
use std::fmt;

use baryon_model::words;

use crate::ini::Entry;
use crate::key::Key;
use crate::reader::Reader;
use crate::{AgentSettings, Error, Place, Result, ServerSettings, Sources, Warning, neutron, stray};

words!(
    /// A command that reads config files.
    Program { Serve = "serve", Agent = "agent" }
);

words!(Verdict {
    Used = "used",
    Overridden = "overridden",
    NotNeeded = "not needed",
    Unsupported = "unsupported",
    Unknown = "unknown",
    Invalid = "invalid",
});

/// Holds no value, unless a parser has refused it. The parsers of secrets quote nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// Absent for a key that must be set, and is not.
    pub place: Option<Place>,
    pub section: String,
    pub key: String,
    pub verdict: Verdict,
    pub reason: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}", self.section.escape_debug(), self.key.escape_debug())?;
        if self.reason.is_empty() { Ok(()) } else { write!(f, ": {}", self.reason) }
    }
}

/// A finding for each key in the files, in their order, and then for each that `programs` miss.
pub fn check(sources: &Sources, programs: &[Program]) -> Result<Vec<Finding>> {
    let files = sources.read()?;
    let trials = Vec::from_iter(programs.iter().map(|program| Trial::run(*program, sources, files.clone())));
    let declared = [ServerSettings::keys(), AgentSettings::keys()].concat();
    let lines = files.iter().flatten().map(|entry| {
        let (verdict, reason) = judge(entry, &trials, &declared);
        let (place, section) = (Some(entry.place.clone()), entry.section.clone());
        Finding { place, section, key: entry.name().into(), verdict, reason }
    });
    Ok(lines.chain(trials.iter().filter_map(|trial| trial.missing.clone())).collect())
}

fn judge(entry: &Entry, trials: &[Trial], declared: &[Key]) -> (Verdict, String) {
    let mut refusals = trials.iter().flat_map(|trial| &trial.refusals);
    if let Some((_, problem)) = refusals.find(|(place, _)| *place == entry.place) {
        return (Verdict::Invalid, problem.clone());
    }
    let is_among = |keys: &[Key]| keys.iter().any(|key| key.answers_to(&entry.section, &entry.key));
    let users = Vec::from_iter(trials.iter().filter(|trial| trial.used.contains(&entry.place)));
    match (users.first(), neutron::lack_in(entry)) {
        (Some(_), Some(lack)) => (Verdict::Unsupported, lack),
        (Some(first), None) => {
            let names = Vec::from_iter(users.iter().map(|trial| trial.program.as_str())).join(" and ");
            let own = first.warnings.iter().filter(|warning| warning.place == entry.place);
            let notes = own.map(|it| it.message.split_once(": ").map_or("", |(_key, note)| note));
            (Verdict::Used, notes.fold(format!("by {names}"), |text, note| text + "; " + note))
        }
        _ if trials.iter().any(|trial| is_among(&trial.keys)) => {
            (Verdict::Overridden, "another line sets this key".into())
        }
        _ if is_among(declared) => (Verdict::NotNeeded, "only the other command reads it".into()),
        _ => stray::judge(entry, declared),
    }
}

/// One command's reading of the files, which goes on past each line that would stop its start.
struct Trial {
    program: Program,
    keys: Vec<Key>,
    used: HashSet<Place>,
    warnings: Vec<Warning>,
    refusals: Vec<(Place, String)>,
    missing: Option<Finding>,
}

impl Trial {
    fn run(program: Program, sources: &Sources, mut files: Vec<Vec<Entry>>) -> Self {
        let (mut refusals, mut damaged_sections) = (Vec::new(), HashSet::new());
        loop {
            let mut reader = Reader::new(sources, files.clone());
            let (keys, outcome) = match program {
                Program::Serve => (ServerSettings::keys(), ServerSettings::read(&mut reader).map(drop)),
                Program::Agent => (AgentSettings::keys(), AgentSettings::read(&mut reader).map(drop)),
            };
            let missing = match outcome {
                Err(Error::Value { place, problem, .. }) => {
                    let refused =
                        files.iter_mut().flat_map(|file| file.extract_if(.., |it| it.place == place));
                    damaged_sections.extend(refused.map(|entry| entry.section));
                    refusals.push((place, problem));
                    continue;
                }
                // Beside a line that was left out, a key may only seem to be missing.
                Err(Error::Unset { section, key, problem }) if !damaged_sections.contains(&section) => {
                    let reason = format!("{problem} (for {program})");
                    Some(Finding { place: None, section, key, verdict: Verdict::Invalid, reason })
                }
                _ => None,
            };
            let (used, warnings) = reader.into_traces();
            return Self { program, keys, used, warnings, refusals, missing };
        }
    }
}
