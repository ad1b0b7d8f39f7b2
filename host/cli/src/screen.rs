//! The colours and the width of standard output.

use std::fmt::{self, Display};
use std::io;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const ERROR: Style = AnsiColor::Red.on_default();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(crate) const ADDED: Style = AnsiColor::Green.on_default();
pub(crate) const NAME: Style = AnsiColor::Blue.on_default().bold();
pub(crate) const STRING: Style = AnsiColor::Green.on_default();
pub(crate) const NUMBER: Style = AnsiColor::Cyan.on_default();
pub(crate) const SCHEMA: Style = AnsiColor::Magenta.on_default();

/// Where the width is not known.
const USUAL_WIDTH: usize = 100;

#[derive(Clone, Copy)]
pub(crate) struct Screen {
    has_colour: bool,
    pub(crate) width: usize,
}

impl Screen {
    /// `NO_COLOR` and `CLICOLOR_FORCE` have their usual meanings.
    pub(crate) fn stdout() -> Self {
        let width = console::Term::stdout().size_checked().map_or(USUAL_WIDTH, |(_, columns)| columns.into());
        Self { has_colour: AutoStream::choice(&io::stdout()) != ColorChoice::Never, width }
    }

    pub(crate) fn paint(self, style: Style, text: impl Display) -> impl Display {
        let style = if self.has_colour { style } else { PLAIN };
        fmt::from_fn(move |f| write!(f, "{style}{text}{style:#}"))
    }
}

/// A bar for `part` of `whole`, which is `width` characters when full. Only nothing has none.
pub(crate) fn bar(part: u64, whole: u64, width: u64) -> String {
    let eighths = (u128::from(part) * u128::from(width * 8)).div_ceil(whole.max(1).into()) as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
