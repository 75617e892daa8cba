//! Some nftables objects, and the script that turns one collection of them into another.

use std::collections::BTreeMap;

use baryon_host_kernel::nft::Object;
use baryon_model::words;
use derive_more::Display;
use itertools::Itertools;

/// The name of the firewall's table in each family.
pub const TABLE: &str = "baryon";

words!(Family { Bridge = "bridge", Inet = "inet", Arp = "arp" });

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display("{_0} {TABLE} {_1}")]
struct Name(Family, String);

#[derive(Debug, PartialEq)]
struct Chain {
    /// Such as `forward priority 0`.
    hook: Option<String>,
    rules: Vec<String>,
}

/// Keys, each with its value if this is a map.
type Elements = BTreeMap<String, Option<String>>;

/// May hold elements of a set that is declared elsewhere. A name keeps its declaration and hook for life.
#[derive(Debug, Default)]
pub struct Ruleset {
    sets: BTreeMap<Name, String>,
    elements: BTreeMap<Name, Elements>,
    chains: BTreeMap<Name, Chain>,
}

impl Ruleset {
    /// Declares a set or a map: `type ipv4_addr; flags interval`.
    pub fn set(&mut self, family: Family, name: &str, declaration: &str) {
        self.sets.insert(Name(family, name.into()), declaration.into());
    }

    pub fn element(&mut self, family: Family, set: &str, key: impl ToString) {
        self.elements.entry(Name(family, set.into())).or_default().insert(key.to_string(), None);
    }

    pub fn entry(&mut self, family: Family, map: &str, key: impl ToString, value: impl ToString) {
        let elements = self.elements.entry(Name(family, map.into())).or_default();
        elements.insert(key.to_string(), Some(value.to_string()));
    }

    /// Sends the packets with this key to a chain. `map` is one of verdicts.
    pub fn goto(&mut self, family: Family, map: &str, key: &str, chain: &str) {
        self.entry(family, map, key, format!("goto {chain}"));
    }

    pub fn chain(&mut self, family: Family, name: &str, rules: impl IntoIterator<Item = impl ToString>) {
        let rules = rules.into_iter().map(|rule| rule.to_string()).collect();
        self.chains.insert(Name(family, name.into()), Chain { hook: None, rules });
    }

    pub fn hook<const N: usize>(&mut self, family: Family, name: &str, at: &str, rules: [impl ToString; N]) {
        let rules = rules.map(|rule| rule.to_string()).into();
        self.chains.insert(Name(family, name.into()), Chain { hook: Some(at.into()), rules });
    }

    /// Makes the tables hold these objects and nothing else.
    pub fn script_from_scratch(&self) -> String {
        let empty = |family| {
            format!("add table {family} {TABLE}\ndelete table {family} {TABLE}\nadd table {family} {TABLE}\n")
        };
        Family::ALL.iter().map(empty).join("") + &self.script_from(&Self::default())
    }

    /// The same, for tables that exist, given what each one holds. It keeps their chains on their hooks:
    /// packets are lost while the kernel swaps those, even in one transaction.
    pub fn script_over(&self, listings: &[(Family, Vec<Object>)]) -> String {
        let (mut before, mut after) = (String::new(), String::new());
        for (family, listing) in listings {
            before += &format!("add table {family} {TABLE}\nflush table {family} {TABLE}\n");
            for object in listing {
                let (kind, name) = match object {
                    Object::Chain { name } => ("chain", name),
                    Object::Set { name } => ("set", name),
                    Object::Map { name } => ("map", name),
                    Object::Table { .. } | Object::Rule {} | Object::Other(_) => continue,
                };
                let name = Name(*family, name.clone());
                let is_wanted = if kind == "chain" {
                    self.chains.contains_key(&name)
                } else {
                    before += &format!("flush {kind} {name}\n");
                    self.sets.contains_key(&name)
                };
                if !is_wanted {
                    after += &format!("delete {kind} {name}\n");
                }
            }
        }
        before + &self.script_from(&Self::default()) + &after
    }

    /// Each thing is made before what refers to it, and deleted after.
    pub fn script_from(&self, old: &Self) -> String {
        let mut script = Vec::new();
        for (name, chain) in only_in(&self.chains, &old.chains) {
            let hook =
                chain.hook.as_ref().map(|hook| format!(" {{ type filter hook {hook}; policy accept; }}"));
            script.push(format!("add chain {name}{}", hook.unwrap_or_default()));
        }
        for (name, declaration) in only_in(&self.sets, &old.sets) {
            let kind = if declaration.contains(':') { "map" } else { "set" };
            script.push(format!("add {kind} {name} {{ {declaration}; }}"));
        }
        script.extend(changed_in(&old.chains, &self.chains).map(|(name, _)| format!("flush chain {name}")));
        self.change_elements(old, &mut script);
        for (name, chain) in changed_in(&self.chains, &old.chains) {
            script.extend(chain.rules.iter().map(|rule| format!("add rule {name} {rule}")));
        }
        script.extend(only_in(&old.chains, &self.chains).map(|(name, _)| format!("delete chain {name}")));
        script.extend(only_in(&old.sets, &self.sets).map(|(name, _)| format!("delete set {name}")));
        script.into_iter().map(|line| line + "\n").collect()
    }

    fn change_elements(&self, old: &Self, script: &mut Vec<String>) {
        let none = Elements::new();
        // nft 1.0 mistakes a new interval for an overlap with one that the same script deletes.
        let refilled = |name| self.sets.get(name).is_some_and(|declaration| declaration.contains("interval"));
        for (name, before) in changed_in(&old.elements, &self.elements) {
            let after = self.elements.get(name).unwrap_or(&none);
            let gone = changed_in(before, after).map(|(key, _)| key).join(", ");
            let deleted = old.sets.contains_key(name) && !self.sets.contains_key(name);
            if refilled(name) {
                script.push(format!("flush set {name}"));
            } else if !gone.is_empty() && !deleted {
                script.push(format!("delete element {name} {{ {gone} }}"));
            }
        }
        for (name, after) in changed_in(&self.elements, &old.elements) {
            let before = old.elements.get(name).filter(|_| !refilled(name)).unwrap_or(&none);
            let spell = |(key, value): (&String, &Option<String>)| match value {
                Some(value) => format!("{key} : {value}"),
                None => key.clone(),
            };
            let new = changed_in(after, before).map(spell).join(", ");
            if !new.is_empty() {
                script.push(format!("add element {name} {{ {new} }}"));
            }
        }
    }
}

fn only_in<'a, K: Ord, V>(
    these: &'a BTreeMap<K, V>,
    others: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, &'a V)> {
    these.iter().filter(|(key, _)| !others.contains_key(key))
}

/// The entries of `these` that `others` lacks, or has with another value.
pub fn changed_in<'a, K: Ord, V: PartialEq>(
    these: &'a BTreeMap<K, V>,
    others: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, &'a V)> {
    these.iter().filter(|(key, value)| others.get(key) != Some(value))
}

/// A link's name as a key. The settings and the layout let through none that holds a quote.
pub fn quoted(link: &str) -> String {
    format!("\"{link}\"")
}
