"""Random SQL for a source database. Keys are few, so that changes meet each other."""

from dataclasses import replace
from itertools import count
from random import Random

from columns import COLUMNS, TYPES, Column, column, create_table, literal, many

KEYS = 60
# No event says how long a varbit is, so only the value of full length is carried.
CARRIED = [replace(each, values=each.values[:1]) if each.name == "c_varbit" else each for each in COLUMNS]
RARE = [
    column("c_date", "date", "5874897-12-31", "4713-01-01 BC", "1582-10-10", "0005-02-29 BC"),
    column("c_timestamp", "timestamp", "294247-01-10 04:00:54.775", "4713-01-01 00:00 BC", "1582-10-10 00:00"),
    column("c_timestamp_millis", "timestamp(3)", "-infinity", "294276-12-31 23:59:59.999", "0044-03-15 12:00 BC"),
    column("c_timestamptz", "timestamptz", "294276-12-31 23:59:59.999999+00", "0044-03-15 12:00+00 BC"),
    column("c_timetz", "timetz", "24:00+00"),
    column("c_interval", "interval", "-1 day +02:00", "10000 days"),
    column("c_numeric", "numeric", "1e2000", "-1e-2000", "0"),
    column("c_fraction", "numeric(2,5)", "0.00012"),
    column("c_money", "money", "92233720368547758.07", "-92233720368547758.08"),
    column("c_bits", "bit(64)", "1" * 64, "0" * 63 + "1"),
    column("c_varbit", "varbit", "10", "100000000"),
    column("c_point", "point", "(NaN,Infinity)", "(1e-300,0.1)"),
    column("c_circle", "circle", "<(1,2),3>"),
    column("c_line", "line", "{1,-2.5,3}"),
    column("c_geometry", "geometry", "POINT Z(1 2 3)", "POINT EMPTY"),
    column("c_sparsevec", "sparsevec(3)", "{}/3"),
    column("c_ltree", "ltree", "a.b", large=f"array_to_string({many('digest', 70)}, '.')::ltree"),
    column("c_tsvector", "tsvector", "'it''s':1A,3 'a b'", large=f"array_to_tsvector({many('digest', 70)})"),
    column("c_default", "integer DEFAULT 5", "1", "5"),
    column("a_real", "real[]", "{NaN,0.1,-Infinity}"),
    column("a_date", "date[]", "{infinity,-infinity,0044-03-15 BC}"),
    column("a_time", "time[]", "{12:00:00.123456,24:00}"),
    column("a_timetz", "timetz[]", "{12:00:00.123456+00}"),
    column("a_timestamp", "timestamp[]", "{infinity,NULL}"),
    column("a_timestamptz", "timestamptz[]", "{-infinity,NULL}"),
    column("a_enum", "mood[]", '{happy,"so, so"}'),
    column("a_inet", "inet[]", "{192.0.2.1}"),
]
# Debezium has no placeholder for these. It sends an unchanged large one only under REPLICA IDENTITY FULL.
WITHOUT_PLACEHOLDER = [
    column("c_vector", "vector", "[1]", large=f"{many('hashtext(digest)', 600)}::vector"),
    column("c_geometry", "geometry", "POINT(1 2)", large=f"ST_MakeLine({many('ST_Point(n, hashtext(digest))', 150)})"),
    column("a_double", "double precision[]", "{0.1}", large=many("hashtext(digest)", 300)),
]
# Each type, and those that it is widened to in turn.
WIDENINGS = [
    [column("", "smallint", "1", "-32768"), column("", "integer", "70000"), column("", "bigint", "9007199254740993")],
    [column("", "numeric(6,2)", "1.25"), column("", "numeric(14,4)", "1234567.8901"), column("", "numeric", "1e-30")],
    [column("", "varchar(3)", "abc", ""), column("", "text", "more than three")],
    [column("", "real", "0.1", "-7"), column("", "double precision", "0.1", "1e300")],
    [column("", "timestamp(3)", "2024-10-04 12:00:00.123"), column("", "timestamp", "2024-10-04 12:00:00.123456")],
]


