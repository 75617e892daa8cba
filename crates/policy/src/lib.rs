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
use std::path::PathBuf;

use baryon_model::Text;

use crate::check::Check;
pub use crate::files::Files;

/// What Keystone, or another way of logging in, says of a caller. What it does not say is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    pub user_id: Text,
    pub user_name: Text,
    pub user_domain_id: Text,
    pub project_id: Text,
    pub project_name: Text,
    pub project_domain_id: Text,
    /// Keystone has an admin project, and this is not it.
    pub is_outside_admin_project: bool,
    /// Set only for a token that is scoped to a domain.
    pub domain_id: Text,
    pub system_scope: Text,
    /// In lower case.
    pub roles: Vec<Text>,
    /// The service that acts for the caller.
    pub service: Option<Box<Credentials>>,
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
/// | `True:%(router:external)s` | `target:router:external`, with the value `True` |
/// | `field:port:device_owner=~^network:` | the text of `port:device_owner` |
pub trait Target {
    /// False for a field that this target does not have. A boolean matches each of its spellings.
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
    warnings: Vec<Remark>,
}

impl Policy {
    /// Neutron's defaults, with the rules of the operator's files in place of theirs.
    pub fn new(files: &Files) -> Result<Self, Remark> {
        compile::compile(files.overrides()?, &files.default_rule)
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

    /// What of the operator's rules has no effect, or another than it seems to have.
    pub fn warnings(&self) -> &[Remark] {
        &self.warnings
    }

    fn decide(&self, rule: Rule, caller: &Credentials, target: Option<&dyn Target>) -> Option<bool> {
        if caller.has_foreign_scope() {
            return Some(false);
        }
        self.checks[rule.0].decide(&self.checks, caller, target)
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::new(&Files::default()).expect("the defaults are valid")
    }
}

/// An error or a warning about a policy file.
#[derive(Debug, Clone, Default, thiserror::Error)]
#[error("{}:{line}: {rule}{}{problem}", file.display(), if rule.is_empty() { "" } else { ": " })]
pub struct Remark {
    pub file: PathBuf,
    pub line: usize,
    /// Empty if it is about the whole file.
    pub rule: Text,
    pub problem: String,
    /// The rule is one that nothing asks for: of a feature that Baryon lacks, or misspelt.
    pub is_unused: bool,
}
