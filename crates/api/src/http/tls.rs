//! The server's certificate.

use std::sync::Arc;

use baryon_config::Http;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::Error;

pub struct Tls(pub TlsAcceptor);

impl Tls {
    pub fn load(settings: &Http) -> Result<Option<Self>, Error> {
        let (true, Some(cert_file), Some(key_file)) =
            (settings.use_ssl, &settings.cert_file, &settings.key_file)
        else {
            return Ok(None);
        };
        let chain: Result<Vec<_>, _> = CertificateDer::pem_file_iter(cert_file).and_then(Iterator::collect);
        let chain = chain.map_err(|cause| Error::file(cert_file, cause))?;
        let key = PrivateKeyDer::from_pem_file(key_file)
            .map_err(|cause| Error::file(key_file, format!("no private key can be read from it: {cause}")))?;
        #[allow(deprecated, reason = "it only lacks post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|cause| Error::file(cert_file, cause))?;
        Ok(Some(Self(Arc::new(config).into())))
    }
}
