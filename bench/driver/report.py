"""Tables that are printed as they fill, and written into docs/performance.md on request."""

import re
from dataclasses import dataclass, field

from .places import ROOT

PAGE = ROOT / "docs" / "performance.md"


@dataclass
class Table:
    title: str
    columns: dict[str, int]
    """Each heading, with its width in the terminal."""
    rows: list[tuple[str, ...]] = field(default_factory=list)

    def add(self, *cells: str) -> None:
        if not self.rows:
            print(f"\n{self.title}")
            self.print(*self.columns)
        self.rows.append(cells)
        self.print(*cells)

    def print(self, *cells: str) -> None:
        print("  ".join(map(str.ljust, cells, self.columns.values())).rstrip(), flush=True)

    def markdown(self) -> str:
        rows = [tuple(self.columns), ("---",) * len(self.columns), *self.rows]
        return f"**{self.title}**\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in rows)


@dataclass
class Report:
    """The output of one section."""

    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """Rows that could not be run. They end the benchmark after their section."""
    charts: dict[str, str] = field(default_factory=dict)
    """SVG text by file name."""

    def table(self, title: str, columns: dict[str, int]) -> Table:
        self.tables.append(Table(title, columns))
        return self.tables[-1]

    def write(self, section: str) -> None:
        for name, svg in self.charts.items():
            PAGE.with_name(name).write_text(svg)
        parts = [table.markdown() for table in self.tables if table.rows]
        replace(section, "\n\n".join([*parts, "\n".join(f"- {note}" for note in self.notes)]).strip())


def replace(name: str, text: str) -> None:
    """Replaces what stands between the page's two comments of that name."""
    begin, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    page, count = re.subn(f"(?s){begin}.*{end}", lambda _: f"{begin}\n{text}\n{end}", PAGE.read_text())
    if count != 1:
        raise RuntimeError(f"{PAGE} needs the lines {begin} and {end}")
    PAGE.write_text(page)


def at_least(figure: float, target: float, unit: str = "x") -> str:
    return verdict(figure >= target, f"{target:,g}{unit}")


def at_most(figure: float, target: float, unit: str = "x") -> str:
    return verdict(figure <= target, f"at most {target:,g}{unit}")


def verdict(is_met: bool, target: str) -> str:
    return f"{target}: {'met' if is_met else 'MISSED'}"


def nanoseconds(time: float) -> str:
    return f"{time:,.0f}" if time >= 100 else f"{time:.1f}"
