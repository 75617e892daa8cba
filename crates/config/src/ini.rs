//! The syntax of one file, in oslo.config's dialect.

use std::path::Path;
use std::sync::Arc;

use crate::{Error, Place, Result};

pub(crate) const COMMENT_IN_VALUE: &str =
    "what looks like a comment is part of the value: put comments on lines of their own";

/// One `key = value`, before `$name` is substituted.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub section: String,
    pub key: String,
    pub value: String,
    pub place: Place,
}

impl Entry {
    /// The key, for a message. Where the `=` was forgotten, the rest may be a part of a password.
    pub fn name(&self) -> &str {
        self.key.split_whitespace().next().unwrap_or_default()
    }

    pub fn refuse(&self, problem: String) -> Error {
        Error::Value { place: self.place.clone(), key: self.key.clone(), problem }
    }
}

pub(crate) fn parse(file: &Path, bytes: &[u8]) -> Result<Vec<Entry>> {
    let file: Arc<Path> = file.into();
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut parser = Parser::default();
    for (line, number) in text.split(['\n', '\r']).zip(1..) {
        let place = Place { file: file.clone(), line: number };
        parser.take(line.trim_end(), &place).map_err(|problem| Error::Syntax { place, problem })?;
    }
    Ok(parser.entries)
}

#[derive(Default)]
struct Parser {
    entries: Vec<Entry>,
    section: Option<String>,
    /// Whether an indented line would continue the last entry.
    in_value: bool,
}

impl Parser {
    fn take(&mut self, line: &str, place: &Place) -> Result<(), &'static str> {
        let in_value = std::mem::take(&mut self.in_value);
        if line.is_empty() || line.starts_with(['#', ';']) {
            return Ok(());
        }
        if line.contains([char::REPLACEMENT_CHARACTER, '\0']) {
            return Err("this line is not UTF-8 text: save the file as UTF-8");
        }
        if line.starts_with([' ', '\t']) {
            let entry = self.entries.last_mut().filter(|_| in_value);
            let entry = entry
                .ok_or("an indented line continues a value, and none comes before it: remove the indent")?;
            entry.value.extend(["\n", line.trim_start()]);
        } else if let Some(header) = line.strip_prefix('[') {
            let name = header.strip_suffix(']').filter(|name| !name.is_empty());
            self.section = Some(section_name(name.ok_or("write a section as [name], alone on its line")?));
            return Ok(());
        } else {
            let pair = line.split_once(['=', ':']).filter(|(key, _)| !key.is_empty());
            let (key, value) = pair.ok_or("write this line as key = value, or start it with #")?;
            let section = self.section.clone().ok_or("this key is in no section: put [DEFAULT] above it")?;
            let value = unquote(value.trim()).to_owned();
            self.entries.push(Entry { section, key: key.trim().to_owned(), value, place: place.clone() });
        }
        self.in_value = true;
        Ok(())
    }
}

/// Case does not matter, except that `[default]` is not `[DEFAULT]`.
pub(crate) fn section_name(name: &str) -> String {
    if name == "DEFAULT" { name.to_owned() } else { name.to_lowercase() }
}

pub(crate) fn looks_commented(value: &str) -> bool {
    [" #", " ;", "\t#", "\t;", "\n#", "\n;"].iter().any(|start| value.contains(start))
}

fn unquote(value: &str) -> &str {
    // A lone quote both opens and closes.
    let is_quoted = ['"', '\''].into_iter().any(|quote| value.starts_with(quote) && value.ends_with(quote));
    if is_quoted { value.get(1..value.len() - 1).unwrap_or_default() } else { value }
}
