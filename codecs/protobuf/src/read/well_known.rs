//! The messages whose JSON form is not an object of their fields.

use schemaduct_value::{Error, ObjectKind, Scalar, Sink, Temporal, TemporalKind, excerpt};

use super::reader::Reader;
use super::{Occurrences, ReadResult};
use crate::plan::{JsonForm, Message};
use crate::text_forms::{print_duration, print_path};
use crate::wire::Raw;

impl<'a, S: Sink, O: Occurrences<'a>> Reader<'a, '_, S, O> {
    #[inline(never)]
    pub(super) fn well_known(&mut self, message: &'a Message, content: Raw, rest: O::Rest) -> ReadResult {
        let at = content.at;
        let result = match message.form {
            JsonForm::Joined(single) => self.joined(message, single, content, rest),
            JsonForm::FieldMask => self.field_mask(message, content, rest),
            JsonForm::Timestamp | JsonForm::Duration | JsonForm::Any => {
                self.pair(message, content, rest, |this, first, second, _| match message.form {
                    JsonForm::Timestamp => this.timestamp(first.bits as i64, second.bits as i32),
                    JsonForm::Duration => this.duration(first.bits as i64, second.bits as i32),
                    _ => this.any(first, second),
                })
            }
            _ => self.members(message, content, rest),
        };
        result.map_err(|stop| stop.map(|error| error.at(at)))
    }

    #[inline]
    fn timestamp(&mut self, seconds: i64, nanos: i32) -> ReadResult {
        let value = Temporal::new(TemporalKind::Timestamp, seconds, nanos as u32).ok_or_else(|| {
            Error::mismatch(format_args!(
                "{seconds} seconds and {nanos} nanoseconds are not a Timestamp within the years 1 to 9999"
            ))
        })?;
        Ok(self.sink.scalar(Scalar::Temporal(value))?)
    }

    fn duration(&mut self, seconds: i64, nanos: i32) -> ReadResult {
        let text = &mut self.context.scratch.text;
        text.clear();
        print_duration(text, seconds, nanos)?;
        Ok(self.sink.scalar(Scalar::String((&*text).into()))?)
    }

    #[inline(never)]
    fn field_mask(&mut self, message: &'a Message, content: Raw, rest: O::Rest) -> ReadResult {
        let (at, unknown_from) = (content.at, self.context.scratch.unknown.len());
        let mut paths = O::open(&mut self.context, message, content, rest)?;
        self.context.scratch.text.clear();
        while let Some((path, _)) = paths.next_of(&mut self.context, 0, &message.fields[0])? {
            let text = &mut self.context.scratch.text;
            text.extend(text.first().map(|_| b','));
            print_path(text, path.span(self.context.input).bytes())?;
        }
        self.expect_end(&mut paths, message, unknown_from, at)?;
        paths.close(&mut self.context);
        Ok(self.sink.scalar(Scalar::String((&self.context.scratch.text).into()))?)
    }

    #[inline(never)]
    fn any(&mut self, url: Raw, content: Raw) -> ReadResult {
        let (plan, input) = (self.context.plan, self.context.input);
        self.enter()?;
        self.sink.begin_object(ObjectKind::Typed, 2);
        if url.bits != 0 || content.bits != 0 {
            let url = url.span(input);
            self.sink.field(&plan.labels.any_type);
            self.sink.scalar(Scalar::String(url)).map_err(|error| error.in_field(plan.labels.any_type.text()))?;
            match plan.any_type(url.bytes()) {
                Some(packed) if packed.form.has_members() => self.members(packed, content, O::Rest::default())?,
                Some(packed) => {
                    self.sink.field(&plan.labels.any_value);
                    let result = self.well_known(packed, content, O::Rest::default());
                    result.map_err(|stop| stop.map(|error| error.in_field(plan.labels.any_value.text())))?;
                }
                None if plan.options.is_lossless() => {
                    self.sink.field(&plan.labels.any_bytes);
                    self.sink.scalar(Scalar::Bytes(content.span(input)))?;
                }
                None => {
                    let url = excerpt(url.bytes());
                    return Err(Error::mismatch(format_args!("the schema has no message for the type {url}")).into());
                }
            }
        }
        self.sink.end_object();
        self.leave()
    }
}
