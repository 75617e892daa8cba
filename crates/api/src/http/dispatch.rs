//! The way of one request: its route, its caller, its body, and then its handler.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use baryon_model::Text;
use baryon_policy::Credentials;
use futures_util::FutureExt;
use http::header::CONNECTION;
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use tokio::time::timeout;

use super::access_log::{Entry, REQUEST_ID};
use super::admission::{Account, SMALL_BODY_BYTES};
use super::connections::Connection;
use super::permit::Permit;
use super::reply::Body;
use super::routes::Found;
use super::{Call, Fault, Login, Query, Reply, Result, View};
use crate::Api;

/// A request with more than this is long work, whatever its route.
const SHORT_BODY_BYTES: usize = 4 << 10;
const SHORT_QUERY_BYTES: usize = 1 << 10;

/// For a client to send its body.
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

impl Api {
    pub(super) async fn answer(
        self: &Arc<Self>,
        request: Request<Incoming>,
        connection: &Arc<Connection>,
    ) -> Response<Body> {
        let (head, mut body) = request.into_parts();
        let entry = Entry::open(&head);
        let route = self.routes.find(&head.method, self.path_of(&head));
        let meter = route.as_ref().map_or(&self.routes.unmatched, |&(route, _)| &route.meter);
        let work = async {
            let outcome = AssertUnwindSafe(self.handle(head, &mut body, route, entry.id.clone(), connection))
                .catch_unwind()
                .await;
            let outcome = outcome.unwrap_or_else(|_| Err(Fault::bug()));
            let fault = outcome.as_ref().err().map(Fault::name);
            let Reply(response) = outcome.unwrap_or_else(Reply::from);
            entry.close(meter, response.status(), fault.as_deref());
            response
        };
        let mut response = entry.request().during(pin!(work)).await;
        let id = HeaderValue::from_str(&entry.id).expect("an id is a valid header");
        response.headers_mut().insert(REQUEST_ID, id);
        // The connection may end with the unread body, and a client that is not told would lose its next request.
        if !response.status().is_success() && !body.is_end_stream() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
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
        body: &mut Incoming,
        route: Result<Found<'_>>,
        id: Text,
        connection: &Arc<Connection>,
    ) -> Result<Reply> {
        // A stranger learns nothing, not even which routes exist.
        let login = route.as_ref().map_or(Login::User, |(route, _)| route.login);
        let (credentials, account) = self.log_in(login, &head).await?;
        let (route, params) = route?;
        let is_write = !head.method.is_safe();
        let limit = match login {
            Login::None if is_write => SMALL_BODY_BYTES,
            Login::None => 0,
            Login::User | Login::Bearer => self.settings.http.max_request_body_size,
        };
        let size = body.size_hint().upper().map_or(limit, |size| size.min(limit as u64) as usize);
        let read = async {
            if limit == 0 || body.is_end_stream() {
                Ok(Vec::new())
            } else {
                Box::pin(read(body, limit)).await
            }
        };
        // Strangers share one account, so a slow one is admitted only once its small body is there.
        let (permit, body) = if login == Login::None {
            let body = read.await?;
            (Permit::new(self.admission.admit(account, size)?, None), body)
        } else {
            (Permit::new(self.admission.admit(account, size)?, Some(connection.busy())), read.await?)
        };
        let permit = Arc::new(permit);

        let query = head.uri.query().filter(|_| login == Login::User).unwrap_or_default();
        let is_long = !route.is_short || body.len() > SHORT_BODY_BYTES || query.len() > SHORT_QUERY_BYTES;
        match login {
            Login::User if is_write => permit.queue_to_write(body.len()).await,
            Login::User if is_long => permit.queue_to_read().await,
            _ => {}
        }
        let (path, query) = (self.path_of(&head).into(), Query::parse(query)?);
        let view = View::new(self.clone(), credentials, id, permit.clone()).await?;
        let mut work = (route.run)(Call { view, head, path, params, query, body });
        if is_long {
            permit.take_turns();
        }
        let reply = permit.run(work.as_mut()).await?;
        Ok(reply.charged_to(permit, connection))
    }

    /// Before the body is read, so that strangers cost next to nothing.
    async fn log_in(&self, login: Login, head: &Parts) -> Result<(Credentials, Account)> {
        Ok(match login {
            Login::User => {
                let caller = self.authenticator.identify(head).await?;
                baryon_telemetry::request::Request::is_from(&caller.user_id, &caller.project_id);
                let account = Account::Project(caller.project_id.clone());
                (caller, account)
            }
            Login::Bearer => (
                Credentials::default(),
                Account::Credential(crate::watch::bearer(&self.store, &head.headers).await?),
            ),
            Login::None => (Credentials::default(), Account::Anonymous),
        })
    }
}

async fn read(body: &mut Incoming, limit: usize) -> Result<Vec<u8>> {
    let ensure_fits = |size: u64| {
        if size <= limit as u64 {
            return Ok(());
        }
        let message = format!("The request's body is larger than {limit} bytes.");
        Err(Fault::new(StatusCode::PAYLOAD_TOO_LARGE, "HTTPRequestEntityTooLarge", message))
    };
    let announced = body.size_hint().lower();
    ensure_fits(announced)?;
    // Copied as it comes: a list of the chunks would take many times their size if each had one byte.
    let collect = async {
        let mut bytes = Vec::with_capacity(announced as usize);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|cause| {
                Fault::bad_request(format!("The request's body cannot be read: {cause}."))
            })?;
            let chunk = frame.into_data().unwrap_or_default();
            ensure_fits((bytes.len() + chunk.len()) as u64)?;
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    };
    timeout(BODY_TIMEOUT, collect).await.unwrap_or_else(|_| {
        Err(Fault::new(
            StatusCode::REQUEST_TIMEOUT,
            "HTTPRequestTimeout",
            "The request's body came too slowly.",
        ))
    })
}
