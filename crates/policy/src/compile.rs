//! Links rules to each other.

use std::collections::HashMap;

use baryon_model::Text;

use crate::check::Check;
use crate::files::Texts;
use crate::{Policy, Rule, syntax};

/// How long a chain of `rule:` may be.
const MAX_CHAIN: usize = 32;

pub(crate) fn compile(defaults: Texts, overrides: Texts) -> Result<Policy, String> {
    // `get_port:name` has no default, but counts. `get_trunk` is of a feature that is absent, and may refer to
    // that feature's other defaults, so it is left alone.
    let counts = |name: &&Text| defaults.contains_key(name.split(':').next().unwrap_or(name));
    let roots: Vec<Text> = defaults.keys().chain(overrides.keys().filter(counts)).cloned().collect();
    let mut texts = defaults;
    texts.extend(overrides);

    let mut linker = Linker { texts: &texts, rules: HashMap::new(), checks: Vec::new(), chain: Vec::new() };
    for name in &roots {
        // After a failure the chain still ends in the rule at fault.
        linker.link(name).map_err(|problem| format!("{}: {problem}", linker.chain.last().unwrap_or(name)))?;
    }
    let Linker { rules, checks, .. } = linker;
    let unused = texts.into_keys().filter(|name| !rules.contains_key(name)).collect();
    Ok(Policy { rules, checks, unused })
}

struct Linker<'a> {
    texts: &'a Texts,
    rules: HashMap<Text, Rule>,
    checks: Vec<Check>,
    /// The rules that are being compiled, each waiting for the next.
    chain: Vec<Text>,
}

impl Linker<'_> {
    fn link(&mut self, name: &str) -> Result<Rule, String> {
        if let Some(rule) = self.rules.get(name) {
            return Ok(*rule);
        }
        if let Some(start) = self.chain.iter().position(|waiting| waiting == name) {
            return Err(format!("it refers to itself: {} -> {name}", self.chain[start..].join(" -> ")));
        }
        if self.chain.len() > MAX_CHAIN {
            return Err(format!("it ends a chain of more than {MAX_CHAIN} rules"));
        }
        let text =
            self.texts.get(name).ok_or_else(|| format!("rule:{name} is not defined: add it to this file"))?;
        self.chain.push(name.into());
        let check = syntax::parse(text, &mut |name| self.link(name))?;
        self.chain.pop();

        let rule = Rule(self.checks.len());
        self.checks.push(check);
        self.rules.insert(name.into(), rule);
        Ok(rule)
    }
}
