//! A compiled rule, and its evaluation.

use baryon_model::Text;
use regex_lite::Regex;

use crate::{Credentials, Rule, Target};

#[derive(Debug)]
pub(crate) enum Check {
    Always(bool),
    Not(Box<Check>),
    All(Vec<Check>),
    Any(Vec<Check>),
    Rule(Rule),
    /// `role:admin`
    CallerIs(Attribute, Text),
    /// `project_id:%(network:project_id)s`
    CallerMatchesField(Attribute, Text),
    /// `field:networks:shared=True`
    FieldIs(Text, Text),
    /// `field:port:device_owner=~^network:`
    FieldIsLike(Text, Regex),
}

/// A part of the caller's [`Credentials`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attribute {
    User,
    Project,
    Domain,
    SystemScope,
    Role,
    ServiceRole,
}

impl Attribute {
    fn of(self, caller: &Credentials) -> &[Text] {
        let one = match self {
            Self::Role => return &caller.roles,
            Self::ServiceRole => return &caller.service_roles,
            Self::User => &caller.user_id,
            Self::Project => &caller.project_id,
            Self::Domain => &caller.domain_id,
            Self::SystemScope => &caller.system_scope,
        };
        // A caller with no project must not own the records that have none.
        if one.is_empty() { &[] } else { std::slice::from_ref(one) }
    }
}

impl Check {
    /// `None` if the answer depends on a target, and there is none.
    pub fn decide(&self, rules: &[Check], caller: &Credentials, target: Option<&dyn Target>) -> Option<bool> {
        let decide = |check: &Check| check.decide(rules, caller, target);
        match self {
            Self::Always(answer) => Some(*answer),
            Self::Not(check) => decide(check).map(|answer| !answer),
            Self::All(checks) => short_circuit(false, checks.iter().map(decide)),
            Self::Any(checks) => short_circuit(true, checks.iter().map(decide)),
            Self::Rule(rule) => decide(&rules[rule.0]),
            Self::CallerIs(attribute, value) => Some(attribute.of(caller).contains(value)),
            Self::CallerMatchesField(attribute, field) => short_circuit(
                true,
                attribute.of(caller).iter().map(|value| Some(target?.matches(field, value))),
            ),
            Self::FieldIs(field, value) => Some(target?.matches(field, value)),
            Self::FieldIsLike(field, pattern) => {
                Some(target?.text(field).is_some_and(|text| pattern.is_match(&text)))
            }
        }
    }
}

/// `and` and `or` over three values: one `decisive` answer settles it, whatever is unknown.
fn short_circuit(decisive: bool, answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(!decisive);
    for answer in answers {
        match answer {
            Some(answer) if answer == decisive => return Some(decisive),
            Some(_) => {}
            None => result = None,
        }
    }
    result
}
