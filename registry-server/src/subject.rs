//! Subject names and the contexts that qualify them.

use std::fmt;

use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};

use crate::error::{ErrorCode, Result};

/// The context of a subject that names none.
pub(crate) const DEFAULT_CONTEXT: &str = ".";

/// A name within a context, written `:.context:name`. With an empty name it stands for the context itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Subject {
    /// Starts with a dot.
    pub(crate) context: String,
    pub(crate) name: String,
}

impl Subject {
    /// Reads a subject, which lies in `context` unless it names its own.
    pub(crate) fn new(text: &str, context: &str) -> Self {
        let (context, name) = match text.strip_prefix(':').filter(|rest| rest.starts_with('.')) {
            Some(qualified) => qualified.split_once(':').unwrap_or((qualified, "")),
            None => (context, text),
        };
        Self { context: context.to_owned(), name: name.to_owned() }
    }

    /// Refuses a name under which no schema may be registered. No URL could name the subjects `.` and `..`.
    pub(crate) fn check(&self) -> Result<()> {
        let fault = if self.name.is_empty() {
            "is empty"
        } else if self.context.chars().chain(self.name.chars()).any(char::is_control) {
            "holds a control character"
        } else if matches!(&*self.name, "__GLOBAL" | "__EMPTY" | "." | "..") || self.name.starts_with(":*:") {
            "is reserved"
        } else if self.name.starts_with(":.") {
            "names two contexts"
        } else {
            return Ok(());
        };
        Err(ErrorCode::BadSubject.with_message(format!("the subject name {} {fault}", self.quoted())))
    }

    /// The scopes whose settings apply to this subject, nearest first: itself, its context, the whole registry.
    pub(crate) fn scopes(&self) -> Vec<Self> {
        let mut scopes = vec![self.clone(), Self::new("", &self.context), Self::new("", DEFAULT_CONTEXT)];
        scopes.dedup();
        scopes
    }

    /// The name with its context, even if that is the default one.
    pub(crate) fn qualified(&self) -> String {
        format!(":{}:{}", self.context, self.name)
    }

    /// What a message calls this subject or context.
    pub(crate) fn describe(&self) -> String {
        match (&*self.context, &*self.name) {
            (DEFAULT_CONTEXT, "") => "the registry".to_owned(),
            (context, "") => format!("context {context:?}"),
            _ => format!("subject {}", self.quoted()),
        }
    }

    /// The name as a message shows it, with control characters escaped.
    pub(crate) fn quoted(&self) -> String {
        format!("{:?}", self.to_string())
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.context != DEFAULT_CONTEXT {
            write!(f, ":{}:", self.context)?;
        }
        f.write_str(&self.name)
    }
}

impl ToSql for Subject {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        self.to_string().to_sql(assign)
    }
}

impl FromSql for Subject {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(Self::new(value.as_str()?, DEFAULT_CONTEXT))
    }
}
