//! Where rules' texts come from.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use baryon_model::Text;
use serde::Deserialize;
use serde_json::Value;

/// Each rule's text, by name.
pub(crate) type Texts = BTreeMap<Text, String>;

pub(crate) fn defaults() -> Texts {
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

pub(crate) fn overrides(file: &Path) -> Result<Texts, String> {
    let text = fs::read_to_string(file).map_err(|cause| format!("cannot read it: {cause}"))?;
    let text = text.trim_start_matches('\u{feff}');
    // YAML reads a bare ! as a tag on an empty string, and an empty rule allows everyone.
    let has_bare_denial = |line: &&str| line.split('#').next().unwrap_or(line).trim_end().ends_with(": !");
    if let Some(line) = text.lines().find(has_bare_denial) {
        return Err(format!("{line}: put the ! in quotes"));
    }
    // JSON that is indented with tabs is not YAML. A file of comments alone is null.
    let rules: Option<BTreeMap<Text, Value>> = serde_json::from_str(text)
        .or_else(|_| serde_norway::from_str(text))
        .map_err(|cause| format!("{cause}: write each rule as \"name\": \"check\""))?;
    let read = |(name, value)| match rule_text(&value) {
        Some(text) => Ok((name, text)),
        None => Err(format!("{name}: write its check as a string in quotes, such as \"role:admin\"")),
    };
    rules.unwrap_or_default().into_iter().map(read).collect()
}

/// Old files list alternatives, each a list of checks that must all hold.
fn rule_text(value: &Value) -> Option<String> {
    let joined = |items: &[Value], word, text: &dyn Fn(&Value) -> Option<String>| {
        items.iter().map(text).collect::<Option<Vec<_>>>().map(|texts| texts.join(word))
    };
    let check = |value: &Value| value.as_str().map(str::to_owned);
    let alternative = |value: &Value| match value {
        Value::Array(checks) if checks.is_empty() => Some("!".to_owned()),
        Value::Array(checks) => joined(checks, " and ", &check),
        _ => check(value),
    };
    match value {
        Value::Array(alternatives) => joined(alternatives, " or ", &alternative),
        _ => check(value),
    }
}
