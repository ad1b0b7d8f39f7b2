use std::fmt;

/// Why a schema cannot be used, or why it has no such message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// A file does not compile, or passes a limit.
    #[error("{file}{}: {message}", position.map(|at| format!(":{at}")).unwrap_or_default())]
    File {
        /// The name of the file.
        file: String,
        /// The place in the file, if it was given as text.
        position: Option<Position>,
        /// What is wrong there.
        message: String,
    },
    /// A name or an index path selects no message.
    #[error("{0}")]
    Message(String),
}

/// A place in `.proto` text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The line, counted from 1.
    pub line: usize,
    /// The character in that line, counted from 1.
    pub column: usize,
}

impl SchemaError {
    pub(crate) fn in_file(file: &str, message: impl fmt::Display) -> Self {
        Self::File { file: file.to_owned(), position: None, message: message.to_string() }
    }

    pub(super) fn in_text(file: &str, text: &str, offset: usize, message: impl fmt::Display) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        let position = Some(Position { line: before.matches('\n').count() + 1, column });
        Self::File { file: file.to_owned(), position, message: message.to_string() }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}
