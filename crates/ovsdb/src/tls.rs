//! TLS as Open vSwitch does it: each side shows a certificate from the CA, and names are not compared.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct Tls(Arc<ClientConfig>);

impl Tls {
    /// Reads three PEM files.
    pub fn load(private_key: &Path, certificate: &Path, ca_certificate: &Path) -> Result<Self> {
        let mut authorities = RootCertStore::empty();
        for authority in certificates(ca_certificate)? {
            authorities.add(authority).map_err(|error| bad_file(ca_certificate, error))?;
        }
        let key = PrivateKeyDer::from_pem_file(private_key).map_err(|error| bad_file(private_key, error))?;
        #[allow(deprecated, reason = "it only lacks post-quantum key exchange")]
        let provider = Arc::new(crypto::ring::default_provider());
        let verifier = SignedBy { authorities, algorithms: provider.signature_verification_algorithms };
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Tls(error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_auth_cert(certificates(certificate)?, key)
            .map_err(|error| bad_file(certificate, error))?;
        Ok(Self(Arc::new(config)))
    }

    pub(crate) async fn handshake(&self, stream: TcpStream) -> Result<TlsStream<TcpStream>> {
        let name = ServerName::from(stream.peer_addr()?.ip());
        Ok(TlsConnector::from(self.0.clone()).connect(name, stream).await?)
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    match all {
        Ok(all) if all.is_empty() => Err(bad_file(path, "it holds no certificate")),
        all => all.map_err(|error| bad_file(path, error)),
    }
}

fn bad_file(path: &Path, error: impl Display) -> Error {
    Error::Tls(format!("{}: {error}", path.display()))
}

/// Trusts any server that the CA vouches for. `ovs-pki` does not put a server's address in its certificate.
#[derive(Debug)]
struct SignedBy {
    authorities: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for SignedBy {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let (parsed, Self { authorities, algorithms }) = (ParsedCertificate::try_from(certificate)?, self);
        verify_server_cert_signed_by_trust_anchor(&parsed, authorities, intermediates, now, algorithms.all)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
