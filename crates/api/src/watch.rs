//! The routes that agents and external drivers dial. They bring a credential of their own.

use baryon_model::{CredentialId, Snapshot};
use baryon_protocol::{agent, driver};
use baryon_watch::{Refusal, Store, digest};
use http::header::AUTHORIZATION;
use http::{HeaderMap, StatusCode};

use crate::http::{Call, Fault, Reply, Result, Routes};

pub fn register(routes: &mut Routes) {
    routes.protocol(agent::WATCH_PATH, async |call: Call| {
        Ok(Reply::lines(call.api.watch.watch_agent(token(call.headers())?, call.parse()?).await?))
    });
    routes.protocol(agent::REPORT_PATH, async |call: Call| {
        call.api.watch.report_agent(token(call.headers())?, call.parse()?).await?;
        Ok(Reply::no_content())
    });
    routes.protocol(driver::WATCH_PATH, async |call: Call| {
        Ok(Reply::lines(call.api.watch.watch_driver(token(call.headers())?, call.parse()?).await?))
    });
    routes.protocol(driver::REPORT_PATH, async |call: Call| {
        call.api.watch.report_driver(token(call.headers())?, call.parse()?).await?;
        Ok(Reply::no_content())
    });
}

/// Whose token a request brings. Whether that one may use the route is for its handler to say.
pub async fn bearer(store: &Store, headers: &HeaderMap) -> Result<CredentialId> {
    let digest = digest(token(headers)?);
    let find = |cloud: &Snapshot| cloud.credentials.by_digest(digest.clone()).next().map(|it| it.id);
    if let Some(known) = find(&store.snapshot()) {
        return Ok(known);
    }
    // Another server may just have issued it.
    let newest = store.fresh_snapshot().await.map_err(|_| Fault::no_database())?;
    find(&newest).ok_or_else(|| Fault::unauthorized("the token is missing, unknown or revoked"))
}

fn token(headers: &HeaderMap) -> Result<&str> {
    let token = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    token.ok_or_else(|| Fault::unauthorized("This needs a bearer token from `baryon credential issue`."))
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unauthorized(cause) => Self::unauthorized(cause),
            Refusal::Forbidden(cause) => Self::new(StatusCode::FORBIDDEN, "HTTPForbidden", cause),
            Refusal::Invalid(cause) => Self::bad_request(cause),
            Refusal::Unavailable(cause) => Self::unavailable(cause),
        }
    }
}
