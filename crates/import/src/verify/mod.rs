//! Compares two APIs, record by record, as one caller sees them.

mod deliberate;

use std::collections::{BTreeMap, HashSet};

use baryon_model::{Kind, Snapshot, Text};
use serde::Serialize;
use serde_json::Value;

use crate::collection::{CARRIED, Carried};
use crate::raw::{Raw, is_blank, sorted};
use crate::{Error, Result, Source};

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    pub records: usize,
    pub differences: Vec<Difference>,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub kind: Kind,
    pub id: String,
    /// Such as `external_gateway_info.enable_snat`. Empty if one side lacks the whole record.
    pub attribute: String,
    pub source: Value,
    pub baryon: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    Admin,
    Member,
}

/// What a comparison must know of the import.
pub struct Terms {
    /// The attributes that it was told to lose.
    without: Vec<String>,
    projects_with_groups: HashSet<Text>,
}

impl Terms {
    pub fn new(imported: &Snapshot, without: Vec<String>) -> Self {
        let projects_with_groups =
            imported.security_groups.iter().map(|group| group.meta.project.clone()).collect();
        Self { without, projects_with_groups }
    }
}

pub async fn compare(source: &Source, baryon: &Source, caller: Caller, terms: &Terms) -> Result<Comparison> {
    let mut found = Comparison::default();
    // Baryon's agents are not Neutron's.
    for carried in CARRIED.iter().filter(|it| it.kind != Kind::Agent && source.has(&it.collection)) {
        let kind = carried.kind;
        let (mut theirs, ours) = (read(source, carried, caller).await?, read(baryon, carried, caller).await?);
        let parse = |json: &str| serde_json::from_str::<Raw>(json).expect("it was written here");
        for (id, ours) in ours {
            let (theirs, ours) = (theirs.remove(&id).as_deref().map(parse), parse(&ours));
            found.add(kind, &id, theirs, Some(ours), caller, terms);
        }
        theirs.into_iter().for_each(|(id, it)| found.add(kind, &id, Some(parse(&it)), None, caller, terms));
    }
    Ok(found)
}

/// As text, which takes a tenth of the memory.
async fn read(
    api: &Source,
    Carried { collection, kind, .. }: &Carried,
    caller: Caller,
) -> Result<BTreeMap<String, String>> {
    let (mut pages, mut all) = (api.list(collection, ""), BTreeMap::new());
    loop {
        let mut page = match pages.next().await {
            Err(Error::Source(error)) if caller == Caller::Member && error.status() == Some(403) => break,
            page => page?.unwrap_or_default(),
        };
        if page.is_empty() && pages.is_done() {
            break;
        }
        if caller == Caller::Admin || *kind != Kind::Port {
            api.complete(collection, &mut page).await?;
        }
        all.extend(
            page.into_iter().map(|raw| (deliberate::key(*kind, &raw), Value::from(raw.0).to_string())),
        );
    }
    Ok(all)
}

impl Comparison {
    fn add(
        &mut self,
        kind: Kind,
        id: &str,
        theirs: Option<Raw>,
        ours: Option<Raw>,
        caller: Caller,
        terms: &Terms,
    ) {
        self.records += 1;
        let mut differ = |attribute: &str, source: &Value, baryon: &Value| {
            let (source, baryon) = (source.clone(), baryon.clone());
            self.differences.push(Difference {
                kind,
                id: id.into(),
                attribute: attribute.into(),
                source,
                baryon,
            });
        };
        match (theirs, ours) {
            (Some(theirs), Some(ours)) => {
                let is_meant = |attribute: &str| {
                    terms.without.iter().any(|name| name == attribute)
                        || deliberate::is_meant(kind, attribute, &theirs, &ours, caller)
                };
                let [a, b] = [&theirs, &ours].map(|raw| sorted(deliberate::respelt(raw)));
                walk("", &a, &b, &mut |attribute, a, b| {
                    if !is_meant(attribute) {
                        differ(attribute, a, b)
                    }
                });
            }
            (Some(it), None) | (None, Some(it)) if deliberate::is_made_by_reading(kind, &it, terms) => {}
            (None, Some(ours)) if deliberate::is_only_baryons(kind, &ours, caller) => {}
            (theirs, _) => differ("", &theirs.is_some().into(), &theirs.is_none().into()),
        }
    }
}

/// Over the source's attributes: Baryon may have more.
fn walk(path: &str, theirs: &Value, ours: &Value, differ: &mut impl FnMut(&str, &Value, &Value)) {
    match (theirs, ours) {
        (Value::Object(members), Value::Object(_)) => {
            for (name, member) in members {
                walk(format!("{path}.{name}").trim_start_matches('.'), member, &ours[name], differ);
            }
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).for_each(|(a, b)| walk(path, a, b, differ))
        }
        _ if theirs == ours || is_blank(theirs) && is_blank(ours) => {}
        _ => differ(path, theirs, ours),
    }
}
