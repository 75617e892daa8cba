//! Getting a token for a person who has no client to get it with.

use serde::Deserialize;
use serde_json::json;

use crate::{Error, Result, Session};

/// What a person types to sign in. It holds a password, so it is not `Debug`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Person {
    user: String,
    user_domain: String,
    password: String,
    project: String,
    project_domain: String,
}

impl Person {
    /// Asks the session's Keystone, without the session's own token.
    pub(super) async fn token(&self, session: &Session) -> Result<String> {
        let user =
            json!({"name": self.user, "domain": {"name": self.user_domain}, "password": self.password});
        let auth = json!({
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": {"name": self.project, "domain": {"name": self.project_domain}}},
        });
        let url = session.tokens_url().await?;
        let request = session.http.post(format!("{url}?nocatalog=1")).json(&json!({"auth": auth}));
        let response = request.send().await?;
        if !response.status().is_success() {
            return Err(Error::refusal(response).await);
        }
        let token = response.headers().get("x-subject-token").and_then(|token| token.to_str().ok());
        token.map(String::from).ok_or(Error::Garbled { url, cause: "it holds no token".into() })
    }
}
