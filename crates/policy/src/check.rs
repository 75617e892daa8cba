//! A compiled rule, and its evaluation.

use std::borrow::Cow;

use baryon_model::Text;
use regex_lite::Regex;

use crate::{Credentials, Rule, Target};

#[derive(Debug)]
pub(crate) enum Check {
    Always(bool),
    /// Neither true nor false, so that a `not` before it allows nothing either.
    Undecided,
    Not(Box<Check>),
    All(Vec<Check>),
    Any(Vec<Check>),
    Rule(Rule),
    /// `is_admin:True`, whose rule has the caller for its target.
    OfCaller(Box<Check>),
    /// `role:admin`
    CallerIs(Attribute, Text),
    /// `service_user_id:None`
    CallerLacks(Attribute),
    /// `project_id:%(network:project_id)s`
    CallerMatchesField(Attribute, Text),
    /// `field:networks:shared=True`
    FieldIs(Text, Text),
    /// `field:port:device_owner=~^network:`
    FieldIsLike(Text, Regex),
}

/// Something that oslo.context knows of the caller, or of the service that acts for it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Attribute {
    pub part: Part,
    is_of_service: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Part {
    Role,
    IsAdminProject,
    Text(fn(&Credentials) -> &Text),
}

static TRUE: [Text; 1] = [Text::const_new("True")];
static FALSE: [Text; 1] = [Text::const_new("False")];

impl Attribute {
    pub fn named(name: &str) -> Option<Self> {
        let of_service = name.strip_prefix("service_");
        let part = match (of_service.unwrap_or(name), of_service) {
            ("roles", _) | ("role", None) => Part::Role,
            ("user_id", _) | ("user", None) => Part::Text(|it| &it.user_id),
            ("user_domain_id", _) | ("user_domain", None) => Part::Text(|it| &it.user_domain_id),
            ("project_id", _) | ("tenant_id" | "tenant", None) => Part::Text(|it| &it.project_id),
            ("project_domain_id", _) | ("project_domain", None) => Part::Text(|it| &it.project_domain_id),
            ("user_name", None) => Part::Text(|it| &it.user_name),
            ("project_name" | "tenant_name", None) => Part::Text(|it| &it.project_name),
            ("domain_id" | "domain", None) => Part::Text(|it| &it.domain_id),
            ("system_scope", None) => Part::Text(|it| &it.system_scope),
            ("is_admin_project", None) => Part::IsAdminProject,
            _ => return None,
        };
        Some(Self { part, is_of_service: of_service.is_some() })
    }

    fn of(self, caller: &Credentials) -> &[Text] {
        let Some(holder) = (if self.is_of_service { caller.service.as_deref() } else { Some(caller) }) else {
            return &[];
        };
        match self.part {
            Part::Role => &holder.roles,
            Part::IsAdminProject if holder.is_outside_admin_project => &FALSE,
            Part::IsAdminProject => &TRUE,
            // A caller with no project must not own the records that have none.
            Part::Text(read) if read(holder).is_empty() => &[],
            Part::Text(read) => std::slice::from_ref(read(holder)),
        }
    }
}

impl Target for Credentials {
    fn matches(&self, field: &str, value: &str) -> bool {
        self.text(field).is_some_and(|text| text == value)
    }

    fn text(&self, field: &str) -> Option<Cow<'_, str>> {
        Some(Attribute::named(field)?.of(self).first()?.as_str().into())
    }
}

impl Check {
    /// `None` if the answer depends on a target, and there is none.
    pub fn decide(&self, rules: &[Check], caller: &Credentials, target: Option<&dyn Target>) -> Option<bool> {
        let decide = |check: &Check| check.decide(rules, caller, target);
        match self {
            Self::Always(answer) => Some(*answer),
            Self::Undecided => None,
            Self::Not(check) => decide(check).map(|answer| !answer),
            Self::All(checks) => short_circuit(false, checks.iter().map(decide)),
            Self::Any(checks) => short_circuit(true, checks.iter().map(decide)),
            Self::Rule(rule) => decide(&rules[rule.0]),
            Self::OfCaller(check) => check.decide(rules, caller, Some(caller)),
            Self::CallerIs(attribute, value) => Some(attribute.of(caller).contains(value)),
            Self::CallerLacks(attribute) => Some(attribute.of(caller).is_empty()),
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
