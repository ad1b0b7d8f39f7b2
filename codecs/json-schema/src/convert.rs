//! Writes the value of any source as JSON, giving each typed value the form that the schema has for it.
//!
//! Untyped values are written as they are, unless they are of a logical type of Kafka Connect. The result is validated afterwards, like any other JSON text.

use schemaduct_value::accept::{self, simple_name};
use schemaduct_value::connect::{DecimalType, Logical};
use schemaduct_value::{
    Decimal, Error, JsonSink, Kind, Numeral, ObjectKind, Result, Scalar, Sink, Source, TemporalKind,
};
use schemaduct_value::{excerpt, skip, transfer};

use crate::branches::Chooser;
use crate::outline::{OPEN, Outline, Outlines};
use crate::{Options, Types};

pub(crate) struct Converter<'a> {
    pub(crate) outlines: &'a Outlines,
    pub(crate) options: &'a Options,
    pub(crate) sink: JsonSink<'a>,
    /// The keys of the open objects, for the path of an error.
    pub(crate) text: &'a mut Vec<u8>,
    pub(crate) buffers: &'a mut [Vec<u8>; 2],
}

impl<'a> Converter<'a> {
    pub(crate) fn root(mut self, source: &mut impl Source) -> Result<()> {
        self.text.clear();
        self.value(self.outlines.root, source, 0)?;
        source.finish()
    }

    fn value(&mut self, position: usize, source: &mut impl Source, depth: usize) -> Result<()> {
        if position == OPEN {
            return transfer(source, &mut self.sink, &self.options.limits);
        }
        let mut outline = &self.outlines.all[position];
        if source.object_kind() == Some(ObjectKind::Branch) {
            outline = self.unwrap(outline, source)?;
        }
        if outline.connect.converts() && self.logical(outline, source)? {
            return Ok(());
        }
        match (source.kind()?, source.object_kind()) {
            (Kind::List, _) => self.list(outline, source, depth + 1),
            // A decoded object may stand for one value, as `google.type.Date` does.
            (_, Some(kind)) if kind != ObjectKind::Typed || outline.types.has(Types::OBJECT) => {
                let outline = Chooser { outlines: self.outlines, options: self.options }.choose_branch(
                    outline,
                    source,
                    depth + 1,
                )?;
                self.object(outline, source, depth + 1)
            }
            _ => accept::convert(source, outline.types, |value| self.scalar(outline, value)),
        }
    }

