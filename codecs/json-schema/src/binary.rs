//! Decodes a message whose schema marks some strings as base64, and gives those as bytes.
//!
//! A mark may lie in a branch of a union, which the reader knows only afterwards, and only if it validates. So this goes
//! over text that the reader has checked, by the same outlines as the encoder.

use schemaduct_value::{JsonSource, Kind, ObjectKind, Result, Scalar, Sink, Source, accept};

use crate::branches::Chooser;
use crate::number;
use crate::outline::Outline;

pub(crate) struct BinaryReader<'a> {
    pub(crate) chooser: Chooser<'a>,
    pub(crate) source: JsonSource<'a>,
    pub(crate) bytes: &'a mut Vec<u8>,
}

impl<'a> BinaryReader<'a> {
    /// Takes the value that has the outline at `position`.
    pub(crate) fn value(&mut self, position: usize, sink: &mut impl Sink, depth: usize) -> Result<()> {
        let outline = &self.chooser.outlines.all[position];
        match self.source.kind()? {
            Kind::List => self.list(outline, sink, depth + 1),
            Kind::Object => self.object(outline, sink, depth + 1),
            Kind::Text if outline.is_base64 => self.base64(sink),
            Kind::Text => sink.scalar(Scalar::String(self.source.text()?)),
            Kind::Number => sink.scalar(number::decoded(self.source.number()?)),
            Kind::Null | Kind::Bool => sink.scalar(self.source.scalar()?),
        }?;
        self.chooser.options.limits.check_decoded(sink.size())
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
        self.bytes.clear();
        let is_base64 = accept::bytes(&mut self.source, self.bytes).is_ok();
        self.source.rewind(start);
        let text = self.source.text()?;
        let is_standard = text.len().is_multiple_of(4) && !text.bytes().iter().any(|byte| matches!(byte, b'-' | b'_'));
        sink.scalar(if is_base64 && is_standard {
            Scalar::Bytes(self.bytes.as_slice().into())
        } else {
            Scalar::Text(text)
        })
    }
}
