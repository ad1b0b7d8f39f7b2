//! The messages whose JSON form is not, or not only, an object of their fields.

use schemaduct_value::{Error, Kind as Json, Label, Result, Source, Spelling, TemporalKind, accept, excerpt};

use super::Writer;
use super::members::given_twice;
use super::values::write_text;
use crate::plan::{Form, Message};
use crate::text_forms::{parse_duration, parse_path};
use crate::wire::{DELIMITED, VARINT, tag};

impl<'a, S: Source> Writer<'a, S> {
    #[inline(never)]
    pub(super) fn well_known(&mut self, message: &'a Message) -> Result<()> {
        let (seconds, nanos) = match message.form {
            Form::Timestamp => {
                let spelling = if self.plan.options.is_lossless() { Spelling::Lenient } else { Spelling::Strict };
                let value = accept::temporal(self.source, TemporalKind::Timestamp, spelling)?;
                (value.seconds(), value.nanos() as i32)
            }
            Form::Duration => parse_duration(self.source.text()?.bytes())?,
            Form::Bare | Form::Value => return self.bare(message),
            Form::FieldMask => return self.field_mask(),
            Form::Any => return self.any(),
            Form::Decimal if self.source.kind()? != Json::Object => return self.decimal(),
            Form::Object | Form::Empty | Form::Decimal => return self.members(message, false),
        };
        self.number_field(tag(1, VARINT), seconds as u64);
        self.number_field(tag(2, VARINT), nanos as u64);
        Ok(())
    }

    #[inline(never)]
    fn bare(&mut self, message: &'a Message) -> Result<()> {
        let position = match self.source.kind()? {
            _ if message.form == Form::Bare => 0,
            Json::Null => 0,
            Json::Number => 1,
            Json::Text => 2,
            Json::Bool => 3,
            Json::Object => 4,
            Json::List => 5,
        };
        self.field(&message.fields[position])
    }

    #[inline(never)]
    fn field_mask(&mut self) -> Result<()> {
        let text = self.source.text()?.bytes();
        for path in text.split(|&byte| byte == b',').filter(|_| !text.is_empty()) {
            self.scratch.moved.clear();
            parse_path(&mut self.scratch.moved, path)?;
            self.out.push(tag(1, DELIMITED) as u8);
            write_text(self.out, (&self.scratch.moved).into());
        }
        Ok(())
    }

    /// Writes a `confluent.type.Decimal` with the scale at which it is spelt. Its precision stays 0, for unlimited.
    #[inline(never)]
    fn decimal(&mut self) -> Result<()> {
        let value = self.source.mark();
        let scale = match self.source.kind()? {
            Json::Number => spelt_scale(self.source.number()?),
            Json::Text => spelt_scale(self.source.text()?.bytes()),
            _ => 0,
        };
        self.source.rewind(value);
        self.tag(tag(1, DELIMITED));
        let content = self.open_length();
        accept::decimal(self.source, u32::MAX, scale, self.out)?;
        self.close_length(content);
        self.number_field(tag(3, VARINT), scale.into());
        Ok(())
    }

    #[inline(never)]
    fn any(&mut self) -> Result<()> {
        let (plan, value) = (self.plan, self.source.mark());
        let Some(Outline { url, beside }) = self.any_outline()? else { return Ok(()) };
        self.source.rewind(url);
        let url = self.source.text().map_err(|error| error.in_field(plan.labels.any_type.text()))?;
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
            Some(packed) if packed.form.has_members() && (packed.form, beside) != (Form::Empty, Beside::Value) => {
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

/// How many digits a number has after its point once its exponent is applied. Other text is refused later.
fn spelt_scale(number: &[u8]) -> u32 {
    let text = str::from_utf8(number).unwrap_or_default();
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let fraction = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
    fraction.saturating_sub(exponent.parse().unwrap_or(0)).clamp(0, u32::MAX.into()) as u32
}
