//! `filter` and `error`.

use schemaduct_sdk::{Batch, Context, Error, Processor, RowError, Template, Usage, settings};

/// Drops every record that it gets.
#[derive(Clone)]
pub struct Filter;

/// Fails every record that it gets.
#[derive(Clone)]
pub struct Fail(Template);

settings! {
    /// The settings of [`Filter`], which has none.
    #[derive(Clone, Debug)]
    pub struct FilterSettings {}
}

settings! {
    /// The settings of [`Fail`].
    #[derive(Clone, Debug)]
    pub struct FailSettings {
        /// The reason to give, as a Go template over the record.
        pub message: Template => "message" = "error processor triggered",
    }
}

impl Processor for Filter {
    type Settings = FilterSettings;
    const NAME: &str = "filter";
    const SUMMARY: &str = "Drops every record that it gets.";
    const DESCRIPTION: &str = "Give it a `condition` that holds for the records to drop. They are acknowledged.";

    fn usage(_: &Self::Settings) -> Usage {
        Usage::EXACT.filters()
    }

    fn open(_: &Self::Settings, _: &Context) -> Result<Self, Error> {
        Ok(Self)
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        batch.retain(|_| Ok(false))
    }
}

impl Processor for Fail {
    type Settings = FailSettings;
    const NAME: &str = "error";
    const SUMMARY: &str = "Fails every record that it gets.";
    const DESCRIPTION: &str = "Give it a `condition` that holds for the records to fail. They go to the dead-letter \
        queue, or stop the pipeline.";

    fn usage(settings: &Self::Settings) -> Usage {
        settings.message.usage(Usage::EXACT)
    }

    fn open(settings: &Self::Settings, _: &Context) -> Result<Self, Error> {
        Ok(Self(settings.message.clone()))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let mut message = Vec::new();
        batch.retain(|row| {
            message.clear();
            self.0.render(row, &mut message)?;
            Err(RowError::record(String::from_utf8_lossy(&message)))
        })
    }
}
