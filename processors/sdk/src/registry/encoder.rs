//! Structured data or JSON text to frames, with the schema of a subject.

use std::path::Path;

use schemaduct_serdes::{Cache, EncodePlan, Scratch, Strategy, Subject, SubjectResolver};
use schemaduct_value::{self as value, Datum, DatumSource, excerpt};

use super::{schema_file_error, side_of};
use crate::{Batch, Content, Data, Error, Field, Form, Output, Row, RowError, Template, Usage};

/// An encoding processor, but for its name and settings. Its clones share their plans.
#[derive(Clone)]
pub struct FrameEncoder<N = Template> {
    field: Field,
    subjects: Subjects<N>,
    scratch: Scratch,
}

/// What names the subject of each row.
pub trait SubjectName {
    /// The name, if it is part of the setup. Then a subject that cannot be used stops the pipeline, and fails no row.
    fn constant(&self) -> Option<&str>;

    /// Appends the name for `row`.
    fn render(&mut self, row: Row<'_>, out: &mut Vec<u8>) -> Result<(), RowError>;
}

impl SubjectName for Template {
    fn constant(&self) -> Option<&str> {
        self.as_constant()
    }

    #[inline]
    fn render(&mut self, row: Row<'_>, out: &mut Vec<u8>) -> Result<(), RowError> {
        Template::render(self, row, out)
    }
}

/// Finds the subject of each row.
#[derive(Clone)]
struct Subjects<N> {
    resolver: SubjectResolver,
    template: N,
    is_constant: bool,
    /// The name of the latest row's subject.
    name: Vec<u8>,
    known: Cache<Vec<u8>, KnownSubject>,
    batch_number: u64,
}

/// The registry is asked about a subject once in each batch, and the rest of the batch gets the same answer.
struct KnownSubject {
    subject: Subject,
    refreshed_in_batch: u64,
    failure: Option<Box<str>>,
}

#[derive(Clone, Copy)]
enum Input<'a> {
    Json(&'a [u8]),
    Tree(&'a Datum<'a>),
}

impl FrameEncoder {
    /// What an encoder needs and leaves. It asks for a tree, since JSON text would lose the types of decoded values.
    pub fn usage(field: &Field, subject: Option<&Template>) -> Usage {
        let usage = Usage::EXACT.replaces(field, Content::Raw).reads(field, Form::Tree);
        subject.into_iter().fold(usage, |usage, subject| subject.usage(usage))
    }
}

impl<N: SubjectName> FrameEncoder<N> {
    /// Checks a schema file, if the resolver has one. A subject is looked up at its first record.
    pub fn new(field: &Field, subject: N, resolver: SubjectResolver) -> Result<Self, Error> {
        if let Strategy::Files(files) = resolver.strategy() {
            resolver.compile(None, files.text()).map_err(|why| schema_file_error(Path::new(&files.root.name), why))?;
        }
        let subjects = Subjects {
            resolver,
            is_constant: subject.constant().is_some(),
            name: subject.constant().unwrap_or_default().into(),
            template: subject,
            known: Cache::default(),
            batch_number: 0,
        };
        Ok(Self { field: field.clone(), subjects, scratch: Scratch::default() })
    }

    /// Encodes the field of every live row.
    pub fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let Self { field, subjects, scratch } = self;
        subjects.batch_number += 1;
        let (side, may_have_headers) = (side_of(field), batch.may_have_headers());
        let is_nested = matches!(field, Field::Data(_, path) if !path.is_empty());
        #[cfg(feature = "avro")]
        let is_inferring = matches!(subjects.resolver.strategy(), Strategy::Inferred);
        batch.rewrite(field, |data, editor, out| {
            let input = match data {
                Data::Absent => return Ok(Output::Unchanged),
                Data::Raw([]) => Input::Json(b"{}"),
                Data::Raw(json) | Data::Json(json) if json.trim_ascii() == b"null" => return Ok(Output::Absent),
                Data::Raw(json) | Data::Json(json) => Input::Json(json),
                Data::Tree(tree) => Input::Tree(tree),
            };
            // A nested field has no raw form, so there a string may be the text of an object.
            let object_text = data.bytes().filter(|text| is_nested && text.trim_ascii_start().starts_with(b"{"));

            let subject = subjects.of(editor.row())?;
            #[cfg(feature = "avro")]
            let input = if is_inferring { object_text.map_or(input, Input::Json).widen(subject)? } else { input };
            let plan = subject.plan()?;
            if let Err(error) = input.encode(plan, out, scratch) {
                let text = object_text.ok_or_else(|| failure(plan, &error, advice(data, plan, &error)))?;
                plan.encode_json(text, out, scratch).map_err(|error| failure(plan, &error, ""))?;
            }
            // Consumers would believe a header from before the record was decoded, rather than the new prefix.
            if let Some(side) = side.filter(|_| may_have_headers || plan.framer().has_headers()) {
                editor.set_schema_headers(side, plan.framer().headers(side));
            }
            Ok(Output::Raw)
        })
    }
}

