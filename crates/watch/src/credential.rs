//! Who a bearer token stands for.

use std::sync::Arc;

use baryon_model::{Credential, CredentialRole, Snapshot, Text};
use ring::digest::SHA256;

use crate::Refusal;

/// What is stored in place of a token.
pub fn digest(token: &str) -> Text {
    hex::encode(ring::digest::digest(&SHA256, token.as_bytes())).into()
}

pub fn identify(cloud: &Snapshot, token: &str, role: CredentialRole) -> Result<Arc<Credential>, Refusal> {
    let credential = cloud.credentials.by_digest(digest(token)).next().ok_or_else(unknown)?;
    if credential.role != role {
        return Err(Refusal::Forbidden(format!("this token has the role {}, not {role}", credential.role)));
    }
    Ok(credential.clone())
}

pub fn unknown() -> Refusal {
    Refusal::Unauthorized("the token is missing, unknown or revoked".into())
}
