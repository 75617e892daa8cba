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

    /// For a check that only Neutron could answer.
    fn undecided(&mut self, cause: &str) -> Check {
        self.warn(format!("{cause}, so what depends on it is denied: use roles"));
        Check::Undecided
    }
}

pub(crate) fn parse(text: &str, scope: &mut dyn Scope) -> Result<Check> {
    if text.is_empty() {
        return Ok(Check::Always(true));
    }
    let mut parser = Parser { tokens: text.split_whitespace().flat_map(tokens).peekable(), scope };
    let check = parser.any(0)?;
    match parser.tokens.next() {
        None => Ok(check),
        Some(")") => Err("a ) has no ( before it: remove it, or add one".into()),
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
            return if self.takes(")") { Ok(check) } else { Err("a ( is not closed: add a )".into()) };
        }
        let word = self.tokens.next().ok_or("it ends where a check should follow")?;
        self.simple(word)
    }

    fn simple(&mut self, word: &str) -> Result<Check> {
        match word.split_once(':') {
            _ if unquoted(word).is_some() => Err(format!("remove the quotes around {word}")),
            None if word == "@" || word == "!" => Ok(Check::Always(word == "@")),
            None => Err(format!("'{word}' is not a check: write one like role:admin or rule:owner")),
            Some(("rule", name)) => self.scope.rule(name),
            Some((flag @ ("is_admin" | "has_global_access"), value @ ("True" | "False"))) => {
                let mut rules = vec![self.scope.rule("context_is_admin")?];
                if flag == "has_global_access" {
                    rules.push(self.scope.rule("context_with_global_access")?);
                }
                let holds = Check::OfCaller(Box::new(Check::Any(rules)));
                Ok(if value == "True" { holds } else { Check::Not(Box::new(holds)) })
            }
            Some(("http" | "https", _)) => Ok(self.scope.undecided("no URL is called")),
            Some(("can_set_project_id", _)) => Ok(self.scope.undecided("can_set_project_id is not known")),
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
    // As in Neutron, it is the target's own attribute, whichever resource is named.
    let field = match field.split_once(':') {
        Some((_, "project_id" | "tenant_id")) => "project_id".into(),
        _ => Text::from(field),
    };
    if let Some(pattern) = value.strip_prefix('~') {
        let anchored = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})")));
        let pattern = anchored.map_err(|cause| format!("'{pattern}' is not a supported pattern: {cause}"))?;
        return Ok(Check::FieldIsLike(field, pattern));
    }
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
    if !is_name(left) {
        return Err(format!(
            "'{left}' is no attribute of a token: write a check like role:admin, or 'text':%(field)s"
        ));
    }
    let Some(attribute) = Attribute::named(left) else {
        scope.warn(format!("a token has no {left}, so {left}:{right} holds for nobody"));
        return Ok(Check::Always(false));
    };
    Ok(match (field, attribute.part) {
        (Some(field), _) => Check::CallerMatchesField(attribute, field),
        (None, Part::Role) => Check::CallerIs(attribute, right.to_lowercase().into()),
        // Python spells an attribute that is not set so.
        (None, Part::Text(_)) if right == "None" => Check::CallerLacks(attribute),
        (None, _) => Check::CallerIs(attribute, right.into()),
    })
}

fn constant(word: &str) -> Option<&str> {
    let is_number = word.parse::<i64>().is_ok_and(|number| number.to_string() == word);
    unquoted(word).or((is_number || matches!(word, "True" | "False")).then_some(word))
}

fn unquoted(word: &str) -> Option<&str> {
    let inside = |quote| word.strip_prefix(quote)?.strip_suffix(quote);
    inside('\'').or_else(|| inside('"'))
}

/// oslo.policy gives any other word to Python, which takes it for a value or fails.
fn is_name(word: &str) -> bool {
    word != "None"
        && word.starts_with(|it: char| it.is_ascii_alphabetic())
        && word.chars().all(|it| it.is_ascii_alphanumeric() || it == '_' || it == '.')
}

/// One spelling for each `%(field)s`, so that a target need know no other.
fn field_name(field: &str) -> Text {
    let field = field.replace("tenant_id", "project_id");
    match field.split_once(':') {
        None if field == "network_project_id" => "network:project_id".into(),
        Some((parent, attribute)) if parent.starts_with("ext_parent") => format!("parent:{attribute}").into(),
        None | Some((_, "project_id")) => field.into(),
        Some(_) => format!("target:{field}").into(),
    }
}
