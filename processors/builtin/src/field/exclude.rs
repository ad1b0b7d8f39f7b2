//! `field.exclude`.

use schemaduct_sdk::settings::{Check, NonEmpty};
use schemaduct_sdk::{
    Batch, Context, Data, Editor, Error, Field, Narrowing, Part, Processor, Reference, Removal, RowError, Usage,
    settings,
};

use super::reshape;

const PERMANENT: &str = "a record's position and operation cannot be removed";

/// Removes fields.
#[derive(Clone)]
pub struct FieldExclude {
    targets: Vec<(Reference, Narrowing)>,
    /// For each part.
    removals: [Removal; 3],
}

settings! {
    /// The settings of [`FieldExclude`].
    #[derive(Clone, Debug)]
    pub struct FieldExcludeSettings {
        /// The fields to remove: `.Metadata.secret,.Payload.After.card`.
        pub fields: NonEmpty<Reference> => "fields",
    }

    fn check(&self, check: &mut Check) {
        if [Reference::Record, Reference::Position, Reference::Operation].iter().any(|it| self.fields.contains(it)) {
            check.fault("fields", PERMANENT);
        }
    }
}

impl Processor for FieldExclude {
    type Settings = FieldExcludeSettings;
    const NAME: &str = "field.exclude";
    const SUMMARY: &str = "Removes fields.";
    const DESCRIPTION: &str = "A field that is missing is passed over. A record fails if a field lies inside raw data, \
        where it could not be removed.";

    fn usage(settings: &Self::Settings) -> Usage {
        settings.fields.iter().fold(Usage::EXACT, |usage, target| match target {
            Reference::Field(field) => usage.removes(field),
            Reference::Payload => usage.removes(&Part::Before.into()).removes(&Part::After.into()),
            _ => usage,
        })
    }

    fn open(settings: &Self::Settings, _: &Context) -> Result<Self, Error> {
        let with_narrowing = |target: &Reference| {
            let path = if let Reference::Field(field) = target { field.path().to_vec() } else { Vec::new() };
            (target.clone(), Narrowing::new(move |whole| whole.without(&path)))
        };
        let fields = || {
            settings.fields.iter().filter_map(|it| if let Reference::Field(field) = it { Some(field) } else { None })
        };
        Ok(Self {
            targets: settings.fields.iter().map(with_narrowing).collect(),
            removals: Part::ALL.map(|part| Removal::new(part, fields())),
        })
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let Self { targets, removals } = self;
        batch.edit(|editor| {
            let is_done = removals.each_mut().map(|removal| removal.is_done(editor.row()));
            targets.iter_mut().try_for_each(|(target, narrowing)| match target {
                Reference::Field(Field::Data(part, _)) if is_done[*part as usize] => Ok(()),
                _ => remove(editor, target, narrowing),
            })
        })
    }
}

#[inline]
fn remove(editor: &mut Editor<'_, '_>, target: &Reference, narrowing: &mut Narrowing) -> Result<(), RowError> {
    match target {
        Reference::Field(Field::Data(part, path)) if path.is_empty() => editor.set(*part, Data::Absent, None),
        Reference::Field(Field::Data(part, path)) => {
            reshape(editor, *part, path, narrowing, |root, arena| Ok(root.remove(path, arena)))?;
        }
        Reference::Field(Field::Metadata(name)) => editor.remove_metadata(name),
        Reference::Metadata => editor.clear_metadata(),
        Reference::Payload => {
            [Part::Before, Part::After].into_iter().for_each(|part| editor.set(part, Data::Absent, None))
        }
        Reference::Record | Reference::Position | Reference::Operation => return Err(Error::config(PERMANENT).into()),
    }
    Ok(())
}
