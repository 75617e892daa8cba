//! The operations that follow from a resource's description.

use baryon_rules::Editable;
use serde_json::{Value, json};

use super::schema::{Side, array, envelope, named, object};
use super::{Contract, Document};
use crate::describe::{Attribute, Operation, Resource, Shape, required};
use crate::http::Method;

impl Document {
    /// `one` is the path of a single record.
    pub fn add_collection<R: Editable>(&mut self, resource: &Resource<R>, one: &str) {
        let Resource { name, plural, path: all, .. } = resource;
        let (words, record) = (name.replace('_', " "), envelope(name, named(name)));
        let shown = resource.attributes.iter().filter(|it| it.is_shown);
        let shown =
            shown.map(|it| (it.name, it.shown_as.as_ref().unwrap_or(&it.shape).schema(Side::Answer), false));
        self.schemas[name] = object(Side::Answer, shown);
        self.schemas[format!("{name}_create")] = input(resource, |it| it.on_create, true);

        let mut list = envelope(plural, array(named(name)));
        list["properties"][format!("{plural}_links")] = links().schema(Side::Answer);
        let listing = Contract::new(format!("List {}", plural.replace('_', " "))).gives(200, list.clone());
        self.describe(Method::GET, all, Contract { parameters: list_parameters(resource), ..listing });
        let showing = Contract::new(format!("Show one {words}")).gives(200, record.clone());
        self.describe(Method::GET, one, Contract { parameters: vec![fields()], ..showing });

        let conditional = |contract| Contract { parameters: vec![if_match()], ..contract };
        for operation in resource.operations {
            match operation {
                Operation::Create => {
                    let new = named(&format!("{name}_create"));
                    let body = json!({"oneOf": [envelope(name, new.clone()), envelope(plural, array(new))]});
                    let contract =
                        Contract::new(format!("Create one {words}, or several at once")).takes(body);
                    self.describe(Method::POST, all, contract.gives(201, json!({"oneOf": [record, list]})));
                }
                Operation::Update => {
                    let changes = format!("{name}_update");
                    self.schemas[&changes] = input(resource, |it| it.on_update, false);
                    let contract =
                        Contract::new(format!("Update one {words}")).takes(envelope(name, named(&changes)));
                    self.describe(Method::PUT, one, conditional(contract.gives(200, record.clone())));
                }
                Operation::Delete => {
                    self.describe(
                        Method::DELETE,
                        one,
                        conditional(Contract::new(format!("Delete one {words}"))),
                    );
                }
            }
        }
    }
}

/// Every resource's tags are alike.
pub(super) fn of_tags(method: &Method, path: &str) -> Option<Contract> {
    let tags = |side| envelope("tags", Shape::tags().schema(side));
    let writing = |summary| Contract::new(summary).takes(tags(Side::Request)).gives(200, tags(Side::Answer));
    Some(match (method.as_str(), path.rsplit_once("/tags")?.1) {
        ("GET", "") => Contract::new("List the tags").gives(200, tags(Side::Answer)),
        ("PUT", "") => writing("Replace the tags"),
        ("POST", "") => writing("Add tags"),
        ("DELETE", "") => Contract::new("Remove all tags"),
        ("GET", "/{tag}") => Contract::new("Test for a tag"),
        ("PUT", "/{tag}") => Contract { status: 201, ..Contract::new("Add a tag") },
        ("DELETE", "/{tag}") => Contract::new("Remove a tag"),
        _ => return None,
    })
}

pub(super) fn links() -> Shape {
    Shape::Object(vec![required("rel", Shape::TEXT), required("href", Shape::TEXT)]).list()
}

fn input<R>(resource: &Resource<R>, may_be_given: impl Fn(&Attribute<R>) -> bool, is_new: bool) -> Value {
    let given = resource.attributes.iter().filter(|it| may_be_given(it));
    object(Side::Request, given.map(|it| (it.name, it.shape.schema(Side::Request), is_new && it.is_required)))
}

fn list_parameters<R: Editable>(resource: &Resource<R>) -> Vec<Value> {
    let readable = || resource.attributes.iter().filter(|it| it.read.is_some());
    let filters = readable().filter_map(|it| match it.shape.single() {
        Shape::Free => None,
        _ if it.name == "tags" => None,
        Shape::Object(_) => Some(query(it.name, Shape::TEXT.list(), "A filter, written as member=value")),
        shape => Some(query(it.name, shape.clone().list(), "A filter: any of these values")),
    });
    let tags = [
        ("tags", "With all of these tags, separated by commas"),
        ("tags-any", "With any of these tags"),
        ("not-tags", "Without one or more of these tags"),
        ("not-tags-any", "With none of these tags"),
    ];
    let tags = resource.attribute("tags").into_iter().flat_map(|_| tags);
    let sortable = Vec::from_iter(readable().filter(|it| it.shape.is_scalar()).map(|it| it.name));
    let controls = [
        fields(),
        query("changed_since", Shape::Time, "Changed at or after this time"),
        query("sort_key", Shape::word(&sortable).list(), "The attributes to sort by"),
        query("sort_dir", Shape::word(&["asc", "desc"]).list(), "One for each sort_key"),
        query("limit", Shape::COUNT, "The most records in the page"),
        query("marker", Shape::Id, "The page starts after this record"),
        query("page_reverse", Shape::Bool, "The page ends before the marker instead"),
    ];
    filters.chain(tags.map(|(name, help)| query(name, Shape::TEXT, help))).chain(controls).collect()
}

fn fields() -> Value {
    query("fields", Shape::TEXT.list(), "Only these attributes")
}

fn if_match() -> Value {
    let description = "revision_number=N: only if the record is still at that revision";
    json!({"name": "If-Match", "in": "header", "description": description, "schema": {"type": "string"}})
}

fn query(name: &str, shape: Shape, description: &str) -> Value {
    json!({"name": name, "in": "query", "description": description, "schema": shape.schema(Side::Answer)})
}
