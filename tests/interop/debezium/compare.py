"""Has the mirror's server compare its tables with copies of the source's."""

from postgres.database import Postgres

COLUMNS = """SELECT attname, format_type(atttypid, -1) FROM pg_attribute
    WHERE attrelid = to_regclass($name${}$name$) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
# Debezium sends these as plain strings, so a mirror may hold their text. It must hold any other type as such.
SENT_AS_TEXT = {
    *("bpchar", "citext", "mood", "inet", "cidr", "macaddr", "macaddr8"),
    *("int4range", "int8range", "numrange", "daterange", "tsrange", "tstzrange"),
}
COMPARED_AS = {
    # These have no `=`, or one that is looser than being the same.
    **dict.fromkeys(["xml", "citext", "point", "circle", "line", "geometry", "geography"], "text"),
    "json": "jsonb",
    # Debezium sends these as the other type, which holds all their values.
    "hstore": "jsonb",
    "money": "numeric",
    "oid": "bigint",
    "halfvec": "vector",
}


def columns(server: Postgres, table: str) -> dict[str, str]:
    """Each type is without its limits, so that a cast to it rounds and cuts nothing."""
    return dict(row.split("|") for row in server.sql(COLUMNS.format(table)))


def differences(source: Postgres, mirror: Postgres, table: str, key: str) -> list[str]:
    """What differs in the source's present columns. `key` names those of the primary key."""
    wanted, found = columns(source, table), columns(mirror, table)
    if missing := [name for name in wanted if name not in found]:
        return [f"{table} lacks {', '.join(missing)}"]
    dump = mirror.folder / "expected"
    source.sql(f"\\copy {table} TO {dump}")
    definition = ", ".join(f"{name} {sql_type}" for name, sql_type in wanted.items())
    mirror.sql(f"DROP TABLE IF EXISTS expected; CREATE UNLOGGED TABLE expected ({definition})")
    mirror.sql(f"\\copy expected FROM {dump}")

    first = key.split(",")[0]
    faults = [f"CASE WHEN m.{first} IS NULL THEN 'is missing' WHEN e.{first} IS NULL THEN 'should not be there' END"]
    for name, sql_type in wanted.items():
        value = f"m.{name}::{sql_type}" if sql_type.removesuffix("[]") in SENT_AS_TEXT else f"m.{name}"
        cast = f"::{COMPARED_AS[sql_type]}" if sql_type in COMPARED_AS else ""
        differs = f"m.{first} = e.{first} AND {value}{cast} IS DISTINCT FROM e.{name}{cast}"
        shown = f"format('has {name} %L, not %L', left(m.{name}::text, 60), left(e.{name}::text, 60))"
        faults.append(f"CASE WHEN {differs} THEN {shown} END")
    rows = f"{table} m FULL JOIN expected e USING ({key}), unnest(ARRAY[{', '.join(faults)}]) fault"
    return [f"{table} {row}" for row in mirror.sql(f"SELECT ROW({key}), fault FROM {rows} WHERE fault IS NOT NULL")]
