//! Requests in the name of one user.

use std::sync::Arc;

use baryon_config::{AuthType, Interface, Login, Secret};
use moka::future::Cache;
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde_json::Value;
use url::Url;

use crate::keystone::login::{self, OwnToken};
use crate::{Error, Result, https};

pub struct Session {
    login: Login,
    pub(crate) http: Client,
    /// Holds at most one. As a cache, it makes all who wait for a login share its outcome, failure included.
    token: Cache<(), Arc<OwnToken>>,
}

impl Session {
    /// Calls nobody yet, so a server starts while Keystone is down.
    pub fn new(login: &Login) -> Result<Self> {
        if let Some(key) = login.missing_key() {
            let auth_type = login.auth_type;
            return Err(Error::Settings(format!("{key} must be set, to log in with auth_type {auth_type}")));
        }
        Ok(Self { login: login.clone(), http: http_client(login)?, token: Cache::builder().build() })
    }

    /// A service's URL, with no slash at its end.
    pub async fn endpoint(&self, service_type: &str) -> Result<String> {
        if let Some(url) = &self.login.endpoint_override {
            return Ok(url.as_str().trim_end_matches('/').to_owned());
        }
        let interface = self.login.interface.unwrap_or(Interface::Public);
        let region = self.login.region_name.as_deref();
        if let Some(url) = self.token().await?.endpoint(service_type, interface, region) {
            return Ok(url.to_owned());
        }
        // The catalog comes with the token, and the operator may be about to add the service.
        self.token.invalidate(&()).await;
        let region = region.map(|region| format!(" in {region}")).unwrap_or_default();
        Err(Error::Settings(format!(
            "Keystone's catalog has no {interface} endpoint for {service_type}{region}: \
             add one, or set the interface, region or endpoint_override"
        )))
    }

    /// Sends a request with credentials, and once more with a new token if the old one is refused.
    /// An answer of 300 or more is an error.
    pub async fn send(&self, request: impl Fn(&Client) -> RequestBuilder) -> Result<Response> {
        let response = match self.login.auth_type {
            AuthType::None => request(&self.http).send().await?,
            AuthType::HttpBasic => {
                let user = self.login.username.as_deref().unwrap_or_default();
                let password = self.login.password.as_ref().map(Secret::expose);
                request(&self.http).basic_auth(user, password).send().await?
            }
            AuthType::Password | AuthType::V3Password | AuthType::ApplicationCredential => {
                let send =
                    |token: &OwnToken| request(&self.http).header("x-auth-token", token.id.clone()).send();
                let token = self.token().await?;
                match send(&token).await? {
                    response if response.status() == StatusCode::UNAUTHORIZED => {
                        send(&*self.token_unless(|cached| cached.id == token.id).await?).await?
                    }
                    response => response,
                }
            }
        };
        if response.status().is_success() { Ok(response) } else { Err(Error::refusal(response).await) }
    }

    /// As [`Self::send`], with JSON both ways. Null stands for no body.
    pub(crate) async fn call(
        &self,
        request: impl Fn(&Client) -> RequestBuilder,
        body: Value,
    ) -> Result<Value> {
        let with_body =
            |http: &Client| if body.is_null() { request(http) } else { request(http).json(&body) };
        let response = self.send(with_body).await?;
        let url = response.url().to_string();
        match &response.bytes().await?[..] {
            [] => Ok(Value::Null),
            json => serde_json::from_slice(json).map_err(|it| Error::Garbled { url, cause: it.to_string() }),
        }
    }

    /// Where to validate tokens: `auth_url`, unless the operator asks for another of Keystone's endpoints.
    pub(crate) async fn tokens_url(&self) -> Result<String> {
        if self.login.interface.is_some() || self.login.endpoint_override.is_some() {
            return Ok(login::tokens_url(&self.endpoint("identity").await?));
        }
        Ok(login::tokens_url(self.login.auth_url.as_ref().map_or("", Url::as_str)))
    }

    pub(crate) async fn token(&self) -> Result<Arc<OwnToken>> {
        self.token_unless(OwnToken::is_due).await
    }

    async fn token_unless(&self, is_spent: impl Fn(&OwnToken) -> bool) -> Result<Arc<OwnToken>> {
        if self.token.get(&()).await.is_some_and(|token| is_spent(&token)) {
            self.token.invalidate(&()).await;
        }
        let log_in = async { login::log_in(&self.http, &self.login).await.map(Arc::new) };
        self.token.try_get_with((), log_in).await.map_err(Arc::unwrap_or_clone)
    }
}

fn http_client(login: &Login) -> Result<Client> {
    let mut builder = https::client(https::Trust::of(true, login.cafile.as_deref(), login.insecure))?
        .user_agent(concat!("baryon/", env!("CARGO_PKG_VERSION")));
    if !login.timeout.is_zero() {
        builder = builder.timeout(login.timeout);
    }
    builder.build().map_err(|cause| Error::Settings(format!("cannot set up TLS: {cause}")))
}
