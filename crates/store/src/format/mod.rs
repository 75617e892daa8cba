//! The codec: records as the JSON of a stored format, and back. The table, the log, history and backups all use it.
//!
//! The model's own JSON is the newest format. Each format lists what it changed, and only records of those kinds
//! are converted. A record is read whichever format wrote it, so `db upgrade` can convert a store while it is in use.

mod step;
#[cfg(test)]
mod tests;
mod v2;

use baryon_model::{AnyRecord, Change, Format, Kind, Uuid};
use serde_json::Value;

use self::step::{NewField, Step};
use crate::error::{Error, Result};

/// What each format after the first changed, the oldest first.
const STEPS: &[Step] = &[v2::STEP];

fn steps_after(format: Format) -> impl DoubleEndedIterator<Item = &'static Step> {
    STEPS.iter().filter(move |step| step.format > format)
}

/// Each field that records of this kind gained after `format`, with the format that brought it.
fn newer_fields(format: Format, kind: Kind) -> impl DoubleEndedIterator<Item = (Format, &'static NewField)> {
    steps_after(format).flat_map(move |step| {
        step.new_fields.iter().filter(move |it| it.kind == kind).map(|it| (step.format, it))
    })
}

/// Whether records of this kind are written differently in `format` than in the newest.
pub fn differs(format: Format, kind: Kind) -> bool {
    newer_fields(format, kind).next().is_some()
}

/// For a record that `format` [admits](admit).
pub fn encode(format: Format, kind: Kind, record: AnyRecord) -> Result<String> {
    if !differs(format, kind) {
        return Ok(serde_json::to_string(&record)?);
    }
    let mut json = serde_json::to_value(record)?;
    for (since, field) in newer_fields(format, kind).rev() {
        let value = json.as_object_mut().and_then(|members| members.remove(field.name));
        if value != Some((field.implied)(&json)) {
            return Err(Error::NeedsUpgrade { kind, field: field.name, since });
        }
    }
    Ok(json.to_string())
}

/// Fails if `format` has no room for the result of a change.
pub fn admit(format: Format, change: &Change) -> Result<()> {
    let (kind, _) = change.key();
    let Some(record) = change.after().filter(|_| format < Format::NEWEST) else { return Ok(()) };
    let json = serde_json::to_value(record)?;
    match steps_after(format).find_map(|step| Some((step.needed_by(kind, &json)?, step.format))) {
        Some((field, since)) => Err(Error::NeedsUpgrade { kind, field, since }),
        None => encode(format, kind, record).map(drop),
    }
}

/// The creation of a stored record.
pub fn decode(kind: &str, id: &str, body: &str) -> Result<Change> {
    let read = || -> Result<Change, Box<dyn std::error::Error>> {
        let kind = kind.parse()?;
        let record = if differs(Format::V1, kind) {
            let mut json = serde_json::from_str(body)?;
            bring_up_to_date(kind, &mut json);
            Change::creation(kind, json)?
        } else {
            let mut input = serde_json::Deserializer::from_str(body);
            Change::creation(kind, &mut input).and_then(|record| input.end().map(|()| record))?
        };
        let (_, own_id) = record.key();
        if own_id == id.parse::<Uuid>()? {
            Ok(record)
        } else {
            Err(format!("it calls itself {own_id}").into())
        }
    };
    read().map_err(|cause| Error::unreadable(kind, id, cause))
}

/// Turns a record's JSON of any format into that of the newest.
pub fn bring_up_to_date(kind: Kind, json: &mut Value) {
    for (_, field) in newer_fields(Format::V1, kind) {
        let implied = (field.implied)(json);
        if let Some(members) = json.as_object_mut() {
            members.entry(field.name).or_insert(implied);
        }
    }
}
