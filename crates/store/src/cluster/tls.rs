//! Servers know each other by one Ed25519 key, which is kept in the database: whoever can read that could write
//! to the tables anyway. They speak TLS 1.3 with raw public keys (RFC 7250), and both ends must hold the key.

use std::io;
use std::sync::Arc;

use ring::rand::SystemRandom;
use ring::signature::Ed25519KeyPair;
use rustls::client::AlwaysResolvesClientRawPublicKeys;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::ring::sign;
use rustls::crypto::{CryptoProvider, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::Release;
use crate::error::{Error, Result};

#[derive(Debug, Clone)]
pub struct PeerKey {
    key: Arc<CertifiedKey>,
    provider: Arc<CryptoProvider>,
}

impl PeerKey {
    /// A new key, as it is stored.
    pub fn generate() -> Result<String> {
        let document = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new());
        Ok(hex::encode(document.map_err(|_| io::Error::other("the system has no randomness"))?))
    }

    pub fn parse(stored: &str) -> Result<Self> {
        let unreadable = || Error::unreadable("head's", "peer_key", "it is not an Ed25519 key");
        let private = sign::any_eddsa_type(&hex::decode(stored).map_err(|_| unreadable())?.into());
        let private = private.map_err(|_| unreadable())?;
        let public = CertificateDer::from(private.public_key().ok_or_else(unreadable)?.to_vec());
        #[allow(deprecated, reason = "it only lacks post-quantum key exchange")]
        let provider = rustls::crypto::ring::default_provider().into();
        Ok(Self { key: CertifiedKey::new(vec![public], private).into(), provider })
    }

    pub fn acceptor(&self, release: Release) -> Result<TlsAcceptor> {
        let mut config = ServerConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&TLS13])
            .map_err(io::Error::other)?
            .with_client_cert_verifier(Arc::new(self.clone()))
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(self.key.clone())));
        config.alpn_protocols = vec![release.protocol()];
        Ok(Arc::new(config).into())
    }

    pub fn connector(&self, release: Release) -> Result<TlsConnector> {
        let mut config = ClientConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&TLS13])
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(self.clone()))
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(self.key.clone())));
        config.alpn_protocols = vec![release.protocol()];
        Ok(Arc::new(config).into())
    }

    fn recognise(&self, offered: &CertificateDer<'_>) -> Result<(), rustls::Error> {
        if *offered == self.key.cert[0] { Ok(()) } else { Err(CertificateError::UnknownIssuer.into()) }
    }
}

/// The methods that rustls asks of both verifiers alike.
macro_rules! check_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            Err(CertificateError::BadSignature.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            offered: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            let key = SubjectPublicKeyInfoDer::from(offered.as_ref());
            let algorithms = &self.provider.signature_verification_algorithms;
            verify_tls13_signature_with_raw_key(message, &key, signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for PeerKey {
    fn verify_server_cert(
        &self,
        offered: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.recognise(offered).map(|()| ServerCertVerified::assertion())
    }

    check_signatures!();
}

impl ClientCertVerifier for PeerKey {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        offered: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        self.recognise(offered).map(|()| ClientCertVerified::assertion())
    }

    check_signatures!();
}
