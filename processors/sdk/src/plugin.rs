//! A processor as a catalogue holds it: found by name, with its types erased.

use crate::settings::{Defaults, Faults, Node, Parameter};
use crate::{Batch, Condition, Context, Error, Needs, Processor, Settings, Usage, settings};

/// What a plugin says about itself, in the shape of Conduit's specification.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    /// The name in pipeline files, without `builtin:`.
    pub name: &'static str,
    /// One sentence on what it does.
    pub summary: &'static str,
    /// The rest of its reference page.
    pub description: &'static str,
    /// Its version, without a leading `v`.
    pub version: &'static str,
    /// Who made it.
    pub author: &'static str,
    /// Its settings.
    pub parameters: Vec<Parameter>,
}

/// A kind of processor.
#[derive(Clone, Copy, Debug)]
pub struct ProcessorPlugin {
    name: &'static str,
    spec: fn() -> Spec,
    configure: fn(&Node, &Defaults) -> Result<ConfiguredProcessor, Faults>,
}

/// A processor whose settings are valid, and which has done no I/O yet.
pub struct ConfiguredProcessor {
    /// See [`Processor::usage`].
    pub usage: Usage,
    /// See [`Processor::is_ordered`].
    pub is_ordered: bool,
    open: Box<Open>,
}

type Open = dyn Fn(&Context) -> Result<Box<dyn Instance>, Error> + Send + Sync;

/// An open [`Processor`] of any type.
pub trait Instance: Send {
    /// See [`Processor::process`].
    fn run(&mut self, batch: &mut Batch) -> Result<(), Error>;

    /// An instance for another worker.
    fn fork(&self) -> Box<dyn Instance>;
}

impl ProcessorPlugin {
    /// The plugin for `P`.
    pub fn of<P: Processor>() -> Self {
        Self { name: P::NAME, spec: spec::<P>, configure: configure::<P> }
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
    pub fn configure(&self, settings: &Node, defaults: &Defaults) -> Result<ConfiguredProcessor, Faults> {
        (self.configure)(settings, defaults)
    }
}

impl ConfiguredProcessor {
    /// A processor that calls `process` for each batch. Each worker gets a clone of it.
    ///
    /// ```
    /// use schemaduct_sdk::{Batch, ConfiguredProcessor, Context, Data, Part, Record, Status, Usage};
    ///
    /// let drop_tombstones = ConfiguredProcessor::from_fn(Usage::NONE, |batch: &mut Batch| {
    ///     batch.retain(|row| Ok(row.data(Part::After) != Data::Absent))
    /// });
    /// let mut batch = Batch::from_iter([Record::default()]);
    /// drop_tombstones.open(&Context::default())?.run(&mut batch)?;
    /// assert!(batch.rows().all(|row| row.status() == Status::Filtered));
    /// # Ok::<(), schemaduct_sdk::Error>(())
    /// ```
    pub fn from_fn<F>(usage: Usage, process: F) -> Self
    where
        F: FnMut(&mut Batch) -> Result<(), Error> + Clone + Send + Sync + 'static,
    {
        Self::from_open(usage, move |_| Ok(process.clone()))
    }

    /// Like [`Self::from_fn`], for a closure that needs I/O or the [`Context`] before its first batch.
    pub fn from_open<F>(usage: Usage, open: impl Fn(&Context) -> Result<F, Error> + Send + Sync + 'static) -> Self
    where
        F: FnMut(&mut Batch) -> Result<(), Error> + Clone + Send + 'static,
    {
        Self { usage, is_ordered: false, open: Box::new(move |context| Ok(Box::new(Closure(open(context)?)))) }
    }

    /// See [`Processor::open`].
    pub fn open(&self, context: &Context) -> Result<Box<dyn Instance>, Error> {
        (self.open)(context)
    }

    /// The same processor, for only the records where `condition` holds.
    #[must_use]
    pub fn with_condition(self, condition: Condition) -> Self {
        let (usage, is_ordered) = (condition.usage(self.usage.clone()), self.is_ordered);
        let conditional = Self::from_open(usage, move |context| {
            let (mut step, condition, mut text) = (self.open(context)?, condition.clone(), Vec::new());
            Ok(move |batch: &mut Batch| {
                batch.only_where(|row| condition.holds(row, &mut text), |batch| step.run(batch))
            })
        });
        Self { is_ordered, ..conditional }
    }

    /// The same processor, but it also gets the failed rows. Those that it does not filter are still failed afterwards.
    #[must_use]
    pub fn including_failed(self) -> Self {
        let is_ordered = self.is_ordered;
        let inclusive = Self::from_open(self.usage.clone().for_failed_rows_too(), move |context| {
            let mut step = self.open(context)?;
            Ok(move |batch: &mut Batch| batch.including_failed(|batch| step.run(batch)))
        });
        Self { is_ordered, ..inclusive }
    }

    /// A processor that runs `handlers`, each with its name for messages, on the failed rows alone. They can read
    /// each row's [failure](crate::Row::failure). Afterwards those rows are live, unless a handler has failed them anew.
    pub fn catch(handlers: Vec<(String, Self)>) -> Self {
        let usage = Usage::catch(handlers.iter().map(|(_, handler)| handler.usage.clone()).collect());
        let is_ordered = handlers.iter().any(|(_, handler)| handler.is_ordered);
        let catch = Self::from_open(usage, move |context| {
            let context = context.with_needs(Needs::TREES);
            let open = |(name, handler): &(String, Self)| handler.open(&context).map_err(|error| error.at(name));
            let mut steps = handlers.iter().map(open).collect::<Result<Vec<_>, _>>()?;
            Ok(move |batch: &mut Batch| batch.catch(|batch| steps.iter_mut().try_for_each(|step| step.run(batch))))
        });
        Self { is_ordered, ..catch }
    }
}

impl Clone for Box<dyn Instance> {
    fn clone(&self) -> Self {
        self.fork()
    }
}

impl<P: Processor> Instance for P {
    fn run(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.process(batch)
    }

    fn fork(&self) -> Box<dyn Instance> {
        Box::new(self.clone())
    }
}

#[derive(Clone)]
struct Closure<F>(F);

impl<F: FnMut(&mut Batch) -> Result<(), Error> + Clone + Send + 'static> Instance for Closure<F> {
    fn run(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.0(batch)
    }

    fn fork(&self) -> Box<dyn Instance> {
        Box::new(self.clone())
    }
}

settings! {
    /// Conduit adds these to every processor. They concern schemas that its own sources attach to records.
    struct SchemaMiddleware {
        _decode_key: Option<bool> => "sdk.schema.decode.key.enabled",
        _decode_payload: Option<bool> => "sdk.schema.decode.payload.enabled",
        _encode_key: Option<bool> => "sdk.schema.encode.key.enabled",
        _encode_payload: Option<bool> => "sdk.schema.encode.payload.enabled",
    }
}

fn spec<P: Processor>() -> Spec {
    Spec {
        name: P::NAME,
        summary: P::SUMMARY,
        description: P::DESCRIPTION,
        version: P::VERSION,
        author: P::AUTHOR,
        parameters: P::Settings::parameters(),
    }
}

fn configure<P: Processor>(node: &Node, defaults: &Defaults) -> Result<ConfiguredProcessor, Faults> {
    let (settings, _) = <(P::Settings, SchemaMiddleware)>::parse(node, defaults)?;
    Ok(ConfiguredProcessor {
        usage: P::usage(&settings),
        is_ordered: P::is_ordered(&settings),
        open: Box::new(move |context| Ok(Box::new(P::open(&settings, context)?))),
    })
}
