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
    pub project_name: Text,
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
    #[serde(default)]
    roles: Vec<Named>,
    application_credential: Option<ApplicationCredential>,
}

#[derive(Default, Deserialize)]
struct Named {
    id: Text,
    #[serde(default)]
    name: Text,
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
                project_id: token.project.id,
                domain_id: token.domain.id,
                system_scope: if token.system.all { "all" } else { "" }.into(),
                roles: token.roles.iter().map(|role| role.name.to_lowercase()).collect(),
                service_roles: Vec::new(),
            },
            project_name: token.project.name,
            expires_at: token.expires_at,
            access_rules: token.application_credential.and_then(|credential| credential.access_rules),
        }
    }
}
