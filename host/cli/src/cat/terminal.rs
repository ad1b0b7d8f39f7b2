//! An envelope on a terminal: a line that says where the message is and what it is, and below that its value.

use std::fmt::{Display, Write};

use clap::builder::styling::Style;
use schemaduct_pipeline::Step;
use schemaduct_sdk::{Data, Output, Part, RowError};
use schemaduct_value::{Arena, Datum, Limits};

use super::layout::Layout;
use crate::envelope::schema_label;
use crate::escape::escaped;
use crate::reading::{Place, time};
use crate::screen::{ERROR, FAINT, SCHEMA, STRONG, Screen, WARNING};
use crate::transfer::steps::step_from_fn;

/// The step that replaces each envelope with its text. One that `is_selected` from is only laid out.
pub(super) fn printer(is_selected: bool) -> Step {
    // The parts have been held to their own limits already.
    let (screen, limits) = (Screen::stdout(), Limits { nesting: usize::MAX, ..crate::envelope::limits() });
    step_from_fn(move |batch| {
        let (mut arena, mut text) = (Arena::default(), String::new());
        batch.rewrite(&Part::After.into(), |json, editor, out| {
            let Data::Json(json) = json else { return Ok(Output::Unchanged) };
            arena.reset();
            text.clear();
            let envelope = Datum::from_json(json, &arena, &limits).map_err(RowError::record)?;
            let mut layout = Layout { screen, out: &mut text };
            if is_selected {
                layout.write(envelope, 0, 0);
            } else {
                write_heading(&mut layout, &Place::of(editor.row()), envelope);
                write_body(&mut layout, envelope);
            }
            out.extend_from_slice(text.as_bytes());
            Ok(Output::Raw)
        })
    })
}

fn write_heading(layout: &mut Layout<'_>, place: &Place, envelope: Datum<'_>) {
    add(layout, "", STRONG, place);
    if let Some(&Datum::Int(millis)) = envelope.get("timestamp") {
        add(layout, "  ", FAINT, time(millis, 3));
    }
    if let Some(&schema) = envelope.get("schema") {
        add(layout, "  ", SCHEMA, schema_label(schema));
    }
    if envelope.get("key") != Some(&Datum::Null) {
        add(layout, "  ", FAINT, "key ");
        write_member(layout, envelope, "key");
    }
}

/// It ends with an empty line.
fn write_body(layout: &mut Layout<'_>, envelope: Datum<'_>) {
    let text = |name| envelope.get(name).and_then(Datum::as_text).map(String::from_utf8_lossy);
    if let Some(Datum::List(headers)) = envelope.get("headers") {
        for &header in *headers {
            add(layout, "\n  ", FAINT, "header ");
            write_member(layout, header, "key");
            layout.out.push_str(": ");
            write_member(layout, header, "value");
        }
    }
    if let Some(reason) = text("reason") {
        let when = match envelope.get("failedAt") {
            Some(&Datum::Int(millis)) => format!(" at {}", time(millis, 3)),
            _ => String::new(),
        };
        add(layout, "\n  ", WARNING, format_args!("failed{when}: {}", escaped(&reason)));
    }
    if let Some(error) = text("error") {
        add(layout, "\n  ", ERROR, format_args!("error: {}", escaped(&error)));
    }
    match envelope.get("value") {
        Some(Datum::Null) if envelope.get("schema").is_none() => add(layout, "\n  ", FAINT, "tombstone"),
        Some(&value) => {
            layout.out.push_str("\n  ");
            layout.write(value, 2, 2);
        }
        None if envelope.get("valueBase64").is_some() => {
            layout.out.push_str("\n  ");
            write_member(layout, envelope, "value");
        }
        None => {}
    }
    layout.out.push('\n');
}

/// Writes the member `name` of `object` on the same line, or else its twin in base64.
fn write_member(layout: &mut Layout<'_>, object: Datum<'_>, name: &str) {
    if let Some(&value) = object.get(name) {
        layout.write_inline(value);
    } else if let Some(base64) = object.get(format!("{name}Base64")).and_then(Datum::as_text) {
        add(layout, "", FAINT, "base64 ");
        layout.out.push_str(&String::from_utf8_lossy(base64));
    }
}

fn add(layout: &mut Layout<'_>, separator: &str, style: Style, text: impl Display) {
    _ = write!(layout.out, "{separator}{}", layout.screen.paint(style, text));
}
