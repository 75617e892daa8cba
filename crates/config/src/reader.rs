//! Finds each key's value among the files.

use std::cell::RefCell;
use std::collections::HashSet;

use itertools::Itertools;

use crate::ini::{self, Entry};
use crate::key::Key;
use crate::substitute::substitute;
use crate::value::{Value, items};
use crate::{AgentSettings, Error, Place, Result, ServerSettings, Sources, Verdict, Warning, neutron, stray};

/// How long a chain of `$name` may be. A longer one is a loop.
const MAX_DEPTH: usize = 16;

pub(crate) struct Reader {
    pub sources: Sources,
    files: Vec<Vec<Entry>>,
    /// The keys of both commands, since a host's `neutron.conf` serves both.
    declared: Vec<Key>,
    /// The lines that have counted, by their key or through a `$name`.
    used: RefCell<HashSet<Place>>,
    warnings: Vec<Warning>,
}

impl Reader {
    pub fn new(sources: &Sources, files: Vec<Vec<Entry>>) -> Self {
        let declared = [ServerSettings::keys(), AgentSettings::keys()].concat();
        Self { sources: sources.clone(), files, declared, used: RefCell::default(), warnings: Vec::new() }
    }

    pub fn get<T: Value>(&mut self, key: &Key) -> Result<T> {
        if T::REPEATS {
            return self.gather(key);
        }
        let entry =
            self.winner(key.section, key.name).filter(|entry| !(T::EMPTY_IS_UNSET && entry.value.is_empty()));
        let text = match entry {
            Some(entry) => self.expand(&entry.value, key.section, 0),
            None => self.default_of(key, 0),
        };
        let text = text.and_then(unbroken).map_err(|problem| self.refuse(key.section, key.name, problem))?;
        if ini::looks_commented(&text) {
            self.warn(key.section, key.name, ini::COMMENT_IN_VALUE);
        }
        let text = self.without_skipped_item(key, text);
        T::parse(&text).map_err(|invalid| self.refuse(key.section, key.name, invalid.0))
    }

    /// Adds keys of a section that a file has named.
    pub fn declare(&mut self, keys: Vec<Key>) {
        self.declared.extend(keys);
    }

    pub fn is_set(&self, section: &str, name: &str) -> bool {
        self.winner(section, name).is_some_and(|entry| !entry.value.is_empty())
    }

    /// For a default that follows another key. A fault in that key is reported when it is read itself.
    pub fn text_if_set(&self, section: &str, name: &str) -> Option<String> {
        let entry = self.winner(section, name).filter(|entry| !entry.value.is_empty())?;
        self.expand(&entry.value, section, 0).ok()
    }

    /// An error at the line that sets this key.
    pub fn refuse(&self, section: &str, name: &str, problem: impl Into<String>) -> Error {
        let problem = problem.into();
        match self.winner(section, name) {
            Some(entry) => entry.refuse(problem),
            None => Error::Unset { section: section.into(), key: name.into(), problem },
        }
    }

    /// Refuses the key if its value `is_bad`.
    pub fn refuse_if(&self, is_bad: bool, section: &str, name: &str, problem: &str) -> Result<()> {
        if is_bad { Err(self.refuse(section, name, problem)) } else { Ok(()) }
    }

    /// A warning at the line that sets this key, if one does.
    pub fn warn(&mut self, section: &str, name: &str, message: &str) {
        if let Some(entry) = self.winner(section, name) {
            self.warnings
                .push(Warning { place: entry.place.clone(), message: format!("{}: {message}", entry.key) });
        }
    }

    /// The warnings so far, and one for each key that Baryon does not know or does not obey.
    pub fn into_warnings(mut self) -> Vec<Warning> {
        let (used, mut seen) = (self.used.take(), HashSet::new());
        for entry @ Entry { section, key, place, .. } in self.files.iter().flatten() {
            if self.declaration(section, key).is_some() || used.contains(place) {
                continue;
            }
            let (verdict, reason) = stray::judge(entry, &self.declared);
            if verdict != Verdict::NotNeeded && seen.insert((section, key)) {
                let colon = if reason.is_empty() { "" } else { ": " };
                let message = format!("[{section}] {} is {verdict}{colon}{reason}", entry.name());
                self.warnings.push(Warning { place: place.clone(), message });
            }
        }
        self.warnings
    }

