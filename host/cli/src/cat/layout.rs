//! JSON for people: coloured, and broken into lines only where it would not fit the screen.

use std::fmt::Write;

use schemaduct_value::Datum;

use crate::escape::escaped;
use crate::screen::{FAINT, NAME, NUMBER, STRING, Screen};

const INDENT: usize = 2;

pub(super) struct Layout<'a> {
    pub(super) screen: Screen,
    pub(super) out: &'a mut String,
}

impl Layout<'_> {
    /// Writes `value`, of whose first line `used` columns are taken, with its later lines indented by `indent`.
    pub(super) fn write(&mut self, value: Datum<'_>, indent: usize, used: usize) {
        // One column is kept for a comma.
        if room_after(value, self.screen.width.saturating_sub(used + 1)).is_some() {
            return self.write_inline(value);
        }
        // Deep nesting would otherwise make the text grow with the square of its depth.
        let inner = (indent + INDENT).min(self.screen.width / 2);
        match value {
            Datum::List(items @ [_, ..]) => {
                let mut room = None;
                for (index, &item) in items.iter().enumerate() {
                    self.out.push(if index == 0 { '[' } else { ',' });
                    // Numbers and strings fill their lines.
                    let is_scalar = !matches!(item, Datum::List(_) | Datum::Object(..));
                    let fits = |room: usize| room_after(item, room.checked_sub(2)?).filter(|_| is_scalar);
                    room = room.and_then(fits).inspect(|_| self.out.push(' ')).or_else(|| {
                        self.new_line(inner);
                        fits(self.screen.width.saturating_sub(inner))
                    });
                    self.write(item, inner, inner);
                }
                self.new_line(indent);
                self.out.push(']');
            }
            Datum::Object(_, members @ [_, ..]) => {
                for (index, &(name, member)) in members.iter().enumerate() {
                    self.out.push(if index == 0 { '{' } else { ',' });
                    self.new_line(inner);
                    let used = inner + self.write_name(name);
                    self.write(member, inner, used);
                }
                self.new_line(indent);
                self.out.push('}');
            }
            _ => self.write_inline(value),
        }
    }

    pub(super) fn write_inline(&mut self, value: Datum<'_>) {
        match value {
            Datum::List(items) => {
                self.out.push('[');
                for (index, &item) in items.iter().enumerate() {
                    self.out.push_str(if index == 0 { "" } else { ", " });
                    self.write_inline(item);
                }
                self.out.push(']');
            }
            Datum::Object(_, members) => {
                self.out.push('{');
                for (index, &(name, member)) in members.iter().enumerate() {
                    self.out.push_str(if index == 0 { "" } else { ", " });
                    self.write_name(name);
                    self.write_inline(member);
                }
                self.out.push('}');
            }
            _ => {
                let style = match value {
                    Datum::Null => FAINT,
                    Datum::Text(_) => STRING,
                    _ => NUMBER,
                };
                _ = write!(self.out, "{}", self.screen.paint(style, printed(value)));
            }
        }
    }

    /// Returns how many columns it has taken.
    fn write_name(&mut self, name: &[u8]) -> usize {
        let name = printed(Datum::Text(name));
        _ = write!(self.out, "{}: ", self.screen.paint(NAME, &name));
        name.chars().count() + ": ".len()
    }

    fn new_line(&mut self, indent: usize) {
        _ = write!(self.out, "\n{:indent$}", "");
    }
}

/// How much of `room` is left after `value` on one line, if it fits. It looks at no more of the value than would fit.
fn room_after(value: Datum<'_>, room: usize) -> Option<usize> {
    // Each item has two columns around it, for the brackets or for a comma and a space.
    let item = |room: usize, item| room_after(item, room.checked_sub(2)?);
    match value {
        Datum::List(items @ [_, ..]) => items.iter().copied().try_fold(room, item),
        Datum::Object(_, members @ [_, ..]) => {
            members.iter().try_fold(room, |room, &(name, member)| item(item(room, Datum::Text(name))?, member))
        }
        Datum::Text(text) if text.len() > room * size_of::<char>() => None,
        _ => room.checked_sub(printed(value).chars().count()),
    }
}

fn printed(value: Datum<'_>) -> String {
    escaped(&value.to_string()).into_owned()
}
