//! The messages whose JSON form is not, or not only, an object of their fields.

use schemaduct_value::connect::DecimalType;
use schemaduct_value::{Decimal, Error, Kind, Label, Result, Source, Spelling, TemporalKind, accept, excerpt};

use super::Writer;
use super::members::given_twice;
use super::scalars::write_text;
use crate::plan::{JsonForm, Message, Single};
use crate::text_forms::{parse_duration, parse_path};
use crate::wire::{DELIMITED, VARINT, tag};

impl<'a, S: Source> Writer<'a, S> {
    #[inline(never)]
    pub(super) fn well_known(&mut self, message: &'a Message) -> Result<()> {
        let (seconds, nanos) = match message.form {
            JsonForm::Timestamp => {
                let spelling = if self.plan.options.is_lossless() { Spelling::Lenient } else { Spelling::Strict };
                let value = accept::temporal(self.source, TemporalKind::Timestamp, spelling)?;
                (value.seconds(), value.nanos() as i32)
            }
            JsonForm::Duration => accept::text(self.source, parse_duration)?,
            JsonForm::Bare | JsonForm::Value => return self.bare(message),
            JsonForm::FieldMask => return self.field_mask(),
            JsonForm::Any => return self.any(),
            JsonForm::Single(single) | JsonForm::Joined(single) => return self.single(message, single),
            JsonForm::Object | JsonForm::Empty => return self.members(message, false),
        };
        self.number_field(tag(1, VARINT), seconds as u64);
        self.number_field(tag(2, VARINT), nanos as u64);
        Ok(())
    }

    #[inline(never)]
    fn bare(&mut self, message: &'a Message) -> Result<()> {
        let position = match self.source.kind()? {
            _ if message.form == JsonForm::Bare => 0,
            Kind::Null => 0,
            Kind::Number => 1,
            Kind::Text => 2,
            Kind::Bool => 3,
            Kind::Object => 4,
            Kind::List => 5,
        };
        self.field(&message.fields[position])
    }

    #[inline(never)]
    fn field_mask(&mut self) -> Result<()> {
        accept::text(self.source, |text| {
            for path in text.split(|&byte| byte == b',').filter(|_| !text.is_empty()) {
                self.scratch.moved.clear();
                parse_path(&mut self.scratch.moved, path)?;
                self.out.push(tag(1, DELIMITED) as u8);
                write_text(self.out, (&self.scratch.moved).into());
            }
            Ok(())
        })
    }

    /// Writes a message that stands for a single value, from that value or from an object of its fields.
    #[inline(never)]
    fn single(&mut self, message: &'a Message, single: Single) -> Result<()> {
        accept::unwrap_branch(self.source)?;
        // Both decimal messages have a field `value`, with different meanings.
        let is_other_decimal = matches!(
            (single, accept::decimal_message(self.source)),
            (Single::BinaryDecimal | Single::ScaledDecimal, Some(true)) | (Single::TextDecimal, Some(false))
        );
        if self.source.object_kind().is_some() && !is_other_decimal {
            return self.members(message, false);
        }
        let parts: &[i32] = match single {
            Single::BinaryDecimal if message.form == JsonForm::Single(single) => return self.binary_decimal(),
            Single::BinaryDecimal | Single::ScaledDecimal => return self.connect_decimal(single, message.decimal),
            Single::TextDecimal => return self.text_decimal(),
            Single::Date => {
                &accept::temporal(self.source, TemporalKind::Date, Spelling::Lenient)?.date().expect("it has text")
            }
            Single::Time => &accept::temporal(self.source, TemporalKind::Time, Spelling::Lenient)?.time(),
        };
        for (number, &part) in (1..).zip(parts) {
            self.number_field(tag(number, VARINT), part as u64);
        }
        Ok(())
    }

    /// Keeps the value's own scale, unless that is negative. The precision stays 0, for unlimited.
    fn binary_decimal(&mut self) -> Result<()> {
        self.tag(tag(1, DELIMITED));
        let (value, content) = (self.source.mark(), self.open_length());
        let scale = accept::decimal_with_scale(self.source, self.out)?;
        if scale < 0 {
            self.source.rewind(value);
            self.out.truncate(content);
            accept::decimal(self.source, u32::MAX, 0, self.out)?;
        }
        self.close_length(content);
        self.number_field(tag(3, VARINT), scale.max(0) as u64);
        Ok(())
    }

