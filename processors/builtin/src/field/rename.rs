//! `field.rename`.

use schemaduct_sdk::settings::{NonEmpty, Scalar};
use schemaduct_sdk::{
    Batch, Context, Data, Editor, Error, Field, Form, Narrowing, Processor, Reference, RowError, Usage, settings,
};

use super::reshape;

/// Gives fields new names.
#[derive(Clone)]
pub struct FieldRename(Vec<(Renaming, Narrowing)>);

settings! {
    /// The settings of [`FieldRename`].
    #[derive(Clone, Debug)]
    pub struct FieldRenameSettings {
        /// Fields and their new names, applied in order: `.Metadata.key:id,.Payload.After.foo:bar`.
        pub mapping: NonEmpty<Renaming> => "mapping",
    }
}

/// A nested field or a metadata entry with its new name, written as `.Payload.After.foo:bar`.
#[derive(Clone, Debug)]
pub struct Renaming(Field, String);

impl Processor for FieldRename {
    type Settings = FieldRenameSettings;
    const NAME: &str = "field.rename";
    const SUMMARY: &str = "Gives fields new names.";
    const DESCRIPTION: &str = "A field keeps its place in its object, and one that is missing is passed over. A record \
        fails if the new name is taken.";

    fn usage(settings: &Self::Settings) -> Usage {
        settings.mapping.iter().fold(Usage::EXACT, |usage, Renaming(field, name)| match field {
            Field::Data(part, path) => {
                let renamed = [&path[..path.len() - 1], std::slice::from_ref(name)].concat();
                usage.reads(field, Form::Tree).edits(&Field::Data(*part, renamed))
            }
            Field::Metadata(_) => usage,
        })
    }

    fn open(settings: &Self::Settings, _: &Context) -> Result<Self, Error> {
        let with_narrowing = |renaming: &Renaming| {
            let Renaming(field, name) = renaming.clone();
            (renaming.clone(), Narrowing::new(move |whole| whole.renamed(field.path(), &name)))
        };
        Ok(Self(settings.mapping.iter().map(with_narrowing).collect()))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        batch.edit(|editor| self.0.iter_mut().try_for_each(|(renaming, narrowing)| renaming.apply(editor, narrowing)))
    }
}

impl Renaming {
    #[inline]
    fn apply(&self, editor: &mut Editor<'_, '_>, narrowing: &mut Narrowing) -> Result<(), RowError> {
        let Self(field, new) = self;
        let taken = || RowError::record(format_args!("cannot rename {field}: there is a field `{new}` already"));
        match field {
            Field::Data(part, path) => reshape(editor, *part, path, narrowing, |root, arena| {
                root.rename(path, new.as_bytes(), arena).map_err(|_| taken())
            }),
            Field::Metadata(old) => {
                let Some(Data::Raw(value)) = editor.get(field)? else { return Ok(()) };
                if editor.row().metadata(new).is_some() {
                    return Err(taken());
                }
                editor.remove_metadata(old);
                editor.set_metadata(new, value);
                Ok(())
            }
        }
    }
}

impl Scalar for Renaming {
    fn parse(text: &str) -> Result<Self, String> {
        let pair = text.rsplit_once(':').map(|(field, name)| (field.trim(), name.trim()));
        let Some((field, name)) = pair.filter(|(_, name)| !name.is_empty()) else {
            return Err(format!("`{text}` has no new name; write it as .Payload.After.foo:bar"));
        };
        let refusal = || format!("`{field}` cannot be renamed, only a nested field or a metadata entry can");
        let Reference::Field(target) = Reference::parse(field)? else { return Err(refusal()) };
        let old = match &target {
            Field::Data(_, path) => path.last().ok_or_else(refusal)?,
            Field::Metadata(old) => old,
        };
        if old == name {
            return Err(format!("`{text}` gives the field the name that it has"));
        }
        Ok(Self(target, name.into()))
    }
}
