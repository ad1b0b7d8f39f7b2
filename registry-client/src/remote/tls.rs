//! The `tls.*` settings: whom to trust, and one's own certificate.

use std::error::Error as StdError;
use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::{fs, io, iter};

use pkcs8::{EncryptedPrivateKeyInfoRef, pkcs5};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig,
    SignatureScheme,
};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls_platform_verifier::Verifier as HostVerifier;

use crate::rest::setup;
use crate::{Config, Error, Result, Secret};

const ENCRYPTED_LABEL: &str = "ENCRYPTED PRIVATE KEY-----";
const NONE_VALID: &str = "none of its certificates is valid";
const CONVERT: &str = "convert it with `openssl pkcs8 -topk8 -v2 aes-256-cbc`";

/// The PEM files of one end of a connection, for the registry or for any other protocol.
#[derive(Clone, Copy, Debug)]
pub struct TlsFiles<'a> {
    /// The settings that name them.
    pub keys: TlsKeys,
    /// The certificates to trust. Without them a client takes the host's roots, and a server asks for no certificate.
    pub ca: Option<&'a Path>,
    /// This end's certificate, then any intermediates.
    pub cert: Option<&'a Path>,
    /// Its private key: PKCS#1, SEC1, or PKCS#8, plain or encrypted.
    pub key: Option<&'a Path>,
    /// The password of an encrypted key.
    pub password: Option<&'a Secret>,
}

/// What errors call each of the [`TlsFiles`].
#[derive(Clone, Copy, Debug)]
pub struct TlsKeys {
    /// Such as `tls.ca.cert`.
    pub ca: &'static str,
    /// Such as `tls.client.cert`.
    pub cert: &'static str,
    /// Such as `tls.client.key`.
    pub key: &'static str,
    /// Such as `tls.client.keyPassword`.
    pub password: &'static str,
}

