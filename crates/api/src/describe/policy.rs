//! Applies the policy to a resource, down to its attributes.

use std::borrow::Cow;
use std::collections::BTreeSet;

use baryon_model::{Access, Kind, Uuid};
use baryon_policy::{Policy, Rule, Target};
use baryon_rules::Editable;
use compact_str::format_compact;
use serde_json::Value;

use super::{Attribute, Datum, Operation, Resource};
use crate::http::{Fault, Object, Result, View};

/// The rules for reading a resource, which are looked up once.
pub struct ReadRules {
    pub record: Rule,
    /// In the order of the attributes.
    pub attributes: Vec<Option<Rule>>,
}

/// A target that has only an owner.
pub struct Owned<'a>(pub &'a str);

impl Target for Owned<'_> {
    fn matches(&self, field: &str, value: &str) -> bool {
        field == "project_id" && value == self.0
    }

    fn text(&self, _: &str) -> Option<Cow<'_, str>> {
        None
    }
}

/// A record as it is, or as a request wants it.
pub struct Subject<'a, R> {
    resource: &'a Resource<R>,
    view: &'a View,
    record: Option<&'a R>,
    input: Option<&'a Object>,
}

impl<'a, R: Editable> Subject<'a, R> {
    pub fn record(resource: &'a Resource<R>, view: &'a View, record: &'a R) -> Self {
        Self { resource, view, record: Some(record), input: None }
    }

    fn get(&self, name: &str) -> Option<Datum<'a>> {
        match self.input.and_then(|input| input.get(name)) {
            Some(Value::String(text)) => Some(text.as_str().into()),
            Some(Value::Bool(value)) => Some((*value).into()),
            Some(other) => other.as_i64().map(Datum::Int),
            None => Some(self.resource.attribute(name)?.read?(self.view, self.record?)),
        }
    }

    pub fn parent(&self) -> Option<Uuid> {
        match self.get(self.resource.parent.as_ref()?.attribute)? {
            Datum::Id(id) => Some(id),
            Datum::Text(text) => text.parse().ok(),
            _ => None,
        }
    }
}

impl<R: Editable> Target for Subject<'_, R> {
    fn matches(&self, field: &str, value: &str) -> bool {
        let parent = || Some((self.resource.parent.as_ref()?.kind, self.parent()?));
        let datum = match field.split_once(':') {
            None if field == "project_id" && self.record.is_some() => {
                self.record.map(|it| (&it.meta().project).into())
            }
            None => self.get(field),
            Some((_, "project_id")) => {
                parent().and_then(|(kind, id)| self.view.meta(kind, id)).map(|meta| (&meta.project).into())
            }
            Some(("networks", "shared")) if R::KIND != Kind::Network => parent().map(|(_, network)| {
                self.view.rbac_policies.grants(network, Access::Shared, self.view.project()).into()
            }),
            Some((_, name)) => self.get(name),
        };
        datum.is_some_and(|datum| datum.matches(value))
    }

    fn text(&self, field: &str) -> Option<Cow<'_, str>> {
        match self.get(field.split_once(':').map_or(field, |(_, name)| name))? {
            Datum::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl<R: Editable> Resource<R> {
    pub fn look_up_read_rules(&self, policy: &Policy) -> ReadRules {
        let name = format!("get_{}", self.policy_name);
        ReadRules {
            record: policy
                .rule(&name)
                .or_else(|| policy.rule("admin_only"))
                .expect("the defaults have admin_only"),
            attributes: self
                .attributes
                .iter()
                .map(|it| policy.rule(&format!("{name}:{}", it.name)))
                .collect(),
        }
    }

    pub fn read_rules<'a>(&self, view: &'a View) -> &'a ReadRules {
        &view.api.routes.read_rules[self.name]
    }

    pub fn is_readable(&self, view: &View, record: &R) -> bool {
        self.readability(view)(record)
    }

    /// Tells which records the caller may read. What does not depend on the record is decided once.
    pub fn readability<'a>(&'a self, view: &'a View) -> impl Fn(&R) -> bool + 'a {
        let rule = self.read_rules(view).record;
        let verdict = view.api.policy().verdict(rule, &view.credentials);
        move |record| {
            (self.includes)(record)
                && view.sees(record)
                && verdict.unwrap_or_else(|| view.passes(rule, &Subject::record(self, view, record)))
        }
    }

    /// Asks the operation's rule, and those of each attribute that the input sets.
    pub fn authorize_input(
        &self,
        view: &View,
        operation: Operation,
        record: Option<&R>,
        input: &Object,
    ) -> Result<()> {
        self.authorize_action(view, &format_compact!("{operation}_{}", self.policy_name), record, input)
    }

    /// As [`authorize_input`](Self::authorize_input), under any rule. Without a record, it is a creation.
    pub fn authorize_action(
        &self,
        view: &View,
        name: &str,
        record: Option<&R>,
        input: &Object,
    ) -> Result<()> {
        let subject = Subject { resource: self, view, record, input: Some(input) };
        view.authorize(name, &subject)?;
        let check = |name: &str| match view.api.policy().rule(name) {
            Some(rule) if !view.passes(rule, &subject) => Err(Fault::denied(name)),
            _ => Ok(()),
        };
        for (key, value) in input {
            if record.is_none() && self.attribute(key).is_some_and(|it| asks_nothing(it, value)) {
                continue;
            }
            check(&format_compact!("{name}:{key}"))?;
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            for member in
                BTreeSet::from_iter(items.iter().filter_map(Value::as_object).flat_map(Object::keys))
            {
                check(&format_compact!("{name}:{key}:{member}"))?;
            }
        }
        Ok(())
    }
}

fn asks_nothing<R>(attribute: &Attribute<R>, value: &Value) -> bool {
    value.is_null() || attribute.is_off_by_default && *value == false
}
