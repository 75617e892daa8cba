//! Checks what a client wants to write against the resource's attributes, and hands it to the rules.

use baryon_rules::{Editable, Error, StandardAttributes};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::shape::ShapeError;
use super::{Resource, Shape};
use crate::http::{Fault, Object, Result, View, typed};

baryon_model::words!(Operation { Create = "create", Update = "update", Delete = "delete" });

/// The object under a body's one key.
pub fn wrapped(mut body: Object, key: &str) -> Result<Object> {
    match body.remove(key) {
        Some(Value::Object(input)) => Ok(input),
        _ => Err(Fault::bad_request(format!("The request's body needs an object under '{key}'."))),
    }
}

/// Reads a value that is no resource's attribute.
pub fn conformed<T: DeserializeOwned>(name: &str, shape: &Shape, mut value: Value) -> Result<T> {
    conform(name, shape, &mut value)?;
    typed(value)
}

fn conform(name: &str, shape: &Shape, value: &mut Value) -> Result<()> {
    shape.conform(value).map_err(|error| match error {
        ShapeError::Invalid(reason) => {
            Fault::bad_request(format!("Invalid input for {name}. Reason: {reason}."))
        }
        ShapeError::Inconvertible(reason) => Error::invalid(format_args!("{name}: {reason}")).into(),
        ShapeError::NoSuch(kind, id) => Error::not_found(kind, id).into(),
    })
}

impl<R: Editable> Resource<R> {
    /// Afterwards the input has only what may be set now, each in its one spelling.
    pub fn validate(&self, operation: Operation, input: &mut Object) -> Result<()> {
        let unknown =
            Vec::from_iter(input.keys().filter(|name| self.attribute(name).is_none()).map(String::as_str));
        if !unknown.is_empty() {
            return Err(Fault::bad_request(format!("Unrecognized attribute(s) '{}'", unknown.join(", "))));
        }
        let creates = operation == Operation::Create;
        for attribute in self.attributes.iter() {
            let name = attribute.name;
            let problem = match input.get_mut(name) {
                None if creates && attribute.is_required => {
                    format!("Required attribute '{name}' not specified")
                }
                None => continue,
                Some(_) if creates && !attribute.on_create => {
                    format!("Attribute '{name}' not allowed in POST")
                }
                Some(_) if !creates && !attribute.on_update => {
                    format!("Cannot update read-only attribute {name}")
                }
                Some(value) => {
                    (attribute.normalize)(value);
                    conform(name, &attribute.shape, value)
                        .map_err(|fault| attribute.error_type.into_iter().fold(fault, Fault::named))?;
                    continue;
                }
            };
            return Err(Fault::bad_request(problem));
        }
        Ok(())
    }

    /// Settles whose a new record is. Only the privileged create for other projects.
    pub fn resolve_project(&self, view: &View, input: &mut Object) -> Result<()> {
        if self.attribute("project_id").is_none() {
            return Ok(());
        }
        let project = match (input.remove("project_id"), input.remove("tenant_id")) {
            (Some(project), Some(tenant)) if project != tenant => {
                return Err(Fault::bad_request("'project_id' and 'tenant_id' do not match"));
            }
            (project, tenant) => project.or(tenant).unwrap_or_else(|| view.project().into()),
        };
        if project != view.project() && !view.caller.privileged {
            return Err(Fault::bad_request("Only an admin can create a resource for another project."));
        }
        let project = if project.is_null() { "".into() } else { project };
        if project == "" && !self.may_lack_project {
            return Err(Fault::bad_request(
                "The resource needs a project: give project_id, or use a project's token.",
            ));
        }
        input.insert("project_id".into(), project);
        Ok(())
    }

    /// A valid input, as the rules take it.
    pub fn command<T: DeserializeOwned>(&self, mut input: Object) -> Result<(StandardAttributes, T)> {
        Ok((typed(StandardAttributes::split_off(&mut input))?, typed(input)?))
    }
}
