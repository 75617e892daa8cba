//! What every HTTP client of Baryon's has in common.

mod verifier;

use std::error::Error as _;
use std::path::Path;
use std::sync::Arc;

use reqwest::{Certificate, Client, ClientBuilder, redirect};
use rustls::client::WebPkiServerVerifier;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use verifier::Verifier;

use crate::{Error, Result};

/// Whose certificates a client takes.
#[derive(Clone, Copy)]
pub enum Trust<'a> {
    /// For plain HTTP, which need not load the system's authorities.
    Nobody,
    System,
    /// The authorities and the self-signed certificates in this file, alone.
    File(&'a Path),
    Anybody,
}

impl<'a> Trust<'a> {
    pub fn of(uses_tls: bool, ca_file: Option<&'a Path>, is_insecure: bool) -> Self {
        match ca_file {
            _ if is_insecure => Self::Anybody,
            Some(file) => Self::File(file),
            None if uses_tls => Self::System,
            None => Self::Nobody,
        }
    }
}

/// It follows no redirect, which would carry its token to wherever that points.
pub fn client(trust: Trust) -> Result<ClientBuilder> {
    // This fails if it is installed already.
    #[allow(deprecated, reason = "it only lacks post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::builder().redirect(redirect::Policy::none());
    Ok(match trust {
        Trust::Nobody => client.tls_certs_only([]),
        Trust::System => client.tls_certs_only(system_authorities()),
        Trust::Anybody => client.tls_certs_only([]).tls_danger_accept_invalid_certs(true),
        Trust::File(file) => client.tls_backend_preconfigured(trusting(file).map_err(|cause| {
            Error::Settings(format!("cannot use {} as a CA file: {cause}", file.display()))
        })?),
    })
}

#[allow(deprecated, reason = "`client` has installed the provider that they use")]
fn trusting(file: &Path) -> std::result::Result<ClientConfig, Box<dyn std::error::Error>> {
    let named = CertificateDer::pem_file_iter(file)?.collect::<std::result::Result<Vec<_>, _>>()?;
    let mut authorities = RootCertStore::empty();
    authorities.add_parsable_certificates(named.clone());
    let usual = WebPkiServerVerifier::builder(authorities.into())
        .build()
        .map_err(|_| "it holds no PEM certificate")?;
    let verifier = Arc::new(Verifier { usual, named });
    Ok(ClientConfig::builder().dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

/// reqwest would load them by itself, but then fails on a host that has none, even for plain HTTP.
fn system_authorities() -> Vec<Certificate> {
    let found = rustls_native_certs::load_native_certs().certs.into_iter();
    let usable = found.filter(|der| RootCertStore::empty().add(der.clone()).is_ok());
    usable.filter_map(|der| Certificate::from_der(&der).ok()).collect()
}

/// The innermost cause, which is the one that says what happened.
pub fn root_cause(error: &reqwest::Error) -> String {
    std::iter::successors(error.source(), |&cause| cause.source()).last().unwrap_or(error).to_string()
}
