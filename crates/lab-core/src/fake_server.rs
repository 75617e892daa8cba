//! A small HTTP server on loopback, in the place of another service.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use serde_json::Value;

use crate::Reply;
use crate::http;
use crate::traffic::serve_each;

/// What a fake server was asked.
#[derive(Debug, Clone)]
pub struct Asked {
    pub method: String,
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

/// Serves until the process ends.
pub struct FakeServer {
    address: SocketAddr,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl FakeServer {
    /// With `None`, `answer` hangs up, as a service that is down would.
    pub fn start(answer: impl Fn(&Asked) -> Option<Reply> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        let (address, asked) = (listener.local_addr().expect("its address"), Arc::<Mutex<Vec<_>>>::default());
        let log = asked.clone();
        serve_each(listener, move |stream| {
            let Ok(asked) = http::read(&stream).map(Asked::from) else { return };
            log.lock().push(asked.clone());
            if let Some(Reply { status, mut headers, body }) = answer(&asked) {
                headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
                let _ = http::write(&stream, status, &headers, &body.to_string());
            }
        });
        Self { address, asked }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().clone()
    }
}

impl From<http::Request> for Asked {
    fn from(http::Request { method, path, headers, body, .. }: http::Request) -> Self {
        let headers = headers.into_iter().map(|(name, values)| (name, values.join(", "))).collect();
        Self { method, path, headers, body: serde_json::from_str(&body).unwrap_or_default() }
    }
}