impl Input<'_> {
    #[inline(always)]
    fn encode(self, plan: &EncodePlan, out: &mut Vec<u8>, scratch: &mut Scratch) -> value::Result<()> {
        match self {
            Self::Json(json) => plan.encode_json(json, out, scratch),
            Self::Tree(tree) => plan.encode(&mut DatumSource::new(tree), out, scratch),
        }
    }

    /// Makes the subject's schema wide enough for this input, and gives the input back.
    #[cfg(feature = "avro")]
    #[inline(never)]
    fn widen(self, subject: &mut Subject) -> Result<Self, RowError> {
        match self {
            Self::Json(json) => subject.widen_for_json(json)?,
            Self::Tree(tree) => subject.widen(&mut DatumSource::new(tree))?,
        }
        Ok(self)
    }
}

impl<N: SubjectName> Subjects<N> {
    #[inline(always)]
    fn of(&mut self, row: Row<'_>) -> Result<&mut Subject, RowError> {
        if !self.is_constant {
            self.name.clear();
            self.template.render(row, &mut self.name)?;
        }
        let name = &self.name[..];
        let known = self.known.get(name, || KnownSubject::new(&self.resolver, name).map(|known| (known, 0)))?;
        if known.refreshed_in_batch != self.batch_number || known.failure.is_some() {
            known.refresh(self.batch_number, self.is_constant)?;
        }
        Ok(&mut known.subject)
    }
}

impl KnownSubject {
    fn new(resolver: &SubjectResolver, rendered: &[u8]) -> Result<Self, RowError> {
        let name = str::from_utf8(rendered).ok().filter(|name| !name.is_empty());
        let name =
            name.ok_or_else(|| RowError::record(format_args!("the subject's template gave {}", excerpt(rendered))))?;
        Ok(Self { subject: resolver.subject(name), refreshed_in_batch: 0, failure: None })
    }

    #[inline(never)]
    fn refresh(&mut self, batch_number: u64, is_constant: bool) -> Result<(), RowError> {
        if self.refreshed_in_batch != batch_number {
            self.failure = match self.subject.refresh() {
                Ok(()) => None,
                Err(error) if error.fails_record() && !is_constant => Some(error.to_string().into()),
                // A subject that every record uses is part of the setup: no record is to blame for it.
                Err(error) => return Err(RowError::Call(error.into())),
            };
            self.refreshed_in_batch = batch_number;
        }
        self.failure.clone().map_or(Ok(()), |why| Err(RowError::Record(why)))
    }
}

#[cold]
fn failure(plan: &EncodePlan, error: &value::Error, advice: &str) -> RowError {
    let id = plan.id().map(|id| format!("{id}: ")).unwrap_or_default();
    RowError::record(format_args!("{id}{error}{advice}"))
}

/// Names the likely cause when a file of JSON was laid out in another way than one document a line.
#[cold]
fn advice(data: Data<'_>, plan: &EncodePlan, error: &value::Error) -> &'static str {
    let Data::Raw(json) = data else { return "" };
    match error.kind() {
        value::ErrorKind::Malformed if error.offset() == Some(json.len()) => {
            "; if the JSON is pretty-printed, a file source reads it with `framing: json`"
        }
        value::ErrorKind::Mismatch
            if error.depth() == 0 && !plan.can_be_array() && json.trim_ascii_start().starts_with(b"[") =>
        {
            "; if the array holds the records, a file source reads them with `records: items`"
        }
        _ => "",
    }
}