    /// Writes what Kafka Connect's converter would: the field's scale or else the value's own, and as its precision the
    /// digits that it has.
    fn connect_decimal(&mut self, single: Single, declared: Option<DecimalType>) -> Result<()> {
        let mut unscaled = std::mem::take(&mut self.scratch.moved);
        unscaled.clear();
        let scale = match declared {
            Some(declared) => {
                accept::convert(self.source, "a decimal", |value| declared.append_number(value, &mut unscaled))?;
                declared.scale
            }
            None => accept::decimal_with_scale(self.source, &mut unscaled)?,
        };
        if single == Single::ScaledDecimal {
            self.number_field(tag(1, VARINT), scale as u64);
        }
        self.tag(tag(if single == Single::ScaledDecimal { 2 } else { 1 }, DELIMITED));
        write_text(self.out, (&unscaled).into());
        if single == Single::BinaryDecimal {
            self.number_field(tag(2, VARINT), Decimal::new(&unscaled, scale)?.precision().into());
            self.number_field(tag(3, VARINT), scale as u64);
        }
        self.scratch.moved = unscaled;
        Ok(())
    }

    fn text_decimal(&mut self) -> Result<()> {
        self.scratch.moved.clear();
        let scale = accept::decimal_with_scale(self.source, &mut self.scratch.moved)?;
        self.tag(tag(1, DELIMITED));
        let content = self.open_length();
        Decimal::new(&self.scratch.moved, scale)?.print(self.out);
        self.close_length(content);
        Ok(())
    }

    #[inline(never)]
    fn any(&mut self) -> Result<()> {
        let (plan, value) = (self.plan, self.source.mark());
        let Some(Outline { url, beside }) = self.any_outline()? else { return Ok(()) };
        self.source.rewind(url);
        let Some(url) = self.source.string() else {
            return Err(accept::unexpected(self.source, Kind::Text).in_field(plan.labels.any_type.text()));
        };
        let packed = plan.any_type(url.bytes()).filter(|_| beside != Beside::Bytes);
        if packed.is_none() && beside != Beside::Bytes {
            let url = excerpt(url.bytes());
            return Err(Error::mismatch(format_args!("the schema has no message for the type {url}")));
        }
        self.scratch.needs_reading |= packed.is_none() && plan.any_type(url.bytes()).is_some();
        if !url.is_empty() {
            self.out.push(tag(1, DELIMITED) as u8);
            write_text(self.out, url);
        }

        self.source.rewind(value);
        let start = self.out.len();
        self.tag(tag(2, DELIMITED));
        let content = self.open_length();
        match packed {
            None => self.any_member(&plan.labels.any_bytes, |this| accept::bytes(this.source, this.out))?,
            Some(packed) if packed.form.has_members() && (packed.form, beside) != (JsonForm::Empty, Beside::Value) => {
                self.members(packed, true)?;
            }
            Some(packed) => self.any_member(&plan.labels.any_value, |this| this.well_known(packed))?,
        }
        if self.close_length(content) == 0 {
            self.out.truncate(start);
        }
        Ok(())
    }

    /// Looks through an `Any` as far as the key after `@type`. If it is empty, takes it and returns `None`.
    fn any_outline(&mut self) -> Result<Option<Outline<S::Mark>>> {
        let plan = self.plan;
        let mut object = self.source.begin_object()?;
        self.enter()?;
        let (mut url, mut beside) = (None, Beside::Nothing);
        while let Some(key) = self.source.next_key(&mut object)? {
            let is = |label: &Label| key.bytes() == label.text().as_bytes();
            if is(&plan.labels.any_type) {
                url = Some(self.source.mark());
            } else {
                beside = match () {
                    () if is(&plan.labels.any_bytes) && plan.options.is_lossless() => Beside::Bytes,
                    () if is(&plan.labels.any_value) => Beside::Value,
                    () => Beside::Fields,
                };
                if url.is_some() {
                    break;
                }
            }
            self.skip()?;
        }
        self.leave();
        match url {
            None if beside != Beside::Nothing => Err(Error::mismatch("an Any needs the key \"@type\"")),
            url => Ok(url.map(|url| Outline { url, beside })),
        }
    }

    /// Takes an `Any` whose content is all under one key.
    fn any_member(&mut self, label: &Label, mut write: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let labels = [&self.plan.labels.any_type, label];
        let mut object = self.source.begin_object()?;
        self.enter()?;
        let mut seen = [false; 2];
        while let Some(key) = self.source.next_key(&mut object)? {
            match labels.iter().position(|label| key.bytes() == label.text().as_bytes()) {
                Some(which) if std::mem::replace(&mut seen[which], true) => return Err(given_twice(labels[which])),
                Some(1) => write(self).map_err(|error| error.in_field(label.text()))?,
                None if !self.plan.options.drop_unknown => {
                    let fault = format_args!("this Any holds only \"@type\" and {:?}", label.text());
                    return Err(Error::mismatch(fault).in_field(key.bytes()));
                }
                _ => self.skip()?,
            }
        }
        self.leave();
        if seen[1] { Ok(()) } else { Err(Error::mismatch(format_args!("this Any needs the key {:?}", label.text()))) }
    }
}

struct Outline<Mark> {
    url: Mark,
    beside: Beside,
}

/// The key next to `@type`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Beside {
    Nothing,
    Bytes,
    Value,
    Fields,
}
