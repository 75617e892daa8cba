//! The text of one rule. Where oslo.policy would log a mistake and deny everything, this refuses the file.

use std::iter::{Peekable, repeat_n};

use baryon_model::Text;
use regex_lite::Regex;

use crate::check::{Attribute, Check, Part};

type Result<T> = std::result::Result<T, String>;

const MAX_NESTING: usize = 32;

/// What a rule is parsed within.
pub(crate) trait Scope {
    /// What `rule:name` stands for.
    fn rule(&mut self, name: &str) -> Result<Check>;

    fn warn(&mut self, problem: String);
}

pub(crate) fn parse(text: &str, scope: &mut dyn Scope) -> Result<Check> {
    if text.is_empty() {
        return Ok(Check::Always(true));
    }
    let mut parser = Parser { tokens: text.split_whitespace().flat_map(tokens).peekable(), scope };
    let check = parser.any(0)?;
    match parser.tokens.next() {
        None => Ok(check),
        Some(")") => Err("a ) has no ( before it".into()),
        Some(token) => Err(format!("write 'and' or 'or' before {token}")),
    }
}

/// Parentheses count only at a word's ends, so that `%(project_id)s` stays whole.
fn tokens(word: &str) -> impl Iterator<Item = &str> {
    let opened = word.trim_start_matches('(');
    let bare = opened.trim_end_matches(')');
    repeat_n("(", word.len() - opened.len())
        .chain((!bare.is_empty()).then_some(bare))
        .chain(repeat_n(")", opened.len() - bare.len()))
}

struct Parser<'a, Tokens: Iterator> {
    tokens: Peekable<Tokens>,
    scope: &'a mut dyn Scope,
}

impl<'text, Tokens: Iterator<Item = &'text str>> Parser<'_, Tokens> {
    fn takes(&mut self, word: &str) -> bool {
        self.tokens.next_if(|token| token.eq_ignore_ascii_case(word)).is_some()
    }

    fn any(&mut self, depth: usize) -> Result<Check> {
        let mut checks = vec![self.all(depth)?];
        while self.takes("or") {
            checks.push(self.all(depth)?);
        }
        Ok(if checks.len() == 1 { checks.remove(0) } else { Check::Any(checks) })
    }

    fn all(&mut self, depth: usize) -> Result<Check> {
        let mut checks = vec![self.operand(depth)?];
        while self.takes("and") {
            checks.push(self.operand(depth)?);
        }
        Ok(if checks.len() == 1 { checks.remove(0) } else { Check::All(checks) })
    }

    fn operand(&mut self, depth: usize) -> Result<Check> {
        if depth > MAX_NESTING {
            return Err(format!("it nests more than {MAX_NESTING} deep"));
        }
        if self.takes("not") {
            return Ok(Check::Not(Box::new(self.operand(depth + 1)?)));
        }
        if self.takes("(") {
            let check = self.any(depth + 1)?;
            return if self.takes(")") { Ok(check) } else { Err("a ( is not closed".into()) };
        }
        let word = self.tokens.next().ok_or("it ends where a check should follow")?;
        self.simple(word)
    }

    fn simple(&mut self, word: &str) -> Result<Check> {
        match word.split_once(':') {
            None if word == "@" || word == "!" => Ok(Check::Always(word == "@")),
            None => Err(format!("'{word}' is not a check: write one like role:admin or rule:owner")),
            Some(("rule", name)) => self.scope.rule(name),
            Some((flag @ ("is_admin" | "has_global_access"), value @ ("True" | "False"))) => {
                let mut rules = vec![self.scope.rule("context_is_admin")?];
                if flag == "has_global_access" {
                    rules.push(self.scope.rule("context_with_global_access")?);
                }
                Ok(if value == "True" { Check::Any(rules) } else { Check::Not(Box::new(Check::Any(rules))) })
            }
            Some(("http" | "https", _)) => {
                self.scope
                    .warn("no URL is called, so what depends on its answer is denied: use roles".into());
                Ok(Check::Undecided)
            }
            Some(("field", test)) => field_check(test),
            Some((left, right)) => comparison(left, right, self.scope),
        }
    }
}

fn field_check(test: &str) -> Result<Check> {
    let (field, value) = test
        .split_once('=')
        .filter(|(field, _)| field.contains(':'))
        .ok_or_else(|| format!("write field:{test} as field:resource:attribute=value"))?;
    let field = field_name(field);
    if let Some(pattern) = value.strip_prefix('~') {
        let anchored = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})")));
        let pattern = anchored.map_err(|cause| format!("'{pattern}' is not a supported pattern: {cause}"))?;
        return Ok(Check::FieldIsLike(field, pattern));
    }
    let value = ["True", "False"].into_iter().find(|word| word.eq_ignore_ascii_case(value)).unwrap_or(value);
    Ok(Check::FieldIs(field, value.into()))
}

/// The caller's attribute or a constant on the left; the target's field or a constant on the right.
fn comparison(left: &str, right: &str, scope: &mut dyn Scope) -> Result<Check> {
    let field = right.strip_prefix("%(").and_then(|rest| rest.strip_suffix(")s")).map(field_name);
    if field.is_none() && right.contains('%') {
        return Err(format!("write {right} as %(field)s, with nothing around it"));
    }
    if let Some(constant) = constant(left) {
        return Ok(
            field.map_or(Check::Always(constant == right), |field| Check::FieldIs(field, constant.into()))
        );
    }
    let Some(attribute) = Attribute::named(left) else {
        scope.warn(format!("a token has no {left}, so {left}:{right} holds for nobody"));
        return Ok(Check::Always(false));
    };
    Ok(match (field, attribute.part) {
        (Some(field), _) => Check::CallerMatchesField(attribute, field),
        (None, Part::Role) => Check::CallerIs(attribute, right.to_lowercase().into()),
        (None, _) => Check::CallerIs(attribute, right.into()),
    })
}

fn constant(word: &str) -> Option<&str> {
    let inside = |quote| word.strip_prefix(quote)?.strip_suffix(quote);
    let is_bare = matches!(word, "True" | "False") || word.parse::<i64>().is_ok();
    inside('\'').or_else(|| inside('"')).or(is_bare.then_some(word))
}

/// One spelling for each field, so that a target need know no other.
fn field_name(field: &str) -> Text {
    let field = field.replace("tenant_id", "project_id");
    match field.split_once(':') {
        Some((parent, attribute)) if parent.starts_with("ext_parent") => format!("parent:{attribute}").into(),
        _ => field.into(),
    }
}
