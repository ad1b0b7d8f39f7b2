//! Where certificates and keys are kept. The module `tls` reads them.

use std::path::PathBuf;

use crate::Secret;

/// Certificates or a key, as PEM, PKCS#12 or JKS. The content tells which.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Store {
    /// The setting that gives it, for error messages.
    pub setting: &'static str,
    /// Where it is.
    pub location: StoreLocation,
    /// The password of a PKCS#12 or JKS file.
    pub password: Option<Secret>,
}

/// Where a [`Store`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreLocation {
    /// In a file.
    File(PathBuf),
    /// In the setting itself, as PEM.
    Text(Secret),
    /// In the file that a setting names which could also hold PEM. That may be a key in another form, so it is not shown.
    UnshownFile(Secret),
}

/// Whom one end of a TLS connection trusts, and who it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stores {
    /// The certificates to trust, instead of the host's roots.
    pub trust: Option<Store>,
    /// This end's certificate, then any intermediates.
    pub certificate: Option<Store>,
    /// Its private key. A key store is both this and `certificate`.
    pub key: Option<Store>,
    /// The password of an encrypted key, where it is not that of its store.
    pub key_password: Option<Secret>,
    /// Whether a trusted certificate is accepted whichever host it names.
    pub skips_host_check: bool,
    /// Whether any certificate is accepted, so that the server may be anyone.
    pub skips_verification: bool,
}

impl Store {
    /// A file that has no password.
    pub fn file(setting: &'static str, path: impl Into<PathBuf>) -> Self {
        Self { setting, location: StoreLocation::File(path.into()), password: None }
    }

    /// PEM text.
    pub fn text(setting: &'static str, text: Secret) -> Self {
        Self { setting, location: StoreLocation::Text(text), password: None }
    }

    /// What a setting gives that holds either PEM text or a path.
    pub fn text_or_file(setting: &'static str, given: Secret) -> Self {
        let location =
            if given.expose().contains("-----BEGIN ") { StoreLocation::Text } else { StoreLocation::UnshownFile };
        Self { setting, location: location(given), password: None }
    }
}

impl Stores {
    /// The password that opens the key: its own, or else its store's.
    pub fn password_of_key(&self) -> Option<&Secret> {
        self.key_password.as_ref().or_else(|| self.key.as_ref()?.password.as_ref())
    }

    /// These, with the trust and the identity of `others` where these have none.
    #[must_use]
    pub fn or(self, others: Self) -> Self {
        let (certificate, key, key_password) = match self.key {
            Some(key) => (self.certificate, Some(key), self.key_password),
            None => (others.certificate, others.key, self.key_password.or(others.key_password)),
        };
        let skips_host_check = self.skips_host_check || others.skips_host_check;
        let skips_verification = self.skips_verification || others.skips_verification;
        Self {
            trust: self.trust.or(others.trust),
            certificate,
            key,
            key_password,
            skips_host_check,
            skips_verification,
        }
    }
}
