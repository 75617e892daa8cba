//! The way from Linux bridges to OVN.

use baryon_explain::conversion::progress;
use baryon_model::Provider;
use baryon_rules::Command;
use serde_json::json;

use super::router::ROUTER;
use crate::describe::{Owned, Shape, conformed};
use crate::http::{Call, Reply, Result, Routes};

pub fn register(routes: &mut Routes) {
    routes.get("/baryon/conversion", show);
    routes.put("/baryon/routers/{id}/provider", move_router);
}

async fn show(call: Call) -> Result<Reply> {
    call.authorize("get_diagnosis", &Owned(""))?;
    Ok(Reply::ok(&json!({"conversion": progress(&call, call.settings())})))
}

baryon_model::words!(Target { Linux = "linux", Ovn = "ovn" });

/// Answers once the move has begun.
async fn move_router(mut call: Call) -> Result<Reply> {
    let router = ROUTER.acted_on(&call, "update_router_provider")?.id;
    let given = call.object()?.remove("provider").unwrap_or_default();
    let target: Target = conformed("provider", &Shape::word(Target::ALL), given)?;
    let provider = if target == Target::Linux { Provider::Linux } else { Provider::Ovn };
    call.submit(Command::MoveRouter(router, provider)).await?;
    Ok(Reply::ok(&json!({"provider": target})))
}
