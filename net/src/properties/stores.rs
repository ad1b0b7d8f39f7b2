//! The `ssl.*` keys, in Java's spelling and in librdkafka's.

use super::entries::Entries;
use crate::{Result, Secret, Store, Stores};

/// They choose between implementations in Java, or concern a broker.
const HARMLESS: [&str; 6] = [
    "ssl.client.auth",
    "ssl.keymanager.algorithm",
    "ssl.principal.mapping.rules",
    "ssl.protocol",
    "ssl.secure.random.implementation",
    "ssl.trustmanager.algorithm",
];
const HOST_CHECK: &str = "ssl.endpoint.identification.algorithm";

/// Takes those of the keys that can be honoured.
pub(super) fn take(entries: &mut Entries) -> Result<Stores> {
    entries.pass_over(&HARMLESS);
    for key in ["ssl.truststore.type", "ssl.keystore.type"] {
        entries.choice(&[key], &["JKS", "PKCS12", "PEM"])?;
    }
    let versions = entries.text(&["ssl.enabled.protocols"])?;
    if versions.is_some_and(|versions| !versions.contains("TLSv1.2")) {
        return Err(entries.fault("ssl.enabled.protocols", "must allow TLSv1.2, since both it and TLSv1.3 are offered"));
    }
    // librdkafka's word for the host's roots.
    if entries.get("ssl.ca.location") == Some("probe") {
        entries.pass_over(&["ssl.ca.location"]);
    }
    let (trust_password, password) =
        (entries.secret(&["ssl.truststore.password"])?, entries.secret(&["ssl.keystore.password"])?);
    let trust = store(
        entries,
        &["ssl.truststore.certificates", "ssl.ca.pem", "ssl.truststore.location", "ssl.ca.location"],
        trust_password,
    )?;
    let both = store(entries, &["ssl.keystore.location"], password)?;
    let certificate =
        store(entries, &["ssl.keystore.certificate.chain", "ssl.certificate.pem", "ssl.certificate.location"], None)?;
    let key = store(entries, &["ssl.keystore.key", "ssl.key.pem", "ssl.key.location"], None)?;
    // Python's registry client takes the key from the certificate's file, if it is given no other.
    let (key, certificate) = (key.or(both.clone()).or(certificate.clone()), certificate.or(both));
    if let (Some(key), None) = (&key, &certificate) {
        return Err(entries.fault(key.setting, "needs the key's certificate"));
    }
    // Java turns the check off with an empty value.
    let is_blank = entries.get(HOST_CHECK) == Some("");
    let skips_host_check = entries.choice(&[HOST_CHECK], &["https", "none"])? == Some("none") || is_blank;
    Ok(Stores {
        trust,
        certificate,
        key,
        key_password: entries.secret(&["ssl.key.password"])?,
        skips_host_check,
        skips_verification: false,
    })
}

/// The first of `keys` that is given. One that ends in `.location` is a file, and any other PEM text.
pub(super) fn store(entries: &mut Entries, keys: &[&'static str], password: Option<Secret>) -> Result<Option<Store>> {
    let mut first = None;
    for &key in keys {
        let Some(value) = entries.secret(&[key])? else { continue };
        first.get_or_insert(if key.ends_with(".location") {
            Store::file(key, value.expose())
        } else {
            Store::text(key, value)
        });
    }
    Ok(first.map(|store| Store { password, ..store }))
}
