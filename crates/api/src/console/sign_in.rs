//! Trades a password for a Keystone token. A browser can seldom do so itself: Keystone is another origin.

use baryon_openstack::keystone::Refusal;
use http::header::CACHE_CONTROL;
use serde_json::json;
use tokio::sync::Semaphore;

use crate::auth::Authenticator;
use crate::http::{Call, Fault, Reply, Result};

/// Anyone may ask, and hashing passwords must leave Keystone the time to validate tokens.
static CONCURRENT_LOGINS: Semaphore = Semaphore::const_new(2);

pub async fn token(call: Call) -> Result<Reply> {
    if !call.settings().http.console_passwords {
        return Err(Fault::not_found("The console takes no passwords."));
    }
    let Authenticator::Keystone { validator, .. } = &call.api.authenticator else {
        return Err(Fault::not_found("This server does not use Keystone."));
    };
    let person = call.parse()?;
    let _turn = CONCURRENT_LOGINS
        .try_acquire()
        .map_err(|_| Fault::unavailable("Too many are signing in. Try again."))?;
    match validator.issue(&person).await {
        Ok(token) => Ok(Reply::ok(&json!({"token": token})).with_header(CACHE_CONTROL, "no-store")),
        Err(Refusal::Rejected(cause)) => Err(Fault::unauthorized(cause)),
        Err(Refusal::Unavailable(cause)) => {
            tracing::error!("cannot sign in to the console: {cause}");
            Err(Fault::unavailable("Nobody can sign in while Keystone is unavailable."))
        }
    }
}
