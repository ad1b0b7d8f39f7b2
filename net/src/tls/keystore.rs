//! Java's key stores, PKCS#12 and JKS. An error is the rest of a sentence about the file.

use p12_keystore::error::Error as Pkcs12Error;
use p12_keystore::{KeyStore, KeyStoreEntry, Pkcs12Archive, Pkcs12ImportPolicy};

use super::jks;

const JCEKS_MAGIC: [u8; 4] = [0xce; 4];
const CONVERT: &str =
    "convert it with `keytool -importkeystore -srckeystore FILE -destkeystore store.p12 -deststoretype pkcs12`";
pub(super) const WRONG_PASSWORD: &str = "the store's password is wrong, or the file is damaged";

/// A private key in PKCS#8, with its certificate and any intermediates.
pub(super) struct Identity {
    pub(super) key: Vec<u8>,
    pub(super) chain: Vec<Vec<u8>>,
}

/// Whether `bytes` are a key store, and so not PEM.
pub(super) fn is_keystore(bytes: &[u8]) -> bool {
    // PKCS#12 is a sequence, with a length of two or three bytes or none, that begins with the version 3.
    let is_pkcs12 = matches!(
        bytes,
        [0x30, 0x80, 2, 1, 3, ..] | [0x30, 0x82, _, _, 2, 1, 3, ..] | [0x30, 0x83, _, _, _, 2, 1, 3, ..]
    );
    is_pkcs12 || bytes.starts_with(&jks::MAGIC) || bytes.starts_with(&JCEKS_MAGIC)
}

/// What Java trusts in a store: the entries that are certificates, and the first certificate of each key.
pub(super) fn trusted(bytes: &[u8], password: Option<&str>) -> Result<Vec<Vec<u8>>, String> {
    let certificates: Vec<_> = if bytes.starts_with(&jks::MAGIC) {
        jks::entries(bytes, password)?.iter().filter_map(|entry| Some(entry.chain.first()?.to_vec())).collect()
    } else {
        let archive = Pkcs12Archive::from_pkcs12(bytes, password.unwrap_or_default());
        let bags = archive.map_err(|error| pkcs12_fault(&error, bytes, password))?.certs;
        // OpenSSL marks no certificate as trusted.
        let has_marks = bags.iter().any(|bag| bag.trusted);
        let trusted = bags.iter().filter(|bag| !has_marks || bag.trusted || bag.local_key_id.is_some());
        trusted.map(|bag| bag.cert.as_der().to_vec()).collect()
    };
    if certificates.is_empty() { Err("it holds no certificate".into()) } else { Ok(certificates) }
}

/// The one key of a store. Only JKS can give a key a password of its own.
pub(super) fn identity(bytes: &[u8], password: Option<&str>, key_password: Option<&str>) -> Result<Identity, String> {
    if bytes.starts_with(&jks::MAGIC) {
        let entries = jks::entries(bytes, password)?;
        let (key, chain) = only(entries.iter().filter_map(|entry| Some((entry.key?, &entry.chain))))?;
        let key = jks::decrypt_key(key, key_password.or(password).unwrap_or_default())?;
        return Ok(Identity { key, chain: chain.iter().map(|certificate| certificate.to_vec()).collect() });
    }
    let password = password.or(key_password);
    let store = KeyStore::from_pkcs12(bytes, password.unwrap_or_default(), Pkcs12ImportPolicy::Strict);
    let store = store.map_err(|error| pkcs12_fault(&error, bytes, password))?;
    let entry = only(store.entries().filter_map(|(_, entry)| match entry {
        KeyStoreEntry::PrivateKeyChain(entry) => Some(entry),
        _ => None,
    }))?;
    let chain = entry.certs().iter().map(|certificate| certificate.as_der().to_vec()).collect();
    Ok(Identity { key: entry.key().as_der().to_vec(), chain })
}

fn only<T>(mut keys: impl Iterator<Item = T>) -> Result<T, String> {
    match (keys.next(), keys.next()) {
        (Some(key), None) => Ok(key),
        (None, _) => Err("it holds no private key with a certificate; is it a trust store?".into()),
        _ => Err(format!("it holds several keys: {CONVERT} and `-srcalias NAME`")),
    }
}

fn pkcs12_fault(error: &Pkcs12Error, bytes: &[u8], password: Option<&str>) -> String {
    match error {
        _ if bytes.starts_with(&JCEKS_MAGIC) => format!("JCEKS is not supported: {CONVERT}"),
        Pkcs12Error::MacError(_) if password.is_none() => "it is PKCS#12, and needs the store's password".into(),
        Pkcs12Error::MacError(_) => WRONG_PASSWORD.into(),
        other => format!("it cannot be read as PKCS#12 ({other}): {CONVERT}"),
    }
}
