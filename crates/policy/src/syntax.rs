//! The text of one rule. Where oslo.policy would log a mistake and deny everything, this refuses the file.

use std::iter::{Peekable, repeat_n};

use baryon_model::Text;
use regex_lite::Regex;

use crate::Rule;
use crate::check::{Attribute, Check};

type Result<T> = std::result::Result<T, String>;

const MAX_NESTING: usize = 32;

/// `resolve` finds the rule behind each `rule:name`.
pub(crate) fn parse(text: &str, resolve: &mut dyn FnMut(&str) -> Result<Rule>) -> Result<Check> {
    if text.is_empty() {
        return Ok(Check::Always(true));
    }
    let mut parser = Parser { tokens: text.split_whitespace().flat_map(tokens).peekable(), resolve };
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
    resolve: &'a mut dyn FnMut(&str) -> Result<Rule>,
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
        let is_admin = |parser: &mut Self| (parser.resolve)("context_is_admin").map(Check::Rule);
        match word.split_once(':') {
            None if word == "@" || word == "!" => Ok(Check::Always(word == "@")),
            None => Err(format!("'{word}' is not a check: write one like role:admin or rule:owner")),
            Some(("rule", name)) => (self.resolve)(name).map(Check::Rule),
            Some(("is_admin", "True")) => is_admin(self),
            Some(("is_admin", "False")) => Ok(Check::Not(Box::new(is_admin(self)?))),
            Some(("http" | "https", _)) => Err("checks that call a URL are not supported: use roles".into()),
            Some(("field", test)) => field_check(test),
            Some((left, right)) => comparison(left, right),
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
fn comparison(left: &str, right: &str) -> Result<Check> {
    let field = right.strip_prefix("%(").and_then(|rest| rest.strip_suffix(")s")).map(field_name);
    if field.is_none() && right.contains('%') {
        return Err(format!("write {right} as %(field)s, with nothing around it"));
    }
    if let Some(constant) = constant(left) {
        return Ok(
            field.map_or(Check::Always(constant == right), |field| Check::FieldIs(field, constant.into()))
        );
    }
    let attribute = match left {
        "role" | "roles" => Attribute::Role,
        "service_roles" => Attribute::ServiceRole,
        "user_id" | "user" => Attribute::User,
        "project_id" | "tenant_id" | "tenant" => Attribute::Project,
        "domain_id" | "domain" => Attribute::Domain,
        "system_scope" => Attribute::SystemScope,
        _ => {
            return Err(format!(
                "'{left}' is not known of a caller: use role, service_roles, user_id, project_id or is_admin"
            ));
        }
    };
    Ok(match (field, attribute) {
        (Some(field), _) => Check::CallerMatchesField(attribute, field),
        (None, Attribute::Role | Attribute::ServiceRole) => {
            Check::CallerIs(attribute, right.to_lowercase().into())
        }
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
