//! Decodes a message whose schema gives some values a type that JSON lacks: bytes, or a logical type of Kafka Connect.
//!
//! A mark may lie in a branch of a union, which the reader knows only afterwards, and only if it validates. So this goes
//! over text that the reader has checked, by the same outlines as the encoder.

use schemaduct_value::connect::{DecimalType, Logical};
use schemaduct_value::{Decimal, JsonSource, Kind, ObjectKind, Result, Scalar, Sink, Source, Temporal, accept};

use crate::branches::Chooser;
use crate::number;
use crate::outline::Outline;

pub(crate) struct TypedReader<'a> {
    pub(crate) chooser: Chooser<'a>,
    pub(crate) source: JsonSource<'a>,
    pub(crate) buffers: &'a mut [Vec<u8>; 2],
}

impl<'a> TypedReader<'a> {
    /// Takes the value that has the outline at `position`.
    pub(crate) fn value(&mut self, position: usize, sink: &mut impl Sink, depth: usize) -> Result<()> {
        let outline = &self.chooser.outlines.all[position];
        match self.source.kind()? {
            kind if outline.connect.converts() && self.logical(outline, kind, sink)? => Ok(()),
            Kind::List => self.list(outline, sink, depth + 1),
            Kind::Object => self.object(outline, sink, depth + 1),
            Kind::Text if outline.is_base64 => self.base64(sink),
            Kind::Text => sink.scalar(Scalar::String(self.source.text()?)),
            Kind::Number => sink.scalar(number::decoded(self.source.number()?)),
            Kind::Null | Kind::Bool => sink.scalar(self.source.scalar()?),
        }?;
        self.chooser.options.limits.check_decoded(sink.size())
    }

    /// Takes a value of a logical type. One that breaks its schema, or would be encoded as other text, is left.
    fn logical(&mut self, outline: &Outline, kind: Kind, sink: &mut impl Sink) -> Result<bool> {
        let start = self.source.mark();
        match (&outline.connect.logical, &outline.connect.layout, kind) {
            (_, Some(layout), Kind::Object) => return layout.read(&mut self.source, sink, self.buffers),
            (&Some(Logical::Temporal(temporal_type)), _, Kind::Number) => {
                let is_wide = temporal_type.is_wide();
                let ticks = Scalar::from_number(self.source.number()?);
                if let Scalar::Int(ticks) = ticks
                    && (is_wide || i32::try_from(ticks).is_ok())
                {
                    return sink.scalar(Scalar::Temporal(Temporal::from_ticks(temporal_type, ticks))).map(|()| true);
                }
            }
            (&Some(Logical::Decimal(of)), _, Kind::Number | Kind::Text) => {
                if let Some(decimal) = self.decimal(of, kind) {
                    return sink.scalar(Scalar::Decimal(decimal)).map(|()| true);
                }
            }
            _ => {}
        }
        self.source.rewind(start);
        Ok(false)
    }

    fn decimal(&mut self, of: DecimalType, kind: Kind) -> Option<Decimal<'_>> {
        self.buffers.iter_mut().for_each(Vec::clear);
        let [unscaled, printed] = &mut *self.buffers;
        if kind == Kind::Text {
            accept::bytes(&mut self.source, unscaled).ok()?;
            return Decimal::new(unscaled, of.scale).ok();
        }
        let digits = self.source.number().ok()?;
        of.append(Scalar::Exact(digits), unscaled)?.ok()?;
        let decimal = Decimal::new(unscaled, of.scale).ok()?;
        decimal.print(printed);
        (printed == digits).then_some(decimal)
    }

    fn list(&mut self, outline: &Outline, sink: &mut impl Sink, depth: usize) -> Result<()> {
        let (mut list, mut prefix_items) = (self.source.begin_list()?, outline.prefix_items.iter().copied());
        sink.begin_list(0);
        while self.source.next_item(&mut list)? {
            sink.item();
            self.value(prefix_items.next().unwrap_or(outline.items), sink, depth)?;
        }
        sink.end_list();
        Ok(())
    }

    fn object(&mut self, outline: &'a Outline, sink: &mut impl Sink, depth: usize) -> Result<()> {
        let outline = self.chooser.choose_branch(outline, &mut self.source, depth)?;
        let mut object = self.source.begin_object()?;
        sink.begin_object(ObjectKind::Typed, 0);
        while let Some(key) = self.source.next_key(&mut object)? {
            sink.key(key)?;
            let member = outline.member(key)?.unwrap_or(outline.additional);
            self.value(member, sink, depth)?;
        }
        sink.end_object();
        Ok(())
    }

    /// Bytes print as standard base64 with padding. Any other text must print as it came, so it stays untyped text, which
    /// a `bytes` field reads as base64 too.
    fn base64(&mut self, sink: &mut impl Sink) -> Result<()> {
        let start = self.source.mark();
        let bytes = &mut self.buffers[0];
        bytes.clear();
        let is_base64 = accept::bytes(&mut self.source, bytes).is_ok();
        self.source.rewind(start);
        let text = self.source.text()?;
        let is_standard = text.len().is_multiple_of(4) && !text.bytes().iter().any(|byte| matches!(byte, b'-' | b'_'));
        sink.scalar(if is_base64 && is_standard { Scalar::Bytes(bytes.as_slice().into()) } else { Scalar::Text(text) })
    }
}
