//! The routes that agents and external drivers dial. They bring a credential of their own.

use baryon_protocol::{agent, driver};
use baryon_watch::Refusal;
use http::StatusCode;
use http::header::AUTHORIZATION;

use crate::http::{Call, Fault, Method, Reply, Result, Routes};

pub fn register(routes: &mut Routes) {
    routes.public(Method::POST, agent::WATCH_PATH, async |call: Call| {
        Ok(Reply::lines(call.api.watch.watch_agent(token(&call)?, call.parse()?).await?))
    });
    routes.public(Method::POST, agent::REPORT_PATH, async |call: Call| {
        call.api.watch.report_agent(token(&call)?, call.parse()?).await?;
        Ok(Reply::no_content())
    });
    routes.public(Method::POST, driver::WATCH_PATH, async |call: Call| {
        Ok(Reply::lines(call.api.watch.watch_driver(token(&call)?, call.parse()?).await?))
    });
    routes.public(Method::POST, driver::REPORT_PATH, async |call: Call| {
        call.api.watch.report_driver(token(&call)?, call.parse()?).await?;
        Ok(Reply::no_content())
    });
}

fn token(call: &Call) -> Result<&str> {
    let token = call.header(AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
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
