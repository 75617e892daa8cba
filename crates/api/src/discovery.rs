//! How clients find the API's version and its core resources.

use serde_json::json;

use crate::http::{Call, Method, Reply, Result, Routes};

pub fn register(routes: &mut Routes) {
    routes.public(Method::GET, "/", versions);
    routes.get("", core_resources);
}

async fn versions(call: Call) -> Result<Reply> {
    let links = [json!({"rel": "self", "href": format!("{}/v2.0/", call.base_url())})];
    Ok(Reply::ok(&json!({"versions": [{"id": "v2.0", "status": "CURRENT", "links": links}]})))
}

async fn core_resources(call: Call) -> Result<Reply> {
    let resources = ["network", "subnet", "subnetpool", "port"].map(|name| {
        let links = [json!({"rel": "self", "href": format!("{}/v2.0/{name}s", call.base_url())})];
        json!({"name": name, "collection": format!("{name}s"), "links": links})
    });
    Ok(Reply::ok(&json!({"resources": resources})))
}
