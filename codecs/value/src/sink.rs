use crate::{Label, Result, Span, Temporal, TemporalType};

/// Where a reader puts one value, as typed events.
///
/// Within an object each value follows [`field`](Self::field) or [`key`](Self::key), and within a list each follows
/// [`item`](Self::item). After an error the sink holds part of a value, until it is rolled back.
pub trait Sink {
    /// A point to return to.
    type Mark: Copy;

    /// The present point, before the root or between members or items. It is valid until the open container ends.
    fn mark(&self) -> Self::Mark;
    /// Forgets everything since `mark`.
    fn roll_back(&mut self, mark: Self::Mark);
    /// The bytes that the value has taken so far, to check against [`Limits`](crate::Limits).
    fn size(&self) -> usize;

    /// Null.
    fn null(&mut self);
    /// A boolean.
    fn bool(&mut self, value: bool);
    /// A signed integer, or an unsigned one of up to 32 bits.
    fn int(&mut self, value: i64);
    /// An unsigned 64-bit integer.
    fn uint(&mut self, value: u64);
    /// A 32-bit float.
    fn float(&mut self, value: f32);
    /// A 64-bit float.
    fn double(&mut self, value: f64);
    /// A string from the wire. The sink checks that it is UTF-8, in the pass that copies it.
    fn string(&mut self, text: Span<'_>) -> Result<()>;
    /// Binary data.
    fn bytes(&mut self, bytes: &[u8]);
    /// An enum symbol.
    fn symbol(&mut self, symbol: &Label);
    /// `unscaled`, in big-endian two's complement, divided by ten to the power of `scale`.
    fn decimal(&mut self, unscaled: &[u8], scale: i32) -> Result<()>;
    /// A date, time or timestamp.
    fn temporal(&mut self, value: Temporal);
    /// A UUID.
    fn uuid(&mut self, bytes: [u8; 16]);

    /// Opens a record, message or map. Room may be set aside for `expected` members, so bound it first.
    fn begin_object(&mut self, expected: usize);
    /// Announces a member that the schema names.
    fn field(&mut self, field: &Label);
    /// Announces a member whose name comes from the wire, and is checked like a [`string`](Self::string).
    fn key(&mut self, key: Span<'_>) -> Result<()>;
    /// Closes the innermost object.
    fn end_object(&mut self);

    /// Opens a list. Room may be set aside for `expected` items, so bound it first.
    fn begin_list(&mut self, expected: usize);
    /// Announces an item.
    fn item(&mut self);
    /// Closes the innermost list.
    fn end_list(&mut self);

    /// A string that is known to be valid.
    #[inline]
    fn str(&mut self, text: &str) {
        self.string(text.into()).expect("a str is UTF-8");
    }

    /// A date, time or timestamp as Avro stores it. One that has no text form is its base integer.
    #[inline]
    fn ticks(&mut self, temporal_type: TemporalType, ticks: i64) {
        match Temporal::from_ticks(temporal_type, ticks) {
            Some(value) => self.temporal(value),
            None => self.int(ticks),
        }
    }

    /// A Protobuf timestamp, which a sink that stores ticks may be unable to hold.
    #[inline]
    fn timestamp(&mut self, value: Temporal) -> Result<()> {
        self.temporal(value);
        Ok(())
    }

    /// An enum value that is given by its number.
    #[inline]
    fn unnamed_symbol(&mut self, number: i32) {
        self.int(number.into());
    }

    /// Whether the next record or message is wanted as a [`string`](Self::string) of JSON text. Columns keep so what
    /// has no fixed depth.
    #[inline]
    fn wants_json(&self) -> bool {
        false
    }
}