impl<'a> TlsFiles<'a> {
    /// Reads the files for a client.
    pub fn client_config(&self) -> Result<ClientConfig> {
        let provider = provider();
        let roots = match self.ca {
            Some(path) => Roots::from_file(&PemFile::read(self.keys.ca, path)?, &provider)?,
            None => Roots::Host(OnceLock::new()),
        };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { roots, provider: provider.clone() }));
        Ok(match self.identity(&provider)? {
            Some(identity) => builder.with_client_cert_resolver(identity),
            None => builder.with_no_client_auth(),
        })
    }

    /// Reads the files for a server, which demands a client certificate if there is a [`ca`](Self::ca).
    pub fn server_config(&self) -> Result<ServerConfig> {
        let (provider, TlsKeys { ca, cert, key, .. }) = (provider(), self.keys);
        let identity =
            self.identity(&provider)?.ok_or_else(|| setup(format!("a TLS server needs {cert} and {key}")))?;
        let clients = match self.ca {
            Some(path) => {
                let file = PemFile::read(ca, path)?;
                let verifier =
                    WebPkiClientVerifier::builder_with_provider(store(&file.certificates()?), provider.clone());
                verifier.build().map_err(|_| file.fault(NONE_VALID))?
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        Ok(builder.map_err(unusable)?.with_client_cert_verifier(clients).with_cert_resolver(identity))
    }

    pub(super) fn of_registry(config: &'a Config) -> Self {
        Self {
            keys: TlsKeys::REGISTRY,
            ca: config.tls_ca_cert.as_deref(),
            cert: config.tls_client_cert.as_deref(),
            key: config.tls_client_key.as_deref(),
            password: config.tls_client_key_password.as_ref(),
        }
    }

    fn identity(&self, provider: &CryptoProvider) -> Result<Option<Arc<SingleCertAndKey>>> {
        let (Some(cert), Some(key)) = (self.cert, self.key) else { return Ok(None) };
        let chain = PemFile::read(self.keys.cert, cert)?.certificates()?;
        let file = PemFile::read(self.keys.key, key)?;
        let key = provider.key_provider.load_private_key(file.private_key(self.password, self.keys.password)?);
        let key = key.map_err(|_| file.fault("the key must be RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519"))?;
        let identity = CertifiedKey::new(chain, key);
        // Any other failure means that rustls cannot parse the certificate, as with X.509 v1. That is the peer's affair.
        if let Err(rustls::Error::InconsistentKeys(rustls::InconsistentKeys::KeyMismatch)) = identity.keys_match() {
            let cert = self.keys.cert;
            return Err(file.fault(format_args!("the key does not belong to the first certificate in {cert}")));
        }
        Ok(Some(Arc::new(identity.into())))
    }
}

impl TlsKeys {
    pub(super) const REGISTRY: Self =
        Self { ca: "tls.ca.cert", cert: "tls.client.cert", key: "tls.client.key", password: "tls.client.keyPassword" };

    /// What a client should check, if TLS is among the causes of `error` and the failure will not pass by itself.
    pub fn setup_fault(&self, error: &(dyn StdError + 'static)) -> Option<Error> {
        use AlertDescription::{BadRecordMac, CloseNotify, InternalError, UserCanceled};
        use CertificateError::{
            Expired, ExpiredContext, NotValidForName, NotValidForNameContext, NotValidYet, NotValidYetContext,
        };
        use rustls::Error::{AlertReceived, DecryptError, InvalidCertificate, InvalidMessage};

        let (error, Self { ca, cert, key, .. }) = (causes(error).find_map(|cause| cause.downcast_ref())?, self);
        let advice = match error {
            // A server that shuts down during a handshake takes its leave with one of the first two.
            AlertReceived(CloseNotify | UserCanceled | InternalError | BadRecordMac) | DecryptError => return None,
            InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
                "the URL's host must be among the subject alternative names of the server's certificate"
            }
            InvalidCertificate(Expired | ExpiredContext { .. }) => "renew the server's certificate, or check the clock",
            InvalidCertificate(NotValidYet | NotValidYetContext { .. }) => "check the clock",
            InvalidCertificate(_) => {
                &format!("the server's certificate is not trusted: set {ca} to the CA that signed it")
            }
            AlertReceived(_) => &format!("the server refused the handshake: check {cert} and {key}"),
            InvalidMessage(_) => "check the port, and whether the URL needs http://",
            _ => "check the TLS settings",
        };
        Some(setup(format!("TLS failed ({error}); {advice}")))
    }
}

/// `error` and all that has led to it, including what an `io::Error` wraps, which its `source` skips.
pub fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    iter::successors(Some(error), |&cause| {
        let wrapped = cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
        wrapped.map(|inner| inner as &dyn StdError).or_else(|| cause.source())
    })
}

