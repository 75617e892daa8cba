//! What Keystone says of a token.

use baryon_model::Text;
use baryon_policy::Credentials;
use jiff::Timestamp;
use serde::Deserialize;

use super::access_rule::AccessRule;

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Answer")]
pub struct Identity {
    pub credentials: Credentials,
    pub expires_at: Timestamp,
    /// If present, the only requests that this token may make.
    pub(super) access_rules: Option<Vec<AccessRule>>,
}

#[derive(Deserialize)]
struct Answer {
    token: Token,
}

#[derive(Deserialize)]
struct Token {
    user: Named,
    expires_at: Timestamp,
    #[serde(default)]
    project: Named,
    #[serde(default)]
    domain: Named,
    #[serde(default)]
    system: System,
    is_admin_project: Option<bool>,
    #[serde(default)]
    roles: Vec<Named>,
    application_credential: Option<ApplicationCredential>,
}

#[derive(Default, Deserialize)]
struct Named {
    id: Text,
    #[serde(default)]
    name: Text,
    domain: Option<Box<Named>>,
}

#[derive(Default, Deserialize)]
struct System {
    all: bool,
}

#[derive(Deserialize)]
struct ApplicationCredential {
    access_rules: Option<Vec<AccessRule>>,
}

impl From<Answer> for Identity {
    fn from(Answer { token }: Answer) -> Self {
        Self {
            credentials: Credentials {
                user_id: token.user.id,
                user_name: token.user.name,
                user_domain_id: token.user.domain.unwrap_or_default().id,
                project_id: token.project.id,
                project_name: token.project.name,
                project_domain_id: token.project.domain.unwrap_or_default().id,
                is_outside_admin_project: token.is_admin_project == Some(false),
                domain_id: token.domain.id,
                system_scope: if token.system.all { "all" } else { "" }.into(),
                roles: token.roles.iter().map(|role| role.name.to_lowercase()).collect(),
                service: None,
            },
            expires_at: token.expires_at,
            access_rules: token.application_credential.and_then(|credential| credential.access_rules),
        }
    }
}
