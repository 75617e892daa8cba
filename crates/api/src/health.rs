//! What a load balancer asks.

use serde_json::json;

use crate::http::{Call, Method, Reply, Result, Routes};

pub fn register(routes: &mut Routes) {
    routes.public(Method::GET, "/healthcheck", check);
}

async fn check(_: Call) -> Result<Reply> {
    Ok(Reply::ok(&json!({"healthy": true})))
}
