//! How a source or a destination is configured and opened.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemaduct_sdk::settings::{Defaults, Faults, Node};
use schemaduct_sdk::{Context, Error, Settings, Spec, Usage};

use crate::middleware::Ignored;
use crate::runtime::Rate;
use crate::{Extent, Lag, Role, State};

/// Settings from which a source or a destination can be opened.
pub trait Connector: Settings {
    /// `dyn RecordSource` or `AnyDestination`.
    type Open: ?Sized;

    /// The plugin's name in pipeline files, without `builtin:`.
    const NAME: &'static str;
    /// One sentence on what it does.
    const SUMMARY: &'static str;
    /// The rest of its reference page.
    const DESCRIPTION: &'static str = "";

    /// What a destination needs of a record's data. Of a source's, only [`Usage::with_id_in_header`] counts.
    fn usage(&self) -> Usage {
        Usage::TREES
    }

    /// The files that it reads or writes, where `-` is a standard stream. No pipeline may write what it reads.
    fn files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The servers from which a source reads records that name their topic in `opencdc.collection`.
    fn servers(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether a destination stores the offsets of its rows, and so decides where a source resumes. If so it implements
    /// [`write_covering`](crate::Destination::write_covering) and [`held`](crate::Destination::held).
    fn holds_offsets(&self) -> bool {
        false
    }

    /// The problems that a destination would have with `upstream`. A pipeline that has any is not run.
    fn validate(&self, _upstream: &Upstream<'_>) -> Vec<String> {
        Vec::new()
    }

    /// Does the I/O that the connector needs before its first record.
    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<Self::Open>, Error>;
}

/// What is known, before a pipeline runs, of the records that reach a destination.
#[non_exhaustive]
pub struct Upstream<'a> {
    /// The [servers](Connector::servers) of the pipeline's sources.
    pub servers: &'a [String],
    /// The plugin of the last step to replace the payload, if it leaves bytes there.
    pub encoder: Option<&'static str>,
    /// Whether a key or a payload has its schema's ID in a Kafka header.
    pub has_id_in_header: bool,
}

impl Upstream<'_> {
    /// The problems of a destination that does not keep binary headers.
    pub fn without_headers(&self) -> Vec<String> {
        let why = "it does not keep headers, so with `schema.idPlacement: header` its messages could never be decoded; \
                   set `prefix`, or write to Kafka or a table file";
        Vec::from_iter(self.has_id_in_header.then(|| why.into()))
    }
}

/// What a connector is given when it opens.
#[derive(Clone)]
#[non_exhaustive]
pub struct ConnectorContext<'a> {
    /// Its full ID, `pipeline:connector`.
    pub id: &'a str,
    /// Whether a source should end when it has nothing more, instead of waiting.
    pub drain: bool,
    /// Whether a source should forget where it had got to. It is never set for a restart within a run.
    pub from_start: bool,
    /// Whether a destination of the pipeline [holds offsets](Connector::holds_offsets), for a source to resume from.
    pub holds_offsets: bool,
    /// Whether a source wants acknowledgement. If none does, a destination need not sync its files.
    pub needs_sync: bool,
    /// What becomes of a record that a destination fails.
    pub on_failure: OnFailure,
    /// Whether the steps before a destination leave decoded payloads, among which a tombstone is JSON's `null`.
    pub is_decoded: bool,
    /// Whether a destination gets failed records, which may hold anything. Only their owner may read its new files.
    pub is_private: bool,
    /// Where it can keep what must outlive the process. A destination has it only if a source can resume.
    pub state: Option<State>,
    /// The [files](Connector::files) of the pipeline's sources, for a destination that learns its own from records.
    pub inputs: Vec<&'a Path>,
    /// Where a source publishes how far behind it is.
    pub lag: Lag,
    /// Where a source whose end is known reports how far it has got.
    pub extent: Extent,
    /// Schema registries, and the forms in which a source should load structured data.
    pub plugin: Context,
}

/// What a pipeline does with a failed record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    /// It stops there, at least for the records of one source.
    Stop,
    /// It writes the record to its dead-letter queue.
    DeadLetter,
    /// It hands the record back to its sender, who waits to hear and may try again.
    Nack,
}

/// A kind of source or destination, where `T` is `dyn RecordSource` or `AnyDestination`.
pub struct ConnectorPlugin<T: ?Sized> {
    name: &'static str,
    spec: fn() -> Spec,
    configure: fn(&Node, &Defaults) -> Result<ConfiguredConnector<T>, Faults>,
}

/// A connector whose settings are valid, and which has done no I/O yet.
pub struct ConfiguredConnector<T: ?Sized> {
    pub(crate) usage: Usage,
    pub(crate) files: Vec<PathBuf>,
    pub(crate) servers: Vec<String>,
    pub(crate) holds_offsets: bool,
    pub(crate) rate: Option<Rate>,
    pub(crate) validate: Box<Validate>,
    pub(crate) open: Box<Open<T>>,
}

type Validate = dyn Fn(&Upstream<'_>) -> Vec<String> + Send + Sync;
type Open<T> = dyn Fn(&ConnectorContext<'_>) -> Result<Box<T>, Error> + Send + Sync;

impl<T: ?Sized> ConnectorPlugin<T> {
    /// The plugin for `C`.
    pub fn of<C: Connector<Open = T>>() -> Self
    where
        T: Role,
    {
        Self {
            name: C::NAME,
            spec: || Spec {
                name: C::NAME,
                summary: C::SUMMARY,
                description: C::DESCRIPTION,
                version: env!("CARGO_PKG_VERSION"),
                author: "",
                parameters: <(C, T::Settings)>::parameters(),
            },
            configure: |node, defaults| {
                let (own, (shared, _)) = <(C, (T::Settings, Ignored))>::parse(node, defaults)?;
                Ok(T::apply(shared, ConfiguredConnector::new(own)))
            },
        }
    }

    /// The name in pipeline files.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What the plugin says about itself.
    pub fn spec(&self) -> Spec {
        (self.spec)()
    }

    /// Checks `settings`, without any I/O.
    pub fn configure(&self, settings: &Node, defaults: &Defaults) -> Result<ConfiguredConnector<T>, Faults> {
        (self.configure)(settings, defaults)
    }
}

impl<T: ?Sized> ConfiguredConnector<T> {
    /// The connector that `settings` describe.
    pub fn new(settings: impl Connector<Open = T>) -> Self {
        let settings = Arc::new(settings);
        let validated = Arc::clone(&settings);
        Self {
            usage: settings.usage(),
            files: settings.files(),
            servers: settings.servers(),
            holds_offsets: settings.holds_offsets(),
            rate: None,
            validate: Box::new(move |upstream| validated.validate(upstream)),
            open: Box::new(move |context| settings.open(context)),
        }
    }

    /// See [`Connector::files`].
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// See [`Connector::holds_offsets`].
    pub fn holds_offsets(&self) -> bool {
        self.holds_offsets
    }
}
