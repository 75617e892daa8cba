//! Which handler answers a method and a path.

use std::collections::BTreeMap;

use baryon_model::Text;
use baryon_policy::Policy;
use baryon_telemetry::metrics::RouteMeter;
use futures_util::future::BoxFuture;
use http::header::ALLOW;
use http::{Method, StatusCode};
use percent_encoding::percent_decode_str;

use super::{Call, Fault, Reply, Result};
use crate::describe::ReadRules;
use crate::openapi::Document;

pub const VERSION: &str = "/v2.0";

pub struct Routes {
    pub policy: Policy,
    /// By the name of each resource.
    pub read_rules: BTreeMap<&'static str, ReadRules>,
    /// Each adds one resource to the OpenAPI document.
    pub descriptions: Vec<Description>,
    pub listed: Vec<Route>,
    /// Counts the requests that no route takes, whatever their method and path.
    pub(super) unmatched: RouteMeter,
    /// To the places in `listed` of the routes that share a path.
    matcher: matchit::Router<Vec<usize>>,
}

type Description = Box<dyn Fn(&mut Document) + Send + Sync>;

pub struct Route {
    pub method: Method,
    pub path: String,
    pub login: Login,
    /// Whether its handler itself asks for a turn before any long work. Any other runs in turns throughout.
    pub(super) is_short: bool,
    pub(super) meter: RouteMeter,
    pub(super) run: Box<dyn Fn(Call) -> BoxFuture<'static, Result<Reply>> + Send + Sync>,
}

/// What a route's callers must bring.
#[derive(Clone, Copy, PartialEq)]
pub enum Login {
    User,
    /// The token of an agent or a driver.
    Bearer,
    None,
}

/// A route, and the names and values of its parameters.
pub(super) type Found<'a> = (&'a Route, Vec<(Text, Text)>);

/// An `async fn(Call) -> Result<Reply>`.
pub trait Handler: Fn(Call) -> Self::Answer + Send + Sync + 'static {
    type Answer: Future<Output = Result<Reply>> + Send + 'static;
}

impl<F, A> Handler for F
where
    F: Fn(Call) -> A + Send + Sync + 'static,
    A: Future<Output = Result<Reply>> + Send + 'static,
{
    type Answer = A;
}

/// Paths start after `/v2.0`, and need a caller who has logged in. Their parameters are in braces.
impl Routes {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            read_rules: BTreeMap::new(),
            descriptions: Vec::new(),
            listed: Vec::new(),
            unmatched: RouteMeter::new("any", "unknown"),
            matcher: matchit::Router::new(),
        }
    }

    pub fn get(&mut self, path: &str, handler: impl Handler) {
        self.add(Method::GET, format!("{VERSION}{path}"), Login::User, false, handler);
    }

    pub fn post(&mut self, path: &str, handler: impl Handler) {
        self.add(Method::POST, format!("{VERSION}{path}"), Login::User, false, handler);
    }

    pub fn put(&mut self, path: &str, handler: impl Handler) {
        self.add(Method::PUT, format!("{VERSION}{path}"), Login::User, false, handler);
    }

    pub fn delete(&mut self, path: &str, handler: impl Handler) {
        self.add(Method::DELETE, format!("{VERSION}{path}"), Login::User, false, handler);
    }

    /// For the busiest routes, which spare a short request the wait for a turn.
    pub fn short(&mut self, method: Method, path: &str, handler: impl Handler) {
        self.add(method, format!("{VERSION}{path}"), Login::User, true, handler);
    }

    /// A route from the root, which needs no login and does no long work.
    pub fn public(&mut self, method: Method, path: &str, handler: impl Handler) {
        self.add(method, path.into(), Login::None, true, handler);
    }

    /// A route from the root, for agents or drivers.
    pub fn protocol(&mut self, path: &str, handler: impl Handler) {
        self.add(Method::POST, path.into(), Login::Bearer, true, handler);
    }

    fn add(&mut self, method: Method, path: String, login: Login, is_short: bool, handler: impl Handler) {
        for spelling in spellings(&path) {
            let mut places = self.matcher.remove(&spelling).unwrap_or_default();
            places.push(self.listed.len());
            self.matcher.insert(spelling, places).expect("routes do not conflict");
        }
        self.listed.push(Route {
            meter: RouteMeter::new(method.as_str(), &path),
            method,
            path,
            login,
            is_short,
            run: Box::new(move |call| Box::pin(handler(call))),
        });
    }

    pub(super) fn find(&self, method: &Method, path: &str) -> Result<Found<'_>> {
        // An endpoint that ends in a slash leaves two.
        let tidied = path.contains("//").then(|| {
            path.split('/').filter(|it| !it.is_empty()).flat_map(|it| ["/", it]).collect::<String>()
        });
        let path = tidied.as_deref().unwrap_or(path).trim_end_matches('/');
        let path = path.strip_suffix(".json").filter(|_| !path.contains("/tags/")).unwrap_or(path);
        let Ok(found) = self.matcher.at(if path.is_empty() { "/" } else { path }) else {
            return Err(Fault::not_found("The resource could not be found."));
        };
        let method = if method == Method::HEAD { &Method::GET } else { method };
        let routes = || found.value.iter().map(|&place| &self.listed[place]);
        let Some(route) = routes().find(|route| route.method == method) else {
            let allowed = Vec::from_iter(routes().map(|route| route.method.as_str())).join(", ");
            let message = format!("This path takes {allowed}, and not {method}.");
            let fault = Fault::new(StatusCode::METHOD_NOT_ALLOWED, "HTTPMethodNotAllowed", message);
            return Err(fault.with_header(ALLOW, &allowed));
        };
        let decoded =
            |(name, value): (&str, &str)| (name.into(), percent_decode_str(value).decode_utf8_lossy().into());
        Ok((route, found.params.iter().map(decoded).collect()))
    }
}

/// Neutron takes each part of a path with dashes or with underscores, and clients use both.
fn spellings(path: &str) -> Vec<String> {
    let Some(rest) = path.strip_prefix("/v2.0/") else { return vec![path.into()] };
    let mut all = vec![VERSION.to_owned()];
    for part in rest.split('/') {
        let mut names = vec![part.replace('_', "-"), part.replace('-', "_")];
        names.dedup();
        all = all.iter().flat_map(|start| names.iter().map(move |name| format!("{start}/{name}"))).collect();
    }
    all
}
