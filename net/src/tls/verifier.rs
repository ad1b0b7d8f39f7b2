//! The one verifier of servers' certificates.

use std::sync::OnceLock;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, PeerMisbehaved, RootCertStore, SignatureScheme};
use rustls_pki_types::{CertificateDer, ServerName, UnixTime};

use super::legacy::{self, is_signed, public_key};
use super::{NONE_VALID, PemFile, root_store};

/// What a client checks of a server's certificate.
///
/// The server must always prove that it has the certificate's key, which SCRAM's channel binding relies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verification {
    /// That a trusted CA has signed it, that it is current, and that the host is among its alternative names.
    Full,
    /// libpq's `verify-full`. It also takes a certificate that is X.509 v1 or marked as a CA, and one with no
    /// alternative names that has the host as its common name.
    FullOrCommonName,
    /// libpq's `verify-ca`: the same, whichever host it names.
    Chain,
    /// Nothing. The connection is encrypted, but the server may be anyone.
    None,
}

#[derive(Debug)]
pub(super) struct Verifier {
    verification: Verification,
    /// The host's are loaded at the first handshake, since that takes longer than a whole short run over plain HTTP.
    roots: OnceLock<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Trusts the certificates in `ca`, or else the host's roots.
    pub(super) fn new(
        verification: Verification,
        ca: Option<&PemFile>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> crate::Result<Self> {
        let roots = match ca {
            Some(file) => {
                let roots = Some(root_store(file.certificates()?)).filter(|roots| !roots.is_empty());
                roots.ok_or_else(|| file.fault(NONE_VALID))?.into()
            }
            None => OnceLock::new(),
        };
        Ok(Self { verification, roots, algorithms })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.verification == Verification::None {
            return Ok(ServerCertVerified::assertion());
        }
        let roots = self.roots.get_or_init(|| root_store(rustls_native_certs::load_native_certs().certs));
        let verify_legacy_chain = || legacy::verify_chain(presented, intermediates, roots, now, self.algorithms.all);
        let parsed = ParsedCertificate::try_from(presented);
        let chain = parsed.as_ref().map_err(Error::clone).and_then(|parsed| {
            verify_server_cert_signed_by_trust_anchor(parsed, roots, intermediates, now, self.algorithms.all)
        });
        match (self.verification, chain) {
            (Verification::Full, Err(error)) if legacy::is_refused_root(&error, presented, roots) => {}
            (Verification::Chain | Verification::FullOrCommonName, Err(error)) if legacy::is_needed_after(&error) => {
                verify_legacy_chain()?;
            }
            (_, chain) => chain?,
        }

        // X.509 v1, which is all that has not been parsed by now, has no alternative names.
        let named =
            parsed.map_or(Err(CertificateError::NotValidForName.into()), |parsed| verify_server_name(&parsed, name));
        match (self.verification, named) {
            (Verification::Chain, _) => {}
            // The first check of the chain has not held this name against the CAs' name constraints.
            (Verification::FullOrCommonName, Err(_)) if legacy::names_host(presented, name) => verify_legacy_chain()?,
            (_, named) => named?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let found = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let (_, algorithms) = found.ok_or(PeerMisbehaved::SignedHandshakeWithUnadvertisedSigScheme)?;
        if is_signed(message, signed.signature(), &public_key(certificate)?, algorithms) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &public_key(certificate)?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
