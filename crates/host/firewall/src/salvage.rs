//! What to install in place of a firewall that the kernel refuses as a whole, over rules of which nothing is known.
//!
//! Leaving a part out would open its ports. So each that is refused gives way to its closed form, which allows nothing.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use baryon_host_kernel::Result;

use crate::link::{LinkRules, Security};
use crate::parts::{Key, Part, Parts};
use crate::policy::Policy;

/// No port is wired meanwhile. Parts that are still suspect then stay closed until the next repair.
const MAX_TIME: Duration = Duration::from_secs(5);

pub struct Salvage {
    pub parts: Parts,
    /// The closed ones, each with the kernel's complaint.
    pub refused: BTreeMap<Key, String>,
}

impl Salvage {
    /// Halves its way to the culprits. Fails if `check` refuses even the closed forms.
    pub fn of(wanted: &Parts, check: impl Fn(&Parts) -> Result<()>) -> Result<Self> {
        let parts: Parts = wanted.iter().map(|(key, part)| (key.clone(), closed(part))).collect();
        check(&parts)?;
        let suspects = Vec::from_iter(wanted.iter().filter(|(key, part)| parts[key] != **part));
        let (mut salvage, mut halves) = (Self { parts, refused: BTreeMap::new() }, vec![&suspects[..]]);
        let start = Instant::now();
        while let Some(half) = halves.pop() {
            if start.elapsed() > MAX_TIME {
                salvage.refused.extend(
                    half.iter().map(|&(key, _)| (key.clone(), "it waits behind refused rules".into())),
                );
                continue;
            }
            let mut tried = salvage.parts.clone();
            tried.extend(half.iter().map(|&(key, part)| (key.clone(), part.clone())));
            match (check(&tried), half) {
                (Ok(()), _) => salvage.parts = tried,
                (Err(error), []) => return Err(error),
                (Err(error), &[(key, _)]) => drop(salvage.refused.insert(key.clone(), error.to_string())),
                (Err(_), _) => halves.extend(half.chunks(half.len().div_ceil(2)).rev()),
            }
        }
        Ok(salvage)
    }
}

fn closed(part: &Part) -> Part {
    match part {
        &Part::Members(id, version, _) => Part::Members(id, version, Vec::new()),
        Part::Policy(number, policy) => Part::Policy(*number, Policy { rules: Vec::new(), ..*policy }),
        Part::Link(name, rules) => Part::Link(
            name.clone(),
            LinkRules { security: rules.security.as_ref().map(Security::closed), ..*rules },
        ),
        Part::Zone(..) => part.clone(),
    }
}
