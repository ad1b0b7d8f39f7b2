//! The small steps of a copy.

use schemaduct_pipeline::{Component, Step};
use schemaduct_sdk::settings::{Defaults, Node};
use schemaduct_sdk::{
    Batch, Context, Data, Error, Output, Part, Processor, ProcessorPlugin, RowError, Usage, settings,
};

/// A step that is nothing but a function of the batch.
pub(super) trait Fixed: Clone + Default + Send + 'static {
    /// What messages call it.
    const NAME: &str;

    fn run(batch: &mut Batch) -> Result<(), Error>;
}

/// Refuses what a file of lines cannot be trusted to hold.
#[derive(Clone, Default)]
pub(super) struct TextOnly;

/// Takes away the line numbers that a file gives as keys.
#[derive(Clone, Default)]
pub(super) struct DropKeys;

/// Lets a key that will not decode pass as it is. A number written as eight bytes can begin just as a frame does.
#[derive(Clone, Default)]
pub(super) struct KeepUndecoded;

#[derive(Clone)]
struct AsProcessor<F>(F);

settings! {
    struct NoSettings {}
}

pub(super) fn fixed_step<F: Fixed>(id: &str) -> Step {
    step::<AsProcessor<F>>(id, &[])
}

pub(super) fn step<P: Processor>(id: &str, switches: &[(&str, bool)]) -> Step {
    let settings = Node::from_pairs(switches.iter().map(|(key, is_on)| (*key, is_on.to_string())));
    let configured = ProcessorPlugin::of::<P>().configure(&settings, &Defaults::default());
    let configured = configured.expect("the settings are valid");
    Step { processor: Component { id: format!("copy:{id}"), plugin: P::NAME, configured }, workers: None }
}

/// The text of `bytes`, unless they are binary: not UTF-8, or with a zero in them as every frame has.
#[inline]
pub(super) fn as_text(bytes: &[u8]) -> Option<&str> {
    simdutf8::basic::from_utf8(bytes).ok().filter(|_| memchr::memchr(0, bytes).is_none())
}

impl Fixed for TextOnly {
    const NAME: &str = "text";

    fn run(batch: &mut Batch) -> Result<(), Error> {
        batch.retain(|row| match row.data(Part::After) {
            Data::Raw(bytes) if as_text(bytes).is_none() => Err(RowError::record(
                "the payload is binary or not UTF-8, for which a file needs a `framing`: add `?framing=length-prefixed` or \
                 `?framing=base64` to it; to look at messages, use --decode or --envelope",
            )),
            _ => Ok(true),
        })
    }
}

impl Fixed for DropKeys {
    const NAME: &str = "keys";

    fn run(batch: &mut Batch) -> Result<(), Error> {
        batch.rewrite(&Part::Key.into(), |_, _, _| Ok(Output::Absent))
    }
}

impl Fixed for KeepUndecoded {
    const NAME: &str = "catch";

    fn run(batch: &mut Batch) -> Result<(), Error> {
        batch.catch(|_| Ok(()))
    }
}

impl<F: Fixed> Processor for AsProcessor<F> {
    type Settings = NoSettings;
    const NAME: &str = F::NAME;
    const SUMMARY: &str = "";

    fn usage(_: &NoSettings) -> Usage {
        Usage::NONE
    }

    fn open(_: &NoSettings, _: &Context) -> Result<Self, Error> {
        Ok(Self(F::default()))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        F::run(batch)
    }
}
