//! The tables of keys in `docs/configuration.md`.

use crate::key::Key;
use crate::{AgentSettings, ServerSettings};

/// Every key of both commands, as Markdown.
pub fn reference() -> String {
    tables("baryon serve", ServerSettings::keys()) + "\n" + &tables("baryon agent", AgentSettings::keys())
}

fn tables(command: &str, mut keys: Vec<Key>) -> String {
    keys.sort_by_key(|key| key.section);
    let mut text = format!("## Keys of `{command}`\n");
    for section in keys.chunk_by(|a, b| a.section == b.section) {
        text += &format!("\n### `[{}]`\n\n| Key | Default | Meaning |\n|---|---|---|\n", section[0].section);
        text.extend(section.iter().map(row));
    }
    text
}

fn row(key: &Key) -> String {
    let alias = key.alias.map(|alias| format!(", `{alias}`")).unwrap_or_default();
    let is_literal = key.compute.is_none() && !key.default.is_empty();
    let default = if is_literal { format!("`{}`", key.default) } else { key.default.to_owned() };
    format!("| `{}`{alias} | {default} | {} |\n", key.name, key.help.trim())
}
