//! Who changed a record, when, in which request and how.

use baryon_model::Uuid;
use baryon_store::Event;
use serde_json::{Value, json};

use crate::describe::{Datum, Owned};
use crate::http::{Call, Fault, Reply, Result, Routes};

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;

/// These change with everything else, or never.
const BOOKKEEPING: [&str; 4] = ["id", "created_at", "updated_at", "revision"];

pub fn register(routes: &mut Routes) {
    routes.get("/baryon/history/{id}", history);
}

async fn history(call: Call) -> Result<Reply> {
    call.authorize("get_history", &Owned(""))?;
    let id: Uuid = call.param("id").parse().map_err(|_| Fault::bad_request("Name the record by its id."))?;
    let limit = match call.query.last("limit").map(str::parse) {
        None => DEFAULT_LIMIT,
        Some(Ok(limit @ 1..=MAX_LIMIT)) => limit,
        Some(_) => return Err(Fault::bad_request(format!("The limit must be from 1 to {MAX_LIMIT}."))),
    };
    let events = call.api.store.history(id, limit).await.map_err(|cause| {
        tracing::error!("cannot read the history: {cause}");
        Fault::no_database()
    })?;
    Ok(Reply::ok(&json!({"history": Vec::from_iter(events.iter().map(entry))})))
}

fn entry(event: &Event) -> Value {
    let action = match (&event.before, &event.after) {
        (None, _) => "create",
        (_, None) => "delete",
        _ => "update",
    };
    let [before, after] = [&event.before, &event.after].map(|it| it.as_ref().unwrap_or(&Value::Null));
    let mut changes = Vec::new();
    compare("", before, after, &mut changes);
    json!({
        "changed_at": Datum::Time(event.changed_at),
        "revision": event.revision,
        "resource": event.kind,
        "action": action,
        "user_id": event.author.user,
        "user_name": event.author.user_name,
        "project_id": event.author.project,
        "request_id": event.author.request_id,
        "changes": changes,
    })
}

/// Lists the stored fields that differ, with dots between the names of nested ones.
fn compare(field: &str, before: &Value, after: &Value, changes: &mut Vec<Value>) {
    let is_blank = |value: &Value| value.is_null() || *value == "" || *value == json!([]);
    if before == after || is_blank(before) && is_blank(after) || BOOKKEEPING.contains(&field) {
        return;
    }
    if ![before, after].iter().all(|it| it.is_object() || it.is_null()) {
        return changes.push(json!({"field": field, "before": before, "after": after}));
    }
    let keys = [before, after].into_iter().filter_map(Value::as_object).flat_map(|object| object.keys());
    for key in std::collections::BTreeSet::from_iter(keys) {
        let inner = match (field, key.as_str()) {
            ("", "meta") => String::new(),
            ("", _) => key.clone(),
            _ => format!("{field}.{key}"),
        };
        compare(&inner, &before[key], &after[key], changes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_lists_the_fields_that_differ_by_their_paths() {
        let before = json!({"meta": {"name": "a", "revision": 1}, "binding": {"host": "", "wiring": "wired"}, "groups": null});
        let after = json!({"meta": {"name": "b", "revision": 2}, "binding": {"host": "h", "wiring": "wired"}, "groups": []});
        let mut changes = Vec::new();
        compare("", &before, &after, &mut changes);
        let expected = json!([{"field": "binding.host", "before": "", "after": "h"}, {"field": "name", "before": "a", "after": "b"}]);
        assert_eq!(json!(changes), expected);
    }
}
