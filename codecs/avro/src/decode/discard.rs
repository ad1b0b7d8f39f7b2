use schemaduct_value::{Label, Result, Sink, Span, Temporal};

/// The sink for fields that the reader's schema lacks. It counts members and items, so that the limit on decoded size
/// also bounds the time spent on values of zero bytes.
pub(super) struct Discard {
    pub(super) size: usize,
}

impl Sink for Discard {
    type Mark = usize;

    fn mark(&self) -> usize {
        self.size
    }

    fn roll_back(&mut self, mark: usize) {
        self.size = mark;
    }

    fn size(&self) -> usize {
        self.size
    }

    fn null(&mut self) {}
    fn bool(&mut self, _: bool) {}
    fn int(&mut self, _: i64) {}
    fn uint(&mut self, _: u64) {}
    fn float(&mut self, _: f32) {}
    fn double(&mut self, _: f64) {}
    fn bytes(&mut self, _: &[u8]) {}
    fn symbol(&mut self, _: &Label) {}
    fn temporal(&mut self, _: Temporal) {}
    fn uuid(&mut self, _: [u8; 16]) {}
    fn begin_object(&mut self, _: usize) {}
    fn end_object(&mut self) {}
    fn begin_list(&mut self, _: usize) {}
    fn end_list(&mut self) {}

    fn string(&mut self, _: Span<'_>) -> Result<()> {
        Ok(())
    }

    fn decimal(&mut self, _: &[u8], _: i32) -> Result<()> {
        Ok(())
    }

    fn key(&mut self, _: Span<'_>) -> Result<()> {
        Ok(())
    }

    fn field(&mut self, _: &Label) {
        self.size += 4;
    }

    fn item(&mut self) {
        self.size += 2;
    }
}
