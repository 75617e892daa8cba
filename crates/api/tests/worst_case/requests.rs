//! The worst that can be asked of each route.

use serde_json::{Value, json};

use crate::description::{Input, Operation, is_required, members, present};
use crate::project::{Project, TRIES_FOR_AN_ATTRIBUTE, longest, with};
use crate::values::{Choice, Recipe};

/// With room for the path, and for the `fields` that keep the answers short.
const MAX_QUERY_BYTES: usize = 64_000;
const MAX_QUERY_VALUES: usize = 1990;

/// The first record of a resource has the most that depend on it, and the second is one of the largest.
fn paths(project: &Project, route: &str) -> Vec<String> {
    let mut paths = Vec::from([0, 1].map(|place| project.path(route, |ids| ids.get(place).or(ids.first()))));
    paths.dedup();
    paths
}

/// The whole answer, and then each parameter with as many values as a query can have.
pub fn read(project: &mut Project, operation: Operation, caller: &'static str) {
    let mut queries = Vec::new();
    for (name, schema) in operation.parameters() {
        let choice = Choice { length: MAX_QUERY_VALUES, ..project.choice() };
        let values = |name, schema: &Value| {
            let list =
                project.values.value(name, &json!({"type": "array", "items": present(schema)}), choice);
            let texts =
                list.as_array().unwrap().iter().map(|it| it.as_str().map_or(it.to_string(), String::from));
            Vec::from_iter(texts)
        };
        let listed = operation.listed(name);
        for (member, schema) in members(&listed.get("items").unwrap_or(listed)["properties"]) {
            let values = values(member, schema.get("items").unwrap_or(schema));
            queries.extend(
                ["", "_substr"]
                    .map(|how| query(values.iter().map(|it| format!("{name}={member}{how}={it}")))),
            );
        }
        queries.push(match (name, schema["items"]["enum"].as_array()) {
            ("sort_key", Some(keys)) => {
                // The id would leave no ties for the other keys to break.
                let keys = keys.iter().filter_map(Value::as_str).filter(|key| *key != "id");
                query(keys.rev().map(|key| format!("sort_key={key}&sort_dir=desc")))
            }
            _ => query(
                values(name, schema.get("items").unwrap_or(schema)).iter().map(|it| format!("{name}={it}")),
            ),
        });
    }
    // The routes without schemas: one takes the ends of a trace, and some have filters.
    queries.push(format!("from={}&to=nobody", project.values.ids["port"][0]));
    queries.push(format!("from={0}&to={0}", project.values.ids["port"][1]));
    queries.push(query((0..MAX_QUERY_VALUES).map(|number| format!("name={number}"))));

    for path in paths(project, operation.route) {
        project.server.send(caller, "GET", &path, &Value::Null);
        for query in &queries {
            project.server.send(caller, "GET", &format!("{path}?fields=id&{query}"), &Value::Null);
        }
    }
}

fn query(pairs: impl Iterator<Item = String>) -> String {
    let mut query = String::new();
    for pair in pairs {
        if query.len() + pair.len() < MAX_QUERY_BYTES {
            query.extend([&pair, "&"]);
        }
    }
    query
}

/// Each attribute in turn, with several values, and at the greatest length that is legal.
pub fn write<'a>(project: &mut Project<'a>, operation: Operation, input: Input<'a>) {
    let names = || members(&input.schema["properties"]);
    let least = project.recipes.get(operation.route).filter(|_| input.plural.is_some()).cloned();
    let required = names().filter(|(name, _)| is_required(input.schema, name));
    let base = least
        .clone()
        .unwrap_or_else(|| required.map(|(name, _)| (name, project.choice())).collect::<Recipe>());
    if least.is_some() {
        make_room(project, operation.route, input);
    }
    for path in paths(project, operation.route) {
        for (name, schema) in names() {
            let choices = [(); TRIES_FOR_AN_ATTRIBUTE].map(|()| project.choice());
            let is_legal = |choice| {
                let recipe = with(&base, name, choice);
                if input.plural.is_some() {
                    return project.try_out(&path, input, &recipe, 1).is_ok();
                }
                let attributes = project.values.attributes(input, &recipe);
                let body =
                    input.key.into_iter().fold(attributes, |inside, key| Value::from_iter([(key, inside)]));
                project.send(&operation.method.to_uppercase(), &path, &body).is_ok()
            };
            let legal = Vec::from_iter(choices.into_iter().filter(|&choice| is_legal(choice)));
            longest(schema, legal.first().copied().unwrap_or(choices[0]), is_legal);
        }
    }
}

/// Deletes the newest record of a collection, so that the quota is not what refuses the next.
fn make_room(project: &mut Project, route: &str, input: Input) {
    if let Some(id) = project.values.ids.get_mut(input.key.unwrap()).and_then(Vec::pop) {
        project.send("DELETE", &format!("{}/{id}", project.path(route, <[_]>::first)), &Value::Null);
    }
}

pub fn send_without_body(project: &Project, operation: Operation) {
    for path in paths(project, operation.route) {
        project.send(&operation.method.to_uppercase(), &path, &Value::Null);
    }
}
