//! HTTP to whichever server answers.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use baryon_config::Agent;
use baryon_host_kernel::{Context, Error, Result};
use baryon_openstack::https::{self, root_cause};
use baryon_protocol::KEEPALIVE;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Client, Response, StatusCode};
use serde::Serialize;

pub struct Server {
    client: Client,
    urls: Vec<String>,
    turn: AtomicUsize,
    has_refused_token: AtomicBool,
}

impl Server {
    pub fn new(settings: &Agent) -> Result<Self> {
        let uses_tls = settings.server_url.iter().any(|url| url.scheme() == "https");
        let client = https::client(https::Trust::of(uses_tls, settings.ca_file.as_deref(), false))
            .map_err(|error| Error::Refused(format!("ca_file: {error}")))?
            .default_headers(authorization(settings)?)
            .no_proxy()
            .connect_timeout(Duration::from_secs(3))
            .read_timeout(3 * KEEPALIVE);
        Ok(Self {
            client: client.build().map_err(|error| Error::Refused(root_cause(&error)))?,
            urls: settings.server_url.iter().map(|url| url.as_str().trim_end_matches('/').into()).collect(),
            turn: AtomicUsize::new(0),
            has_refused_token: false.into(),
        })
    }

    /// The server whose turn it is.
    pub fn url(&self) -> &str {
        &self.urls[self.turn.load(Ordering::Relaxed) % self.urls.len()]
    }

    pub fn count(&self) -> usize {
        self.urls.len()
    }

    pub fn has_refused_token(&self) -> bool {
        self.has_refused_token.load(Ordering::Relaxed)
    }

    pub fn try_next(&self) {
        self.turn.fetch_add(1, Ordering::Relaxed);
    }

    pub async fn post(&self, path: &str, body: &impl Serialize) -> Result<Response, String> {
        self.post_for(StatusCode::is_success, path, body).await
    }

    pub async fn post_for(
        &self,
        is_expected: fn(&StatusCode) -> bool,
        path: &str,
        body: &impl Serialize,
    ) -> Result<Response, String> {
        let request = self.client.post(format!("{}{path}", self.url())).json(body);
        let response = request.send().await.map_err(|error| root_cause(&error))?;
        let status = response.status();
        if is_expected(&status) {
            return Ok(response);
        }
        let text: String = response.text().await.unwrap_or_default().chars().take(500).collect();
        let is_refusal = matches!(status.as_u16(), 401 | 403);
        self.has_refused_token.fetch_or(is_refusal, Ordering::Relaxed);
        let advice = if is_refusal {
            " (set [baryon] token to one that `baryon credential` made for this host)"
        } else {
            ""
        };
        Err(format!("it answered {status}: {}{advice}", text.trim()))
    }
}

fn authorization(settings: &Agent) -> Result<HeaderMap> {
    let token = match (&settings.token, &settings.token_file) {
        (Some(token), _) => token.expose().to_owned(),
        (None, Some(path)) => {
            fs::read_to_string(path).to(|| format!("read token_file {}", path.display()))?
        }
        (None, None) => return Ok(HeaderMap::new()),
    };
    let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| {
        Error::Refused("the token is not one line of text: copy it from `baryon credential`".into())
    })?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
}
