//! A request, as its handler gets it.

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};

use baryon_model::{Text, Uuid};
use baryon_rules::{Command, Output, Request};
use http::HeaderMap;
use http::header::{AsHeaderName, HOST, IF_MATCH};
use http::request::Parts;
use http::uri::Authority;
use serde::de::DeserializeOwned;

use super::{Fault, Object, Query, Result, View, json};

pub struct Call {
    pub view: View,
    pub query: Query,
    pub(super) head: Parts,
    /// Without the configured prefix.
    pub(super) path: Text,
    pub(super) params: Vec<(Text, Text)>,
    pub(super) body: Vec<u8>,
}

impl Call {
    /// The part of the path that the route names so.
    pub fn param(&self, name: &str) -> &str {
        self.params.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub fn headers(&self) -> &HeaderMap {
        &self.head.headers
    }

    fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    pub fn object(&self) -> Result<Object> {
        json::object(&self.body)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        json::parse(&self.body)
    }

    /// Runs a command for the caller. Once it is durable, the view moves on to a snapshot in which the records that
    /// it made, and those that the path names, are as it left them.
    pub async fn submit(&mut self, command: impl Into<Command>) -> Result<Output> {
        let request = Request { caller: self.caller.clone(), command: command.into() };
        let done = self.api.store.submit(request).await?;
        let named = self.params.iter().filter_map(|(_, text)| text.parse().ok());
        let subjects: BTreeSet<Uuid> = named.chain(done.output.created().iter().copied()).collect();
        self.view.snapshot = if done.is_overtaken(|id| subjects.contains(&id)) {
            self.next_turn().await;
            done.own_snapshot().into()
        } else {
            done.snapshot
        };
        Ok(done.output)
    }

    /// The revision numbers in `If-Match`.
    pub fn if_revision(&self) -> Result<Option<Vec<u64>>> {
        let headers = self.head.headers.get_all(IF_MATCH).into_iter();
        let tags = headers.flat_map(|value| value.to_str().unwrap_or_default().split(','));
        let numbers = tags.filter_map(|tag| tag.trim().trim_matches('"').strip_prefix("revision_number="));
        match numbers.map(str::parse).collect::<Result<Vec<_>, _>>() {
            Ok(numbers) => Ok((!numbers.is_empty()).then_some(numbers)),
            Err(_) => {
                Err(Fault::bad_request("Write If-Match as revision_number=<number>.").named("BadRequest"))
            }
        }
    }

    /// The API's root, as the client reached it.
    pub fn base_url(&self) -> String {
        let http = &self.settings().http;
        let forwarded = |name| {
            let first = self.header(name)?.split(',').next()?.trim();
            http.enable_proxy_headers_parsing.then_some(first)
        };
        let scheme = match forwarded("x-forwarded-proto") {
            Some(scheme @ ("http" | "https")) => scheme,
            _ if http.use_ssl => "https",
            _ => "http",
        };
        let hosts = forwarded("x-forwarded-host").into_iter().chain(self.header(HOST));
        let host = hosts.into_iter().find(|host| host.parse::<Authority>().is_ok());
        let host = host.map_or_else(|| format!("{}:{}", http.bind_host, http.bind_port), String::from);
        let prefix =
            forwarded("x-forwarded-prefix").map_or(&*http.path_prefix.0, |it| it.trim_end_matches('/'));
        format!("{scheme}://{host}{prefix}")
    }

    /// This request's URL, without its query.
    pub fn url(&self) -> String {
        self.base_url() + &self.path
    }
}

impl Deref for Call {
    type Target = View;

    fn deref(&self) -> &View {
        &self.view
    }
}

impl DerefMut for Call {
    fn deref_mut(&mut self) -> &mut View {
        &mut self.view
    }
}
