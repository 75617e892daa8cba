//! The words in which invariants are written, and what comes of one that is broken.

use std::fmt::{self, Display};

use rayon::prelude::*;

use crate::{Kind, Record, Snapshot, Uuid};

const RECORDS_PER_TASK: usize = 1024;

/// One broken invariant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Damage {
    pub kind: Kind,
    pub id: Uuid,
    pub problem: String,
    /// Whether code relies on the invariant, so that no server can run on these records. Otherwise they only
    /// contradict each other, and can be corrected through the API.
    pub is_fatal: bool,
}

impl Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.kind, self.id, self.problem)
    }
}

/// A walk through the records of one kind. `id` is the one that it has reached.
pub struct Inspection<'a, 'found> {
    pub cloud: &'a Snapshot,
    pub kind: Kind,
    pub id: Uuid,
    pub found: &'found mut Vec<Damage>,
}

impl<'a> Inspection<'a, '_> {
    pub fn each<R: Record>(&mut self, check: impl Fn(&mut Inspection, &R) + Sync) {
        let (cloud, kind, records) = (self.cloud, self.kind, Vec::from_iter(R::table(self.cloud).iter()));
        self.found.par_extend(records.par_iter().with_min_len(RECORDS_PER_TASK).flat_map_iter(|record| {
            let mut found = Vec::new();
            check(&mut Inspection { cloud, kind, id: record.id().into(), found: &mut found }, record);
            found
        }));
    }

    /// No two records may have one of the same `keys`.
    pub fn unique<R: Record, Keys: IntoIterator<Item: Ord + Send>>(
        &mut self,
        keys: impl Fn(&R) -> Keys + Sync,
        what: &str,
    ) {
        let records = Vec::from_iter(R::table(self.cloud).iter());
        let held = records.par_iter().with_min_len(RECORDS_PER_TASK);
        let mut held =
            Vec::from_par_iter(held.flat_map_iter(|it| keys(it).into_iter().map(|key| (key, it.id()))));
        held.par_sort_unstable();
        for [(_, first), (_, second)] in held.array_windows().filter(|[first, second]| first.0 == second.0) {
            self.id = (*second).into();
            self.expects(false, format_args!("it has the same {what} as {} {first}", R::KIND));
        }
    }

    /// Each of these records must exist. Returns the last, if it does.
    pub fn refers_to<R: Record>(&mut self, ids: impl IntoIterator<Item = R::Id>) -> Option<&'a R> {
        let look_up = |id| {
            let record = R::table(self.cloud).get(id);
            self.requires(
                record.is_some(),
                format_args!("it refers to {} {id}, which does not exist", R::KIND),
            );
            record.map(AsRef::as_ref)
        };
        ids.into_iter().map(look_up).fold(None, |_, record| record)
    }

    /// Something that code relies on.
    pub fn requires(&mut self, holds: bool, problem: impl Display) {
        self.report(holds, problem, true);
    }

    /// Something that the rules keep, and that a server can do without.
    pub fn expects(&mut self, holds: bool, problem: impl Display) {
        self.report(holds, problem, false);
    }

    fn report(&mut self, holds: bool, problem: impl Display, is_fatal: bool) {
        if !holds {
            self.found.push(Damage { kind: self.kind, id: self.id, problem: problem.to_string(), is_fatal });
        }
    }
}
