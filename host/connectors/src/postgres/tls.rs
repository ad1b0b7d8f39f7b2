//! libpq's TLS parameters: <https://www.postgresql.org/docs/current/libpq-ssl.html>

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, SignatureScheme};
use schemaduct_registry_client::{TlsFiles, TlsKeys};
use schemaduct_sdk::settings::{Check, Secret};
use schemaduct_sdk::{Error, choice, settings};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

pub(super) const KEYS: TlsKeys = TlsKeys { ca: "sslrootcert", cert: "sslcert", key: "sslkey", password: "sslpassword" };

choice! {
    enum Mode {
        Disable = "disable",
        Allow = "allow",
        Prefer = "prefer",
        Require = "require",
        VerifyCa = "verify-ca",
        VerifyFull = "verify-full",
    }
}

settings! {
    #[derive(Clone, Debug)]
    pub(super) struct Tls {
        mode: Option<Mode> => "sslmode",
        ca: Option<PathBuf> => "sslrootcert",
        cert: Option<PathBuf> => "sslcert",
        key: Option<PathBuf> => "sslkey",
        password: Option<Secret> => "sslpassword",
    }

    fn check(&self, check: &mut Check) {
        if self.cert.is_some() != self.key.is_some() {
            check.fault("sslkey", "is needed with `sslcert`, and only then");
        }
    }
}

/// Takes any certificate, but only from a server that has its key, as SCRAM's channel binding needs.
#[derive(Debug)]
struct AnyServer(WebPkiSupportedAlgorithms);

impl Tls {
    pub(super) fn negotiation(&self) -> SslMode {
        match self.mode {
            Some(Mode::Disable) => SslMode::Disable,
            Some(Mode::Allow | Mode::Prefer) => SslMode::Prefer,
            None if self.ca.is_none() && self.cert.is_none() => SslMode::Prefer,
            None | Some(Mode::Require | Mode::VerifyCa | Mode::VerifyFull) => SslMode::Require,
        }
    }

    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, Error> {
        let files = TlsFiles {
            keys: KEYS,
            ca: self.ca.as_deref().filter(|&ca| ca != Path::new("system")),
            cert: self.cert.as_deref(),
            key: self.key.as_deref(),
            password: self.password.as_ref(),
        };
        let mut config = files.client_config().map_err(Error::config)?;
        // A server demands it of a client with `sslnegotiation=direct`.
        config.alpn_protocols = vec![b"postgresql".into()];
        if self.ca.is_none() && !matches!(self.mode, Some(Mode::VerifyCa | Mode::VerifyFull)) {
            let verifier = AnyServer(config.crypto_provider().signature_verification_algorithms);
            config.dangerous().set_certificate_verifier(Arc::new(verifier));
        }
        Ok(MakeRustlsConnect::new(config))
    }
}

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
