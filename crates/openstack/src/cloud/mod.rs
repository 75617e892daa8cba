//! A small client of the network API, for commands.

mod profile;

use std::sync::Arc;

use baryon_config::Login;
use reqwest::Method;
use serde_json::Value;

use crate::{Result, Session};

pub struct Cloud {
    session: Arc<Session>,
    /// Takes the place of the login's endpoint.
    url: Option<String>,
}

impl Cloud {
    /// Finds the cloud as the `openstack` client does: by name in `clouds.yaml`, or else in the `OS_*` variables.
    pub fn from_environment(os_cloud: Option<&str>) -> Result<Self> {
        Self::new(&profile::find(os_cloud, &std::env::vars_os().filter_map(as_text).collect())?)
    }

    pub fn new(login: &Login) -> Result<Self> {
        Ok(Self { session: Session::new(login)?.into(), url: None })
    }

    /// The same login, at another server.
    pub fn at(&self, url: &str) -> Self {
        Self { session: self.session.clone(), url: Some(url.into()) }
    }

    /// With no version, and no slash at its end.
    pub async fn url(&self) -> Result<String> {
        let endpoint = match &self.url {
            Some(url) => url.trim_end_matches('/').into(),
            None => self.session.endpoint("network").await?,
        };
        Ok(endpoint.strip_suffix("/v2.0").unwrap_or(&endpoint).into())
    }

    /// Paths start at the endpoint's root: `/v2.0/ports`.
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.call(Method::POST, path, body).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Result<Value> {
        self.call(Method::PUT, path, body).await
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        self.call(Method::DELETE, path, Value::Null).await.map(drop)
    }

    async fn call(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        let url = format!("{}/{}", self.url().await?, path.trim_start_matches('/'));
        self.session.call(|http| http.request(method.clone(), &url), body).await
    }
}

fn as_text((name, value): (std::ffi::OsString, std::ffi::OsString)) -> Option<(String, String)> {
    Some((name.into_string().ok()?, value.into_string().ok()?))
}
