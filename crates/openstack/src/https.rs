//! What every HTTP client of Baryon's has in common.

use std::error::Error as _;
use std::fs;
use std::path::Path;

use reqwest::{Certificate, Client, ClientBuilder, redirect};

use crate::{Error, Result};

/// A client that trusts the authorities in `ca_file` alone. Without one it trusts the system's, and loads them
/// only if it `may_use_tls`. It follows no redirect, which would carry its token to wherever that points.
pub fn client(ca_file: Option<&Path>, may_use_tls: bool) -> Result<ClientBuilder> {
    // This fails if it is installed already.
    #[allow(deprecated, reason = "it only lacks post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let authorities = match ca_file {
        Some(file) => authorities_in(file)?,
        None if may_use_tls => system_authorities(),
        None => Vec::new(),
    };
    Ok(Client::builder().redirect(redirect::Policy::none()).tls_certs_only(authorities))
}

fn authorities_in(file: &Path) -> Result<Vec<Certificate>> {
    let unusable =
        |cause: &str| Error::Settings(format!("cannot use {} as a CA file: {cause}", file.display()));
    let pem = fs::read(file).map_err(|cause| unusable(&cause.to_string()))?;
    let authorities = Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty());
    authorities.ok_or_else(|| unusable("it holds no PEM certificate"))
}

/// reqwest would load them by itself, but then fails on a host that has none, even for plain HTTP.
fn system_authorities() -> Vec<Certificate> {
    let found = rustls_native_certs::load_native_certs().certs.into_iter();
    let usable = found.filter(|der| rustls::RootCertStore::empty().add(der.clone()).is_ok());
    usable.filter_map(|der| Certificate::from_der(&der).ok()).collect()
}

/// The innermost cause, which is the one that says what happened.
pub fn root_cause(error: &reqwest::Error) -> String {
    std::iter::successors(error.source(), |&cause| cause.source()).last().unwrap_or(error).to_string()
}
