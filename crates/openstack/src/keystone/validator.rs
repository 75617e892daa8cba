//! Turns a caller's tokens into an identity, asking Keystone as seldom as is safe.

use std::sync::Arc;
use std::time::{Duration, Instant};

use baryon_config::{Login, Tokens};
use jiff::Timestamp;
use moka::Expiry;
use moka::future::Cache;
use ring::digest::{SHA256, digest};

use super::{Identity, Person};
use crate::{Error, Session};

const MAX_CACHED_TOKENS: u64 = 20_000;
/// Far above Fernet and JWS tokens. A longer one would trip Keystone's web server, which would look like an outage.
const MAX_TOKEN_BYTES: usize = 4096;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Refusal {
    /// The caller's fault: 401.
    #[error("{0}")]
    Rejected(&'static str),
    /// Nothing is known of the token: 503. The cause is for the log, not for the caller.
    #[error("cannot validate tokens: {0}")]
    Unavailable(Error),
}

pub struct Validator {
    session: Session,
    settings: Tokens,
    /// By the token's digest, so that memory holds nothing to log in with.
    cache: Cache<Question, Arc<Identity>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Question {
    digest: [u8; 32],
    allow_expired: bool,
}

impl Validator {
    pub fn new(login: &Login, settings: &Tokens) -> crate::Result<Self> {
        let cache =
            Cache::builder().max_capacity(MAX_CACHED_TOKENS).expire_after(Trust(settings.token_cache_time));
        Ok(Self { session: Session::new(login)?, settings: settings.clone(), cache: cache.build() })
    }

    /// `path` is the whole path of the request, without its query.
    pub async fn validate(
        &self,
        token: &str,
        service_token: Option<&str>,
        method: &str,
        path: &str,
    ) -> Result<Arc<Identity>, Refusal> {
        let service = match service_token {
            Some(token) => self.vouching_service(token).await?,
            None => None,
        };
        // Nova may still be at work for a user whose token has expired, and it has applied the access rules itself.
        let mut user = self.identify(token, service.is_some()).await?;
        if let Some(service) = service {
            Arc::make_mut(&mut user).credentials.service = Some(service.credentials.clone().into());
        } else if let Some(rules) = &user.access_rules
            && !rules.iter().any(|rule| rule.allows(&self.settings.service_type, method, path))
        {
            return Err(Refusal::Rejected(
                "the application credential's access rules do not allow this request",
            ));
        }
        Ok(user)
    }

    /// A new token, from the Keystone that will be asked to validate it.
    pub async fn issue(&self, person: &Person) -> Result<String, Refusal> {
        person.token(&self.session).await.map_err(|error| match error.status() {
            Some(400 | 401 | 403) => Refusal::Rejected("Keystone refuses this user, password or project."),
            _ => Refusal::Unavailable(error),
        })
    }

    async fn vouching_service(&self, token: &str) -> Result<Option<Arc<Identity>>, Refusal> {
        let service = self.identify(token, false).await?;
        let mut wanted = self.settings.service_token_roles.iter();
        let has_role = wanted.any(|role| service.credentials.roles.contains(&role.to_lowercase()));
        if !has_role && self.settings.service_token_roles_required {
            return Err(Refusal::Rejected("the service token has no service role"));
        }
        // Otherwise a limited credential could vouch for itself, and shed its limits.
        Ok((has_role && service.access_rules.is_none()).then_some(service))
    }

    async fn identify(&self, token: &str, allow_expired: bool) -> Result<Arc<Identity>, Refusal> {
        let is_plausible = token.bytes().all(|byte| byte.is_ascii_graphic());
        if !is_plausible || !(1..=MAX_TOKEN_BYTES).contains(&token.len()) {
            return Err(Refusal::Rejected("the token is malformed"));
        }
        let digest = digest(&SHA256, token.as_bytes()).as_ref().try_into().expect("SHA-256 has 32 bytes");
        let question = Question { digest, allow_expired };
        let identity = match self.cache.get(&question).await {
            Some(identity) => identity,
            // Boxed, so that the usual request does not carry an HTTP client's state in its future.
            None => Box::pin(self.cache.try_get_with(question, self.ask(token, allow_expired)))
                .await
                .map_err(Arc::unwrap_or_clone)?,
        };
        if !allow_expired && identity.expires_at <= Timestamp::now() {
            return Err(Refusal::Rejected("the token has expired"));
        }
        Ok(identity)
    }

    async fn ask(&self, token: &str, allow_expired: bool) -> Result<Arc<Identity>, Refusal> {
        let url = self.session.tokens_url().await.map_err(Refusal::Unavailable)?;
        let url = format!("{url}?nocatalog=1{}", if allow_expired { "&allow_expired=1" } else { "" });
        let answer = self.session.send(|http| {
            // Keystone denies all knowledge of a token with access rules to a service that does not promise this.
            http.get(&url).header("x-subject-token", token).header("openstack-identity-access-rules", "1")
        });
        match answer.await {
            Ok(response) => response.json().await.map_err(|cause| Refusal::Unavailable(cause.into())),
            Err(error) if error.status() == Some(404) => Err(Refusal::Rejected("the token is not valid")),
            Err(error) => Err(Refusal::Unavailable(error)),
        }
    }
}

/// An answer is kept for this long, but never past the token's expiry.
struct Trust(Duration);

impl Expiry<Question, Arc<Identity>> for Trust {
    fn expire_after_create(&self, _: &Question, identity: &Arc<Identity>, _: Instant) -> Option<Duration> {
        let left =
            Duration::try_from(identity.expires_at.duration_since(Timestamp::now())).unwrap_or_default();
        Some(left.min(self.0))
    }
}
