//! Decoding in two passes, for steps that look at a few fields of a record that is then needed whole.

use super::{Level, Need, Needs, Usage};
use crate::{Batch, ConfiguredProcessor, Context, Error, Instance, Part};

/// A decoder first builds only the paths that the next few steps read. Behind those steps it runs again, as the
/// *completion*, and decodes in full the rows that they have not dropped.
///
/// That spares dropped rows their decoding, and the others a whole tree where JSON text will do in the end.
#[derive(Debug)]
pub struct Preview {
    /// How many steps lie between the decoder and its completion.
    pub steps: usize,
    part: Part,
    reads: Need,
    completed: Need,
}

impl Preview {
    /// The preview that the step with the usage `decoder` should give, if it can and if that pays.
    ///
    /// `later` are the steps behind it. `needs` has what is needed in front of each of them, and then behind the last.
    pub fn find(decoder: &Usage, later: &[&Usage], needs: &[Needs]) -> Option<Self> {
        let part = decoder.previews?;
        let only_looks = later.iter().take_while(|usage| usage.only_looks_at(part)).count();
        let gains = |usage: &&Usage| usage.filters || usage.reads[part as usize] != Need::NOTHING;
        let between = &later[..=later[..only_looks].iter().rposition(gains)?];

        let (mut reads, behind) = (Need::NOTHING, &needs[between.len()]);
        between.iter().for_each(|usage| reads.merge(&usage.reads[part as usize]));
        let mut completed = behind.live[part as usize].clone();
        completed.merge(&behind.failed[part as usize]);
        let saves_work = completed.level < Level::Tree || between.iter().any(|usage| usage.filters);
        let pays = reads.level == Level::Tree && completed.paths.has_others() && saves_work;
        pays.then_some(Self { steps: between.len(), part, reads, completed })
    }

    /// Opens `decoder` for the preview, and again for the completion.
    pub fn open(&self, decoder: &ConfiguredProcessor, context: &Context) -> Result<[Box<dyn Instance>; 2], Error> {
        let context_for = |need: &Need| {
            let mut needs = Needs::TREES;
            needs.live[self.part as usize] = need.clone();
            context.with_needs(needs)
        };
        let preview = decoder.open(&context_for(&self.reads).for_preview())?;
        let completion = Completion { part: self.part, decoder: decoder.open(&context_for(&self.completed))? };
        Ok([preview, Box::new(completion)])
    }
}

impl Usage {
    /// Whether the step reads a few paths of `part` at most, and leaves it as it is.
    ///
    /// A step that handles failures does not count, since it must also get the rows that fail in the completion.
    fn only_looks_at(&self, part: Part) -> bool {
        let index = part as usize;
        let stays = self.moves[index].iter().enumerate().all(|(to, &is_moved)| is_moved == (to == index));
        let handles_failures = self.reads_failures || self.handlers.is_some();
        stays && !self.changes[index] && !self.reads[index].paths.has_others() && !handles_failures
    }
}

#[derive(Clone)]
struct Completion {
    part: Part,
    decoder: Box<dyn Instance>,
}

impl Instance for Completion {
    fn run(&mut self, batch: &mut Batch) -> Result<(), Error> {
        batch.complete(self.part, |batch| self.decoder.run(batch))
    }

    fn fork(&self) -> Box<dyn Instance> {
        Box::new(self.clone())
    }
}
