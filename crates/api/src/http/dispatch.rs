//! The way of one request: its route, its caller, its body, and then its handler.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use baryon_model::Text;
use baryon_policy::Credentials;
use bytes::Bytes;
use futures_util::FutureExt;
use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use tokio::time::timeout;

use super::access_log::{Entry, REQUEST_ID};
use super::admission::Account;
use super::reply::Body;
use super::routes::Found;
use super::{Call, Fault, Query, Reply, Result, View};
use crate::Api;

/// For a client to send its body.
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

impl Api {
    pub(super) async fn answer(self: &Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let entry = Entry::open(&head);
        let route = self.routes.find(&head.method, self.path_of(&head));
        let meter = route.as_ref().map_or(&self.routes.unmatched, |&(route, _)| &route.meter);
        let work = async {
            let outcome =
                AssertUnwindSafe(self.handle(head, body, route, entry.id.clone())).catch_unwind().await;
            let outcome = outcome.unwrap_or_else(|_| Err(Fault::bug()));
            let fault = outcome.as_ref().err().map(Fault::name);
            let Reply(response) = outcome.unwrap_or_else(Reply::from);
            entry.close(meter, response.status(), fault.as_deref());
            response
        };
        let mut response = entry.request().during(pin!(work)).await;
        let id = HeaderValue::from_str(&entry.id).expect("an id is a valid header");
        response.headers_mut().insert(REQUEST_ID, id);
        response
    }

    /// A proxy may or may not have taken the prefix off.
    fn path_of<'a>(&self, head: &'a Parts) -> &'a str {
        let (path, prefix) = (head.uri.path(), self.settings.http.path_prefix.0.as_str());
        path.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with('/')).unwrap_or(path)
    }

    async fn handle(
        self: &Arc<Self>,
        head: Parts,
        body: Incoming,
        route: Result<Found<'_>>,
        id: Text,
    ) -> Result<Reply> {
        // A stranger learns nothing, not even which routes exist.
        let credentials = match &route {
            Ok((handler, _)) if handler.is_public => Credentials::default(),
            _ => {
                let caller = self.authenticator.identify(&head).await?;
                baryon_telemetry::request::Request::is_from(&caller.user_id, &caller.project_id);
                caller
            }
        };
        let (handler, params) = route?;
        let limit = self.settings.http.max_request_body_size as u64;
        let size = body.size_hint().upper().unwrap_or(limit).min(limit) as usize;
        let account = if handler.is_public {
            self.bearer_of(&head)
        } else {
            Account::Project(credentials.project_id.clone())
        };
        let permit = Arc::new(self.admission.admit(account, size)?);
        let body = self.read(body).await?;
        permit.take_turn(body.len()).await;
        let (path, query) = (self.path_of(&head).into(), Query::parse(head.uri.query().unwrap_or_default()));
        let view = View::new(self.clone(), credentials, id, permit.clone()).await?;
        let reply = (handler.run)(Call { view, head, path, params, query, body }).await;
        permit.end_turn();
        reply
    }

    /// Known before the body is read, so that strangers cannot use up an agent's share.
    fn bearer_of(&self, head: &Parts) -> Account {
        let header = head.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let digest = header.and_then(|value| value.strip_prefix("Bearer ")).map(baryon_watch::digest);
        let known =
            digest.and_then(|digest| self.store.snapshot().credentials.by_digest(digest).next().cloned());
        known.map_or(Account::Anonymous, |credential| Account::Credential(credential.id))
    }

    async fn read(&self, body: Incoming) -> Result<Bytes> {
        let limit = self.settings.http.max_request_body_size;
        let too_large = || {
            let message = format!("The request's body is larger than {limit} bytes.");
            Fault::new(StatusCode::PAYLOAD_TOO_LARGE, "HTTPRequestEntityTooLarge", message)
        };
        if body.is_end_stream() {
            return Ok(Bytes::new());
        }
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        match timeout(BODY_TIMEOUT, Limited::new(body, limit).collect()).await {
            Ok(Ok(body)) => Ok(body.to_bytes()),
            Ok(Err(cause)) if cause.is::<LengthLimitError>() => Err(too_large()),
            Ok(Err(cause)) => Err(Fault::bad_request(format!("The request's body cannot be read: {cause}."))),
            Err(_) => Err(Fault::new(
                StatusCode::REQUEST_TIMEOUT,
                "HTTPRequestTimeout",
                "The request's body came too slowly.",
            )),
        }
    }
}
