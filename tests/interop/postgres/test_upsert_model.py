"""Random changes, in partitions that are read in a random order and in several runs, against a dictionary.

`INTEROP_SEED` chooses them, and `UPSERT_TABLES` makes the test longer.
"""

import json
import os
import struct
from itertools import count
from random import Random

from driver import SEED
from postgres.events import UNAVAILABLE, Source

TABLES = int(os.environ.get("UPSERT_TABLES", "12"))
CHANGES, KEYS, PARTITIONS, RUNS = 80, 6, 3, 8
LARGE = {"body": "string", "tags": {"type": "array", "items": {"type": "string"}}}
PLACEHOLDERS = {"body": UNAVAILABLE, "tags": [UNAVAILABLE]}


class Table:
    """A source table, and the events in each partition of its topic."""

    def __init__(self, name, random):
        self.random, self.numbers = random, count(1)
        self.source = Source(name, {"id": "int32", **LARGE, "size": "int16", "ratio": "float"})
        self.rows, self.log = {}, []
        # Each pair of a key and a body that the table has ever had.
        self.history = set()
        rare = random.choice([0, 0.5])
        actions = [self.insert, self.update, self.delete, self.move, self.truncate, self.alter]
        for action in random.choices(actions, [4, 4, 1, 6, rare, 0.5], k=CHANGES):
            action()
            self.history |= {(key, row["body"]) for key, row in self.rows.items()}
        # Only an event tells of the last columns.
        self.rows.pop(0, None) and self.emit(self.source.event("d", self.lsn(), {"id": 0}))
        self.insert(0)
        self.history.add((0, self.rows[0]["body"]))
        self.partitions = self.deliver()

    def lsn(self):
        return 100 * next(self.numbers)

    def emit(self, event):
        key = event["key"]
        self.log.append((key["payload"]["id"] % PARTITIONS if key else self.random.randrange(PARTITIONS), event))

    def value(self, name):
        kind, n = self.source.columns[name], next(self.numbers)
        if name in LARGE:
            return f"text {n}" if name == "body" else [f"tag {n}", 'a,"b']
        kind = kind if isinstance(kind, str) else kind["type"]
        return {"int16": n, "int32": n << 16, "int64": n << 40, "float": single(n / 10), "double": n / 10}[kind]

    def some(self, is_present):
        return self.random.choice([key for key in range(KEYS) if (key in self.rows) == is_present] or [None])

    def insert(self, key=None):
        if (key := self.some(False) if key is None else key) is not None:
            self.rows[key] = {name: key if name == "id" else self.value(name) for name in self.source.columns}
            self.emit(self.source.event("c", self.lsn(), dict(self.rows[key])))

    def changed(self, key):
        """Changes some columns, and gives the row as an event has it."""
        names = [name for name in list(self.source.columns)[1:] if self.random.random() < 0.25]
        self.rows[key] |= {name: self.value(name) for name in names}
        return self.rows[key] | {name: its for name, its in PLACEHOLDERS.items() if name not in names}

    def update(self):
        if (key := self.some(True)) is not None:
            self.emit(self.source.event("u", self.lsn(), self.changed(key)))

    def delete(self):
        if (key := self.some(True)) is not None:
            del self.rows[key]
            self.emit(event := self.source.event("d", self.lsn(), {"id": key}))
            self.emit({**event, "value": None})

    def move(self):
        old, new = self.some(True), self.some(False)
        if old is not None and new is not None:
            self.rows[new] = self.rows.pop(old) | {"id": new}
            delete, create = self.source.move(self.lsn(), old, self.changed(new))
            for event in (delete, {**delete, "value": None, "headers": []}, create):
                self.emit(event)

    def truncate(self):
        self.rows.clear()
        self.emit(self.source.event("t", self.lsn()))

    def alter(self):
        columns, wider = dict(self.source.columns), {"int16": "int32", "int32": "int64", "float": "double"}
        name = self.random.choice(list(columns)[3:] + ["new"])
        if name == "new":
            name = f"added{next(self.numbers)}"
            columns[name] = {"type": "int16", "default": 7}
            self.rows = {key: row | {name: 7} for key, row in self.rows.items()}
        elif isinstance(columns[name], str) and columns[name] in wider:
            columns[name] = wider[columns[name]]
        else:
            del columns[name]
            self.rows = {key: {own: row[own] for own in columns} for key, row in self.rows.items()}
        self.source.columns = columns

    def deliver(self):
        """A connector that is killed has sent a part of each partition, and begins again at some earlier event."""
        partitions, start = [[] for _ in range(PARTITIONS)], 0
        for _ in range(self.random.choice([0, 0, 1, 3])):
            ends = [self.random.randint(start, len(self.log)) for _ in partitions]
            for number, (partition, event) in enumerate(self.log):
                if start <= number < ends[partition]:
                    partitions[partition].append(event)
            start = self.random.randint(start, min(ends))
        for partition, event in self.log[start:]:
            partitions[partition].append(event)
        return partitions

    def interleaved(self):
        """One partition may get far ahead of another."""
        left, events = [list(each) for each in self.partitions if each], []
        stride = self.random.choice([1, 5, 1000])
        while left:
            partition, size = self.random.choice(left), self.random.randint(1, stride)
            events += partition[:size]
            del partition[:size]
            left = [each for each in left if each]
        return events


def single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def contents(replica, tables):
    """The rows of each table that exists."""
    names = set(replica.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"))
    row = "to_jsonb(t) || jsonb_build_object('ratio', ratio::float8)"
    queries = [f"SELECT '{name}', {row} FROM {name} t" for name in tables if name in names]
    found = {name: {} for name in tables}
    for name, text in (line.split("|") for line in replica.sql(" UNION ALL ".join(queries))):
        found[name][json.loads(text)["id"]] = json.loads(text)
    return found


def test_tables_end_up_equal_and_never_show_a_wrong_value(replica):
    random = Random(SEED)
    tables = {name: Table(name, random) for name in (f"t{n}" for n in range(TABLES))}
    definition = "id integer PRIMARY KEY, body text NOT NULL, tags text[] NOT NULL, ratio real"
    replica.sql("; ".join(f"CREATE TABLE {name} ({definition})" for name in list(tables)[::2]))
    runs = [[] for _ in range(RUNS)]
    for table in tables.values():
        events = table.interleaved()
        cuts = sorted(random.randint(0, len(events)) for _ in range(RUNS - 1))
        for run, start, end in zip(runs, [0, *cuts], [*cuts, len(events)], strict=True):
            run += events[start:end]

    for events in runs:
        replica.mirror(events)
        found = contents(replica, tables)
        for name, rows in found.items():
            assert all(row["body"] not in (None, UNAVAILABLE) for row in rows.values()), name
            is_sent_once = sum(map(len, tables[name].partitions)) == len(tables[name].log)
            assert not is_sent_once or {(key, row["body"]) for key, row in rows.items()} <= tables[name].history, name

    for name, table in tables.items():
        current = {key: {own: row[own] for own in table.source.columns} for key, row in found[name].items()}
        assert current == table.rows, name
    assert replica.sql("SELECT count(*) FROM schemaduct.cells WHERE get_byte(owner, 0) = 1") == ["0"]
