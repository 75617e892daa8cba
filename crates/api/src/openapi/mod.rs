//! The OpenAPI document. It has every route. One that nobody has described is there without schemas.

mod actions;
mod collection;
mod schema;

use std::collections::HashMap;

use baryon_config::AuthStrategy;
use serde_json::{Value, json};

use self::schema::{Side, envelope, named};
use crate::describe::{Shape, required};
use crate::http::{Call, Login, Method, Reply, Result, Route, Routes, VERSION};

pub fn register(routes: &mut Routes) {
    routes.get("/baryon/openapi", show);
}

/// What is known of the operations, beyond their routes.
#[derive(Default)]
pub struct Document {
    /// By their method, and their path after the version.
    contracts: HashMap<(Method, String), Contract>,
    schemas: Value,
}

/// What one operation takes, and what it gives if it succeeds.
struct Contract {
    summary: String,
    parameters: Vec<Value>,
    input: Option<Value>,
    status: u16,
    output: Option<Value>,
}

impl Contract {
    /// One that takes and gives nothing.
    fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), parameters: Vec::new(), input: None, status: 204, output: None }
    }

    fn takes(self, input: Value) -> Self {
        Self { input: Some(input), ..self }
    }

    fn gives(self, status: u16, output: Value) -> Self {
        Self { status, output: Some(output), ..self }
    }
}

impl Document {
    fn describe(&mut self, method: Method, path: &str, contract: Contract) {
        self.contracts.insert((method, path.into()), contract);
    }

    fn take_contract(&mut self, route: &Route) -> Option<Contract> {
        let path = route.path.strip_prefix(VERSION)?;
        self.contracts
            .remove(&(route.method.clone(), path.into()))
            .or_else(|| collection::of_tags(&route.method, path))
    }
}

async fn show(call: Call) -> Result<Reply> {
    let (routes, mut document, mut paths) = (&call.api.routes, Document::default(), json!({}));
    routes.descriptions.iter().for_each(|add_to| add_to(&mut document));
    document.add_actions();
    for route in &routes.listed {
        // The router's `{*rest}` is a parameter like any other here.
        let path = route.path.replace("{*", "{");
        paths[&path][route.method.as_str().to_lowercase()] =
            operation(route, &path, document.take_contract(route));
    }
    let fault = Shape::Object(["type", "message", "detail"].map(|name| required(name, Shape::TEXT)).into());
    document.schemas["error"] = envelope("NeutronError", fault.schema(Side::Answer));
    let security = match call.settings().auth.auth_strategy {
        AuthStrategy::Keystone => json!([{"keystone": []}]),
        AuthStrategy::HttpBasic => json!([{"basic": []}]),
        AuthStrategy::NoAuth => json!([]),
    };
    Ok(Reply::ok(&json!({
        "openapi": "3.1.0",
        "info": {"title": "Baryon: the OpenStack Networking API v2.0", "version": env!("CARGO_PKG_VERSION")},
        "servers": [{"url": call.base_url()}],
        "security": security,
        "paths": paths,
        "components": {
            "schemas": document.schemas,
            "responses": {"error": {"description": "A refusal or a failure", "content": content(named("error"))}},
            "securitySchemes": {
                "keystone": {"type": "apiKey", "in": "header", "name": "X-Auth-Token"},
                "basic": {"type": "http", "scheme": "basic"},
                "credential": {"type": "http", "scheme": "bearer", "description": "From `baryon credential issue`"},
            },
        },
    })))
}

fn operation(route: &Route, path: &str, contract: Option<Contract>) -> Value {
    let short = path.strip_prefix(VERSION).filter(|rest| !rest.is_empty()).unwrap_or(path);
    let words = short.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let error = json!({"$ref": "#/components/responses/error"});
    let mut operation = json!({
        "operationId": words.fold(route.method.as_str().to_lowercase(), |id, word| id + "_" + word),
        "tags": [short.split('/').find(|part| !part.is_empty()).filter(|_| route.login == Login::User).unwrap_or("service")],
        "responses": {"4XX": error, "5XX": error},
    });
    match route.login {
        Login::Bearer => operation["security"] = json!([{"credential": []}]),
        Login::None => operation["security"] = json!([]),
        Login::User => {}
    }

    let names = path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let in_path =
        names.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
    let Some(Contract { summary, parameters, input, status, output }) = contract else {
        operation["parameters"] = in_path.collect();
        operation["responses"]["default"] = json!({"description": "The manual describes the answer"});
        return operation;
    };
    operation["summary"] = summary.into();
    operation["parameters"] = in_path.chain(parameters).collect();
    if let Some(input) = input {
        operation["requestBody"] = json!({"required": true, "content": content(input)});
    }
    let success = &mut operation["responses"][status.to_string()];
    success["description"] = "Success".into();
    if let Some(output) = output {
        success["content"] = content(output);
    }
    operation
}

fn content(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}
