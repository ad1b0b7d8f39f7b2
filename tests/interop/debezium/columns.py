"""Every type of column that Debezium's connector for Postgres knows, with values at its edges that Debezium carries."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    """`values` are in Postgres's text form. `large` is SQL for a value that is stored out of line, given a `{seed}`."""

    name: str
    type: str
    values: tuple[str, ...]
    large: str | None = None


def column(name: str, sql_type: str, *values: str, large: str | None = None) -> Column:
    return Column(name, sql_type, values, large)


def literal(value: str | None) -> str:
    return "NULL" if value is None else "'" + value.replace("'", "''") + "'"


def many(item: str, count: int) -> str:
    return f"array(SELECT {item} FROM generate_series(1, {count}) n, md5(n || '{{seed}}') digest)"


TEXT = f"array_to_string({many('digest', 70)}, '')"
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"

COLUMNS = [
    column("c_boolean", "boolean", "true", "false"),
    column("c_smallint", "smallint", "7", "-32768", "32767"),
    column("c_integer", "integer", "42", "-2147483648", "2147483647"),
    column("c_bigint", "bigint", "9007199254740993", "-9223372036854775808", "9223372036854775807"),
    column("c_oid", "oid", "16384", "0", "4294967295"),
    column("c_real", "real", "0.1", "-3.4028235e38", "1e-45", "NaN", "Infinity"),
    column("c_double", "double precision", "0.1", "-1.7976931348623157e308", "5e-324", "NaN", "-Infinity"),
    column("c_decimal", "numeric(12,3)", "12.345", "-999999999.999", "0"),
    column("c_wide_decimal", "numeric(70,20)", "1.5", "-" + "9" * 50 + "." + "9" * 20, "1e-20"),
    column("c_numeric", "numeric", "1.50", "-123456789012345678901234567890.0123456789012345678901", "1e-40", "1e60"),
    column("c_money", "money", "12.34", "-1234567.89", "0"),
    column("c_text", "text", "Ærø \U0001f986", "", 'it\'s "quoted"\\\t\n', large=TEXT),
    column("c_varchar", "varchar(10)", "ten chars.", "", " a "),
    column("c_char", "char(5)", "ab", "", "abcde"),
    column("c_citext", "citext", "MiXed", ""),
    column("c_bytea", "bytea", r"\x00ff10", r"\x", large=f"convert_to({TEXT}, 'UTF8')"),
    column("c_bit", "bit(1)", "1", "0"),
    column("c_bits", "bit(10)", "1000000011", "0000000000", "0000000001"),
    column("c_varbit", "varbit(20)", "10110011100011110000", "1", "101"),
    column("c_date", "date", "1980-01-02", "0044-03-15 BC", "10000-01-01", "infinity", "-infinity"),
    column("c_time_millis", "time(3)", "12:34:56.789", "00:00:00", "24:00:00"),
    column("c_time", "time", "12:34:56.789012", "23:59:59.999999", "24:00:00"),
    column("c_timetz", "timetz", "12:34:56.789012+00", "00:00:00+00"),
    column("c_timestamp_millis", "timestamp(3)", "2024-10-04 12:00:00.123", "1969-12-31 23:59:59.999", "infinity"),
    column(
        "c_timestamp",
        "timestamp",
        *("2024-10-04 12:00:00.123456", "0001-01-01 00:00:00", "infinity", "-infinity", "9999-12-31 23:59:59.999999"),
    ),
    column(
        "c_timestamptz",
        "timestamptz",
        *("2024-10-04 12:00:00.123456+02", "1900-01-01 00:00:00+00", "infinity", "-infinity", "2024-10-04 12:00+00"),
    ),
    column("c_interval", "interval", "3 days 04:05:06.789", "-00:00:00.000001", "0"),
    column("c_uuid", "uuid", UUID, "00000000-0000-0000-0000-000000000000"),
    column("c_json", "json", '{"b": 1, "a": [true, null]}', '"text"', "1.10", large=f"to_json({TEXT})"),
    column("c_jsonb", "jsonb", '{"a": {"b": 9007199254740993.10}}', "null", "[]", large=f"to_jsonb({TEXT})"),
    column("c_xml", "xml", '<a b="c">d</a>', "text", large=f"xmlelement(name a, {TEXT})"),
    column("c_enum", "mood", "happy", "so, so"),
    column("c_domain", "positive", "1", "2147483647"),
    column("c_hstore", "hstore", "a=>1, b=>NULL", "", large=f"hstore('a', {TEXT})"),
    column("c_ltree", "ltree", "top.science.astronomy", "a"),
    column("c_tsvector", "tsvector", "'a':1 'cat':2B", "word"),
    column("c_inet", "inet", "192.0.2.1/24", "2001:db8::1"),
    column("c_cidr", "cidr", "192.0.2.0/24", "2001:db8::/32"),
    column("c_macaddr", "macaddr", "08:00:2b:01:02:03"),
    column("c_macaddr8", "macaddr8", "08:00:2b:01:02:03:04:05"),
    column("c_int4range", "int4range", "[1,10)", "empty"),
    column("c_int8range", "int8range", "[1,9007199254740993)", "(,)"),
    column("c_numrange", "numrange", "(1.5,2.50]"),
    column("c_daterange", "daterange", "[2024-01-01,2024-02-01)"),
    column("c_tsrange", "tsrange", "[2024-01-01 10:00,2024-01-01 11:00)"),
    column("c_tstzrange", "tstzrange", "[2024-01-01 10:00+02,)"),
    column("c_point", "point", "(1.5,-2)", "(0,0)"),
    column("c_geometry", "geometry", "SRID=4326;LINESTRING(0 0,1 1.5)", "POINT(1 2)"),
    column("c_geography", "geography", "SRID=4326;POINT(10.75 59.91)"),
    column("c_vector", "vector(3)", "[1,2.5,-0.1]"),
    column("c_halfvec", "halfvec(3)", "[1,2.5,-3]"),
    column("c_sparsevec", "sparsevec(5)", "{1:1.5,4:2}/5"),
    column("a_boolean", "boolean[]", "{t,f,NULL}", "{}"),
    column("a_smallint", "smallint[]", "{1,-32768}", "{}"),
    column("a_integer", "integer[]", "{1,NULL,3}", "{}", large=many("hashtext(digest)", 550)),
    column("a_bigint", "bigint[]", "{9007199254740993}", "{}", large=many("hashtextextended(digest, 0)", 280)),
    column("a_double", "double precision[]", "{0.1,NULL}", "{}"),
    column("a_decimal", "numeric(6,2)[]", "{1.50,NULL,-9999.99}", "{}"),
    column("a_numeric", "numeric[]", "{1.50,1e-30}", "{}"),
    column("a_text", "text[]", '{a,"",NULL,"b,\\"c\\""}', "{}", large=many("digest", 70)),
    column("a_bytea", "bytea[]", '{"\\\\x00ff",NULL}', "{}", large=many("decode(digest, 'hex')", 120)),
    column(
        "a_date", "date[]", "{1980-01-02,NULL}", "{}", large=many("date '2000-01-01' + hashtext(digest) % 9999", 550)
    ),
    column("a_timestamp", "timestamp[]", '{"2024-10-04 12:00:00.123456"}', "{}"),
    column("a_timestamptz", "timestamptz[]", '{"2024-10-04 12:00:00.123456+02"}', "{}"),
    column("a_uuid", "uuid[]", f"{{{UUID},NULL}}", "{}", large=many("digest::uuid", 140)),
    column("a_jsonb", "jsonb[]", '{"{\\"a\\": 1}",NULL}', "{}", large=many("to_jsonb(digest)", 70)),
]
TYPES = "CREATE TYPE mood AS ENUM ('happy', 'so, so'); CREATE DOMAIN positive AS integer CHECK (VALUE > 0)"


def create_table(name: str, key: str, columns: list[Column]) -> str:
    """Large values are kept out of line even if they would compress."""
    statements = [f"CREATE TABLE {name} ({key}, {', '.join(f'{each.name} {each.type}' for each in columns)})"]
    statements += [f"ALTER TABLE {name} ALTER {each.name} SET STORAGE EXTERNAL" for each in columns if each.large]
    return "; ".join(statements)
