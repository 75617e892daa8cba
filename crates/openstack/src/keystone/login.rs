//! Getting a token of our own.

use std::time::{Duration, Instant};

use baryon_config::{AuthType, Interface, Login, Secret};
use baryon_model::Text;
use jiff::Timestamp;
use reqwest::Client;
use reqwest::header::HeaderValue;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::{Error, Result};

/// How long before its expiry a token is replaced, if it lives long enough.
const RENEWAL_MARGIN: Duration = Duration::from_secs(120);

pub(crate) struct OwnToken {
    pub id: HeaderValue,
    renew_at: Instant,
    catalog: Vec<Service>,
}

#[derive(Deserialize)]
struct Service {
    r#type: Text,
    endpoints: Vec<Endpoint>,
}

#[derive(Deserialize)]
struct Endpoint {
    interface: Text,
    region_id: Option<Text>,
    url: String,
}

impl OwnToken {
    pub fn is_due(&self) -> bool {
        Instant::now() >= self.renew_at
    }

    pub fn endpoint(&self, service_type: &str, interface: Interface, region: Option<&str>) -> Option<&str> {
        let services = self.catalog.iter().filter(|service| service.r#type == service_type);
        services
            .flat_map(|service| &service.endpoints)
            .filter(|endpoint| region.is_none() || endpoint.region_id.as_deref() == region)
            .find(|endpoint| endpoint.interface == interface.as_str())
            .map(|endpoint| endpoint.url.trim_end_matches('/'))
    }
}

/// Keystone's URL is written with and without its version.
pub(crate) fn tokens_url(keystone: &str) -> String {
    let root = keystone.trim_end_matches('/');
    format!("{}/v3/auth/tokens", root.strip_suffix("/v3").unwrap_or(root))
}

pub(crate) async fn log_in(http: &Client, login: &Login) -> Result<OwnToken> {
    #[derive(Deserialize)]
    struct Answer {
        token: Issued,
    }
    #[derive(Deserialize)]
    struct Issued {
        issued_at: Timestamp,
        expires_at: Timestamp,
        #[serde(default)]
        catalog: Vec<Service>,
    }

    let url = tokens_url(login.auth_url.as_ref().map_or("", Url::as_str));
    let asked_at = Instant::now();
    let response = http.post(&url).json(&json!({"auth": request(login)})).send().await?;
    if !response.status().is_success() {
        // Not a plain refusal, which a caller would take for the answer to its own request.
        return Err(Error::Settings(format!("cannot log in: {}", Error::refusal(response).await)));
    }
    let id = response.headers().get("x-subject-token").cloned();
    let mut id =
        id.ok_or_else(|| Error::Garbled { url, cause: "it holds no token; is this Keystone?".into() })?;
    id.set_sensitive(true);
    let Answer { token } = response.json().await?;
    // Both times are Keystone's, so this holds even when our clock is wrong.
    let life = token.expires_at.duration_since(token.issued_at).unsigned_abs();
    Ok(OwnToken { id, renew_at: asked_at + life - RENEWAL_MARGIN.min(life / 2), catalog: token.catalog })
}

fn request(login: &Login) -> Value {
    let secret = |secret: &Option<Secret>| json!(secret.as_ref().map(Secret::expose));
    let mut user = named(&login.user_id, &login.username, &login.user_domain_id, &login.user_domain_name);
    if login.auth_type == AuthType::ApplicationCredential {
        let mut credential = match &login.application_credential_id {
            Some(id) => json!({"id": id}),
            None => json!({"name": login.application_credential_name, "user": user}),
        };
        credential["secret"] = secret(&login.application_credential_secret);
        return json!({"identity": {"methods": ["application_credential"], "application_credential": credential}});
    }
    user["password"] = secret(&login.password);
    let project =
        named(&login.project_id, &login.project_name, &login.project_domain_id, &login.project_domain_name);
    let scope = if login.system_scope.is_some() {
        json!({"system": {"all": true}})
    } else {
        json!({"project": project})
    };
    json!({"identity": {"methods": ["password"], "password": {"user": user}}, "scope": scope})
}

/// A user or project: its id, or its name within a domain.
fn named(
    id: &Option<Text>,
    name: &Option<Text>,
    domain_id: &Option<Text>,
    domain_name: &Option<Text>,
) -> Value {
    match (id, domain_id, domain_name) {
        (Some(id), ..) => json!({"id": id}),
        (None, None, Some(domain)) => json!({"name": name, "domain": {"name": domain}}),
        (None, domain, _) => json!({"name": name, "domain": {"id": domain.as_deref().unwrap_or("default")}}),
    }
}
