//! Rules for the tests: a counter is a record's revision number.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use baryon_model::{Apply, Author, Credential, CredentialRole, Meta, Snapshot, Txn, Uuid};
use serde::{Deserialize, Serialize};

pub const SECRET: &str = "a-secret-digest";

/// The one counter that belongs to another project than its author.
pub const QUIET: u32 = 9999;

pub struct Counters;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Step {
    /// Returns the new count.
    Count(u32),
    Name(Range<u32>, String),
    Remove(u32),
    CountThenRefuse(u32),
    CountThenPanic(u32),
    /// Returns a number that tells the servers' writers apart.
    WhoRuns,
}

impl Apply for Counters {
    type Command = Step;
    type Output = u64;
    type Error = String;

    fn author(_: &Step) -> Author {
        Author {
            user: "ada\0".into(),
            project: "engines".into(),
            request_id: "req-1".into(),
            user_name: "Ada".into(),
        }
    }

    fn apply(&mut self, txn: &mut Txn<'_>, step: Step) -> Result<u64, String> {
        match step {
            Step::Count(counter) => return Ok(write(txn, counter, "")),
            Step::Name(counters, name) => counters.for_each(|counter| _ = write(txn, counter, &name)),
            Step::WhoRuns => {
                return Ok(BuildHasherDefault::<DefaultHasher>::new().hash_one(std::thread::current().id()));
            }
            Step::Remove(counter) => txn.remove::<Credential>(id(counter).into()),
            Step::CountThenRefuse(counter) => return Err(format!("no {}", write(txn, counter, "") > 0)),
            Step::CountThenPanic(counter) => panic!("a planned bug at {}", write(txn, counter, "")),
        }
        Ok(0)
    }
}

fn write(txn: &mut Txn<'_>, counter: u32, name: &str) -> u64 {
    let (meta, digest) = (
        Meta::of(if counter == QUIET { "quiet" } else { "" }).named(name),
        format!("{SECRET}-{counter}").into(),
    );
    txn.put(Credential {
        id: id(counter).into(),
        meta,
        role: CredentialRole::Agent,
        digest,
        no_routers: false,
    });
    count(txn, counter)
}

pub fn id(counter: u32) -> Uuid {
    Uuid::from_u128(counter.into())
}

pub fn count(snapshot: &Snapshot, counter: u32) -> u64 {
    snapshot.credentials.get(id(counter).into()).map_or(0, |record| record.meta.revision)
}

pub fn all(snapshot: &Snapshot) -> Vec<Credential> {
    snapshot.credentials.iter().map(|record| Credential::clone(record)).collect()
}
