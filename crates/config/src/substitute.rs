//! `$name` and `${section.name}` within a value.

/// Replaces each reference by `lookup`'s answer. `$$` and `\$` are a dollar sign, and so is a `$` before no name.
pub(crate) fn substitute<E>(text: &str, lookup: impl Fn(&str) -> Result<String, E>) -> Result<String, E> {
    let text = text.replace("\\$", "$$");
    let mut result = String::new();
    let mut rest = text.as_str();
    while let Some((before, after)) = rest.split_once('$') {
        result += before;
        if let Some((name, after)) = braced(after).or_else(|| leading_name(after)) {
            result += &lookup(name)?;
            rest = after;
        } else {
            result.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    Ok(result + rest)
}

fn braced(text: &str) -> Option<(&str, &str)> {
    let (name, after) = leading_name(text.strip_prefix('{')?)?;
    Some((name, after.strip_prefix('}')?))
}

fn leading_name(text: &str) -> Option<(&str, &str)> {
    let end = text.find(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '.')).unwrap_or(text.len());
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_').then(|| text.split_at(end))
}
