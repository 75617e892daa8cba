//! Who the caller is. No header but the credentials themselves is believed, except under `noauth`.

mod basic;

use std::sync::Arc;

use baryon_config::{AuthStrategy, ServerSettings};
use baryon_openstack::keystone::{Refusal, Validator};
use baryon_policy::Credentials;
pub use basic::BasicUsers;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::request::Parts;
use rand::SeedableRng;
use rand::distr::{Alphanumeric, SampleString};
use rand::rngs::{StdRng, SysRng};

use crate::Error;
use crate::http::{Fault, Result};

/// Without Keystone, callers are administrators of this project.
const ADMIN: &str = "admin";

pub enum Authenticator {
    Keystone { validator: Box<Validator>, challenge: String },
    Basic(Arc<BasicUsers>),
    None,
}

impl Authenticator {
    pub fn new(settings: &ServerSettings, users: BasicUsers) -> Result<Self, Error> {
        Ok(match settings.auth.auth_strategy {
            AuthStrategy::Keystone => Self::Keystone {
                validator: Box::new(Validator::new(&settings.keystone_login, &settings.tokens)?),
                challenge: format!(
                    "Keystone uri=\"{}\"",
                    settings.tokens.www_authenticate_uri.as_deref().unwrap_or_default()
                ),
            },
            AuthStrategy::HttpBasic => Self::Basic(Arc::new(users)),
            AuthStrategy::NoAuth => Self::None,
        })
    }

    pub async fn identify(&self, request: &Parts) -> Result<Credentials> {
        let header = |name: &str| request.headers.get(name).and_then(|value| value.to_str().ok());
        match self {
            Self::Keystone { validator, challenge } => {
                let refuse = |cause: &str| {
                    Fault::unauthorized(format!("The request needs authentication: {cause}."))
                        .with_header(WWW_AUTHENTICATE, challenge)
                };
                let token = header("x-auth-token").ok_or_else(|| refuse("it has no X-Auth-Token"))?;
                let (method, path) = (request.method.as_str(), request.uri.path());
                match validator.validate(token, header("x-service-token"), method, path).await {
                    Ok(identity) => Ok(identity.credentials.clone()),
                    Err(Refusal::Rejected(cause)) => Err(refuse(cause)),
                    Err(outage @ Refusal::Unavailable(_)) => {
                        tracing::error!("{outage}");
                        Err(Fault::unavailable("The token cannot be checked while Keystone is unavailable."))
                    }
                }
            }
            Self::Basic(users) => {
                match users.verify(header(AUTHORIZATION.as_str()).unwrap_or_default()).await {
                    Some(user) => Ok(as_claimed(&user, ADMIN, None)),
                    None => Err(Fault::unauthorized("The request needs a valid user name and password.")
                        .with_header(WWW_AUTHENTICATE, "Basic realm=\"Baryon\"")),
                }
            }
            Self::None => {
                let claim = header("x-auth-token").and_then(|token| token.split_once(':'));
                let (user, project) = claim.unwrap_or((ADMIN, ADMIN));
                Ok(as_claimed(user, project, header("x-roles")))
            }
        }
    }
}

fn as_claimed(user: &str, project: &str, roles: Option<&str>) -> Credentials {
    let roles = roles.unwrap_or("admin,service,manager,member,reader").split(',');
    Credentials {
        user_id: user.into(),
        user_name: user.into(),
        project_id: project.into(),
        project_name: project.into(),
        roles: roles.map(|role| role.trim().to_lowercase().into()).collect(),
        ..Credentials::default()
    }
}

/// A password or token with more than 200 bits of entropy, which needs no quoting anywhere.
pub fn new_secret() -> String {
    Alphanumeric.sample_string(&mut StdRng::try_from_rng(&mut SysRng).expect("the system has randomness"), 40)
}
