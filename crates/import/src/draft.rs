//! The records of an import in the making, on top of those of an earlier one.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use baryon_config::ServerSettings;
use baryon_explain::doctor::Finding;
use baryon_model::{
    Change, Delta, Format, Host, Import, ImportStage, Kind, Meta, PortId, Record, RouterId, Snapshot,
    Subport, Timestamp, Uuid,
};
use baryon_ovn::Survey;
use baryon_rules::binding::has_ovn;
use ring::digest::{Context, SHA256};

use crate::raw::Raw;
use crate::{Error, Options, Outcome, Result, Source};

pub struct Draft<'a> {
    pub cloud: Snapshot,
    pub settings: &'a ServerSettings,
    pub options: &'a Options,
    /// That of the first import, for records that have no time of their own.
    pub began: Timestamp,
    pub round: Round,
    pub fetched: usize,
    /// A busy source never holds still, so a rehearsal at last leaves out what it has caught halfway.
    pub is_lenient: bool,
    /// The last change of each record.
    changes: BTreeMap<Uuid, Change>,
    /// Those that must be fetched again whatever their revision number, so that their faults are found again.
    faulty: HashSet<Uuid>,
    trusts_earlier: bool,
}

/// What one reading of the source has found.
#[derive(Default)]
pub struct Round {
    pub findings: Vec<Finding>,
    pub ovn: Survey,
    /// The source's, for a project with none of its own.
    pub default_quota: Raw,
    pub router_hosts: BTreeMap<RouterId, Vec<Host>>,
    pub subports: BTreeMap<PortId, Subport>,
    /// All that the source has. The draft's other records have gone from there.
    present: HashSet<Uuid>,
    has_kept_any: bool,
}

impl<'a> Draft<'a> {
    pub fn over(cloud: Snapshot, settings: &'a ServerSettings, options: &'a Options) -> Result<Self> {
        match cloud.import() {
            _ if cloud.format < Format::NEWEST => return Err(Error::Occupied("an older format")),
            None if cloud.records().any(|record| is_imported(&record)) => {
                return Err(Error::Occupied("a cloud"));
            }
            Some(import) if import.digest != digest(&cloud) => {
                return Err(Error::Occupied("an earlier import, which has been changed since"));
            }
            Some(import) if import.stage == ImportStage::Adopted => {
                return Err(Error::Occupied("an import that a server has adopted"));
            }
            _ => {}
        }
        let began = cloud.import().map_or(options.now, |import| import.meta.created_at);
        let (round, changes, faulty) = Default::default();
        Ok(Self {
            cloud,
            settings,
            options,
            began,
            round,
            fetched: 0,
            is_lenient: false,
            changes,
            faulty,
            trusts_earlier: true,
        })
    }

    pub fn begin_round(&mut self) {
        self.round = Round::default();
    }

    /// Has the next round fetch everything. Returns whether that can help.
    pub fn distrust_earlier(&mut self) -> bool {
        std::mem::take(&mut self.trusts_earlier) && self.round.has_kept_any
    }

    pub fn has_any(&self, kind: Kind) -> bool {
        self.trusts_earlier && self.cloud.ids(kind).next().is_some()
    }

    /// Keeps the record if the draft has it at this revision, and says so.
    pub fn keep(&mut self, kind: Kind, id: Uuid, revision: Option<u64>) -> bool {
        let is_current = self.cloud.meta(kind, id).is_some_and(|meta| Some(meta.revision) == revision);
        if !is_current || self.faulty.contains(&id) {
            return false;
        }
        self.round.has_kept_any = true;
        self.round.present.insert(id);
        if kind == Kind::FloatingIp {
            self.round.present.extend(self.cloud.port_forwardings.index.by_floating_ip.ids(id.into()));
        }
        true
    }

    pub fn put<R: Record>(&mut self, record: R) {
        let id = record.id();
        self.round.present.insert(id.into());
        let old = R::table(&self.cloud).get(id).cloned();
        if old.as_deref() != Some(&record) {
            // A clone's lists have no spare room.
            self.apply(R::change(Delta { id, old, new: Some(Arc::new(record.clone())) }));
        }
    }

    pub fn edit<R: Record>(&mut self, id: R::Id, edit: impl FnOnce(&mut R)) {
        let mut record = R::clone(&R::table(&self.cloud)[id]);
        edit(&mut record);
        self.put(record);
    }

    /// Removes the records of these kinds that this round has neither put nor kept.
    pub fn remove_absent(&mut self, which: impl Fn(Kind) -> bool) {
        for &kind in Kind::ALL.iter().filter(|&&kind| which(kind)) {
            let gone = Vec::from_iter(self.cloud.ids(kind).filter(|id| !self.round.present.contains(id)));
            gone.into_iter().for_each(|id| self.apply(Change::deletion(kind, id)));
        }
    }

    pub fn is_present(&self, id: impl Into<Uuid>) -> bool {
        self.round.present.contains(&id.into())
    }

    fn apply(&mut self, change: Change) {
        self.cloud.apply(&change);
        self.changes.insert(change.key().1, change);
    }

    pub fn warn(&mut self, subject: &str, text: impl ToString, advice: impl Into<String>) {
        self.round.findings.push(Finding::warning(subject, text, advice));
    }

    pub fn leave_out(&mut self, kind: Kind, id: Uuid, cause: String) {
        let advice = "This rehearsal lacks it. If the next run names it again, it is really at fault.";
        self.warn(&format!("{kind} {id}"), cause, advice);
        self.apply(Change::deletion(kind, id));
    }

    pub fn refuse(&mut self, what: &str, id: &str, text: impl ToString, advice: impl Into<String>) {
        self.faulty.extend(id.parse::<Uuid>());
        self.round.findings.push(Finding::error(&format!("{what} {id}"), text, advice));
    }

    pub fn finish(mut self, source: &Source, stage: ImportStage) -> Outcome {
        let meta =
            Meta { created_at: self.began, updated_at: self.options.now, revision: 1, ..Meta::default() };
        self.put(Import {
            id: derived_id(Kind::Import, ""),
            meta,
            source: source.url.clone(),
            stage,
            digest: digest(&self.cloud),
            groups_lack_pairs: has_ovn(self.settings),
        });
        let Self { cloud, changes, round: Round { mut findings, .. }, fetched, .. } = self;
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.level));
        Outcome { cloud, changes: changes.into_values().collect(), findings, fetched }
    }
}

/// For a record that has no id in the API. It is the same in every import.
pub fn derived_id<Id: From<Uuid>>(kind: Kind, key: &str) -> Id {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("{kind}:{key}").as_bytes()).into()
}

/// False for what a server makes by itself, or needs before it has a cloud.
fn is_imported(record: &Change) -> bool {
    match record {
        Change::SegmentRange(delta) => delta.sides().any(|range| !range.is_default),
        Change::Agent(_) | Change::Credential(_) | Change::DnsName(_) | Change::Import(_) => false,
        Change::MechanismDriver(_) | Change::NovaEvent(_) => false,
        _ => true,
    }
}

/// A server raises the revision number of each record that it changes.
fn digest(cloud: &Snapshot) -> String {
    let mut digest = Context::new(&SHA256);
    for record in cloud.records().filter(is_imported) {
        digest.update(record.key().1.as_bytes());
        record.after().into_iter().for_each(|it| digest.update(&it.meta().revision.to_be_bytes()));
    }
    hex::encode(digest.finish())
}
