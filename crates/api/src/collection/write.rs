//! Creates, updates and deletes.

use baryon_model::Uuid;
use baryon_rules::{Edit, Editable, Error, Output, StandardAttributes};
use baryon_store::Done;
use serde_json::Value;

use crate::describe::{Operation, Resource, wrapped};
use crate::http::{Call, Fault, Object, Reply, Result};

const MAX_BULK: usize = 5000;

pub async fn create<R: Editable>(resource: &'static Resource<R>, mut call: Call) -> Result<Reply> {
    let mut body = call.object()?;
    let Some(bulk) = body.remove(resource.plural) else {
        let new = resource.admit(&call, wrapped(body, resource.name)?)?;
        let (done, id) = create_one::<R>(&mut call, new).await?;
        return Ok(resource.final_reply(&mut call, &done, id).await?.created());
    };
    let all = items(resource.plural, bulk)?.into_iter().map(|input| {
        // Neutron also takes each item wrapped as a single one would be.
        let input = if input.contains_key(resource.name) { wrapped(input, resource.name)? } else { input };
        resource.admit(&call, input)
    });
    let edit = Edit::<R>::Create(all.collect::<Result<_>>()?);
    let done = call.submit(edit).await?;
    resource.wait_while_pending(&mut call, done.output.created()).await;
    let records = done.output.created().iter().filter_map(|id| R::table(&call).get((*id).into()));
    Ok(resource.reply_with_all(&call, records).created())
}

pub async fn create_one<R: Editable>(
    call: &mut Call,
    new: (StandardAttributes, R::New),
) -> Result<(Done<Output>, R::Id)> {
    let done = call.submit(Edit::<R>::Create(vec![new])).await?;
    let &[id] = done.output.created() else { return Err(Fault::bug()) };
    Ok((done, id.into()))
}

fn items(key: &str, bulk: Value) -> Result<Vec<Object>> {
    match serde_json::from_value::<Vec<Object>>(bulk) {
        Ok(items) if (1..=MAX_BULK).contains(&items.len()) => Ok(items),
        _ => Err(Fault::bad_request(format!("'{key}' must be a list of 1 to {MAX_BULK} objects."))),
    }
}

impl<R: Editable> Resource<R> {
    /// Takes the input for a new record past validation and the policy.
    pub fn admit(&self, call: &Call, mut input: Object) -> Result<(StandardAttributes, R::New)> {
        self.ensure_format_has(call, input.keys().map(String::as_str))?;
        self.validate(Operation::Create, &mut input)?;
        self.resolve_project(call, &mut input)?;
        if let Some(parent) = self.enclosing() {
            // One who may create none anywhere learns nothing of the parent by being told so.
            let (policy, name) = (call.api.policy(), format!("create_{}", self.policy_name));
            if policy.rule(&name).and_then(|rule| policy.verdict(rule, &call.credentials)) == Some(false) {
                return Err(Fault::denied(&name));
            }
            input.insert(parent.attribute().into(), call.param("id").into());
        }
        if let Some(parent) = &self.parent {
            parent.ensure_visible(
                call,
                input.get(parent.attribute()).and_then(Value::as_str).unwrap_or_default(),
            )?;
        }
        self.authorize_input(call, Operation::Create, None, &input)?;
        (self.prepare)(call, &mut input)?;
        self.command(input)
    }

    pub async fn wait_while_pending(&self, call: &mut Call, ids: &[Uuid]) {
        call.wait_until(|cloud| !R::table(cloud).all_of(ids.iter().copied()).any(|it| (self.is_pending)(it)))
            .await;
    }

    async fn final_reply(&'static self, call: &mut Call, done: &Done<Output>, id: R::Id) -> Result<Reply> {
        if done.record::<R>(id).is_none_or(|record| !(self.is_pending)(record)) {
            return self.reply_after(call, done, id);
        }
        self.wait_while_pending(call, &[id.into()]).await;
        Ok(self.reply(call, R::table(call).get(id).ok_or_else(|| Error::not_found(R::KIND, id))?))
    }
}

pub async fn update<R: Editable>(resource: &'static Resource<R>, mut call: Call) -> Result<Reply> {
    let mut input = wrapped(call.object()?, resource.name)?;
    resource.ensure_format_has(&call, input.keys().map(String::as_str))?;
    resource.validate(Operation::Update, &mut input)?;
    let record = resource.named_by(&call)?;
    resource.authorize_input(&call, Operation::Update, Some(&record), &input)?;
    let ((standard, changes), id, if_revision) = (resource.command(input)?, record.id(), call.if_revision()?);
    let done = call.submit(Edit::<R>::Update { id, if_revision, standard, changes }).await?;
    resource.final_reply(&mut call, &done, id).await
}

pub async fn delete<R: Editable>(resource: &'static Resource<R>, mut call: Call) -> Result<Reply> {
    let id = resource.acted_on(&call, &format!("delete_{}", resource.policy_name))?.id();
    let if_revision = call.if_revision()?;
    call.submit(Edit::<R>::Delete { id, if_revision }).await?;
    Ok(Reply::no_content())
}
