//! TLS for clients and servers: whom to trust, and one's own certificate.

mod jks;
mod keystore;
mod legacy;
mod pem;
mod verifier;

use std::error::Error as StdError;
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
pub use rustls::version::{TLS12, TLS13};
use rustls::{AlertDescription, CertificateError, ClientConfig, RootCertStore, ServerConfig, SupportedProtocolVersion};
use rustls_pki_types::CertificateDer;

use self::pem::PemFile;
pub use self::verifier::Verification;
use self::verifier::Verifier;
use crate::{Error, Result, Secret, Store, Stores, causes};

const NONE_VALID: &str = "none of its certificates is valid";

/// The PEM files of one end of a connection.
#[derive(Clone, Copy, Debug)]
pub struct TlsFiles<'a> {
    /// The settings that name them.
    pub names: SettingNames,
    /// The certificates to trust. Without them a client takes the host's roots, and a server asks for no certificate.
    pub ca: Option<&'a Path>,
    /// This end's certificate, then any intermediates.
    pub cert: Option<&'a Path>,
    /// Its private key: PKCS#1, SEC1, or PKCS#8, plain or encrypted.
    pub key: Option<&'a Path>,
    /// The password of an encrypted key.
    pub password: Option<&'a Secret>,
}

/// The names of the settings that give the [`TlsFiles`], for error messages.
#[derive(Clone, Copy, Debug)]
pub struct SettingNames {
    /// Such as `tls.ca.cert`.
    pub ca: &'static str,
    /// Such as `tls.client.cert`.
    pub cert: &'static str,
    /// Such as `tls.client.key`.
    pub key: &'static str,
    /// Such as `tls.client.keyPassword`, or `None` where an encrypted key cannot be used.
    pub password: Option<&'static str>,
}

impl TlsFiles<'_> {
    /// Reads the files for a client.
    pub fn client_config(&self, verification: Verification) -> Result<ClientConfig> {
        self.client_config_with_versions(verification, rustls::DEFAULT_VERSIONS)
    }

    /// Reads the files for a client that speaks only these `versions` of TLS.
    pub fn client_config_with_versions(
        &self,
        verification: Verification,
        versions: &[&'static SupportedProtocolVersion],
    ) -> Result<ClientConfig> {
        self.stores().client_config(self.names, verification, versions)
    }

    /// Reads the files for a server, which demands a client certificate if there is a [`ca`](Self::ca).
    pub fn server_config(&self) -> Result<ServerConfig> {
        let (provider, stores, SettingNames { cert, key, .. }) = (provider(), self.stores(), self.names);
        let identity = stores
            .identity(self.names, &provider)?
            .ok_or_else(|| Error::setup(format!("a TLS server needs {cert} and {key}")))?;
        let clients = match &stores.trust {
            Some(store) => {
                let file = PemFile::trusted(store)?;
                let roots = Arc::new(root_store(file.certificates()?));
                let verifier = WebPkiClientVerifier::builder_with_provider(roots, provider.clone());
                verifier.build().map_err(|_| file.fault(NONE_VALID))?
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        Ok(builder.map_err(unusable)?.with_client_cert_verifier(clients).with_cert_resolver(identity))
    }

    /// The same files, as stores.
    pub fn stores(&self) -> Stores {
        Stores {
            trust: self.ca.map(|path| Store::file(self.names.ca, path)),
            certificate: self.cert.map(|path| Store::file(self.names.cert, path)),
            key: self.key.map(|path| Store::file(self.names.key, path)),
            key_password: self.password.cloned(),
            ..Stores::default()
        }
    }
}

impl Stores {
    pub(crate) fn client_config(
        &self,
        names: SettingNames,
        verification: Verification,
        versions: &[&'static SupportedProtocolVersion],
    ) -> Result<ClientConfig> {
        let provider = provider();
        let ca = self.trust.as_ref().map(PemFile::trusted).transpose()?;
        let verifier = Verifier::new(verification, ca.as_ref(), provider.signature_verification_algorithms)?;
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(versions)
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        Ok(match self.identity(names, &provider)? {
            Some(identity) => builder.with_client_cert_resolver(identity),
            None => builder.with_no_client_auth(),
        })
    }

    fn identity(&self, names: SettingNames, provider: &CryptoProvider) -> Result<Option<Arc<SingleCertAndKey>>> {
        let Some((chain, file)) = PemFile::identity(self)? else { return Ok(None) };
        let chain = chain.certificates()?;
        let key = provider.key_provider.load_private_key(file.private_key(self.password_of_key(), names.password)?);
        let key = key.map_err(|_| file.fault("the key must be RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519"))?;
        let identity = CertifiedKey::new(chain, key);
        // Any other failure means that rustls cannot parse the certificate, as with X.509 v1. The peer may accept it.
        if let Err(rustls::Error::InconsistentKeys(rustls::InconsistentKeys::KeyMismatch)) = identity.keys_match() {
            let cert = self.certificate.as_ref().map_or(names.cert, |store| store.setting);
            return Err(file.fault(format_args!("the key does not belong to the first certificate in {cert}")));
        }
        Ok(Some(Arc::new(identity.into())))
    }
}

impl SettingNames {
    /// What a client should check, if TLS is among the causes of `error` and the failure will not pass by itself.
    pub fn setup_fault(&self, error: &(dyn StdError + 'static)) -> Option<Error> {
        use AlertDescription::{BadRecordMac, CloseNotify, InternalError, UserCanceled};
        use CertificateError::{
            Expired, ExpiredContext, NotValidForName, NotValidForNameContext, NotValidYet, NotValidYetContext,
        };
        use rustls::Error::{AlertReceived, DecryptError, InvalidCertificate, InvalidMessage};

        let (error, Self { ca, cert, key, .. }) = (causes(error).find_map(|cause| cause.downcast_ref())?, self);
        let advice = match error {
            // A server that shuts down during a handshake sends one of the first two.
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
        Some(Error::setup(format!("TLS failed ({error}); {advice}")))
    }
}

/// Whether `error` comes of one end not trusting the other's certificate, as opposed to not speaking its kind of TLS.
pub fn is_untrusted(error: &(dyn StdError + 'static)) -> bool {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRevoked, UnknownCA};
    use CertificateError::{BadSignature, Expired, ExpiredContext, UnknownIssuer};
    use rustls::Error::{AlertReceived, InvalidCertificate};

    matches!(
        causes(error).find_map(|cause| cause.downcast_ref()),
        Some(
            InvalidCertificate(BadSignature | Expired | ExpiredContext { .. } | UnknownIssuer)
                | AlertReceived(BadCertificate | CertificateExpired | CertificateRevoked | UnknownCA)
        )
    )
}

fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller to build than aws-lc")]
    Arc::new(rustls::crypto::ring::default_provider())
}

fn root_store(certificates: Vec<CertificateDer<'static>>) -> RootCertStore {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates);
    store
}

fn unusable(error: rustls::Error) -> Error {
    Error::setup(format!("cannot set up TLS: {error}"))
}