/// The text of the last of the [`causes`], which is the one that tells a user most.
pub fn root_cause(error: &(dyn StdError + 'static)) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller to build than aws-lc")]
    Arc::new(rustls::crypto::ring::default_provider())
}

fn store(certificates: &[CertificateDer<'static>]) -> Arc<RootCertStore> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates.iter().cloned());
    store.into()
}

fn unusable(error: rustls::Error) -> Error {
    setup(format!("cannot set up TLS: {error}"))
}

struct PemFile<'a> {
    setting: &'static str,
    path: &'a Path,
    text: Secret,
}

impl<'a> PemFile<'a> {
    fn read(setting: &'static str, path: &'a Path) -> Result<Self> {
        // What stands in the place of the path is then a key, and must not be printed.
        if path.to_string_lossy().contains("-----BEGIN") {
            return Err(setup(format!("{setting} must be the path of a PEM file, not its content")));
        }
        let mut file = Self { setting, path, text: Secret::default() };
        let text = fs::read_to_string(path).map_err(|error| file.fault(format_args!("cannot read PEM text: {error}")));
        file.text = text?.into();
        Ok(file)
    }

    fn text(&self) -> &str {
        self.text.expose().trim_start_matches('\u{feff}')
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        match CertificateDer::pem_slice_iter(self.text().as_bytes()).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if certificates.is_empty() => Err(self.fault("it has no BEGIN CERTIFICATE section")),
            Ok(certificates) => Ok(certificates),
            Err(_) => Err(self.fault("a PEM section is damaged or cut short")),
        }
    }

    fn private_key(&self, password: Option<&Secret>, setting: &str) -> Result<PrivateKeyDer<'static>> {
        let text = self.text();
        let no_key = |_| self.fault("it has no whole PRIVATE KEY, RSA PRIVATE KEY or EC PRIVATE KEY section");
        if text.contains("Proc-Type: 4,ENCRYPTED") {
            return Err(self.fault(format_args!("OpenSSL's traditional key encryption is not supported: {CONVERT}")));
        }
        if !text.contains(ENCRYPTED_LABEL) {
            return PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(no_key);
        }
        let password =
            password.ok_or_else(|| self.fault(format_args!("the key is encrypted PKCS#8: set {setting}")))?;
        // The PEM reader skips this label, but copes with certificates and comments around the section.
        let relabelled = text.replace(ENCRYPTED_LABEL, "PRIVATE KEY-----");
        let encrypted = PrivatePkcs8KeyDer::from_pem_slice(relabelled.as_bytes()).map_err(no_key)?;
        let unsupported = || self.fault(format_args!("this kind of encrypted PKCS#8 is not supported: {CONVERT}"));
        let encrypted =
            EncryptedPrivateKeyInfoRef::try_from(encrypted.secret_pkcs8_der()).map_err(|_| unsupported())?;
        let key = encrypted.decrypt(password.expose()).map_err(|error| match error {
            pkcs8::Error::EncryptedPrivateKey(
                pkcs5::Error::NoPbes1CryptSupport | pkcs5::Error::UnsupportedAlgorithm { .. },
            ) => unsupported(),
            _ => self.fault(format_args!("{setting} does not decrypt it")),
        })?;
        Ok(PrivatePkcs8KeyDer::from(key.as_bytes().to_vec()).into())
    }

    fn fault(&self, message: impl Display) -> Error {
        setup(format!("{} {:?}: {message}", self.setting, self.path))
    }
}

/// Hands the server's certificate to the usual verifier for its roots.
#[derive(Debug)]
struct Verifier {
    roots: Roots,
    provider: Arc<CryptoProvider>,
}

#[derive(Debug)]
enum Roots {
    /// Loaded at the first handshake: it takes longer than a whole short run over plain HTTP.
    Host(OnceLock<Result<HostVerifier, rustls::Error>>),
    File {
        verifier: Arc<WebPkiServerVerifier>,
        certificates: Vec<CertificateDer<'static>>,
    },
}

impl Roots {
    fn from_file(file: &PemFile<'_>, provider: &Arc<CryptoProvider>) -> Result<Self> {
        let certificates = file.certificates()?;
        let verifier = WebPkiServerVerifier::builder_with_provider(store(&certificates), provider.clone()).build();
        Ok(Self::File { verifier: verifier.map_err(|_| file.fault(NONE_VALID))?, certificates })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match &self.roots {
            Roots::Host(verifier) => {
                let verifier = verifier.get_or_init(|| HostVerifier::new(self.provider.clone()));
                verifier.as_ref().map_err(Clone::clone)?.verify_server_cert(presented, intermediates, name, ocsp, now)
            }
            Roots::File { verifier, certificates } => {
                match verifier.verify_server_cert(presented, intermediates, name, ocsp, now) {
                    // `openssl req -x509` marks a self-signed server certificate as a CA. It is trusted if the user
                    // listed that very certificate. Its dates have been checked by now, but not its names.
                    Err(rustls::Error::InvalidCertificate(CertificateError::Other(other)))
                        if matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
                            && certificates.contains(presented) =>
                    {
                        verify_server_name(&presented.try_into()?, name).map(|()| ServerCertVerified::assertion())
                    }
                    verdict => verdict,
                }
            }
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
