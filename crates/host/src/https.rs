//! What the agent's clients of the server and of Nova's metadata service have in common.

use std::error::Error as _;
use std::fs;
use std::path::Path;

use reqwest::{Certificate, ClientBuilder};

use crate::{Context, Error, Result};

/// Adds the authorities in the file that the setting `key` names, if it names one.
pub fn trusting(client: ClientBuilder, key: &str, file: Option<&Path>) -> Result<ClientBuilder> {
    let Some(file) = file else { return Ok(client) };
    let pem = fs::read(file).to(|| format!("read {key} {}", file.display()))?;
    let authorities = Certificate::from_pem_bundle(&pem).unwrap_or_default();
    if authorities.is_empty() {
        return Err(Error::Refused(format!("{key} {} holds no certificate in PEM form", file.display())));
    }
    Ok(authorities.into_iter().fold(client, ClientBuilder::add_root_certificate))
}

/// The innermost cause, which is the one that says what happened.
pub fn explain(error: &reqwest::Error) -> String {
    std::iter::successors(error.source(), |&cause| cause.source()).last().unwrap_or(error).to_string()
}
