//! Regular expressions, with a bound on their time and memory.

use std::sync::Arc;

use foldhash::HashMap;
use regex_automata::meta;
use schemaduct_value::{Error, ErrorKind, Result, excerpt};

/// The compiled size of one pattern, and of all the patterns of a schema. `^.{1,4096}$` takes some megabytes.
const MAX_BYTES: usize = 32 << 20;
const MAX_TOTAL_BYTES: usize = 256 << 20;
/// The compiled size of each part of a pattern that needs backtracking, which does not tell what it has used.
const MAX_PART_BYTES: usize = 2 << 20;
/// Each step of backtracking may scan the whole string, so both are bounded.
const MAX_BACKTRACKS: usize = 100_000;
const MAX_BACKTRACKED_BYTES: usize = 64 << 10;

/// A regular expression of ECMA-262, which may match anywhere in a string. Two are equal if their texts are.
#[derive(Clone, Debug)]
pub struct Pattern(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    text: String,
    strict: String,
    engine: Engine,
}

#[derive(Debug)]
enum Engine {
    Linear(meta::Regex),
    /// For look-around and backreferences.
    Backtracking(fancy_regex::Regex),
}

/// Compiles each pattern of a schema once.
#[derive(Default)]
pub(super) struct Patterns {
    known: HashMap<String, Result<Pattern>>,
    bytes: usize,
}

impl Pattern {
    /// The pattern as the schema has it.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// The same pattern, with the loose spellings that other engines take written out.
    pub fn as_strict(&self) -> &str {
        &self.0.strict
    }

    /// Whether it matches this UTF-8. It fails only past the limits on backtracking.
    #[inline]
    pub fn is_match(&self, text: &[u8]) -> Result<bool> {
        match &self.0.engine {
            Engine::Linear(regex) => Ok(regex.is_match(text)),
            Engine::Backtracking(regex) => self.backtrack(regex, text),
        }
    }

    fn backtrack(&self, regex: &fancy_regex::Regex, text: &[u8]) -> Result<bool> {
        let bounded = str::from_utf8(text).ok().filter(|text| text.len() <= MAX_BACKTRACKED_BYTES);
        bounded.and_then(|text| regex.is_match(text).ok()).ok_or_else(|| {
            let why = format!(
                "the pattern {} has look-around or a backreference, and this string is over the limit of \
                 {MAX_BACKTRACKS} steps or {MAX_BACKTRACKED_BYTES} bytes for those (pattern)",
                excerpt(self.as_str())
            );
            Error::new(ErrorKind::Limit, why)
        })
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Pattern {}

impl Patterns {
    pub(super) fn get(&mut self, text: &str) -> Result<Pattern> {
        if !self.known.contains_key(text) {
            let strict = strict(text);
            let engine = self.compile(text, &strict);
            let pattern = engine.map(|engine| Pattern(Arc::new(Compiled { text: text.into(), strict, engine })));
            self.known.insert(text.into(), pattern);
        }
        self.known[text].clone()
    }

    fn compile(&mut self, text: &str, strict: &str) -> Result<Engine> {
        let refuse = |why: &str| Error::schema(format_args!("the pattern {} {why}", excerpt(text)));
        if self.bytes > MAX_TOTAL_BYTES {
            return Err(refuse(&format!("takes the schema's patterns over {} MiB", MAX_TOTAL_BYTES >> 20)));
        }
        let config = meta::Config::new().nfa_size_limit(Some(MAX_BYTES));
        let linear = jsonschema_regex::to_standard_regex(strict).ok();
        match linear.as_deref().map(|linear| meta::Builder::new().configure(config).build(linear).map_err(Box::new)) {
            Some(Ok(regex)) => {
                self.bytes += regex.memory_usage();
                Ok(Engine::Linear(regex))
            }
            Some(Err(error)) if error.size_limit().is_some() => {
                self.bytes += MAX_BYTES;
                Err(refuse(&format!("takes over {} MiB when it is compiled", MAX_BYTES >> 20)))
            }
            _ => {
                self.bytes += MAX_PART_BYTES;
                let regex = jsonschema_regex::to_rust_regex(strict).ok().and_then(|pattern| {
                    let mut builder = fancy_regex::RegexBuilder::new(&pattern);
                    builder.backtrack_limit(MAX_BACKTRACKS).delegate_size_limit(MAX_PART_BYTES).build().ok()
                });
                regex.map(Engine::Backtracking).ok_or_else(|| refuse("is no regular expression, or is too large"))
            }
        }
    }
}

/// Writes out the spellings that JavaScript, Java or Python take, and that Rust's engines refuse or read differently.
fn strict(pattern: &str) -> String {
    let is_class_escape = |text: &str| matches!(text.as_bytes(), [b'\\', letter, ..] if b"dDsSwWpP".contains(letter));
    let ends_count = |text: &str| {
        let after = text.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == ',');
        after.len() < text.len() && after.starts_with('}')
    };
    let (mut strict, mut rest, mut previous, mut is_in_class) = (String::new(), pattern, "", false);
    while !rest.is_empty() {
        let (token, after) = rest.split_at(token_length(rest));
        strict += match token {
            "-" if is_in_class && (is_class_escape(previous) || is_class_escape(after)) => r"\-",
            "{" if !ends_count(after) => r"\{",
            r"\<" | r"\>" => &token[1..],
            r"\Z" => r"\z",
            _ => token,
        };
        is_in_class = if is_in_class { token != "]" } else { token == "[" };
        (previous, rest) = (token, after);
    }
    strict
}

/// The bytes of the first character or escape, such as `\.` or `\p{Lu}`.
fn token_length(text: &str) -> usize {
    match text.as_bytes() {
        [b'\\', b'p' | b'P' | b'u' | b'x', b'{', ..] => text.find('}').map_or(text.len(), |end| end + 1),
        [b'\\', _, ..] => text.ceil_char_boundary(2),
        _ => text.ceil_char_boundary(1),
    }
}
