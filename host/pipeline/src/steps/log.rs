//! The `log` processor, which most `catch` blocks begin with.

use schemaduct_mapping::{Interpolation, Runner};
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
        message: Interpolation => "message",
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
        settings.message.add_usage(Usage::EXACT)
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
            if let Err(RowError::Record(why)) = self.runner.interpolate(&self.settings.message, row, &mut text) {
                text = format!("the `message` of a `log` failed: {why}").into();
            }
            let line = String::from_utf8_lossy(&text).trim_end().replace(char::is_control, " ");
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
