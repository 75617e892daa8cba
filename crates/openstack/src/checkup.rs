//! Whether the server's logins work, tried without changing anything. Each returns the URL that answered.

use baryon_config::Login;

use crate::designate::Designate;
use crate::{Result, Session};

pub async fn keystone(login: &Login) -> Result<String> {
    let session = Session::new(login)?;
    session.token().await?;
    session.tokens_url().await
}

/// Nova asks for a login before it looks for a route, and has no `GET` here.
pub async fn nova(login: &Login) -> Result<String> {
    let session = Session::new(login)?;
    let url = crate::nova::events_url(&session).await?;
    match session.send(|http| http.get(&url)).await {
        Err(error) if !matches!(error.status(), Some(404 | 405)) => Err(error),
        _ => Ok(url),
    }
}

pub async fn placement(login: &Login) -> Result<String> {
    let session = Session::new(login)?;
    let url = session.endpoint("placement").await?;
    session.send(|http| http.get(format!("{url}/resource_providers?name=baryon"))).await?;
    Ok(url)
}

pub async fn designate(login: &Login, settings: &baryon_config::Designate) -> Result<String> {
    Designate::new(login, settings)?.check().await
}
