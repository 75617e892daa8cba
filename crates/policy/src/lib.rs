//! Who may do what: oslo.policy's language, with Neutron's rule names and defaults.
//!
//! Rules are compiled at start-up, so that a mistake in the operator's file stops the server there, and a
//! check is a walk over a small tree that allocates nothing.

mod check;
mod compile;
mod files;
mod syntax;

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use baryon_model::Text;

use crate::check::Check;

/// What Keystone, or another way of logging in, says of a caller. What it does not say is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    pub user_id: Text,
    pub project_id: Text,
    /// Set only for a token that is scoped to a domain.
    pub domain_id: Text,
    pub system_scope: Text,
    /// In lower case.
    pub roles: Vec<Text>,
    /// The roles of the service that acts for the caller, in lower case.
    pub service_roles: Vec<Text>,
}

impl Credentials {
    /// Neutron's rules are all for projects: the admin of a domain is no admin of the network.
    fn has_foreign_scope(&self) -> bool {
        self.project_id.is_empty() && !(self.domain_id.is_empty() && self.system_scope.is_empty())
    }
}

/// The resource that a request is about.
///
/// | A rule says | The target is asked for |
/// |---|---|
/// | `project_id:%(project_id)s`, or `tenant_id` | `project_id` |
/// | `project_id:%(network:project_id)s` | `network:project_id` |
/// | `project_id:%(ext_parent:project_id)s` | `parent:project_id` |
/// | `field:networks:shared=True` | `networks:shared`, with the value `True` |
/// | `field:port:device_owner=~^network:` | the text of `port:device_owner` |
pub trait Target {
    /// False for a field that this target does not have.
    fn matches(&self, field: &str, value: &str) -> bool;

    fn text(&self, field: &str) -> Option<Cow<'_, str>>;
}

/// A handle to one rule of the [`Policy`] that gave it out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Rule(usize);

#[derive(Debug)]
pub struct Policy {
    rules: HashMap<Text, Rule>,
    checks: Vec<Check>,
    unused: Vec<Text>,
}

impl Policy {
    /// Neutron's defaults, with the rules of a `policy.yaml` or `policy.json` in place of theirs.
    pub fn new(override_file: Option<&Path>) -> Result<Self> {
        let Some(file) = override_file else {
            let policy = compile::compile(files::defaults(), Default::default());
            return Ok(policy.expect("the defaults are valid"));
        };
        files::overrides(file)
            .and_then(|overrides| compile::compile(files::defaults(), overrides))
            .map_err(|problem| Error { file: file.to_owned(), problem })
    }

    pub fn rule(&self, name: &str) -> Option<Rule> {
        self.rules.get(name).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rules.keys().map(Text::as_str)
    }

    pub fn allows(&self, rule: Rule, caller: &Credentials, target: &dyn Target) -> bool {
        self.decide(rule, caller, Some(target)) == Some(true)
    }

    /// The answer for every target, if the target cannot matter.
    pub fn verdict(&self, rule: Rule, caller: &Credentials) -> Option<bool> {
        self.decide(rule, caller, None)
    }

    /// The operator's rules that nothing refers to: those of other Neutron features, or misspelt ones.
    pub fn unused_overrides(&self) -> &[Text] {
        &self.unused
    }

    fn decide(&self, rule: Rule, caller: &Credentials, target: Option<&dyn Target>) -> Option<bool> {
        if caller.has_foreign_scope() {
            return Some(false);
        }
        self.checks[rule.0].decide(&self.checks, caller, target)
    }
}

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", file.display())]
pub struct Error {
    file: PathBuf,
    problem: String,
}
