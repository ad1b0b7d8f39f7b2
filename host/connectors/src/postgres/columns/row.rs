//! Writes the fields of a row for the columns that a table has.

use schemaduct_value::{Arena, Datum, Error, Member, NameIndex, Result, key_position, same_key};

use super::catalogue::TableColumns;
use super::encode::{Encoder, NULL_FIELD, Part, unwrapped};
use super::fields::{Field, Fields, Layout};
use super::sql_type::SqlType;
use crate::postgres::Identifier;

/// It is made once for some [`Fields`] and a table.
#[derive(Debug)]
pub(in crate::postgres) struct RowWriter {
    fields: Fields,
    cells: Vec<Cell>,
    /// What becomes of each field.
    targets: Vec<Target>,
    /// The positions of the fields that have no column.
    homeless: Vec<usize>,
}

#[derive(Debug)]
enum Target {
    /// Positions in the cells. There are none for a column that the server computes.
    Cells(std::ops::Range<usize>),
    NoColumn,
}

/// Writes one field for one column.
#[derive(Debug)]
pub(in crate::postgres) struct Cell {
    /// Its position in the table's columns.
    pub(in crate::postgres) column: usize,
    pub(in crate::postgres) field: String,
    /// The column's type, for messages.
    declared: String,
    encoder: Encoder,
    /// What is written for a row that leaves the field out.
    implied: Result<Vec<u8>>,
    /// If it holds the members that have no field: the names of the fields.
    others: Option<NameIndex>,
}

impl RowWriter {
    pub(in crate::postgres) fn new(fields: &Fields, table: &TableColumns) -> Self {
        let mut cells = Vec::new();
        let targets = fields.list.iter().map(|field| {
            let Some(column) = table.position(&field.column) else { return Target::NoColumn };
            let (first, own) = (cells.len(), &table.columns[column]);
            let is_field = |at: &usize| fields.list.iter().any(|other| other.column == table.columns[*at].name);
            let nanos = table.position(&field.nanos_column).filter(|at| {
                own.sql_type.has_micros() && *table.columns[*at].sql_type.item() == SqlType::Smallint && !is_field(at)
            });
            let mut add = |column, part| cells.push(Cell::new(fields, field, table, column, part));
            match nanos {
                _ if own.is_generated => {}
                None => add(column, Part::Whole),
                Some(nanos) => {
                    add(column, Part::Micros);
                    add(nanos, Part::Nanos(own.sql_type.item().clone()));
                }
            }
            Target::Cells(first..cells.len())
        });
        let targets = Vec::from_iter(targets);
        let homeless = (0..targets.len()).filter(|&at| matches!(targets[at], Target::NoColumn)).collect();
        Self { targets, homeless, fields: fields.clone(), cells }
    }

