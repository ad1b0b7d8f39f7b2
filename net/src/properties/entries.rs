//! Keys with values. A reader takes those that it knows, and then refuses the security keys that are left.

use std::collections::BTreeMap;
use std::fmt::Display;

use java_properties::PropertiesIter;

use crate::{Error, Result, Secret};

/// How the keys begin that only librdkafka's clients have, and those that only Java's have.
const LIBRDKAFKA_KEYS: [&str; 7] = [
    "sasl.username",
    "sasl.password",
    "sasl.mechanisms",
    "sasl.oauthbearer.method",
    "ssl.ca.",
    "ssl.key.location",
    "ssl.key.pem",
];
const JAVA_KEYS: [&str; 2] = ["sasl.jaas.config", "ssl.truststore."];

#[derive(Clone, Debug, Default)]
pub(super) struct Entries {
    values: BTreeMap<String, Secret>,
    /// What messages put before a key.
    prefix: &'static str,
}

impl Entries {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        // Java takes a comment in any encoding, so bytes that are not UTF-8 count only in a value that is used.
        let text = encoding_rs::UTF_8.decode(bytes).0;
        if text.contains('\0') {
            return Err(Error::setup("it is binary, and so no properties file"));
        }
        let has_any =
            |keys: &[&str]| text.lines().any(|line| keys.iter().any(|key| line.trim_start().starts_with(key)));
        // To kcat a backslash is an ordinary character of a password or a path, unless `:` or `=` follows.
        let text = if has_any(&LIBRDKAFKA_KEYS) && !has_any(&JAVA_KEYS) {
            text.replace("\\:", ":").replace("\\=", "=").replace('\\', "\\\\")
        } else {
            text.into_owned()
        };
        // The library would drop a last line that ends in a backslash.
        let (text, mut pairs) = (Secret::from(text + "\n"), Vec::new());
        PropertiesIter::new_with_encoding(text.expose().as_bytes(), encoding_rs::UTF_8)
            .read_into(|key, value| pairs.push((key, value.into())))
            .map_err(|error| {
                let line = error.line_number().unwrap_or_default();
                Error::setup(format!("line {line} has a `\\u` that is no character; write a backslash as `\\\\`"))
            })?;
        Ok(pairs.into_iter().collect())
    }

    /// The entries whose keys begin with `prefix`, which is taken off them.
    pub(super) fn take_below(&mut self, prefix: &'static str) -> Self {
        let below = self.values.extract_if(.., |key, _| key.starts_with(prefix));
        Self { values: below.map(|(key, value)| (key[prefix.len()..].into(), value)).collect(), prefix }
    }

    /// These entries, and those of `others` that they lack.
    pub(super) fn or(mut self, mut others: Self) -> Self {
        others.values.append(&mut self.values);
        Self { values: others.values, ..self }
    }

    /// The value as it is written, which may be empty.
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(Secret::expose)
    }

    /// Takes the spellings of one key, and gives the first value that is not empty.
    pub(super) fn secret(&mut self, spellings: &[&str]) -> Result<Option<Secret>> {
        let given: Vec<_> = spellings.iter().filter_map(|key| self.values.remove_entry(*key)).collect();
        let Some((key, value)) = given.into_iter().find(|(_, value)| !value.expose().is_empty()) else {
            return Ok(None);
        };
        if value.expose().contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.fault(&key, "is not valid UTF-8; save the file as UTF-8"));
        }
        let mut variables = value.expose().split("${").skip(1).filter_map(|rest| rest.split_once('}'));
        if variables.any(|(variable, _)| variable.contains(':')) {
            return Err(self.fault(&key, "refers to a config provider, `${...}`, which only Java has; give the value"));
        }
        Ok(Some(value))
    }

    /// As [`secret`](Self::secret), for what may be printed.
    pub(super) fn text(&mut self, spellings: &[&str]) -> Result<Option<String>> {
        Ok(self.secret(spellings)?.map(|value| value.expose().into()))
    }

    /// Takes a key whose value must be one of `choices`, in any letter case.
    pub(super) fn choice(&mut self, spellings: &[&str], choices: &[&'static str]) -> Result<Option<&'static str>> {
        let Some(value) = self.secret(spellings)? else { return Ok(None) };
        let chosen = choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(value.expose()));
        chosen.map(Some).ok_or_else(|| self.fault(spellings[0], format_args!("must be one of {}", choices.join(", "))))
    }

    /// Drops the keys that begin with any of `starts`.
    pub(super) fn pass_over(&mut self, starts: &[&str]) {
        self.values.retain(|key, _| !starts.iter().any(|start| key.starts_with(start)));
    }

    /// A key that is left with a value, and begins with any of `starts`.
    pub(super) fn find(&self, starts: &[&str]) -> Option<&str> {
        let mut keys = self.iter().filter(|(_, value)| !value.is_empty()).map(|(key, _)| key);
        keys.find(|key| starts.iter().any(|start| key.starts_with(start)))
    }

    /// The keys that are left, with their values.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(key, value)| (key.as_str(), value.expose()))
    }

    /// Fails if a key is left that begins with any of `starts`.
    pub(super) fn refuse(&self, starts: &[&str]) -> Result<()> {
        self.find(starts).map_or(Ok(()), |key| Err(self.fault(key, "is a security setting that is not supported")))
    }

    pub(super) fn fault(&self, key: &str, message: impl Display) -> Error {
        // What follows the letters of a key may be its value, where the `=` was mistyped.
        let key = key.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.').next().unwrap_or_default();
        Error::setup(format!("`{}{key}` {message}", self.prefix))
    }

    pub(super) fn into_pairs(self) -> Vec<(String, Secret)> {
        self.values.into_iter().filter(|(_, value)| !value.expose().is_empty()).collect()
    }

    /// Entries whose values count as they are, spaces and all.
    pub(super) fn exact(values: BTreeMap<String, Secret>) -> Self {
        Self { values, prefix: "" }
    }
}

/// Values are trimmed, as Kafka's clients do. The last of two equal keys counts.
impl FromIterator<(String, Secret)> for Entries {
    fn from_iter<I: IntoIterator<Item = (String, Secret)>>(pairs: I) -> Self {
        Self::exact(pairs.into_iter().map(|(key, value)| (key, value.expose().trim().into())).collect())
    }
}
