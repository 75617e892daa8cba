//! The routes under a record's `/tags`.

use std::collections::BTreeSet;
use std::sync::Arc;

use baryon_model::Text;
use baryon_rules::{Edit, Editable, TagEdit};
use http::StatusCode;
use serde_json::json;

use crate::describe::{Resource, Shape, conformed};
use crate::http::{Call, Fault, Reply, Result, Routes};

pub fn register<R: Editable>(routes: &mut Routes, resource: &'static Resource<R>, record_path: &str) {
    let (all, one) = (&format!("{record_path}/tags"), &format!("{record_path}/tags/{{tag}}"));
    routes.get(all, move |call| async move { Ok(listing(&permitted(resource, &call, "get")?.meta().tags)) });
    routes.put(all, move |call| async move {
        Ok(listing(&edit(resource, TagEdit::Replace(given(&call)?), "update", call).await?))
    });
    routes.post(all, move |call| async move {
        Ok(listing(&edit(resource, TagEdit::Add(given(&call)?), "create", call).await?))
    });
    routes.delete(all, move |call| async move {
        edit(resource, TagEdit::Replace(BTreeSet::new()), "delete", call).await.map(|_| Reply::no_content())
    });
    routes.get(one, move |call| async move {
        let tag = call.param("tag");
        if permitted(resource, &call, "get")?.meta().tags.contains(tag) {
            return Ok(Reply::no_content());
        }
        Err(Fault::new(StatusCode::NOT_FOUND, "TagNotFound", format!("Tag {tag} could not be found.")))
    });
    routes.put(one, move |call: Call| async move {
        let tag = conformed("tag", &Shape::Name, call.param("tag").into())?;
        edit(resource, TagEdit::Add([tag].into()), "update", call)
            .await
            .map(|_| Reply::no_content().created())
    });
    routes.delete(one, move |call: Call| async move {
        edit(resource, TagEdit::Remove(call.param("tag").into()), "delete", call)
            .await
            .map(|_| Reply::no_content())
    });
}

/// Tags have rules of their own. Where a resource has none, its tags go with the record's.
fn permitted<R: Editable>(resource: &Resource<R>, call: &Call, verb: &str) -> Result<Arc<R>> {
    let own = format!("{verb}_{}:tags", resource.policy_name);
    let general = format!("{verb}_{}", resource.policy_name);
    resource.acted_on(call, if call.api.policy().rule(&own).is_some() { &own } else { &general })
}

fn given(call: &Call) -> Result<BTreeSet<Text>> {
    conformed("tags", &Shape::tags(), call.object()?.remove("tags").unwrap_or_default())
        .map_err(|fault| fault.named("InvalidInput"))
}

async fn edit<R: Editable>(
    resource: &Resource<R>,
    edit: TagEdit,
    verb: &str,
    mut call: Call,
) -> Result<BTreeSet<Text>> {
    let (id, if_revision) = (permitted(resource, &call, verb)?.id(), call.if_revision()?);
    call.submit(Edit::<R>::Tag { id, if_revision, edit }).await?;
    Ok(R::table(&call).get(id).map(|record| record.meta().tags.clone()).unwrap_or_default())
}

fn listing(tags: &BTreeSet<Text>) -> Reply {
    Reply::ok(&json!({"tags": tags}))
}