    /// In the order of the fields. A time with nanoseconds has two.
    pub(in crate::postgres) fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// Calls `each` for every cell in order, with the value for it if `row` has one. A value that has no cell is an
    /// error, unless it is null.
    #[inline]
    pub(in crate::postgres) fn for_each_cell<'a>(
        &self,
        row: &'a Datum<'a>,
        mut each: impl FnMut(&Cell, Option<&'a Datum<'a>>) -> Result<()>,
    ) -> Result<()> {
        let is_single = self.fields.layout == Layout::Single;
        let members: &[Member<'_>] = match unwrapped(row) {
            _ if is_single => &[],
            Datum::Object(_, members) => members,
            _ => return Err(Error::mismatch("expected a record, found a single value")),
        };
        let (mut next, mut found, mut keeps_rest) = (0, 0, false);
        for (field, target) in self.fields.list.iter().zip(&self.targets) {
            let name = field.name.as_bytes();
            let value = if is_single {
                Some(row)
            } else if field.is_rest {
                keeps_rest = matches!(target, Target::Cells(_));
                keeps_rest.then_some(row)
            } else {
                let is_next = members.get(next).is_some_and(|(key, _)| same_key(key, name));
                let position = if is_next { Some(next) } else { key_position(members, name) };
                position.map(|at| {
                    (next, found) = (at + 1, found + 1);
                    &members[at].1
                })
            };
            match target {
                Target::Cells(cells) => self.cells[cells.clone()].iter().try_for_each(|cell| each(cell, value))?,
                Target::NoColumn if value.is_none_or(is_null) => {}
                Target::NoColumn => {
                    let why = format_args!("the table has no column {:?}", field.column.0);
                    return Err(Error::mismatch(why).in_field(name));
                }
            }
        }
        if found < members.len() && !keeps_rest && self.fields.layout == Layout::Record {
            return self.check_unknown(members);
        }
        Ok(())
    }

    /// The columns that the table lacks, and for which a `row` that could be written has null.
    #[inline]
    pub(in crate::postgres) fn homeless_nulls(&self, row: &Datum<'_>) -> impl Iterator<Item = &Identifier> {
        // With no schema, a field that a record lacks is not null.
        let may_lack = self.fields.is_inferred() && self.fields.layout != Layout::Single;
        let fields = self.homeless.iter().map(|&at| &self.fields.list[at]);
        fields.filter(move |field| !may_lack || unwrapped(row).get(&field.name).is_some()).map(|field| &field.column)
    }

    #[cold]
    fn check_unknown(&self, members: &[Member<'_>]) -> Result<()> {
        let is_known = |key: &[u8]| self.fields.list.iter().any(|field| !field.is_rest && field.name.as_bytes() == key);
        // With no schema, even a null may have a column to clear.
        match members.iter().find(|(key, value)| (self.fields.is_inferred() || !is_null(value)) && !is_known(key)) {
            Some((key, _)) if self.fields.is_inferred() => Err(Error::mismatch("it has no column").in_field(key)),
            Some((key, _)) => Err(Error::mismatch("the schema does not declare it, so it has no column").in_field(key)),
            None => Ok(()),
        }
    }
}

impl Cell {
    fn new(fields: &Fields, field: &Field, table: &TableColumns, column: usize, part: Part) -> Self {
        let own = &table.columns[column];
        let encoder = Encoder { sql_type: own.sql_type.clone(), declared: field.declared, part };
        let mut implied = Vec::new();
        let written = encoder.write(&Datum::from_value(&field.implied, &Arena::default()), &mut implied);
        let others = field.is_rest.then(|| {
            let mut names = NameIndex::default();
            fields.list.iter().filter(|other| !other.is_rest).for_each(|other| _ = names.insert(&other.name, 0));
            names
        });
        let (field, declared) = (field.name.clone(), own.declared.clone());
        Self { column, field, declared, encoder, implied: written.map(|()| implied), others }
    }

    /// Appends a field of `COPY`'s binary format: a length, and that many bytes. An error may leave a part of one.
    #[inline]
    pub(in crate::postgres) fn write(&self, value: Option<&Datum<'_>>, out: &mut Vec<u8>) -> Result<()> {
        let written = match (value, &self.others) {
            (Some(value), None) => self.encoder.write(value, out),
            (Some(row), Some(known)) => self.write_rest(row, known, out),
            (None, _) => self.implied.as_ref().map(|implied| out.extend_from_slice(implied)).map_err(Error::clone),
        };
        written.map_err(|error| self.naming(error))
    }

    fn write_rest(&self, row: &Datum<'_>, known: &NameIndex, out: &mut Vec<u8>) -> Result<()> {
        let Datum::Object(kind, members) = *unwrapped(row) else { unreachable!("only a record has a rest") };
        let rest: Vec<_> = members.iter().copied().filter(|&(key, _)| known.get(key).is_none()).collect();
        if rest.is_empty() {
            out.extend(NULL_FIELD);
            return Ok(());
        }
        self.encoder.write(&Datum::Object(kind, &rest), out)
    }

    #[cold]
    fn naming(&self, error: Error) -> Error {
        error.followed_by(format_args!(" (the column is {})", self.declared.escape_debug())).in_field(&self.field)
    }
}

fn is_null(value: &Datum<'_>) -> bool {
    matches!(unwrapped(value), Datum::Null)
}
