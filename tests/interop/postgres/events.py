"""Debezium's change events as envelopes, in JSON with their schemas, and a database to copy them into."""

import json
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from driver import BINARY, TIMEOUT
from postgres.database import DATABASE, USER, Postgres

UNAVAILABLE = "__debezium_unavailable_value"
NUMBERS = count()

Json = dict[str, Any]


def struct(fields: Mapping[str, str | Json], **more: object) -> Json:
    """Each field has the name of a type, or its schema."""
    each = ({"type": its} if isinstance(its, str) else its for its in fields.values())
    listed = [{"optional": True, **its, "field": name} for name, its in zip(fields, each, strict=True)]
    return {"type": "struct", "fields": listed, "optional": True, **more}


SOURCE = struct({"db": "string", "schema": "string", "table": "string", "lsn": "int64", "ts_ms": "int64"})


@dataclass
class Source:
    """A table, whose key is the first of its columns."""

    name: str
    columns: dict[str, str | Json]
    schema: str = "public"
    database: str = "shop"
    ts_ms: int = 1_728_000_000_000

    @property
    def topic(self) -> str:
        return f"pg.{self.schema}.{self.name}"

    def event(self, op: str, lsn: int, row: Json | None = None, header: str | None = None) -> Json:
        columns = struct(self.columns)
        source = {"db": self.database, "schema": self.schema, "table": self.name, "lsn": lsn, "ts_ms": self.ts_ms}
        before, after = (row, None) if op == "d" else (None, row)
        value = {
            "schema": struct({"before": columns, "after": columns, "source": SOURCE, "op": "string"}),
            "payload": {"before": before, "after": after, "source": source, "op": op},
        }
        name, its = next(iter(self.columns.items()))
        key = row and {"schema": struct({name: its}), "payload": {name: row[name]}}
        headers = [{"key": f"__debezium.{header}", "value": "{}"}] if header else []
        return {"topic": self.topic, "key": key, "value": value, "headers": headers}

    def move(self, lsn: int, old: object, row: Json) -> tuple[Json, Json]:
        """The two halves of a change of key."""
        key = {next(iter(self.columns)): old}
        return self.event("d", lsn, key, "newkey"), self.event("c", lsn, row, "oldkey")


class Replica:
    """An empty database of its own."""

    def __init__(self, server: Postgres, folder: Path) -> None:
        self.server, self.folder, self.name = server, folder, f"replica{next(NUMBERS)}"
        server.sql(f'CREATE DATABASE {self.name} OWNER "{USER}"', "postgres", "admin")
        self.url = server.url.removesuffix(DATABASE) + self.name

    def sql(self, statement: str) -> list[str]:
        return self.server.sql(statement, self.name)

    def rows(self, table: str, columns: str = "*") -> list[str]:
        return self.sql(f"SELECT {columns} FROM {table} ORDER BY 1")

    def columns(self, table: str) -> dict[str, str]:
        query = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attnum > 0 AND attrelid = "
        return dict(row.split("|") for row in self.sql(f"{query}$${table}$$::regclass ORDER BY attnum"))

    def run(self, source: object, *flags: object, query: str = "auto_create_table=true", status: int = 0) -> str:
        """Gives the log."""
        command = [BINARY, "copy", str(source), f"{self.url}?mode=upsert&{query}", *map(str, flags)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False)
        assert done.returncode == status, done.stderr[-4000:]
        return done.stderr

    def copy(self, envelopes: Iterable[Json], *flags: object, **options: Any) -> str:
        path = self.folder / "envelopes.jsonl"
        path.write_text("".join(json.dumps(each) + "\n" for each in envelopes))
        return self.run(path, "--envelope", *flags, **options)

    def mirror(self, events: Iterable[Json], **options: Any) -> str:
        return self.copy(events, "--debezium", **options)

    def refusals(self, envelopes: Sequence[Json], *flags: object, **options: Any) -> list[str]:
        """Why each record that fails has failed."""
        path = self.folder / f"dead{next(NUMBERS)}.jsonl"
        self.copy(envelopes, "--dead-letters", path, *flags, **options)
        letters = path.read_text().splitlines() if path.exists() else []
        return [json.loads(letter)["metadata"]["conduit.dlq.nack.error"] for letter in letters]