    /// The lines that have been used, and the warnings about them.
    pub fn into_traces(self) -> (HashSet<Place>, Vec<Warning>) {
        (self.used.into_inner(), self.warnings)
    }

    fn declaration(&self, section: &str, name: &str) -> Option<&Key> {
        self.declared.iter().find(|key| key.answers_to(section, name))
    }

    /// The last file wins. Within it a key's name beats its alias, and then the last line wins.
    fn winner(&self, section: &str, name: &str) -> Option<&Entry> {
        let names =
            self.declaration(section, name).map_or([Some(name), None], |key| [Some(key.name), key.alias]);
        let winner = self.files.iter().rev().find_map(|file| {
            let last = |name| file.iter().rfind(|entry| entry.section == section && entry.key == name);
            names.into_iter().flatten().find_map(last)
        })?;
        self.used.borrow_mut().insert(winner.place.clone());
        Some(winner)
    }

    /// Reads a key whose every line counts.
    fn gather<T: Value>(&self, key: &Key) -> Result<T> {
        let mut all =
            T::parse(key.default).map_err(|invalid| self.refuse(key.section, key.name, invalid.0))?;
        for entry in self.files.iter().flatten().filter(|entry| key.answers_to(&entry.section, &entry.key)) {
            self.used.borrow_mut().insert(entry.place.clone());
            self.expand(&entry.value, key.section, 0)
                .and_then(unbroken)
                .and_then(|text| all.add(&text).map_err(|invalid| invalid.0))
                .map_err(|problem| entry.refuse(problem))?;
        }
        Ok(all)
    }

    fn without_skipped_item(&mut self, key: &Key, text: String) -> String {
        let Some(skipped) = key.skipped_item.filter(|skipped| items(&text).any(|item| item == *skipped))
        else {
            return text;
        };
        self.warn(key.section, key.name, &format!("{skipped} is not supported, and is left out"));
        items(&text).filter(|item| *item != skipped).join(",")
    }

    fn default_of(&self, key: &Key, depth: usize) -> Result<String, String> {
        match key.compute {
            Some(compute) => Ok(compute(self)),
            None => self.expand(key.default, key.section, depth),
        }
    }

    /// Replaces each `$name`, looking in `section` and then in `[DEFAULT]`.
    fn expand(&self, text: &str, section: &str, depth: usize) -> Result<String, String> {
        if depth > MAX_DEPTH {
            return Err("its $name refers back to itself".into());
        }
        substitute(text, |reference| {
            let (section, name) = reference.split_once('.').unwrap_or((section, reference));
            let value_in = |section: &str| match self.winner(section, name) {
                Some(entry) => Some(self.expand(&entry.value, section, depth + 1)),
                None => self.declaration(section, name).map(|key| self.default_of(key, depth + 1)),
            };
            let section = ini::section_name(section);
            let mut sections = vec![section.as_str()];
            sections.extend((reference == name).then_some("DEFAULT"));
            // oslo.config does not see a line that is in the wrong section.
            sections.sort_by_key(|section| {
                self.declaration(section, name).is_none() && !neutron::has(section, name)
            });
            sections
                .into_iter()
                .find_map(value_in)
                // The name is not quoted: it is most often the tail of a password.
                .unwrap_or_else(|| Err("the word after $ is not a key: write $$ for a dollar sign".into()))
        })
    }
}

/// Refuses a line break within an item before any parser can quote it, since the next line may set a password.
fn unbroken(text: String) -> Result<String, String> {
    if items(&text).any(|item| item.contains('\n')) {
        return Err(
            "the indented line below is read as part of this value: remove the indent, or add a comma".into(),
        );
    }
    Ok(text)
}
