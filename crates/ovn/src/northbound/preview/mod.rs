//! What a server would change in a northbound database, found by the same plan and diff, with nothing written.

mod effect;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baryon_config::ServerSettings;
use baryon_model::Snapshot;
use baryon_ovsdb::{Atom, Datum, Row};
use itertools::Itertools;
use serde::Serialize;

use super::diff::{Diff, Edit};
use super::{Claim, Northbound};
use crate::run::plan_settings;
use crate::{Error, Name, northbound_endpoint};

#[derive(Debug, Serialize)]
pub struct Preview {
    pub changes: Vec<RowChange>,
    /// Why a server would leave the database alone, if it would.
    pub refusal: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct RowChange {
    pub table: &'static str,
    pub row: String,
    pub action: Action,
    pub values: Vec<ValueChange>,
    /// How traffic would be treated differently, in plain words.
    pub effects: BTreeSet<&'static str>,
}

baryon_model::words!(Action { Add = "add", Change = "change", Remove = "remove" });

/// Of a column, or of one key of a map: `options:mtu`. An absent value is empty.
#[derive(Debug, Serialize)]
pub struct ValueChange {
    pub name: String,
    pub before: String,
    pub after: String,
}

pub async fn preview(settings: &ServerSettings, cloud: Arc<Snapshot>) -> Result<Preview, Error> {
    let (endpoint, plan, mut claim) =
        (northbound_endpoint(&settings.ovn)?, plan_settings(settings), Claim::default());
    let mut northbound = Northbound::read(&endpoint, &plan, &mut claim, cloud.clone()).await?;
    let keys = northbound.backlog.take();
    let mut diff = Diff::new(northbound.client.replica(), &northbound.inventory);
    diff.journal = Some(Vec::new());
    for key in keys {
        diff.add(key, &northbound.rows_of(&cloud, key)).expect("earlier keys have the rows that it needs");
    }
    let journal = diff.journal.into_iter().flatten();
    let changes = journal.map(|(name, edit)| describe(&cloud, &name, &edit)).collect();
    Ok(Preview { changes, refusal: northbound.check_same_cloud().err().map(|error| error.to_string()) })
}

/// Fails if a server would leave the database alone.
pub async fn check_adoption(settings: &ServerSettings, cloud: Arc<Snapshot>) -> Result<(), Error> {
    let (endpoint, plan) = (northbound_endpoint(&settings.ovn)?, plan_settings(settings));
    Northbound::read(&endpoint, &plan, &mut Claim::default(), cloud).await?.check_same_cloud()
}

fn describe(cloud: &Snapshot, name: &Name, edit: &Edit) -> RowChange {
    let membership = |before: &str, after: &str| {
        vec![ValueChange { name: effect::MEMBERSHIP.into(), before: before.into(), after: after.into() }]
    };
    let (action, values) = match edit {
        Edit::Insert(row) => (Action::Add, differences(&Row::new(), row)),
        Edit::Update(row, changes) => (Action::Change, differences(row, changes)),
        Edit::Delete => (Action::Remove, Vec::new()),
        Edit::Join(table) => (Action::Change, membership("", table.as_str())),
        Edit::Leave(table) => (Action::Change, membership(table.as_str(), "")),
    };
    let effects = match action {
        Action::Change => values.iter().filter_map(|value| effect::of_value(cloud, name, value)).collect(),
        _ => effect::of_row(cloud, name, action).into_iter().collect(),
    };
    let row = Some(name.text()).filter(|text| !text.is_empty()).unwrap_or_else(|| format!("{name:?}"));
    RowChange { table: name.table().as_str(), row, action, values, effects }
}

fn differences(row: &Row, changes: &Row) -> Vec<ValueChange> {
    let mut found = Vec::new();
    for (column, new) in changes.columns() {
        let (mut old, new) = (spell(column, &row[column]), spell(column, new));
        for (name, after) in new {
            let before = old.remove(&name).unwrap_or_default();
            found.extend((before != after).then_some(ValueChange { name, before, after }));
        }
        found.extend(old.into_iter().map(|(name, before)| ValueChange {
            name,
            before,
            after: String::new(),
        }));
    }
    found
}

fn spell(column: &str, datum: &Datum) -> BTreeMap<String, String> {
    let pairs =
        BTreeMap::from_iter(datum.pairs().map(|(key, value)| (format!("{column}:{key}"), value.into())));
    if datum.is_empty() || !pairs.is_empty() {
        return pairs;
    }
    let spell_atom =
        |atom: &Atom| atom.as_str().map_or_else(|| serde_json::json!(atom).to_string(), Into::into);
    [(column.into(), datum.atoms().map(spell_atom).join(", "))].into()
}
