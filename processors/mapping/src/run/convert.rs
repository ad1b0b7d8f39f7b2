//! From a record's JSON or tree to the values of a mapping, and back.

use bumpalo::collections::Vec as BumpVec;
use schemaduct_sdk::{Form, Output};
use schemaduct_value::{JsonSink, JsonSource, Kind, Sink, Source, TemporalKind, Text, Value};

use super::{Arena, Member, Val};
use crate::error::Result;
use crate::time::Moment;

impl<'a> Val<'a> {
    pub(crate) fn from_json(json: &'a [u8], arena: &Arena<'a>) -> Result<Self> {
        let (items, members) = (arena.vec(16)?, arena.vec(32)?);
        let mut reader = JsonReader { json, source: JsonSource::new(json), arena, items, members };
        let value = reader.value(0)?;
        reader.source.finish()?;
        Ok(value)
    }

    /// `depth` is the number of containers around the value, here and below.
    #[inline]
    pub(super) fn from_tree(value: &'a Value, arena: &Arena<'a>, depth: usize) -> Result<Self> {
        Ok(match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Int(value) => Self::Int(*value),
            Value::UInt(value) => Self::UInt(*value),
            Value::Float(value) => Self::Float(*value),
            Value::Double(value) => Self::Double(*value),
            Value::String(text) => Self::Text(text.as_bytes()),
            _ => return Self::from_larger_tree(value, arena, depth),
        })
    }

    fn from_larger_tree(value: &'a Value, arena: &Arena<'a>, depth: usize) -> Result<Self> {
        let child = |child| Self::from_tree(child, arena, depth + 1);
        Ok(match value {
            Value::Number(digits) => Self::Digits(digits.as_bytes()),
            Value::Bytes(bytes) => Self::Bytes(bytes),
            Value::Temporal(time) if time.kind() == TemporalKind::Timestamp => {
                Self::Time(arena.keep(Moment::from(*time))?)
            }
            Value::List(items) => {
                arena.limits.check_nesting(depth + 1)?;
                Self::List(arena.collect(items.iter().map(child))?)
            }
            Value::Object(object) => {
                arena.limits.check_nesting(depth + 1)?;
                let members = arena.collect(object.iter().map(|(key, value)| Ok((key.as_bytes(), child(value)?))))?;
                Arena::unite(members, |_, later| Ok(later))?
            }
            _ => {
                let quoted = arena.write(|out| {
                    value.write_json(out);
                    Ok(())
                })?;
                Self::Typed(arena.keep((value, &quoted[1..quoted.len() - 1]))?)
            }
        })
    }

    /// What becomes of the payload when this is `root`.
    pub(super) fn into_output(self, arena: &Arena<'a>, form: Form, out: &mut Vec<u8>) -> Result<Output> {
        Ok(match self {
            Self::Nothing => Output::Unchanged,
            Self::Null => Output::Absent,
            _ if let Some(bytes) = self.as_bytes() => {
                out.extend_from_slice(bytes);
                Output::Raw
            }
            _ if form == Form::Tree => Output::Tree(self.to_tree(arena, 0)?),
            _ => {
                self.print(&mut JsonSink::new(out), arena, 0)?;
                Output::Json
            }
        })
    }

    pub(super) fn print(self, sink: &mut JsonSink<'_>, arena: &Arena<'a>, depth: usize) -> Result<()> {
        match self {
            Self::Null | Self::Deleted | Self::Nothing => sink.null(),
            Self::Bool(value) => sink.bool(value),
            Self::Int(value) => sink.int(value),
            Self::UInt(value) => sink.uint(value),
            Self::Float(value) => sink.float(value),
            Self::Double(value) => sink.double(value),
            Self::Digits(digits) => sink.json(digits),
            Self::Text(text) | Self::Typed(&(_, text)) => sink.string(text.into())?,
            Self::Bytes(bytes) => sink.bytes(bytes),
            Self::Time(moment) => match moment.temporal() {
                Some(time) => sink.temporal(time),
                None => sink.string(self.spelled(arena)?.into())?,
            },
            Self::List(items) => {
                arena.limits.check_nesting(depth + 1)?;
                sink.begin_list(items.len());
                for item in items {
                    sink.item();
                    item.print(sink, arena, depth + 1)?;
                }
                sink.end_list();
            }
            Self::Object(members) => {
                arena.limits.check_nesting(depth + 1)?;
                sink.begin_object(members.len());
                for &(key, value) in members {
                    sink.key(key.into())?;
                    value.print(sink, arena, depth + 1)?;
                }
                sink.end_object();
            }
        }
        arena.afford(sink.size())
    }

    fn to_tree(self, arena: &Arena<'a>, depth: usize) -> Result<Value> {
        arena.spend(size_of::<Value>() + self.as_bytes().map_or(0, <[u8]>::len))?;
        Ok(match self {
            Self::Null | Self::Deleted | Self::Nothing => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::Int(value) => Value::Int(value),
            Self::UInt(value) => Value::UInt(value),
            Self::Float(value) => Value::Float(value),
            Self::Double(value) => Value::Double(value),
            Self::Digits(digits) => {
                arena.spend(digits.len())?;
                Value::from_json(digits, arena.limits)?
            }
            Self::Text(text) => Value::String(Text::from_utf8(text.into())?),
            Self::Bytes(bytes) => Value::Bytes(bytes.into()),
            Self::Typed(&(value, _)) => value.clone(),
            Self::Time(moment) => match moment.temporal() {
                Some(time) => Value::Temporal(time),
                None => Value::String(Text::from_utf8(self.spelled(arena)?.into())?),
            },
            Self::List(items) => {
                arena.limits.check_nesting(depth + 1)?;
                let mut list = Vec::with_capacity(items.len());
                for item in items {
                    list.push(item.to_tree(arena, depth + 1)?);
                }
                Value::List(list)
            }
            Self::Object(members) => {
                arena.limits.check_nesting(depth + 1)?;
                let mut object = Vec::with_capacity(members.len());
                for &(key, value) in members {
                    arena.spend(size_of::<Text>() + key.len())?;
                    object.push((Text::from_utf8(key.into())?, value.to_tree(arena, depth + 1)?));
                }
                Value::Object(object.into_iter().collect())
            }
        })
    }
}

