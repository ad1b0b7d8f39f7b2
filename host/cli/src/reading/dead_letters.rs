//! Shows a dead letter as the record in it, with the reason why that failed.

use memchr::memmem::Finder;
use schemaduct_pipeline::{Nack, Step, restore_dead_letter};
use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::keys::NACK_ERROR;
use schemaduct_sdk::{Batch, ConfiguredProcessor, Context, Data, Error, Part, Row, Usage};

use crate::transfer::Wording;
use crate::transfer::steps::{file_of, step};

/// The metadata entry that has the time of the dead letter, in Unix milliseconds.
const FAILED_AT: &str = "schemaduct.failedAt";

/// Why and when the record of a dead letter failed.
pub(crate) struct Cause<'a> {
    pub(crate) reason: &'a str,
    pub(crate) failed_at: Option<i64>,
}

impl<'a> Cause<'a> {
    /// That of a row which [`opener`] has taken out of a dead letter.
    #[inline]
    pub(crate) fn of(row: Row<'a>) -> Option<Self> {
        let entry = |name: &str| str::from_utf8(row.changes().find(|(other, _)| *other == name.as_bytes())?.1?).ok();
        Some(Self { reason: entry(NACK_ERROR)?, failed_at: entry(FAILED_AT).and_then(|millis| millis.parse().ok()) })
    }
}

/// The step that replaces each dead letter with its record, and leaves other messages as they are. No step before it
/// may postpone rows.
///
/// A file in the `payload` format has nothing that marks its dead letters, so the user must say that `all` are.
pub(super) fn opener(all: bool) -> Step {
    let open = move |context: &Context| {
        let (context, marker) = (context.clone(), Finder::new(NACK_ERROR));
        Ok(move |batch: &mut Batch| {
            let may_be_letter = |row: Row<'_>| match row.data(Part::After) {
                Data::Raw(json @ [b'{', ..]) => all || marker.find(json).is_some() || row.header(NACK_ERROR).is_some(),
                _ => all,
            };
            if batch.rows().any(may_be_letter) { open(batch, &context, may_be_letter) } else { Ok(()) }
        })
    };
    step("", ConfiguredProcessor::from_open(Usage::NONE, open))
}

fn open(batch: &mut Batch, context: &Context, may_be_letter: impl Fn(Row<'_>) -> bool) -> Result<(), Error> {
    let (mut causes, mut json) = (vec![None; batch.rows().len()], Vec::new());
    batch.reload(&mut Batch::default(), |row, batch| {
        match may_be_letter(row).then(|| restore_dead_letter(row, batch, context, &mut json)) {
            Some(Ok(cause)) => causes[row.origin()] = cause,
            None | Some(Err(_)) => batch.push_copy(row),
        }
        Ok(())
    })?;
    batch.edit(|editor| {
        if let Some(Nack { reason, time }) = &causes[editor.row().origin()] {
            let (row, mut reason) = (editor.row(), Wording::Urls.apply(reason));
            let place = file_of(row).zip(row.data(Part::Key).bytes()).map(|(path, number)| {
                format!("#{} of {}: ", String::from_utf8_lossy(number), String::from_utf8_lossy(&path))
            });
            if let Some(place) = place {
                reason.insert_str(0, &place);
                editor.set(Part::Key, Data::Absent, None);
            }
            editor.set_metadata(NACK_ERROR, reason);
            time.iter().for_each(|nanos| editor.set_metadata(FAILED_AT, nanos.div_euclid(1_000_000).to_string()));
        }
        Ok(())
    })
}
