//! Words messages for the users of the commands that read messages without a pipeline file.
//!
//! The libraries name settings as a pipeline file has them: `key: value` in backticks, or `(key)` after a limit. Every
//! line that these commands log passes through here, and comes out with the flag or the URL query that sets the same.

use std::sync::LazyLock;

use schemaduct_sdk::Settings;
use schemaduct_sdk::registry::RegistrySettings;

use super::CodecFlags;
use crate::connection::flag;

/// What only a pipeline file can do. A clause that advises it is left out.
const PIPELINES_ONLY: [&str; 3] = ["`field.exclude`", "`filter`", "a file source"];
/// What a pipeline file calls something, and what these commands do.
const TERMS: [(&str, &str); 2] = [("copy:from", "--from"), ("the `arrow` plugin", "`schemaduct copy`")];

/// How a message names each registry setting after a limit, and how these commands do. `cat` may word many messages.
static LIMIT_NAMES: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let keys = RegistrySettings::parameters().into_iter().map(|parameter| parameter.key);
    keys.filter(|key| key.contains('.')).map(|key| (format!("({key})"), format!("(--{})", flag(&key)))).collect()
});

/// How a command takes the settings of its source and destination.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wording {
    /// In the query of a URL, as `copy` does.
    Urls,
    /// Not at all, but for `--framing`, as `decode` and `encode` do.
    Flags,
}

impl Wording {
    /// What stands in double quotes is the user's own text, and stays as it is.
    pub(crate) fn apply(self, message: &str) -> String {
        let mut is_escaped = false;
        let parts = message.split(|letter| {
            let is_quote = letter == '"' && !is_escaped;
            is_escaped = letter == '\\' && !is_escaped;
            is_quote
        });
        let parts = parts.enumerate().map(|(index, part)| if index % 2 == 0 { self.reword(part) } else { part.into() });
        parts.collect::<Vec<_>>().join("\"")
    }

    fn reword(self, message: &str) -> String {
        let lines = message.split('\n').map(|line| {
            let mut clauses = line.split("; ");
            let kept = clauses.next().into_iter().chain(clauses.filter(|clause| self.can_follow(clause)));
            kept.collect::<Vec<_>>().join("; ")
        });
        let message = lines.collect::<Vec<_>>().join("\n");
        // A template is quoted as the user wrote it.
        let named =
            |part: &str| if part.contains("{{") { part.into() } else { part.replace(".Payload.After", "the value") };
        let message = message.split('`').map(|part| self.setting(part).unwrap_or_else(|| named(part)));
        let message = message.collect::<Vec<_>>().join("`");
        let message = TERMS.iter().fold(message, |message, (inner, own)| message.replace(inner, own));
        let named = LIMIT_NAMES.iter().filter(|(key, _)| message.contains(key));
        named.fold(message.clone(), |message, (key, flag)| message.replace(key, flag))
    }

    fn can_follow(self, advice: &str) -> bool {
        // This is about an input, and the `--framing` of `encode` is that of its output.
        let needs_url = self == Self::Flags && advice.contains("`framing: whole`");
        !needs_url && !PIPELINES_ONLY.iter().any(|name| advice.contains(name))
    }

    /// How this command spells `quoted`, if that is a setting.
    fn setting(self, quoted: &str) -> Option<String> {
        let is_word = |text: &str| !text.is_empty() && !text.contains([' ', '\n']);
        let is_registrys = |key| key != "url" && RegistrySettings::parameters().iter().any(|known| known.key == key);
        let is_flag =
            |key| CodecFlags::KEYS.contains(&key) || is_registrys(key) || (self == Self::Flags && key == "framing");
        match quoted.split_once(": ").filter(|(key, value)| is_word(key) && is_word(value)) {
            Some((key, value)) if key.starts_with("target.") => {
                Some(format!("--to-registry-setting {}={value}", key.trim_start_matches("target.")))
            }
            Some((key, value)) if is_flag(key) || key == "unframed" => Some(format!("--{} {value}", flag(key))),
            Some((key, value)) => (self == Self::Urls).then(|| format!("{key}={value}")),
            None => (self == Self::Flags && matches!(quoted, "framing" | "message")).then(|| format!("--{quoted}")),
        }
    }
}
