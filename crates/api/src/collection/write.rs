//! Creates, updates and deletes.

use baryon_model::Uuid;
use baryon_rules::{Edit, Editable, StandardAttributes};
use serde_json::Value;

use crate::describe::{Operation, Resource, wrapped};
use crate::http::{Call, Fault, Object, Reply, Result};

const MAX_BULK: usize = 5000;
const RECORDS_PER_TURN: usize = 256;

pub async fn create<R: Editable>(resource: &'static Resource<R>, mut call: Call) -> Result<Reply> {
    // The rest of the body's tree is dropped before anything is waited for.
    let input = match call.object()? {
        mut body
            if body
                .get(resource.plural)
                .is_some_and(|it| it.is_array() || resource.plural != resource.name) =>
        {
            Input::Bulk(items(resource.plural, body[resource.plural].take())?)
        }
        body => Input::Single(wrapped(body, resource.name)?),
    };
    let reply = match input {
        Input::Single(input) => {
            let new = resource.admit(&call, input)?;
            let id = create_one::<R>(&mut call, new).await?;
            resource.final_reply(&mut call, id).await?
        }
        Input::Bulk(inputs) => create_all(resource, call, inputs).await?,
    };
    Ok(reply.created())
}

enum Input {
    Single(Object),
    Bulk(Vec<Object>),
}

pub async fn create_one<R: Editable>(call: &mut Call, new: (StandardAttributes, R::New)) -> Result<R::Id> {
    match call.submit(Edit::<R>::Create(vec![new])).await?.created() {
        &[id] => Ok(id.into()),
        _ => Err(Fault::bug()),
    }
}

async fn create_all<R: Editable>(
    resource: &'static Resource<R>,
    mut call: Call,
    inputs: Vec<Object>,
) -> Result<Reply> {
    let mut all = Vec::with_capacity(inputs.len());
    for input in inputs {
        if all.len() % RECORDS_PER_TURN == 0 {
            call.next_turn().await;
        }
        // Neutron also takes each item wrapped as a single one would be.
        let input = if input.contains_key(resource.name) { wrapped(input, resource.name)? } else { input };
        all.push(resource.admit(&call, input)?);
    }
    let output = call.submit(Edit::<R>::Create(all)).await?;
    resource.wait_while_pending(&mut call, output.created()).await;
    call.next_turn().await;
    let records = R::table(&call).all_of(output.created().iter().copied()).cloned().collect();
    Ok(resource.reply_with_all(call, records, Vec::new()))
}

fn items(key: &str, bulk: Value) -> Result<Vec<Object>> {
    let object = |item| if let Value::Object(object) = item { Some(object) } else { None };
    let items = match bulk {
        Value::Array(items) if (1..=MAX_BULK).contains(&items.len()) => {
            items.into_iter().map(object).collect()
        }
        _ => None,
    };
    items.ok_or_else(|| Fault::bad_request(format!("'{key}' must be a list of 1 to {MAX_BULK} objects.")))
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

    async fn final_reply(&'static self, call: &mut Call, id: R::Id) -> Result<Reply> {
        self.wait_while_pending(call, &[id.into()]).await;
        self.reply_after(call, id).await
    }
}

pub async fn update<R: Editable>(resource: &'static Resource<R>, mut call: Call) -> Result<Reply> {
    let mut input = wrapped(call.object()?, resource.name)?;
    if input.is_empty() {
        input.extend(resource.cleared_by_nothing.map(|name| (name.into(), Value::Null)));
    }
    resource.ensure_format_has(&call, input.keys().map(String::as_str))?;
    resource.validate(Operation::Update, &mut input)?;
    let record = resource.named_by(&call)?;
    resource.authorize_input(&call, Operation::Update, Some(&record), &input)?;
    let ((standard, changes), id, if_revision) = (resource.command(input)?, record.id(), call.if_revision()?);
    call.submit(Edit::<R>::Update { id, if_revision, standard, changes }).await?;
    resource.final_reply(&mut call, id).await
}

pub async fn delete<R: Editable>(resource: &'static Resource<R>, mut call: Call) -> Result<Reply> {
    let id = resource.acted_on(&call, &format!("delete_{}", resource.policy_name))?.id();
    let if_revision = call.if_revision()?;
    call.submit(Edit::<R>::Delete { id, if_revision }).await?;
    Ok(Reply::no_content())
}
