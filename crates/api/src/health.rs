//! What a load balancer asks. Like any request, it gets 503 if the server cannot reach its database.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;

use crate::http::{Call, Fault, Method, Reply, Result, Routes};

pub fn register(routes: &mut Routes) {
    routes.public(Method::GET, "/healthcheck", check);
}

async fn check(call: Call) -> Result<Reply> {
    if call.api.is_draining.load(Relaxed) {
        return Err(Fault::unavailable("This server is shutting down."));
    }
    if call.api.store.is_out_of_space() {
        return Err(Fault::unavailable("The database's disk is full."));
    }
    Ok(Reply::ok(&json!({"healthy": true, "leading": call.api.store.is_leading()})))
}
