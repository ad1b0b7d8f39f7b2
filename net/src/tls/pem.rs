//! Certificates and keys as PEM, which Java's key stores are turned into. No error quotes a file's content, which may be a key.

use std::fmt::Display;
use std::fs;

use pkcs8::{EncryptedPrivateKeyInfoRef, pkcs5};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};

use super::keystore;
use crate::{Error, Result, Secret, Store, StoreLocation, Stores};

const ENCRYPTED_LABEL: &str = "ENCRYPTED PRIVATE KEY-----";
const CONVERT: &str = "convert it with `openssl pkcs8 -topk8 -v2 aes-256-cbc`";

const LINE_LENGTH: usize = 64;

#[derive(Clone)]
pub(super) struct PemFile {
    /// The setting and the path, for errors.
    label: String,
    text: Secret,
}

impl Store {
    /// The certificates that it says to trust, as PEM.
    pub fn trusted_pem(&self) -> Result<Secret> {
        let file = PemFile::trusted(self)?;
        file.certificates().map(|_| file.text)
    }
}

impl Stores {
    /// This end's certificates and its key, as PEM. A key that was encrypted PEM still is.
    pub fn identity_pem(&self) -> Result<Option<(Secret, Secret)>> {
        let Some((chain, key)) = PemFile::identity(self)? else { return Ok(None) };
        if !key.text().contains("PRIVATE KEY-----") {
            return Err(key.fault("it has no PRIVATE KEY section"));
        }
        if key.text().contains("ENCRYPTED") && self.password_of_key().is_none() {
            return Err(key.fault("the key is encrypted, and its password is not given"));
        }
        chain.certificates().map(|_| Some((chain.text, key.text)))
    }
}

impl PemFile {
    pub(super) fn trusted(store: &Store) -> Result<Self> {
        let password = store.password.as_ref().map(Secret::expose);
        Self::read(store, |bytes| Ok(certificate_sections(&keystore::trusted(bytes, password)?)))
    }

    /// The file of the certificate, and that of the key.
    pub(super) fn identity(stores: &Stores) -> Result<Option<(Self, Self)>> {
        let (Some(certificate), Some(key)) = (&stores.certificate, &stores.key) else { return Ok(None) };
        let read = |store: &Store| {
            let [password, key_password] =
                [&store.password, &stores.key_password].map(|one| one.as_ref().map(Secret::expose));
            Self::read(store, |bytes| {
                let identity = keystore::identity(bytes, password, key_password)?;
                Ok(certificate_sections(&identity.chain) + &der_section("PRIVATE KEY", &identity.key))
            })
        };
        let chain = read(certificate)?;
        // Opening PKCS#12 is slow by design.
        let key = if key == certificate { chain.clone() } else { read(key)? };
        Ok(Some((chain, key)))
    }

    fn read(store: &Store, convert: impl FnOnce(&[u8]) -> Result<String, String>) -> Result<Self> {
        let mut file = Self { label: store.setting.into(), text: Secret::default() };
        let bytes = match &store.location {
            StoreLocation::Text(text) => return Ok(Self { text: with_line_breaks(text.expose()).into(), ..file }),
            // What stands in the place of the path is then a key, and must not be printed.
            StoreLocation::File(path) if path.to_string_lossy().contains("-----BEGIN") => {
                return Err(Error::setup(format!("{} must be the path of a PEM file, not its content", store.setting)));
            }
            StoreLocation::File(path) => {
                file.label = format!("{} {path:?}", store.setting);
                fs::read(path).map_err(|error| file.fault(format_args!("cannot read it: {error}")))?
            }
            StoreLocation::UnshownFile(path) => fs::read(path.expose()).map_err(|error| {
                Error::setup(format!("`{}` is neither PEM text nor a PEM file: {error}", store.setting))
            })?,
        };
        file.text = if keystore::is_keystore(&bytes) {
            convert(&bytes).map_err(|fault| file.fault(fault))?.into()
        } else {
            // The sections are ASCII, so it does no harm that invalid bytes around them are replaced.
            encoding_rs::UTF_8.decode(&bytes).0.into_owned().into()
        };
        Ok(file)
    }

    fn text(&self) -> &str {
        self.text.expose()
    }

    pub(super) fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        match CertificateDer::pem_slice_iter(self.text().as_bytes()).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if certificates.is_empty() => {
                Err(self.fault("it has no BEGIN CERTIFICATE section, as a PEM certificate would"))
            }
            Ok(certificates) => Ok(certificates),
            Err(_) => Err(self.fault("a PEM section is damaged or cut short")),
        }
    }

    pub(super) fn private_key(
        &self,
        password: Option<&Secret>,
        setting: Option<&str>,
    ) -> Result<PrivateKeyDer<'static>> {
        let text = self.text();
        let no_key = |_| self.fault("it has no whole PRIVATE KEY, RSA PRIVATE KEY or EC PRIVATE KEY section");
        if text.contains("Proc-Type: 4,ENCRYPTED") {
            return Err(self.fault(format_args!("OpenSSL's traditional key encryption is not supported: {CONVERT}")));
        }
        if !text.contains(ENCRYPTED_LABEL) {
            return PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(no_key);
        }
        let setting = setting.ok_or_else(|| self.fault("the key is encrypted: decrypt it with `openssl pkey`"))?;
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

    pub(super) fn fault(&self, message: impl Display) -> Error {
        Error::setup(format!("{}: {message}", self.label))
    }
}

/// A properties file joins the lines of a value, so that PEM has spaces or nothing where its lines ended.
fn with_line_breaks(text: &str) -> String {
    if text.contains('\n') {
        return text.into();
    }
    let sections = text.split("-----BEGIN ").skip(1).filter_map(|rest| {
        let (label, rest) = rest.split_once("-----")?;
        let body = rest.split_once("-----END ")?.0.replace("\\n", "");
        Some(section(label, &body.split_whitespace().collect::<String>()))
    });
    sections.collect()
}

fn certificate_sections(certificates: &[Vec<u8>]) -> String {
    certificates.iter().map(|der| der_section("CERTIFICATE", der)).collect()
}

fn der_section(label: &str, der: &[u8]) -> String {
    section(label, &base64_simd::STANDARD.encode_to_string(der))
}

fn section(label: &str, base64: &str) -> String {
    let lines: Vec<_> = base64.as_bytes().chunks(LINE_LENGTH).map(String::from_utf8_lossy).collect();
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}
