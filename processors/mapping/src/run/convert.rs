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

    #[inline]
    pub(super) fn from_tree(value: &'a Value, arena: &Arena<'a>) -> Result<Self> {
        let mut view = Self::Null;
        view.set_to(value, arena, 0)?;
        Ok(view)
    }

    /// `depth` is the number of containers around the value, here and below.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn set_to(&mut self, value: &'a Value, arena: &Arena<'a>, depth: usize) -> Result<()> {
        match value {
            Value::Null => *self = Self::Null,
            Value::Bool(value) => *self = Self::Bool(*value),
            Value::Int(value) => *self = Self::Int(*value),
            Value::UInt(value) => *self = Self::UInt(*value),
            Value::Float(value) => *self = Self::Float(*value),
            Value::Double(value) => *self = Self::Double(*value),
            Value::String(text) => *self = Self::Text(text.as_bytes()),
            _ => self.set_to_larger(value, arena, depth)?,
        }
        Ok(())
    }

    fn set_to_larger(&mut self, value: &'a Value, arena: &Arena<'a>, depth: usize) -> Result<()> {
        *self = match value {
            Value::Number(digits) => Self::Digits(digits.as_bytes()),
            Value::Bytes(bytes) => Self::Bytes(bytes),
            Value::Temporal(time) if time.kind() == TemporalKind::Timestamp => {
                Self::Time(arena.keep(Moment::from(*time))?)
            }
            Value::List(items) => {
                arena.limits.check_nesting(depth + 1)?;
                let views = arena.fill(items.len(), Self::Null)?;
                for (view, item) in views.iter_mut().zip(items) {
                    view.set_to(item, arena, depth + 1)?;
                }
                Self::List(views)
            }
            Value::Object(object) => {
                arena.limits.check_nesting(depth + 1)?;
                let members = arena.fill(object.len(), (&b""[..], Self::Null))?;
                for (member, (key, value)) in members.iter_mut().zip(object.iter()) {
                    member.0 = key.as_bytes();
                    member.1.set_to(value, arena, depth + 1)?;
                }
                Arena::unite(members, |_, later| Ok(later))?
            }
            _ => {
                let quoted = arena.write(|out| {
                    value.write_json(out);
                    Ok(())
                })?;
                Self::Typed(arena.keep((value, &quoted[1..quoted.len() - 1]))?)
            }
        };
        Ok(())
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
            _ if form == Form::Tree => {
                let mut tree = Value::Null;
                self.build(&mut tree, arena, 0)?;
                Output::Tree(tree)
            }
            _ => {
                self.print(&mut JsonSink::new(out), arena, 0)?;
                Output::Json
            }
        })
    }

    pub(super) fn print(&self, sink: &mut JsonSink<'_>, arena: &Arena<'a>, depth: usize) -> Result<()> {
        match *self {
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
                for (key, value) in members {
                    sink.key((*key).into())?;
                    value.print(sink, arena, depth + 1)?;
                }
                sink.end_object();
            }
        }
        arena.afford(sink.size())
    }

    /// Builds the tree in `slot`, which holds null.
    fn build(&self, slot: &mut Value, arena: &Arena<'a>, depth: usize) -> Result<()> {
        arena.spend(size_of::<Value>() + self.as_bytes().map_or(0, <[u8]>::len))?;
        // Null needs no drop.
        let mut put = |value| std::mem::forget(std::mem::replace(slot, value));
        match *self {
            Self::Null | Self::Deleted | Self::Nothing => {}
            Self::Bool(value) => put(Value::Bool(value)),
            Self::Int(value) => put(Value::Int(value)),
            Self::UInt(value) => put(Value::UInt(value)),
            Self::Float(value) => put(Value::Float(value)),
            Self::Double(value) => put(Value::Double(value)),
            Self::Digits(digits) => {
                arena.spend(digits.len())?;
                put(Value::from_json(digits, arena.limits)?);
            }
            Self::Text(text) => put(Value::String(Text::from_utf8(text.into())?)),
            Self::Bytes(bytes) => put(Value::Bytes(bytes.into())),
            Self::Typed(&(value, _)) => put(value.clone()),
            Self::Time(moment) => match moment.temporal() {
                Some(time) => put(Value::Temporal(time)),
                None => put(Value::String(Text::from_utf8(self.spelled(arena)?.into())?)),
            },
            Self::List(items) => {
                arena.limits.check_nesting(depth + 1)?;
                let mut list: Vec<_> = items.iter().map(|_| Value::Null).collect();
                for (slot, item) in list.iter_mut().zip(items) {
                    item.build(slot, arena, depth + 1)?;
                }
                put(Value::List(list));
            }
            Self::Object(members) => {
                arena.limits.check_nesting(depth + 1)?;
                let mut object: Vec<_> = members.iter().map(|_| (Text::default(), Value::Null)).collect();
                for ((name, slot), (key, value)) in object.iter_mut().zip(members) {
                    arena.spend(size_of::<Text>() + key.len())?;
                    *name = Text::from_utf8((*key).into())?;
                    value.build(slot, arena, depth + 1)?;
                }
                put(Value::Object(object.into_iter().collect()));
            }
        }
        Ok(())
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
