//! Links rules to each other.

use std::collections::{BTreeMap, HashMap};

use baryon_model::Text;

use crate::check::Check;
use crate::files::{self, Overrides};
use crate::syntax::{self, Scope};
use crate::{Policy, Remark, Rule};

/// How long a chain of `rule:` may be.
const MAX_CHAIN: usize = 32;

/// Neutron asks for these and defines none, so the default rule decides.
const LEFT_TO_THE_DEFAULT_RULE: [&str; 9] = [
    "create_network:mtu",
    "update_network:mtu",
    "create_network:qos_policy_id",
    "update_network:qos_policy_id",
    "create_port:qos_policy_id",
    "update_port:qos_policy_id",
    "create_floatingip:qos_policy_id",
    "update_floatingip:qos_policy_id",
    "create_router:flavor_id",
];

/// How the names of Neutron's rules for requests begin.
const VERBS: [&str; 6] = ["get_", "create_", "update_", "delete_", "add_", "remove_"];

pub(crate) fn compile(mut overrides: Overrides, default_rule: &str) -> Result<Policy, Remark> {
    let mut defaults = files::defaults();
    let has_default = defaults.contains_key(default_rule) || overrides.contains_key(default_rule);
    let fallback = if has_default { format!("rule:{default_rule}") } else { "!".into() };
    defaults.extend(LEFT_TO_THE_DEFAULT_RULE.map(|name| (name.into(), fallback.clone())));
    let renamed = follow_renames(&defaults, &mut overrides);
    // `get_port:name` has no default, but counts. `get_trunk` is of a feature that is absent, and may refer to
    // that feature's other defaults, so it is left alone.
    let counts = |name: &&Text| defaults.contains_key(name.split(':').next().unwrap_or(name));
    let (rules, checks, chain, warnings) = Default::default();
    let mut linker =
        Linker { defaults: &defaults, overrides: &overrides, default_rule, rules, checks, chain, warnings };
    for name in defaults.keys().chain(overrides.keys().filter(counts)) {
        // After a failure the chain still ends in the rule at fault.
        linker.link(name).map_err(|problem| linker.remark(problem))?;
    }
    let Linker { rules, checks, mut warnings, .. } = linker;
    let unused =
        overrides.into_iter().filter(|(name, _)| !rules.contains_key(name) && !renamed.contains(name));
    let problem = "nothing here asks for this rule";
    warnings.extend(unused.map(|(_, it)| Remark { problem: problem.into(), is_unused: true, ..it.origin }));
    Ok(Policy { rules, checks, warnings })
}

/// `update_networks_tags` counts as `update_network:tags`, unless that is written too. Returns the old names that do.
fn follow_renames(defaults: &BTreeMap<Text, String>, overrides: &mut Overrides) -> Vec<Text> {
    let mut renamed = Vec::new();
    for (name, start) in defaults.keys().filter_map(|name| Some((name, name.strip_suffix(":tags")?))) {
        let old_name: Text = start
            .strip_suffix('y')
            .map_or_else(|| format!("{start}s_tags"), |stem| format!("{stem}ies_tags"))
            .into();
        let Some(old) = overrides.get(&old_name).cloned() else { continue };
        // A generated sample has `"old": "rule:new"` for each.
        if old.text.trim() != format!("rule:{name}") {
            overrides.entry(name.clone()).or_insert(old);
        }
        renamed.push(old_name);
    }
    renamed
}

struct Linker<'a> {
    defaults: &'a BTreeMap<Text, String>,
    overrides: &'a Overrides,
    default_rule: &'a str,
    rules: HashMap<Text, Rule>,
    checks: Vec<Check>,
    /// The rules that are being compiled, each waiting for the next.
    chain: Vec<Text>,
    warnings: Vec<Remark>,
}

impl<'a> Linker<'a> {
    fn text_of(&self, name: &str) -> Option<&'a String> {
        self.overrides.get(name).map(|it| &it.text).or_else(|| self.defaults.get(name))
    }

    fn link(&mut self, name: &str) -> Result<Rule, String> {
        if let Some(rule) = self.rules.get(name) {
            return Ok(*rule);
        }
        if let Some(start) = self.chain.iter().position(|waiting| waiting == name) {
            let circle = self.chain[start..].join(" -> ");
            return Err(format!("it refers to itself: {circle} -> {name}: remove one of these references"));
        }
        if self.chain.len() > MAX_CHAIN {
            return Err(format!("it ends a chain of more than {MAX_CHAIN} rules"));
        }
        self.chain.push(name.into());
        let check = syntax::parse(self.text_of(name).expect("a defined rule"), self)?;
        self.chain.pop();

        let rule = Rule(self.checks.len());
        self.checks.push(check);
        self.rules.insert(name.into(), rule);
        Ok(rule)
    }

    /// About the operator's rule that is being compiled.
    fn remark(&self, problem: String) -> Remark {
        let rule = self.chain.iter().rev().find_map(|name| self.overrides.get(name));
        Remark { problem, ..rule.map(|it| it.origin.clone()).unwrap_or_default() }
    }
}

impl Scope for Linker<'_> {
    fn rule(&mut self, name: &str) -> Result<Check, String> {
        let default = self.default_rule;
        match (self.text_of(name), self.text_of(default)) {
            (Some(_), _) => self.link(name).map(Check::Rule),
            // Neutron may define it, for a feature that is absent here, and more strictly than the default rule.
            (None, _) if VERBS.iter().any(|verb| name.starts_with(verb)) => {
                Ok(self.undecided(&format!("rule:{name} is not defined")))
            }
            (None, Some(_)) => {
                self.warn(format!("rule:{name} is not defined, so rule:{default} stands in for it"));
                self.link(default).map(Check::Rule)
            }
            (None, None) => {
                self.warn(format!("rule:{name} is not defined, so it holds for nobody"));
                Ok(Check::Always(false))
            }
        }
    }

    fn warn(&mut self, problem: String) {
        self.warnings.push(self.remark(problem));
    }
}
