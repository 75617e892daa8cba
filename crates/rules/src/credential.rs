//! Credentials of agents and drivers. Deleting one revokes it.

use baryon_model::{Credential, CredentialId, CredentialRole, Meta, Text};
use serde::{Deserialize, Serialize};

use crate::error::invalid;
use crate::{Context, Managed, NoChanges, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    pub role: CredentialRole,
    pub digest: Text,
    /// Whether an agent may offer its host for routers. It may, unless this says otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routers: Option<bool>,
}

impl Managed for Credential {
    type New = New;
    type Changes = NoChanges;

    const IS_GLOBAL: bool = true;

    fn create(cx: &mut Context, meta: Meta, New { role, digest, routers }: New) -> Result<CredentialId> {
        if meta.name.is_empty() {
            invalid!("a credential needs the name of its {role}");
        }
        let no_routers = routers == Some(false);
        if no_routers && role != CredentialRole::Agent {
            invalid!(
                "only an agent's credential can be without routers: a driver's are those of its flavors"
            );
        }
        let id = cx.new_id::<Self>();
        cx.put(Self { id, meta: Meta { project: Text::default(), ..meta }, role, digest, no_routers });
        Ok(id)
    }
}
