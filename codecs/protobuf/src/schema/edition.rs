//! Editions, which the compiler lacks. Their text is rewritten to proto2, with its lines and `features` options kept.

use super::tokens::{Token, tokens};

/// The dialect of a file, which sets the defaults of its features.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edition {
    Proto2,
    Proto3,
    Year2023,
    Year2024,
}

impl Edition {
    /// From the `syntax` and `edition` fields of a file's descriptor.
    pub(super) fn of_descriptor(syntax: &str, edition: i32) -> Result<Self, String> {
        match (syntax, edition) {
            ("" | "proto2", _) => Ok(Self::Proto2),
            ("proto3", _) => Ok(Self::Proto3),
            ("editions", _) => [Self::Year2023, Self::Year2024]
                .into_iter()
                .find(|known| known.number() == Some(edition))
                .ok_or_else(|| format!("edition number {edition} is not supported; editions 2023 and 2024 are")),
            _ => Err(format!("syntax {syntax:?} is not supported")),
        }
    }

    /// The value of `google.protobuf.Edition`, for the dialects that a descriptor names by it.
    pub(super) fn number(self) -> Option<i32> {
        match self {
            Self::Proto2 | Self::Proto3 => None,
            Self::Year2023 => Some(1000),
            Self::Year2024 => Some(1001),
        }
    }
}

/// The proto2 spelling of an edition 2023 file.
#[derive(Default)]
pub(super) struct Rewritten {
    pub(super) text: String,
    /// Where each unchanged stretch starts, here and in the original.
    stretches: Vec<(usize, usize)>,
}

/// An offset in the original text, and what is wrong there.
type Fault = (usize, String);

impl Rewritten {
    /// Rewrites `original`, unless it declares no edition.
    pub(super) fn new(original: &str) -> Result<Option<Self>, Fault> {
        if tokens(original).next().is_none_or(|first| first.text != "edition") {
            return Ok(None);
        }
        let tokens: Vec<_> = tokens(original).collect();
        let mut rewriter = Rewriter { original, copied: 0, out: Self::default() };
        rewriter.declaration(&tokens)?;
        rewriter.statements(&tokens)?;
        rewriter.replace(original.len(), 0, "");
        Ok(Some(rewriter.out))
    }

    pub(super) fn original_offset(&self, offset: usize) -> usize {
        let next = self.stretches.partition_point(|&(start, _)| start <= offset);
        let (start, original) = next.checked_sub(1).map_or((0, 0), |stretch| self.stretches[stretch]);
        let end = self.stretches.get(next).map_or(usize::MAX, |&(_, original)| original);
        (original + offset - start).min(end)
    }
}

struct Rewriter<'a> {
    original: &'a str,
    copied: usize,
    out: Rewritten,
}

impl Rewriter<'_> {
    fn declaration(&mut self, tokens: &[Token<'_>]) -> Result<(), Fault> {
        let [keyword, Token { text: "=", .. }, year, ..] = tokens else {
            return Err((tokens[0].offset, "expected `edition = \"2023\";`".into()));
        };
        match year.text {
            "\"2023\"" | "'2023'" => {}
            "\"2024\"" | "'2024'" => {
                return Err((year.offset, "edition 2024 is supported as a descriptor, not as .proto text".into()));
            }
            other => return Err((year.offset, format!("edition {other} is not supported; edition \"2023\" is"))),
        }
        self.replace(keyword.offset, keyword.text.len(), "syntax");
        self.replace(year.offset, year.text.len(), "\"proto2\"");
        Ok(())
    }

    fn statements(&mut self, mut rest: &[Token<'_>]) -> Result<(), Fault> {
        let mut blocks = Vec::new();
        while !rest.is_empty() {
            let (statement, after) = rest.split_at(statement_len(rest));
            rest = after;
            let (first, last) = (statement[0], statement[statement.len() - 1]);
            let holds_fields = matches!(blocks.last(), Some(&("message" | "extend")));
            match (first.text, last.text) {
                ("optional" | "required", _) if holds_fields => {
                    let message = format!("editions have no label `{}`; use features.field_presence", first.text);
                    return Err((first.offset, message));
                }
                (_, "{") if statement.iter().any(|token| token.text == "=") => {
                    return Err((first.offset, "editions have no groups; use features.message_encoding".into()));
                }
                (_, "{") => blocks.push(first.text),
                (_, "}") => drop(blocks.pop()),
                ("reserved", _) if statement.get(1).is_some_and(Token::is_word) => {
                    for name in statement[1..].iter().filter(|token| token.is_word()) {
                        self.replace(name.offset, name.text.len(), &format!("\"{}\"", name.text));
                    }
                }
                (";" | "option" | "reserved" | "extensions" | "repeated", _) => {}
                ("map", _) if statement.get(1).is_some_and(|token| token.text == "<") => {}
                _ if holds_fields => self.replace(first.offset, 0, "optional "),
                _ => {}
            }
        }
        Ok(())
    }

    fn replace(&mut self, offset: usize, len: usize, with: &str) {
        self.out.text.push_str(&self.original[self.copied..offset]);
        self.out.text.push_str(with);
        self.copied = offset + len;
        self.out.stretches.push((self.out.text.len(), self.copied));
    }
}

/// Counts the tokens through the next `;` or brace of a block. The braces of an option's value are not a block's.
fn statement_len(tokens: &[Token<'_>]) -> usize {
    let mut value_depth = 0_usize;
    for (at, token) in tokens.iter().enumerate() {
        match token.text {
            "{" if value_depth > 0 || at > 0 && tokens[at - 1].text == "=" => value_depth += 1,
            "}" if value_depth > 0 => value_depth -= 1,
            ";" | "{" | "}" if value_depth == 0 => return at + 1,
            _ => {}
        }
    }
    tokens.len()
}
