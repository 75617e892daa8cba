//! Where rules' texts come from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use baryon_model::Text;
use serde::Deserialize;
use serde_json::Value;

use crate::Remark;

/// The operator's policy, as `[oslo_policy]` names it.
#[derive(Debug, Clone)]
pub struct Files {
    pub file: Option<PathBuf>,
    /// Their files come after `file`, sorted by name. A later rule replaces an earlier one.
    pub dirs: Vec<PathBuf>,
    /// Stands in for a `rule:` that is not defined.
    pub default_rule: Text,
}

impl Default for Files {
    fn default() -> Self {
        Self { file: None, dirs: Vec::new(), default_rule: "default".into() }
    }
}

/// One of the operator's rules.
#[derive(Clone)]
pub(crate) struct Override {
    pub text: String,
    /// Where it is written, with no problem yet.
    pub origin: Remark,
}

pub(crate) type Overrides = BTreeMap<Text, Override>;

impl Files {
    pub(crate) fn overrides(&self) -> Result<Overrides, Remark> {
        let mut files = Vec::from_iter(self.file.clone());
        for dir in &self.dirs {
            files.extend(files_in(dir).map_err(|cause| remark(dir, 0, format!("cannot read it: {cause}")))?);
        }
        files.iter().try_fold(Overrides::new(), |mut all, file| {
            all.extend(read(file)?);
            Ok(all)
        })
    }
}

/// oslo.policy reads every file that is not hidden, whatever its extension.
fn files_in(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !name.as_encoded_bytes().starts_with(b".") && !dir.join(name).is_dir());
    names.sort();
    Ok(names.iter().map(|name| dir.join(name)).collect())
}

fn remark(file: &Path, line: usize, problem: String) -> Remark {
    Remark { file: file.into(), line, problem, ..Remark::default() }
}

/// Each rule's text, by name.
pub(crate) fn defaults() -> BTreeMap<Text, String> {
    #[derive(Deserialize)]
    struct Group {
        rules: Vec<Text>,
        check: String,
    }
    let groups: Vec<Group> =
        serde_norway::from_str(include_str!("defaults.yaml")).expect("the defaults are valid");
    let each = |Group { rules, check }| rules.into_iter().map(move |name| (name, check.clone()));
    groups.into_iter().flat_map(each).collect()
}

fn read(file: &Path) -> Result<Overrides, Remark> {
    let text =
        fs::read_to_string(file).map_err(|cause| remark(file, 0, format!("cannot read it: {cause}")))?;
    let text = text.trim_start_matches('\u{feff}');
    // YAML reads a bare ! as a tag on an empty string, and an empty rule allows everyone.
    let has_bare_denial = |line: &str| {
        let before = line.split('#').next().unwrap_or(line).trim_end().strip_suffix('!');
        before.is_some_and(|key| key.ends_with([' ', '\t']) && key.trim_end().ends_with(':'))
    };
    if let Some(index) = text.lines().position(has_bare_denial) {
        return Err(remark(file, index + 1, "put the ! in quotes".into()));
    }
    // JSON that is indented with tabs is not YAML. A file of comments alone is null.
    let rules: Option<BTreeMap<Text, Value>> =
        serde_json::from_str(text).or_else(|_| serde_norway::from_str(text)).map_err(|cause| {
            let line = cause.location().map_or(0, |place| place.line());
            remark(file, line, format!("{cause}: write each rule as \"name\": \"check\""))
        })?;
    let lines: BTreeMap<&str, usize> = text.lines().map(key_of).zip(1..).collect();
    let read = |(name, value): (Text, Value)| {
        let line = lines.get(name.as_str()).copied().unwrap_or(1);
        let origin = Remark { rule: name.clone(), ..remark(file, line, String::new()) };
        match rule_text(&value) {
            Some(text) => Ok((name, Override { text, origin })),
            None => Err(Remark {
                problem: "write its check as a string in quotes, such as \"role:admin\"".into(),
                ..origin
            }),
        }
    };
    rules.unwrap_or_default().into_iter().map(read).collect()
}

/// The name of the rule that a line begins, if it begins one.
fn key_of(line: &str) -> &str {
    let line = line.trim_start_matches([' ', '\t', '{']);
    match line.strip_prefix(['"', '\'']) {
        Some(quoted) => quoted.split(['"', '\'']).next().unwrap_or_default(),
        None => line.split(": ").next().unwrap_or_default().trim_end_matches([':', ' ']),
    }
}

/// Old files list alternatives, each a list of checks that must all hold.
fn rule_text(value: &Value) -> Option<String> {
    let joined = |items: &[Value], word, text: &dyn Fn(&Value) -> Option<String>| {
        items.iter().map(text).collect::<Option<Vec<_>>>().map(|texts| texts.join(word))
    };
    // An item is one check, whatever is in it. Joined as it is, it could become several or none.
    let check = |value: &Value| {
        let is_one_check = |text: &&str| {
            !text.contains(char::is_whitespace) && !text.starts_with('(') && !text.ends_with(')')
        };
        value.as_str().filter(is_one_check).map(|text| if text.is_empty() { "!" } else { text }.to_owned())
    };
    let alternative = |value: &Value| match value {
        Value::Array(checks) if checks.is_empty() => Some("!".to_owned()),
        Value::Array(checks) => joined(checks, " and ", &check),
        _ => check(value),
    };
    match value {
        Value::Array(alternatives) => joined(alternatives, " or ", &alternative),
        _ => value.as_str().map(str::to_owned),
    }
}