struct JsonReader<'r, 'a> {
    json: &'a [u8],
    source: JsonSource<'a>,
    arena: &'r Arena<'a>,
    /// The contents of the arrays and objects that are open.
    items: BumpVec<'a, Val<'a>>,
    members: BumpVec<'a, Member<'a>>,
}

impl<'a> JsonReader<'_, 'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, depth: usize) -> Result<Val<'a>> {
        let start = self.source.mark();
        Ok(match self.source.kind()? {
            Kind::Null | Kind::Bool if self.source.null() => Val::Null,
            Kind::Null | Kind::Bool => Val::Bool(self.source.bool() == Some(true)),
            Kind::Number => match self.source.int() {
                Some(value) => Val::Int(value),
                None => Val::Digits(&self.json[start..][..self.source.number()?.len()]),
            },
            Kind::Text => {
                let text = self.source.text()?.bytes();
                // Text that was not unescaped lies in the document, and can be borrowed.
                let written = &self.json[start + 1..];
                Val::Text(if text.as_ptr() == written.as_ptr() {
                    &written[..text.len()]
                } else {
                    self.arena.copy(text)?
                })
            }
            Kind::List => return self.list(depth + 1),
            Kind::Object => return self.object(depth + 1),
        })
    }

    fn list(&mut self, depth: usize) -> Result<Val<'a>> {
        self.arena.limits.check_nesting(depth)?;
        let (first, mut list) = (self.items.len(), self.source.begin_list()?);
        while self.source.next_item(&mut list)? {
            let item = self.value(depth)?;
            self.arena.push(&mut self.items, item)?;
        }
        let items = self.arena.copy(&self.items[first..])?;
        self.items.truncate(first);
        Ok(Val::List(items))
    }

    fn object(&mut self, depth: usize) -> Result<Val<'a>> {
        self.arena.limits.check_nesting(depth)?;
        let (first, mut object) = (self.members.len(), self.source.begin_object()?);
        while let Some(key) = self.source.next_key(&mut object)? {
            let key = self.arena.copy(key.bytes())?;
            let value = self.value(depth)?;
            self.arena.push(&mut self.members, (key, value))?;
        }
        let members = self.arena.copy(&self.members[first..])?;
        self.members.truncate(first);
        Arena::unite(members, |_, later| Ok(later))
    }
}
