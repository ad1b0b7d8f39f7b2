//! Compatibility levels and modes. A subject's own setting overrides its context's, and that the registry's.

use super::file::first;
use super::{Db, Visibility};
use crate::error::{ErrorCode, Result, damaged};
use crate::format::Policy;
use crate::subject::{DEFAULT_CONTEXT, Subject};

/// A setting with a fixed list of values.
pub(crate) trait Setting: Copy + PartialEq + 'static {
    const NAME: &str;
    /// Each value and its spelling, the default first.
    const VALUES: &[(Self, &str)];

    fn parse(text: &str) -> Option<Self> {
        Self::VALUES.iter().find(|(_, name)| name.eq_ignore_ascii_case(text)).map(|&(value, _)| value)
    }

    fn as_str(self) -> &'static str {
        Self::VALUES.iter().find(|&&(value, _)| value == self).expect("every value is listed").1
    }
}

/// A compatibility level: what a new version must be able to do.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Compatibility {
    /// Read the data of earlier versions.
    pub(super) backward: bool,
    /// Write data that they can read.
    pub(super) forward: bool,
    /// With every earlier version, not only the latest.
    pub(super) transitive: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    ReadWrite,
    ReadOnly,
    /// Read-only, whatever the modes of the subjects within.
    ReadOnlyOverride,
    /// Takes the caller's IDs and versions, and checks no compatibility.
    Import,
}

/// Whether calls act as if they had `normalize=true`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Normalize(pub(crate) bool);

impl Setting for Compatibility {
    const NAME: &str = "compatibility";
    const VALUES: &[(Self, &str)] = &[
        (Self { backward: true, forward: false, transitive: false }, "BACKWARD"),
        (Self { backward: true, forward: false, transitive: true }, "BACKWARD_TRANSITIVE"),
        (Self { backward: false, forward: true, transitive: false }, "FORWARD"),
        (Self { backward: false, forward: true, transitive: true }, "FORWARD_TRANSITIVE"),
        (Self { backward: true, forward: true, transitive: false }, "FULL"),
        (Self { backward: true, forward: true, transitive: true }, "FULL_TRANSITIVE"),
        (Self { backward: false, forward: false, transitive: false }, "NONE"),
    ];
}

impl Setting for Policy {
    const NAME: &str = "compatibilityPolicy";
    const VALUES: &[(Self, &str)] = &[(Self::Strict, "STRICT"), (Self::Lenient, "LENIENT")];
}

impl Setting for Mode {
    const NAME: &str = "mode";
    const VALUES: &[(Self, &str)] = &[
        (Self::ReadWrite, "READWRITE"),
        (Self::ReadOnly, "READONLY"),
        (Self::ReadOnlyOverride, "READONLY_OVERRIDE"),
        (Self::Import, "IMPORT"),
    ];
}

impl Setting for Normalize {
    const NAME: &str = "normalize";
    const VALUES: &[(Self, &str)] = &[(Self(false), "false"), (Self(true), "true")];
}

impl Db {
    /// The subjects and contexts on which anything is set.
    pub(crate) fn scopes_with_settings(&self) -> Result<Vec<Subject>> {
        self.all("SELECT DISTINCT scope FROM settings WHERE scope != '' ORDER BY scope", [], first)
    }

    /// What is set on `scope` itself.
    pub(crate) fn own<S: Setting>(&self, scope: &Subject) -> Result<Option<S>> {
        let text =
            self.one("SELECT value FROM settings WHERE scope = ? AND name = ?", (scope, S::NAME), first::<String>)?;
        text.map(|text| S::parse(&text).ok_or_else(|| damaged(format_args!("{} is {text:?}", S::NAME)))).transpose()
    }

    /// The value that applies to `scope`: its own, or the nearest that it inherits.
    pub(crate) fn effective<S: Setting>(&self, scope: &Subject) -> Result<S> {
        let nearest = scope.scopes().iter().find_map(|scope| self.own(scope).transpose());
        nearest.unwrap_or(Ok(S::VALUES[0].0))
    }

    /// The mode that applies to `scope`. `READONLY_OVERRIDE` on an outer scope wins over the scope's own.
    pub(crate) fn mode(&self, scope: &Subject) -> Result<Mode> {
        for outer in scope.scopes() {
            if self.own(&outer)? == Some(Mode::ReadOnlyOverride) {
                return Ok(Mode::ReadOnlyOverride);
            }
        }
        self.effective(scope)
    }

    /// The mode of `scope`, unless it forbids changes.
    pub(crate) fn writable(&self, scope: &Subject) -> Result<Mode> {
        match self.mode(scope)? {
            mode @ (Mode::ReadWrite | Mode::Import) => Ok(mode),
            mode => {
                Err(ErrorCode::NotAllowed.with_message(format!("{} is in {} mode", scope.describe(), mode.as_str())))
            }
        }
    }

    pub(crate) fn set<S: Setting>(&self, scope: &Subject, value: S) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO settings VALUES (?, ?, ?)", (scope, S::NAME, value.as_str()))
    }

    pub(crate) fn unset<S: Setting>(&self, scope: &Subject) -> Result<()> {
        self.execute("DELETE FROM settings WHERE scope = ? AND name = ?", (scope, S::NAME))
    }

    /// Imported IDs could clash with those in use, so only `force` starts an import where there are schemas.
    pub(crate) fn set_mode(&self, scope: &Subject, mode: Mode, force: bool) -> Result<()> {
        let starts_import = mode == Mode::Import && self.mode(scope)? != Mode::Import;
        if starts_import
            && !force
            && self.subjects(Visibility::Live)?.iter().any(|subject| subject.scopes().contains(scope))
        {
            let message = format!("{} already holds schemas; use force=true to import into it", scope.describe());
            return Err(ErrorCode::NotAllowed.with_message(message));
        }
        self.set(scope, mode)
    }

    /// Forgets a context that holds no schemas, except for which IDs it has given.
    pub(crate) fn delete_context(&self, context: &str) -> Result<()> {
        let scope = Subject::new("", context);
        if context == DEFAULT_CONTEXT {
            return Err(ErrorCode::NotAllowed.with_message("the default context cannot be deleted"));
        }
        self.writable(&scope)?;
        if self.contexts()?.iter().any(|name| name == context) {
            return Err(ErrorCode::ContextNotEmpty.with_message(format!("{} still holds schemas", scope.describe())));
        }
        self.execute("DELETE FROM settings WHERE scope = ?", [&scope])
    }
}
