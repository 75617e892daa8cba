//! Finds each key's value among the files.

use std::collections::HashSet;

use crate::ini::{self, Entry};
use crate::key::Key;
use crate::substitute::substitute;
use crate::value::{Value, items};
use crate::{AgentSettings, Error, Result, ServerSettings, Sources, Warning};

/// How long a chain of `$name` may be. A longer one is a loop.
const MAX_DEPTH: usize = 16;

pub(crate) struct Reader {
    pub sources: Sources,
    files: Vec<Vec<Entry>>,
    /// The keys of both commands, since a host's `neutron.conf` serves both.
    declared: Vec<Key>,
    warnings: Vec<Warning>,
}

impl Reader {
    pub fn open(sources: &Sources) -> Result<Self> {
        let declared = [ServerSettings::keys(), AgentSettings::keys()].concat();
        Ok(Self { sources: sources.clone(), files: sources.read()?, declared, warnings: Vec::new() })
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
        let text = text.map_err(|problem| self.refuse(key.section, key.name, problem))?;
        if items(&text).any(|item| item.contains('\n')) {
            // Refused before any parser can quote it, since that line may set a password.
            let problem =
                "the indented line below is read as part of this value: remove the indent, or add a comma";
            return Err(self.refuse(key.section, key.name, problem));
        }
        if text.contains(" #") || text.contains(" ;") {
            let message =
                "what looks like a comment is part of the value: put comments on lines of their own";
            self.warn(key.section, key.name, message);
        }
        let text = self.without_skipped_item(key, text);
        T::parse(&text).map_err(|invalid| self.refuse(key.section, key.name, invalid.0))
    }

    pub fn is_set(&self, section: &str, name: &str) -> bool {
        self.winner(section, name).is_some_and(|entry| !entry.value.is_empty())
    }

    /// An error at the line that sets this key.
    pub fn refuse(&self, section: &str, name: &str, problem: impl Into<String>) -> Error {
        let problem = problem.into();
        match self.winner(section, name) {
            Some(entry) => Error::Value { place: entry.place.clone(), key: entry.key.clone(), problem },
            None => Error::Unset { section: section.into(), key: name.into(), problem },
        }
    }

    /// A warning at the line that sets this key, if one does.
    pub fn warn(&mut self, section: &str, name: &str, message: &str) {
        if let Some(entry) = self.winner(section, name) {
            self.warnings
                .push(Warning { place: entry.place.clone(), message: format!("{}: {message}", entry.key) });
        }
    }

    /// The warnings so far, and one for each key that means nothing to Baryon.
    pub fn into_warnings(mut self) -> Vec<Warning> {
        let mut seen = HashSet::new();
        for Entry { section, key, place, .. } in self.files.iter().flatten() {
            if self.declaration(section, key).is_none() && seen.insert((section, key)) {
                let hint = self
                    .likely_meant(section, key)
                    .map(|key| format!("; is it [{}] {}?", key.section, key.name));
                let message =
                    format!("[{section}] {key} has no meaning in Baryon{}", hint.unwrap_or_default());
                self.warnings.push(Warning { place: place.clone(), message });
            }
        }
        self.warnings
    }

    fn declaration(&self, section: &str, name: &str) -> Option<&Key> {
        self.declared.iter().find(|key| key.answers_to(section, name))
    }

    fn likely_meant(&self, section: &str, name: &str) -> Option<&Key> {
        let (section, name) = (section.to_lowercase(), name.to_lowercase());
        self.declared.iter().filter(|key| key.name.len().abs_diff(name.len()) <= 1).find(|key| {
            let distance = strsim::osa_distance(&key.section.to_lowercase(), section.trim())
                + strsim::osa_distance(key.name, &name);
            distance <= 1
        })
    }

    /// The last file wins. Within it a key's name beats its alias, and then the last line wins.
    fn winner(&self, section: &str, name: &str) -> Option<&Entry> {
        let names =
            self.declaration(section, name).map_or([Some(name), None], |key| [Some(key.name), key.alias]);
        self.files.iter().rev().find_map(|file| {
            let last = |name| file.iter().rfind(|entry| entry.section == section && entry.key == name);
            names.into_iter().flatten().find_map(last)
        })
    }

    /// Reads a key whose every line counts.
    fn gather<T: Value>(&self, key: &Key) -> Result<T> {
        let mut all =
            T::parse(key.default).map_err(|invalid| self.refuse(key.section, key.name, invalid.0))?;
        for entry in self.files.iter().flatten().filter(|entry| key.answers_to(&entry.section, &entry.key)) {
            self.expand(&entry.value, key.section, 0)
                .and_then(|text| all.add(&text).map_err(|invalid| invalid.0))
                .map_err(|problem| Error::Value {
                    place: entry.place.clone(),
                    key: entry.key.clone(),
                    problem,
                })?;
        }
        Ok(all)
    }

    fn without_skipped_item(&mut self, key: &Key, text: String) -> String {
        let Some(skipped) = key.skipped_item.filter(|skipped| items(&text).any(|item| item == *skipped))
        else {
            return text;
        };
        self.warn(key.section, key.name, &format!("{skipped} is not supported, and is left out"));
        items(&text).filter(|item| *item != skipped).collect::<Vec<_>>().join(",")
    }

    fn default_of(&self, key: &Key, depth: usize) -> std::result::Result<String, String> {
        match key.compute {
            Some(compute) => Ok(compute(self)),
            None => self.expand(key.default, key.section, depth),
        }
    }

    /// Replaces each `$name`, looking in `section` and then in `[DEFAULT]`.
    fn expand(&self, text: &str, section: &str, depth: usize) -> std::result::Result<String, String> {
        if depth > MAX_DEPTH {
            return Err("its $name refers back to itself".into());
        }
        substitute(text, |reference| {
            let (section, name) = reference.split_once('.').unwrap_or((section, reference));
            let value_in = |section: &str| match self.winner(section, name) {
                Some(entry) => Some(self.expand(&entry.value, section, depth + 1)),
                None => self.declaration(section, name).map(|key| self.default_of(key, depth + 1)),
            };
            value_in(&ini::section_name(section))
                .or_else(|| if reference == name { value_in("DEFAULT") } else { None })
                // The name is not quoted: it is most often the tail of a password.
                .unwrap_or_else(|| Err("the word after $ is not a key: write $$ for a dollar sign".into()))
        })
    }
}
