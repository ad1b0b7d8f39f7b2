//! The `mapping`, `bloblang` and `mutation` processors.

use schemaduct_sdk::settings::LimitSettings;
use schemaduct_sdk::{Batch, Context, Error, Form, Part, Processor, Usage, settings};

use crate::{Mapping, Runner};

settings! {
    /// Settings of `mapping`, `bloblang` and `mutation`.
    pub struct MappingSettings {
        /// The mapping, in Bloblang. `this` is `.Payload.After`, `root` replaces it, and metadata is the record's.
        pub mapping: Mapping => "mapping",
        /// Bounds on size and nesting. `limits.decoded` bounds the memory that one record's values take.
        pub limits: LimitSettings => "limits",
    }
}

macro_rules! processor {
    ($type:ident, $name:literal, $summary:literal, $apply:ident) => {
        #[doc = concat!("The `", $name, "` processor. ", $summary)]
        #[derive(Clone)]
        pub struct $type {
            mapping: Mapping,
            runner: Runner,
            form: Form,
        }

        impl Processor for $type {
            type Settings = MappingSettings;
            const NAME: &str = $name;
            const SUMMARY: &str = $summary;

            fn usage(settings: &MappingSettings) -> Usage {
                settings.mapping.step_usage(Self::NAME == MutationProcessor::NAME)
            }

            fn is_ordered(settings: &MappingSettings) -> bool {
                settings.mapping.is_ordered()
            }

            fn open(settings: &MappingSettings, context: &Context) -> Result<Self, Error> {
                let (runner, form) = (Runner::new(settings.limits.into()), context.form(&Part::After.into()));
                Ok(Self { mapping: settings.mapping.clone(), runner, form })
            }

            fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
                self.runner.$apply(&self.mapping, batch, self.form)
            }
        }
    };
}

processor!(MappingProcessor, "mapping", "Builds a new payload from the old one, with a Bloblang mapping.", map);
processor!(BloblangProcessor, "bloblang", "The older name of `mapping`.", map);
processor!(MutationProcessor, "mutation", "Changes the payload with a Bloblang mapping, and keeps the rest.", mutate);
