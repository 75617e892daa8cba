//! What the OpenAPI document tells of the routes. The server makes it from the resources' descriptions.

use serde_json::Value;

pub struct Description(pub Value);

#[derive(Clone, Copy)]
pub struct Operation<'a> {
    /// In lower case.
    pub method: &'a str,
    pub route: &'a str,
    description: &'a Description,
    details: &'a Value,
}

/// An operation's body.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The key around the attributes.
    pub key: Option<&'a str>,
    /// The key around a list of them, if it takes one.
    pub plural: Option<&'a str>,
    pub schema: &'a Value,
}

impl Description {
    pub fn operations(&self) -> impl Iterator<Item = Operation<'_>> {
        members(&self.0["paths"]).flat_map(move |(route, methods)| {
            members(methods).map(move |(method, details)| Operation {
                method,
                route,
                description: self,
                details,
            })
        })
    }

    fn resolve<'a>(&'a self, schema: &'a Value) -> &'a Value {
        schema["$ref"].as_str().map_or(schema, |pointer| self.0.pointer(&pointer[1..]).unwrap())
    }
}

impl<'a> Operation<'a> {
    pub fn input(&self) -> Option<Input<'a>> {
        let body = self.details.pointer("/requestBody/content/application~1json/schema")?;
        let (single, bulk) = (body["oneOf"].get(0).unwrap_or(body), &body["oneOf"][1]);
        let plural = bulk["required"][0].as_str();
        let inside = single["required"][0]
            .as_str()
            .map(|key| (key, self.description.resolve(&single["properties"][key])));
        Some(match inside.filter(|(_, schema)| schema["type"] == "object") {
            Some((key, schema)) => Input { key: Some(key), plural, schema },
            None => Input { key: None, plural, schema: single },
        })
    }

    /// The names and schemas of its query's parameters.
    pub fn parameters(&self) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        let all = self.details["parameters"].as_array().into_iter().flatten();
        all.filter(|it| it["in"] == "query").map(|it| (it["name"].as_str().unwrap(), &it["schema"]))
    }

    /// The schema of an attribute of the records that it lists.
    pub fn listed(&self, attribute: &str) -> &'a Value {
        let answer = &self.details["responses"]["200"]["content"]["application/json"]["schema"];
        let list = &answer["properties"][answer["required"][0].as_str().unwrap_or_default()];
        present(&self.description.resolve(&list["items"])["properties"][attribute])
    }
}

pub fn members(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
}

/// The schema of a value that is not null.
pub fn present(schema: &Value) -> &Value {
    schema["anyOf"].get(0).unwrap_or(schema)
}

pub fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name))
}
