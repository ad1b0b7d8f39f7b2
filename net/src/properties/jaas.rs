//! The value of `sasl.jaas.config`: `MODULE FLAG NAME=VALUE ... ;`

use std::collections::BTreeMap;
use std::iter;

use super::entries::Entries;
use crate::{Error, Result};

const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];

/// One login module.
pub(super) struct Jaas {
    /// Its class, without the package.
    pub(super) module: String,
    pub(super) options: Entries,
}

enum Token {
    Text(String),
    Equals,
    Semicolon,
}

impl Jaas {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let tokens = tokens(text)?;
        let malformed = || fault("must have the form `MODULE required NAME=\"VALUE\" ...;`");
        let [Token::Text(class), Token::Text(flag), rest @ ..] = &tokens[..] else { return Err(malformed()) };
        if !FLAGS.iter().any(|known| known.eq_ignore_ascii_case(flag)) {
            return Err(malformed());
        }
        let (mut rest, mut options) = (rest, BTreeMap::new());
        while let [Token::Text(name), Token::Equals, Token::Text(value), later @ ..] = rest {
            options.insert(name.clone(), value.into());
            rest = later;
        }
        let is_cut_short = options.is_empty() || options.contains_key("username") && !options.contains_key("password");
        match rest {
            [] if is_cut_short => Err(fault("ends before its `;`; each of its lines but the last must end in `\\`")),
            [] | [Token::Semicolon] => Ok(Self { module: class_name(class).into(), options: Entries::exact(options) }),
            [Token::Semicolon, ..] => Err(fault("must end after one login module")),
            _ => Err(malformed()),
        }
    }
}

/// The name of a Java class without its package, which shading and Kafka's versions change.
pub(super) fn class_name(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}

pub(super) fn fault(message: &str) -> Error {
    Error::setup(format!("`sasl.jaas.config` {message}"))
}

fn tokens(mut text: &str) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let mut letters = text.chars();
        let (token, rest) = match letters.next() {
            None => return Ok(tokens),
            Some('/') if text.starts_with("//") => (None, text.split_once('\n').unwrap_or_default().1),
            Some('/') if text.starts_with("/*") => (None, text[2..].split_once("*/").unwrap_or_default().1),
            Some('=') => (Some(Token::Equals), letters.as_str()),
            Some(';') => (Some(Token::Semicolon), letters.as_str()),
            Some(quote @ ('"' | '\'')) => (Some(Token::Text(quoted(&mut letters, quote)?)), letters.as_str()),
            Some('“' | '”' | '‘' | '’') => return Err(fault("has typographic quotes; replace them with \"")),
            Some(_) => {
                let end = text.find(|letter: char| letter.is_whitespace() || "=;\"'".contains(letter));
                let (word, rest) = text.split_at(end.unwrap_or(text.len()));
                (Some(Token::Text(word.into())), rest)
            }
        };
        tokens.extend(token);
        text = rest;
    }
}

/// Reads up to the closing quote, with the escapes of Java's `StreamTokenizer`.
fn quoted(letters: &mut std::str::Chars<'_>, quote: char) -> Result<String> {
    let unclosed = || fault("has a quote that is not closed");
    let mut text = String::new();
    loop {
        text.push(match letters.next().ok_or_else(unclosed)? {
            letter if letter == quote => return Ok(text),
            '\\' => match letters.next().ok_or_else(unclosed)? {
                'a' => '\x07',
                'b' => '\x08',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'v' => '\x0b',
                first @ '0'..='7' => {
                    let later = letters.clone().take(if first <= '3' { 2 } else { 1 });
                    let digits: Vec<_> = iter::once(first).chain(later).take_while(|digit| digit.is_digit(8)).collect();
                    *letters = letters.as_str()[digits.len() - 1..].chars();
                    digits.iter().fold(0, |code, &digit| code * 8 + (digit as u8 - b'0')).into()
                }
                other => other,
            },
            letter => letter,
        });
    }
}
