//! The log on standard error: text for a person (`error: ...`, `warning: ...`, or just the message), or JSON lines.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, Write};
use std::str::FromStr;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};
use jiff::Timestamp;
use schemaduct_connectors::RECORD_TARGET;
use serde_json::{Map, Value};
use tracing::callsite::Identifier;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use crate::transfer::Wording;

/// How many lines one place in the code may log in a period.
const MOST_LINES: u32 = 20;
const PERIOD: Duration = Duration::from_secs(10);

static OPTIONS: OnceLock<LogOptions> = OnceLock::new();

#[derive(Clone, Copy, Default, clap::Args)]
pub(crate) struct LogOptions {
    /// The form of log lines
    #[arg(long, value_name = "F", default_value = "text", env = "SCHEMADUCT_LOG_FORMAT", ignore_case = true)]
    log_format: Format,
    /// The least level that is logged: error, warn, info, debug or trace [default: info]
    #[arg(long, value_name = "LEVEL", env = "SCHEMADUCT_LOG_LEVEL", value_parser = level)]
    log_level: Option<Level>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    // A variable that is set and empty.
    #[value(alias = "")]
    #[default]
    Text,
    Json,
}

struct Lines {
    format: Format,
    has_colour: bool,
    wording: Option<Wording>,
    /// For each place in the code, when its period began and how many lines it has had since.
    counts: Mutex<HashMap<Identifier, (Instant, u32)>>,
}

/// Standard error, which it shares with the line of progress.
struct Screen;

/// The fields of a JSON line.
struct Members(Map<String, Value>);

/// Sends the log to standard error, unless the program has set up a log of its own.
pub(crate) fn to_stderr(options: LogOptions, wording: Option<Wording>) {
    let builder = tracing_subscriber::fmt().log_internal_errors(false).with_writer(|| Screen);
    let has_colour = AutoStream::choice(&io::stderr()) != ColorChoice::Never;
    let lines = Lines { format: options.log_format, has_colour, wording, counts: Mutex::default() };
    builder.with_max_level(options.log_level.unwrap_or(Level::INFO)).event_format(lines).try_init().ok();
    OPTIONS.get_or_init(|| options);
}

/// Whether the log is text that has more than warnings in it.
pub(crate) fn is_for_people() -> bool {
    matches!(OPTIONS.get(), Some(LogOptions { log_format: Format::Text, .. })) && tracing::enabled!(Level::INFO)
}

fn level(text: &str) -> Result<Level, <Level as FromStr>::Err> {
    match &*text.to_lowercase() {
        "" => Ok(Level::INFO),
        "warning" => Ok(Level::WARN),
        other => other.parse(),
    }
}

impl Write for Screen {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        crate::progress::aside(|| io::stderr().write_all(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Lines {
    /// Which line of its period this is. Errors are not counted, since each ends something, and nor are records.
    fn count(&self, metadata: &Metadata<'_>) -> u32 {
        if *metadata.level() == Level::ERROR || metadata.target() == RECORD_TARGET {
            return 0;
        }
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let (began, count) = counts.entry(metadata.callsite()).or_insert((Instant::now(), 0));
        if began.elapsed() >= PERIOD {
            (*began, *count) = (Instant::now(), 0);
        }
        *count = count.saturating_add(1);
        *count
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, F: for<'a> FormatFields<'a> + 'static> FormatEvent<S, F> for Lines {
    fn format_event(&self, context: &FmtContext<'_, S, F>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let (level, count) = (*event.metadata().level(), self.count(event.metadata()));
        if count > MOST_LINES {
            return Ok(());
        }
        let note = (count == MOST_LINES).then(|| format!("more lines like this are left out for up to {PERIOD:?}"));
        match self.format {
            Format::Text => {
                let label = match level {
                    Level::ERROR => Some(("error", AnsiColor::Red)),
                    Level::WARN => Some(("warning", AnsiColor::Yellow)),
                    _ => None,
                };
                if let Some((label, colour)) = label {
                    let style = if self.has_colour { colour.on_default().bold() } else { Style::new() };
                    write!(writer, "{style}{label}:{style:#} ")?;
                }
                match self.wording {
                    Some(wording) => {
                        let mut message = String::new();
                        context.format_fields(Writer::new(&mut message), event)?;
                        writer.write_str(&wording.apply(&message))?;
                    }
                    None => context.format_fields(writer.by_ref(), event)?,
                }
                note.iter().try_for_each(|note| write!(writer, " ({note})"))?;
                writeln!(writer)
            }
            Format::Json => {
                let lead = [("time", Timestamp::now().to_string()), ("level", level.as_str().to_lowercase())];
                let mut members = Members(lead.into_iter().map(|(name, text)| (name.into(), text.into())).collect());
                event.record(&mut members);
                members.0.extend(note.map(|note| ("note".into(), note.into())));
                writeln!(writer, "{}", Value::Object(members.0))
            }
        }
    }
}

impl Visit for Members {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
