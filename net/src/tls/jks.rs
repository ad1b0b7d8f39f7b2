//! JKS, which `keytool` wrote by default until Java 9.
//!
//! A file is a magic number, a version, a count, the entries, and a SHA-1 digest of the password and all of that.
//! Numbers are big-endian. Certificates are in the clear, and a key is masked with a chain of SHA-1 digests.

use sha1::{Digest, Sha1};
use x509_cert::der::asn1::{AnyRef, OctetStringRef};
use x509_cert::der::{Decode, Reader};

use super::keystore::WRONG_PASSWORD;

pub(super) const MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const DIGEST_BYTES: usize = 20;
/// What the format puts between the password and the content in its digest.
const DIGEST_SEPARATOR: &[u8] = b"Mighty Aphrodite";
const KEY_ENTRY: usize = 1;
const CERTIFICATE_ENTRY: usize = 2;
const DAMAGED: &str = "it begins as JKS does, but is damaged or cut short";

pub(super) struct Entry<'a> {
    /// Its key, still encrypted, unless it is a trusted certificate.
    pub(super) key: Option<&'a [u8]>,
    pub(super) chain: Vec<&'a [u8]>,
}

/// Without a password the digest is not checked, as in Java.
pub(super) fn entries<'a>(bytes: &'a [u8], password: Option<&str>) -> Result<Vec<Entry<'a>>, &'static str> {
    let (content, digest) = bytes.split_last_chunk::<DIGEST_BYTES>().ok_or(DAMAGED)?;
    let entries = Input(content).entries().ok_or(DAMAGED)?;
    match password {
        Some(password) if keyed_digest(password, &[DIGEST_SEPARATOR, content]) != *digest => Err(WRONG_PASSWORD),
        _ => Ok(entries),
    }
}

/// Takes an `EncryptedPrivateKeyInfo` whose data is a salt, the masked key and a digest, and gives PKCS#8.
pub(super) fn decrypt_key(encrypted: &[u8], password: &str) -> Result<Vec<u8>, &'static str> {
    let data = AnyRef::from_der(encrypted).and_then(|info| {
        info.sequence(|fields| {
            let _algorithm: AnyRef<'_> = fields.decode()?;
            fields.decode::<OctetStringRef<'_>>()
        })
    });
    let (salt, rest) = data.map_err(|_| DAMAGED)?.as_bytes().split_first_chunk::<DIGEST_BYTES>().ok_or(DAMAGED)?;
    let (masked, digest) = rest.split_last_chunk::<DIGEST_BYTES>().ok_or(DAMAGED)?;
    let masks = std::iter::successors(Some(*salt), |previous| Some(keyed_digest(password, &[previous]))).skip(1);
    let key: Vec<_> = masked.iter().zip(masks.flatten()).map(|(byte, mask)| byte ^ mask).collect();
    if keyed_digest(password, &[&key]) == *digest { Ok(key) } else { Err("the key's password is wrong") }
}

fn keyed_digest(password: &str, parts: &[&[u8]]) -> [u8; DIGEST_BYTES] {
    let mut digest = Sha1::new();
    password.encode_utf16().for_each(|unit| digest.update(unit.to_be_bytes()));
    parts.iter().for_each(|part| digest.update(part));
    digest.finalize().into()
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn entries(&mut self) -> Option<Vec<Entry<'a>>> {
        self.0.split_off(..MAGIC.len())?;
        let has_types = self.number(4).filter(|version| matches!(version, 1 | 2))? == 2;
        (0..self.number(4)?).map(|_| self.entry(has_types)).collect()
    }

    fn entry(&mut self, has_types: bool) -> Option<Entry<'a>> {
        let (tag, _alias, _created) = (self.number(4)?, self.sized(2)?, self.0.split_off(..8)?);
        let (key, certificates) = match tag {
            KEY_ENTRY => (Some(self.sized(4)?), self.number(4)?),
            CERTIFICATE_ENTRY => (None, 1),
            _ => return None,
        };
        let chain = (0..certificates).map(|_| {
            if has_types {
                self.sized(2)?;
            }
            self.sized(4)
        });
        Some(Entry { key, chain: chain.collect::<Option<_>>()? })
    }

    /// Bytes that follow their length, which is `width` bytes wide.
    fn sized(&mut self, width: usize) -> Option<&'a [u8]> {
        let length = self.number(width)?;
        self.0.split_off(..length)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.0.split_off(..width)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }
}
