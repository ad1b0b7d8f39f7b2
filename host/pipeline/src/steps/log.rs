//! The `log` processor, which most `catch` blocks begin with.

use schemaduct_mapping::{Interpolation, Mapping, Runner};
use schemaduct_sdk::settings::Optional;
use schemaduct_sdk::{Batch, Context, Error, Processor, RowError, Usage, choice, settings};

/// Logs a line for each message.
#[derive(Clone)]
pub struct Log {
    settings: LogSettings,
    runner: Runner,
}

settings! {
    /// The settings of [`Log`].
    #[derive(Clone)]
    pub struct LogSettings {
        level: Level => "level" = "INFO",
        message: Optional<Interpolation> => "message",
        fields: Optional<Mapping> => "fields_mapping",
    }
}

choice! {
    enum Level {
        Fatal = "FATAL",
        Error = "ERROR",
        Warn = "WARN",
        Info = "INFO",
        Debug = "DEBUG",
        Trace = "TRACE",
    }
}

impl Processor for Log {
    type Settings = LogSettings;
    const NAME: &str = "log";
    const SUMMARY: &str = "Logs a line for each message.";

    fn usage(settings: &LogSettings) -> Usage {
        let usage = settings.message.0.iter().fold(Usage::EXACT, |usage, message| message.add_usage(usage));
        settings.fields.0.iter().fold(usage, |usage, fields| fields.add_usage(usage))
    }

    fn is_ordered(_: &LogSettings) -> bool {
        true
    }

    fn open(settings: &LogSettings, _: &Context) -> Result<Self, Error> {
        Ok(Self { settings: settings.clone(), runner: Runner::default() })
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let mut text = Vec::new();
        batch.retain(|row| {
            text.clear();
            if let Some(message) = &self.settings.message.0
                && let Err(RowError::Record(why)) = self.runner.interpolate(message, row, &mut text)
            {
                text = format!("the `message` of a `log` failed: {why}").into();
            }
            text.push(b' ');
            if let Some(fields) = &self.settings.fields.0
                && let Err(RowError::Record(why)) = self.runner.print(fields, row, &mut text)
            {
                text.extend(format!("(its `fields_mapping` failed: {why})").bytes());
            }
            let line = String::from_utf8_lossy(&text).trim().replace(char::is_control, " ");
            match self.settings.level {
                Level::Fatal | Level::Error => tracing::error!("{line}"),
                Level::Warn => tracing::warn!("{line}"),
                Level::Info => tracing::info!("{line}"),
                Level::Debug | Level::Trace => tracing::debug!("{line}"),
            }
            Ok(true)
        })
    }
}