class Table:
    """`key` has the name and type of each column of the primary key, and SQL that makes its value of a `{n}`."""

    def __init__(self, name: str, key: list[tuple[str, str, str]], columns: list[Column], random: Random) -> None:
        self.name, self.key, self.columns, self.random = name, key, list(columns), random
        self.key_names = ", ".join(name for name, _, _ in key)
        self.required: set[str] = set()
        self.wider: dict[str, list[Column]] = {}
        self.numbers = count()

    def create(self) -> str:
        key = ", ".join(f"{name} {sql_type}" for name, sql_type, _ in self.key)
        return create_table(self.name, f"{key}, PRIMARY KEY ({self.key_names})", self.columns)

    def some_key(self) -> str:
        n = self.random.randrange(KEYS)
        return ", ".join(f"({value.format(n=n)})::{sql_type}" for _, sql_type, value in self.key)

    def value(self, column: Column) -> str:
        if column.large and self.random.random() < 0.4:
            return column.large.format(seed=self.random.random())
        may_be_null = column.name not in self.required and self.random.random() < 0.15
        return literal(None if may_be_null else self.random.choice(column.values))

    def insert(self) -> str:
        values = ", ".join(map(self.value, self.columns))
        return f"INSERT INTO {self.name} VALUES ({self.some_key()}, {values}) ON CONFLICT DO NOTHING"

    def assignment(self) -> str:
        column = self.random.choice(self.columns)
        return f"{column.name} = {self.value(column)}"

    def update(self) -> str:
        return f"UPDATE {self.name} SET {self.assignment()} WHERE ({self.key_names}) = ({self.some_key()})"

    def delete(self) -> str:
        return f"DELETE FROM {self.name} WHERE ({self.key_names}) = ({self.some_key()})"

    def change_key(self) -> str:
        old, new = self.some_key(), self.some_key()
        also = f", {self.assignment()}" if self.random.random() < 0.3 else ""
        is_free = f"NOT EXISTS (SELECT FROM {self.name} WHERE ({self.key_names}) = ({new}))"
        return f"UPDATE {self.name} SET ({self.key_names}) = ROW({new}){also} WHERE ({self.key_names}) = ({old}) AND {is_free}"

    def change(self) -> str:
        return self.random.choices([self.insert, self.update, self.delete, self.change_key], [3, 5, 1, 4])[0]()

    def alter(self) -> str:
        """A name is never used twice, since no event says that a column of that name was dropped in between."""
        choice, random = self.random.random(), self.random
        if choice < 0.3 and (names := [name for name, wider in self.wider.items() if wider]):
            name = random.choice(names)
            wide = self.wider[name].pop(0)
            self.columns = [Column(name, wide.type, wide.values) if old.name == name else old for old in self.columns]
            return f"ALTER TABLE {self.name} ALTER {name} TYPE {wide.type}"
        if choice < 0.55 and len(self.columns) > 3:
            name = self.columns.pop(random.randrange(1, len(self.columns))).name
            self.wider.pop(name, None)
            return f"ALTER TABLE {self.name} DROP {name}"
        name, constraint = f"added_{next(self.numbers)}", ""
        new, *self.wider[name] = random.choice(WIDENINGS) if random.random() < 0.6 else [random.choice(CARRIED)]
        if new.type in ("smallint", "varchar(3)") and random.random() < 0.5:
            constraint = f"NOT NULL DEFAULT {literal(new.values[0])}"
            self.required.add(name)
        self.columns.append(Column(name, new.type, new.values, new.large))
        # Only an event tells of the column, and of the default that the other rows have got.
        return f"ALTER TABLE {self.name} ADD {name} {new.type} {constraint}; {self.insert()}; {self.update()}"


class Workload:
    def __init__(self, random: Random) -> None:
        self.random = random
        number, large = [("id", "integer", "{n}")], [each for each in COLUMNS if each.large]
        title, text = column("title", "text", "a", "b", "c"), large[0]
        composite = [
            ("day", "date", "date '2024-10-01' + {n} % 3"),
            ("shop", "uuid", "md5(({n} / 3)::text)"),
            ("price", "numeric(6,2)", "{n} % 2 * 1.5"),
        ]
        self.evolving = Table("public.evolving", number, [text, title], random)
        self.emptied = Table("public.emptied", number, [title, text], random)
        self.tables = [
            Table("public.every_type", number, CARRIED, random),
            Table("public.rare", number, RARE, random),
            Table("public.whole_rows", number, [title, text, *WITHOUT_PLACEHOLDER], random),
            Table("public.documents", [("id", "bigint", "{n} * 1e15")], [title, *large], random),
            Table("sales.visits", composite, [title, text], random),
            Table('sales."Order lines; --"', [("id", "text", "'key ' || {n}")], [title, text], random),
            self.evolving,
            self.emptied,
        ]

    def create(self) -> list[str]:
        rows = [table.insert() for table in self.tables for _ in range(KEYS // 2)]
        full = "ALTER TABLE whole_rows REPLICA IDENTITY FULL"
        return [TYPES, "CREATE SCHEMA sales", *(table.create() for table in self.tables), full, *rows]

    def sessions(self, transactions: int) -> list[list[str]]:
        """The statements of two sessions, whose transactions interleave in the log. They share no table, and so never
        wait for each other."""
        return [[each for _ in range(transactions) for each in self.transaction(self.tables[n::2])] for n in range(2)]

    def transaction(self, tables: list[Table]) -> list[str]:
        random = self.random
        if self.evolving in tables and random.random() < 0.04:
            return [self.evolving.alter()]
        statements = [random.choice(tables).change() for _ in range(random.choice([1, 1, 3, 20]))]
        if self.emptied in tables and random.random() < 0.02:
            statements.insert(random.randrange(len(statements)), f"TRUNCATE {self.emptied.name}")
        if random.random() < 0.01:
            statements.append("SELECT pg_logical_emit_message(true, 'audit', 'hello')")
        return ["BEGIN", *statements, "ROLLBACK" if random.random() < 0.05 else "COMMIT"]

    def last_changes(self) -> list[str]:
        """One event for each table, which tells of its present columns."""
        return [
            statement
            for table in self.tables
            for key in [table.some_key()]
            for statement in (
                f"DELETE FROM {table.name} WHERE ({table.key_names}) = ({key})",
                f"INSERT INTO {table.name} VALUES ({key}, {', '.join(map(table.value, table.columns))})",
            )
        ]