    /// Writes a value of a logical type as Connect stores it. Null, and an object that is given by its fields, are left.
    fn logical(&mut self, outline: &Outline, source: &mut impl Source) -> Result<bool> {
        match (&outline.connect.logical, &outline.connect.layout, source.kind()?) {
            (_, _, Kind::Null) | (_, Some(_), Kind::Object) => return Ok(false),
            (_, Some(layout), _) => accept::convert(source, layout.describe(), |value| {
                Some(layout.split(value, &mut self.buffers[0])?.and_then(|parts| layout.write(&parts, &mut self.sink)))
            })?,
            (&Some(Logical::Temporal(of)), ..) if of.is_wide() => self.sink.int(accept::ticks(source, of)?),
            (&Some(Logical::Temporal(of)), ..) => self.sink.int(accept::ticks::<i32>(source, of)?.into()),
            (&Some(Logical::Decimal(of)), ..) => {
                let is_number = !outline.types.has(Types::STRING);
                accept::convert(source, "a decimal", |value| self.decimal(of, is_number, value))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn decimal(&mut self, of: DecimalType, is_number: bool, value: Scalar<'_>) -> Option<Result<()>> {
        self.buffers.iter_mut().for_each(Vec::clear);
        let [unscaled, printed] = &mut *self.buffers;
        Some(of.append(value, unscaled)?.and_then(|()| match value {
            _ if !is_number => self.sink.scalar(Scalar::Bytes((&*unscaled).into())),
            // A number keeps its digits.
            _ if value.kind() == Kind::Number => self.sink.scalar(value),
            _ => {
                Decimal::new(unscaled, of.scale)?.print(printed);
                self.sink.scalar(Scalar::Number(printed))
            }
        }))
    }

    /// Goes on to the value in a union's wrapper, unless the schema takes the wrapper itself. Returns its outline.
    fn unwrap(&self, outline: &'a Outline, source: &mut impl Source) -> Result<&'a Outline> {
        let (mark, mut wrapper) = (source.mark(), source.begin_object()?);
        let name = source.next_key(&mut wrapper)?.map_or_else(Vec::new, |name| name.bytes().into());
        let branches = || outline.branches.iter().map(|&branch| &self.outlines.all[branch]);
        let is_any_object = outline.types.has(Types::OBJECT)
            && (outline.types == Types::ALL || outline.types - Types::NULL == Types::OBJECT)
            && outline.properties.is_empty()
            && outline.branches.is_empty()
            && outline.additional == OPEN;
        if is_any_object || branches().chain([outline]).any(|outline| outline.positions.get(&name).is_some()) {
            source.rewind(mark);
            return Ok(outline);
        }
        if source.object_kind().is_none() || name == b"map" {
            return Ok(outline);
        }
        // The records of a union often differ in little but their names.
        let has_name = |outline: &&Outline| {
            outline.title.as_ref().is_some_and(|title| simple_name(title.as_bytes()) == simple_name(&name))
        };
        let targets: Vec<_> = if outline.branches.is_empty() { vec![outline] } else { branches().collect() };
        match targets.iter().copied().find(has_name) {
            Some(target) => Ok(target),
            None if targets.iter().any(|target| target.title.is_none()) => Ok(outline),
            None => Err(Error::mismatch(format_args!("no title here is that of the union's branch {}", excerpt(name)))),
        }
    }

    fn list(&mut self, outline: &Outline, source: &mut impl Source, depth: usize) -> Result<()> {
        self.options.limits.check_nesting(depth)?;
        let (mut list, mut position) = (source.begin_list()?, 0);
        self.sink.begin_list(0);
        while source.next_item(&mut list)? {
            self.sink.item();
            let item = outline.prefix_items.get(position).copied().unwrap_or(outline.items);
            self.value(item, source, depth).map_err(|error| error.in_item(position))?;
            self.options.limits.check_message(self.sink.size())?;
            position += 1;
        }
        self.sink.end_list();
        Ok(())
    }

    fn object(&mut self, outline: &Outline, source: &mut impl Source, depth: usize) -> Result<()> {
        self.options.limits.check_nesting(depth)?;
        let (mut object, start) = (source.begin_object()?, self.text.len());
        self.sink.begin_object(ObjectKind::Untyped, 0);
        while let Some(key) = source.next_key(&mut object)? {
            let member = outline.member(key)?;
            if member.is_none() && outline.is_closed && self.options.drop_unknown {
                skip(source, depth, &self.options.limits)?;
                continue;
            }
            self.sink.key(key)?;
            key.append_to(self.text);
            let end = self.text.len();
            // Validation has the better words for a property that is not allowed.
            let member = member.unwrap_or(if outline.is_closed { OPEN } else { outline.additional });
            self.value(member, source, depth).map_err(|error| error.in_field(&self.text[start..end]))?;
            self.text.truncate(start);
        }
        self.sink.end_object();
        Ok(())
    }

    /// `None` if no value of this type can go where the outline is.
    fn scalar(&mut self, outline: &Outline, value: Scalar<'_>) -> Option<Result<()>> {
        let (takes_text, takes_numbers) = (outline.types.has(Types::STRING), outline.types.intersects(Types::NUMBER));
        let is_open = outline.types == Types::ALL && outline.format.is_none() && outline.symbols.is_none();
        match value {
            // Only a marked string is decoded to bytes again. Any other comes back as its UTF-8.
            Scalar::Bytes(_) if outline.is_base64 => Some(self.sink.scalar(value)),
            _ if is_open && !outline.is_base64 => Some(self.sink.scalar(value)),
            Scalar::Float(_) | Scalar::Double(_) | Scalar::Computed(_) => {
                takes_numbers.then(|| self.number(outline, value))
            }
            Scalar::Exact(_) => Some(self.sink.scalar(value)),
            _ if !value.is_typed() => Some(self.sink.scalar(value)),
            Scalar::Decimal(_) if takes_numbers => Some(self.number(outline, value)),
            Scalar::String(_) if takes_numbers && !takes_text => Some(self.number(outline, value)),
            _ if outline.is_base64 => Some(Err(Error::mismatch("it is to be base64, which only bytes become"))),
            _ if takes_text => Some(self.string(outline, value)),
            _ => None,
        }
    }

    fn number(&mut self, outline: &Outline, value: Scalar<'_>) -> Result<()> {
        let start = self.text.len();
        if outline.types.has(Types::FRACTION) {
            value.print_text(self.text);
        } else {
            let whole: i128 = accept::integer_of(value).expect("numbers and strings may be integers")?;
            self.text.extend_from_slice(whole.to_string().as_bytes());
        }
        let digits = &self.text[start..];
        if Numeral::parse(digits).is_none() {
            return Err(Error::mismatch(format_args!("{} is no number in JSON", excerpt(digits))));
        }
        self.sink.json(digits);
        self.text.truncate(start);
        Ok(())
    }

    fn string(&mut self, outline: &Outline, value: Scalar<'_>) -> Result<()> {
        let wanted = match outline.format.as_deref() {
            Some("date") => Some(TemporalKind::Date),
            Some("time") => Some(TemporalKind::Time),
            Some("date-time") => Some(TemporalKind::Timestamp),
            _ => None,
        };
        match (value, outline.symbol(value)) {
            (_, Some(symbol)) => self.sink.string(symbol.into()),
            (Scalar::Bytes(bytes), _) => self
                .sink
                .string(bytes)
                .map_err(|_| Error::mismatch("they are not UTF-8, and the string has no `contentEncoding: base64`")),
            (Scalar::Temporal(time), _) if let Some(wanted) = wanted.filter(|&wanted| wanted != time.kind()) => {
                Err(Error::mismatch(format_args!("the format is that of {}", wanted.describe())))
            }
            (Scalar::Temporal(time), _) if !time.has_text() => {
                Err(Error::mismatch("it lies outside the years 1 to 9999, or outside one day"))
            }
            _ => self.sink.scalar(value),
        }
    }
}
