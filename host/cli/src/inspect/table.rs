//! Text in columns, with small bars.

use clap::builder::styling::Style;

use crate::screen::{FAINT, NUMBER, Screen};

/// How many characters a full bar has.
pub(super) const BAR: u64 = 10;

pub(super) struct Table {
    columns: Vec<Column>,
    /// Each has the style of its first cell. One without cells is an empty line.
    rows: Vec<(Style, Vec<String>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Column {
    Text,
    Number,
    Bar,
}

impl Table {
    pub(super) fn new(columns: &[Column]) -> Self {
        Self { columns: columns.into(), rows: Vec::new() }
    }

    /// Begins a section.
    pub(super) fn heading(&mut self, names: &[&str]) {
        self.rows.extend((!self.rows.is_empty()).then(|| (FAINT, Vec::new())));
        self.rows.push((FAINT, names.iter().map(|&name| name.into()).collect()));
    }

    pub(super) fn row(&mut self, style: Style, cells: impl IntoIterator<Item = String>) {
        self.rows.push((style, cells.into_iter().collect()));
    }

    pub(super) fn lines(&self, screen: Screen) -> Vec<String> {
        let width = |column| {
            self.rows.iter().filter_map(move |(_, cells)| cells.get(column)).map(|cell: &String| cell.chars().count())
        };
        let widths: Vec<_> = (0..self.columns.len()).map(|column| width(column).max().unwrap_or(0)).collect();
        let line = |(style, cells): &(Style, Vec<String>)| {
            let cells =
                cells.iter().zip(&self.columns).zip(&widths).enumerate().map(|(index, ((cell, &column), &width))| {
                    let padding = " ".repeat(width - cell.chars().count());
                    let style = match column {
                        _ if index == 0 || *style == FAINT => *style,
                        Column::Bar => NUMBER,
                        Column::Text | Column::Number => Style::new(),
                    };
                    let cell = screen.paint(style, cell);
                    if column == Column::Number { format!("{padding}{cell}") } else { format!("{cell}{padding}") }
                });
            cells.collect::<Vec<_>>().join("  ").trim_end().into()
        };
        self.rows.iter().map(line).collect()
    }
}
