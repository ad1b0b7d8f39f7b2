"""psql is the judge of what a URL, a string of keywords, the environment and libpq's files mean.

Both programs add a row to a table whose defaults note how they have connected. Both must be refused, or note the same.
"""

import getpass
import json
import os
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from string import Template

import pytest
from clients import eventually
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from driver import BINARY, CACHE, TIMEOUT
from postgres.certificates import CA, CLIENT, HOST, KEY_PASSWORD, NO_CA, ROOT, SERVER, STRANGER, Holder, names
from postgres.database import PASSWORD, Postgres

# Debian's psql is older than `sslrootcert=system` and several other parameters.
PSQL_VERSION = "18"
ODD_PASSWORD = rf"{PASSWORD} :'\@/"
USERS = {"anyone": PASSWORD, "holder": PASSWORD, "tls_only": PASSWORD, "plain_only": PASSWORD, "o d@d": ODD_PASSWORD}
VISITS = """
    CREATE FUNCTION visit() RETURNS text RETURN (
        SELECT concat_ws(' ', current_setting('cluster_name'), session_user,
            CASE WHEN ssl THEN version WHEN inet_client_addr() IS NULL THEN 'socket' ELSE 'plain' END, client_dn,
            nullif(nullif(current_setting('application_name'), 'psql'), 'schemaduct'),
            current_setting('TimeZone'), current_setting('DateStyle'), current_setting('work_mem'))
        FROM pg_stat_ssl WHERE pid = pg_backend_pid());
    CREATE TABLE visits (payload text, how text DEFAULT visit());
    GRANT ALL ON visits TO PUBLIC
"""
# Every case finds these in its folder.
FILES = {
    "root.crt": ROOT.certificate,
    "stranger.crt": STRANGER.certificate,
    "client.crt": CLIENT.certificate,
    "client.key": CLIENT.private(),
    "locked.key": CLIENT.private(KEY_PASSWORD),
    "impostor.crt": (impostor := Holder("holder", STRANGER)).certificate,
    "impostor.key": impostor.private(),
}


@dataclass
class Refused:
    """With a part of schemaduct's message."""

    reason: str


@dataclass
class Case:
    """`outcome` is a part of the row, or `Refused`. `psql` is its outcome where we differ on purpose.

    `files` are in the home folder. Those named in `public` can be read by anyone.
    """

    url: str
    outcome: str | Refused
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    public: str = ""
    psql: str | Refused | None = None


# $port is a server with TLS, and $second one without. Nothing listens on $down, and $mute never answers.
URL = "postgres://anyone@127.0.0.1:$port/app"
AT = "host=127.0.0.1 port=$port dbname=app"
ANYONE = f"{AT} user=anyone"
NAMED = f"host={HOST} hostaddr=127.0.0.1 port=$port dbname=app user=anyone"
MISNAMED = f"{NAMED} host=other.test"
SOCKET = "host=$folder port=$port dbname=app user=anyone"
SECOND = f"{ANYONE} port=$second"
LOGIN = f"dbname=app user=user password={PASSWORD}"
UNTRUSTED, WRONG_NAME, NO_ROOTS = Refused("not trusted"), Refused("alternative names"), Refused("`sslrootcert`")
NO_TLS, REJECTED = Refused("does not support TLS"), Refused("pg_hba.conf rejects")
NO_PASSWORD, WRONG_PASSWORD = Refused("password missing"), Refused("password authentication failed")

MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
BY_MODE = {
    ANYONE: ("plain", "plain", "TLS", "TLS", NO_ROOTS, NO_ROOTS),
    f"{NAMED} sslrootcert=root.crt": ("plain", "plain", "TLS", "TLS", "TLS", "TLS"),
    f"{MISNAMED} sslrootcert=root.crt": ("plain", "plain", "TLS", "TLS", "TLS", WRONG_NAME),
    f"{NAMED} sslrootcert=stranger.crt": ("plain", "plain", "plain", UNTRUSTED, UNTRUSTED, UNTRUSTED),
    f"{NAMED} host='' sslrootcert=root.crt": ("plain", "plain", "TLS", "TLS", "TLS", Refused("needs a `host`")),
    f"{SECOND} sslrootcert=root.crt": ("plain", "plain", "plain", NO_TLS, NO_TLS, NO_TLS),
    f"{AT} user=tls_only password={PASSWORD} sslrootcert=root.crt": (REJECTED, "TLS", "TLS", "TLS", "TLS", "TLS"),
    f"{AT} user=plain_only password={PASSWORD} sslrootcert=root.crt": ("plain",) * 3 + (REJECTED,) * 3,
    SOCKET: ("socket",) * 6,
}
SSLMODE = [Case(f"{url} sslmode={mode}", row[n]) for url, row in BY_MODE.items() for n, mode in enumerate(MODES)]

SYSTEM = {"SSL_CERT_FILE": "root.crt", "SSL_CERT_DIR": "missing"}
TRUST = [
    Case(URL, "TLSv1.3"),
    Case(URL, UNTRUSTED, {"PGSSLMODE": "verify-full", "PGSSLROOTCERT": "stranger.crt"}),
    Case(URL, "TLS", {"PGSSLMODE": "verify-full", "PGSSLROOTCERT": "root.crt"}),
    Case(URL, "plain", {"PGSSLROOTCERT": "stranger.crt"}),
    Case(f"{URL}?sslmode=disable", "plain", {"PGSSLMODE": "verify-full"}),
    Case(f"{URL}?sslmode=", Refused("`sslmode`"), {"PGSSLMODE": "verify-full"}),
    Case(URL, Refused("`PGSSLMODE`"), {"PGSSLMODE": "verify_full"}),
    Case(SECOND, NO_TLS, {"PGREQUIRESSL": "1"}),
    Case(f"{SECOND} requiressl=1", NO_TLS),
    Case("postgres://anyone@127.0.0.1:$second/app?ssl=true", NO_TLS),
    Case(f"{NAMED} sslmode=verify-full", "TLS", files={".postgresql/root.crt": ROOT.certificate}),
    Case(f"{NAMED} sslmode=require", UNTRUSTED, files={".postgresql/root.crt": STRANGER.certificate}),
    Case(f"{NAMED} sslmode=verify-full", NO_ROOTS, SYSTEM),
    Case(f"{NAMED} sslrootcert=system", "TLS", SYSTEM),
    Case(f"{MISNAMED} sslrootcert=system", WRONG_NAME, SYSTEM),
    Case(NAMED, UNTRUSTED, {**SYSTEM, "SSL_CERT_FILE": "stranger.crt", "PGSSLROOTCERT": "system"}),
    Case(f"{NAMED} sslrootcert=system sslmode=verify-ca", Refused("needs `sslmode=verify-full`"), SYSTEM),
    Case(f"{ANYONE} ssl_max_protocol_version=TLSv1.2", "TLSv1.2"),
    Case(ANYONE, "TLSv1.3", {"PGSSLMINPROTOCOLVERSION": "TLSv1.3"}),
    Case(f"{ANYONE} ssl_min_protocol_version=TLSv1.3 ssl_max_protocol_version=TLSv1.2", Refused("above the maximum")),
    Case(f"{ANYONE} sslnegotiation=direct", Refused("needs `sslmode=require`")),
    Case(f"{AT} {LOGIN} channel_binding=require", "TLS"),
    Case(ANYONE, Refused("channel binding"), {"PGCHANNELBINDING": "require"}),
]

HOLDER = f"{AT} user=holder sslmode=require"
DEFAULT_IDENTITY = {".postgresql/postgresql.crt": CLIENT.certificate, ".postgresql/postgresql.key": CLIENT.private()}
NO_CERTIFICATE = Refused("requires a valid client certificate")
CLIENT_CERTIFICATES = [
    Case(HOLDER, NO_CERTIFICATE),
    Case(f"{HOLDER} sslcert=client.crt sslkey=client.key", "CN=holder"),
    Case(HOLDER, "CN=holder", {"PGSSLCERT": "client.crt", "PGSSLKEY": "client.key"}),
    Case(HOLDER, "CN=holder", files=DEFAULT_IDENTITY),
    Case(f"{HOLDER} sslcertmode=disable", NO_CERTIFICATE, files=DEFAULT_IDENTITY),
    Case(f"{HOLDER} sslcert=client.crt", "CN=holder", files={".postgresql/postgresql.key": CLIENT.private()}),
    Case(f"{HOLDER} sslcert=client.crt", Refused("needs `sslkey`")),
    Case(f"{HOLDER} sslcert=client.crt sslkey=locked.key sslpassword='{KEY_PASSWORD}'", "CN=holder"),
    Case(f"{HOLDER} sslcert=client.crt sslkey=locked.key sslpassword=wrong", Refused("does not decrypt")),
    Case(f"{HOLDER} sslcert=client.crt sslkey=client.key", Refused("chmod 600"), public="client.key"),
    Case(f"{HOLDER} sslcert=impostor.crt sslkey=impostor.key", Refused("cannot connect")),
]

EVERYTHING = {"PGHOST": "127.0.0.1", "PGPORT": "$port", "PGUSER": "user", "PGPASSWORD": PASSWORD, "PGDATABASE": "app"}
SYNTAX = [
    Case("postgresql://", "first user TLS", EVERYTHING),
    Case("postgres://anyone@127.0.0.1", "second anyone", {**EVERYTHING, "PGPORT": "$second"}),
    Case("postgres://:$second", "second user", EVERYTHING),
    Case("postgres://nobody@127.0.0.1:$down/none?user=anyone&port=$port&dbname=app", "first anyone"),
    Case(f"postgres://o%20d%40d:{PASSWORD}%20:'%5C%40%2F@127.0.0.1:$port/%61pp", "o d@d"),
    Case("postgres://127.0.0.1:$port/app?user=o%20d@d", "o d@d", {"PGPASSWORD": ODD_PASSWORD}),
    Case("postgres://anyone@[::ffff:127.0.0.1]:$port/app?", "TLS"),
    Case("postgres://anyone@[::ffff:127.0.0.1:$port/app", Refused("IPv6")),
    Case("postgres://anyone@$escaped_folder:$port/app", "socket"),
    Case("postgres:///app?host=$folder&port=$port&user=anyone", "socket"),
    Case(f"{URL}?options=-c%20work_mem%3D7MB&application_name=a+b", "a+b UTC ISO, MDY 7MB"),
    Case(
        URL,
        "mine Asia/Tokyo German, DMY 7MB",
        {"PGAPPNAME": "mine", "PGTZ": "Asia/Tokyo", "PGDATESTYLE": "German", "PGOPTIONS": "-c work_mem=7MB"},
    ),
    Case(URL, Refused("TimeZone"), {"PGTZ": r"it's\';--"}),
    Case(f"{URL}?sslmod=disable", Refused("did you mean `sslmode`?")),
    Case(f"{URL}?sslmode", Refused("no `=`")),
    Case(f"{URL}?password=a&{PASSWORD}=b", Refused("after the password")),
    Case(f"{URL}?connect_timeout=soon", Refused("`connect_timeout`")),
    Case(f"postgres://127.0.0.1:{PASSWORD}/app", Refused("`port`")),
    Case(rf" {AT}  user = 'o d@d'password='{PASSWORD} :\'\\@/' ", "o d@d"),
    Case(rf"{AT} user=o\ d@d password={PASSWORD}\ :'\\@/", "o d@d"),
    Case(f"{AT} user=user password=''", NO_PASSWORD, {"PGPASSWORD": PASSWORD}),
    Case(f"{AT} user=user password='{PASSWORD}", Refused("closing quote")),
    Case(f"{AT} user=user password=a {PASSWORD}", Refused("or keywords")),
    Case(f"{SOCKET} user=''", f"first {getpass.getuser()} socket"),
    Case("host=$folder port=$port user=app", "first app socket"),
    Case(
        f"{ANYONE} keepalives=1 keepalives_idle=5 keepalives_interval=5 keepalives_count=2 tcp_user_timeout=9000", "TLS"
    ),
    Case(f"{ANYONE} gssencmode=disable client_encoding=UTF8 sslcompression=0 sslsni=0 connect_timeout=0", "TLS"),
]

TWO = f"{LOGIN} host=127.0.0.1,127.0.0.1"
HOSTS = [
    Case("hostaddr=127.0.0.1 port=$port dbname=app user=anyone", "TLS"),
    Case("host='' port=$port dbname=app user=anyone", "TLS", {"PGHOSTADDR": "127.0.0.1"}),
    Case(f"{ANYONE} hostaddr=127.0.0.1,127.0.0.1", Refused("same length")),
    Case(f"{ANYONE} hostaddr={HOST}", Refused("IP addresses")),
    Case(f"{ANYONE} port=$port,$second", Refused("one for each host")),
    Case(f"{SOCKET} host=@$folder sslmode=require", "socket"),
    Case("postgres://anyone@127.0.0.1:$down,127.0.0.1:$second/app", "second"),
    Case(f"{TWO} port=$second,$port", "second"),
    Case(f"{TWO} port=$down,$down", Refused("refused")),
    Case(f"{TWO} port=$mute,$port connect_timeout=2", "first"),
    Case(f"{TWO} port=$down,$port load_balance_hosts=random", "first"),
    Case(f"{ANYONE} host=$home,127.0.0.1", "TLS"),
    Case(f"{ANYONE} host=$folder,{HOST} hostaddr=,127.0.0.1 sslmode=require", "socket"),
    Case(f"{TWO} port=$second,$port sslmode=require", NO_TLS),
    Case(f"{TWO} port=$port,$second user=tls_only sslmode=disable", REJECTED),
    Case(f"{TWO} port=$second,$port user=plain_only", Refused("read-only")),
    Case(f"{TWO} port=$second,$port user=plain_only", "first", {"PGTARGETSESSIONATTRS": "read-write"}),
    Case(f"{TWO} port=$second,$port target_session_attrs=primary", "second"),
]

USER = f"{AT} user=user"
ANY_LOGIN = f"*:*:*:*:{PASSWORD}\n"
PASSWORD_FILES = [
    Case(USER, NO_PASSWORD),
    Case(
        USER,
        "user",
        files={".pgpass": f"# *:*:*:*:no\r\n\r\n*:*:other:*:no\r\n127.0.0.1:$port:app:user:{PASSWORD}\r\n"},
    ),
    Case(USER, WRONG_PASSWORD, files={".pgpass": f"*:*:*:user:first\n{ANY_LOGIN}"}),
    Case(USER, NO_PASSWORD, files={".pgpass": f"{HOST}:*:*:*:{PASSWORD}\n\\*:*:*:*:{PASSWORD}\n*:*:*:*\n"}),
    Case(f"{NAMED} user=user", "user", files={".pgpass": f"127.0.0.1:*:*:*:no\n{HOST}:*:*:*:{PASSWORD}:rest"}),
    Case(f"{NAMED} host='' user=user", "user", files={".pgpass": f"127.0.0.1:*:*:*:{PASSWORD}"}),
    Case(f"{AT} user='o d@d'", "o d@d", files={".pgpass": rf"*:*:*:o d\@d:{PASSWORD} \:'\\@/"}),
    Case(f"{TWO} port=$down,$port password=''", "first", files={".pgpass": f"*:$down:*:*:no\n{ANY_LOGIN}"}),
    Case(USER, Refused("chmod 600"), files={".pgpass": ANY_LOGIN}, public=".pgpass"),
    Case(USER, WRONG_PASSWORD, {"PGPASSWORD": "wrong"}, {".pgpass": ANY_LOGIN}),
    Case(USER, "user", {"PGPASSFILE": "mine"}, {"mine": ANY_LOGIN, ".pgpass": "*:*:*:*:no"}),
    Case(f"{USER} passfile=mine", "user", {"PGPASSFILE": "missing"}, {"mine": ANY_LOGIN}),
]

SERVICES = (
    "# Services\r\n[other]\r\nport=$down\r\n\r\n[shop]\r\n  host=127.0.0.1\r\n# user=no\r\nport=$port\r\nport=$down\r\n"
    "dbname=app\r\nuser=anyone\r\nsslmode=disable \r\n[last]\r\nbroken\r\n"
)
OWN_SERVICES = {".pg_service.conf": SERVICES}
SERVICE_FILES = [
    Case("service=shop", "first anyone plain", {"PGSSLMODE": "require", "PGPORT": "$second"}, OWN_SERVICES),
    Case("postgres://?service=shop&sslmode=require", "TLS", files=OWN_SERVICES),
    Case("postgres://", "first anyone plain", {"PGSERVICE": "shop", "PGSERVICEFILE": "mine"}, {"mine": SERVICES}),
    Case("service=shop", "plain", files={"pg_service.conf": SERVICES, ".pg_service.conf": "[other]\n"}),
    Case(f"{ANYONE} service=shop", "TLS", files={"pg_service.conf": SERVICES, ".pg_service.conf": "[shop]\n"}),
    Case(f"{ANYONE} service=missing", Refused('"missing"'), files=OWN_SERVICES),
    Case("service=shop", Refused("missing"), {"PGSERVICEFILE": "missing"}, {"pg_service.conf": SERVICES}),
    Case(f"{ANYONE} service=last", Refused("line 14"), files=OWN_SERVICES),
    Case(f"{ANYONE} service=a", Refused("line 2"), files={".pg_service.conf": "[a]\nservice=b\n[b]\n"}),
    Case(f"{ANYONE} service=a", Refused("line 2"), files={".pg_service.conf": f"[a]\npassword = {PASSWORD}\n"}),
]

UNSUPPORTED = Refused("is not supported")
DIFFERENCES = [
    # What cannot be honoured is refused, whether or not psql would get through.
    Case(f"{AT} {LOGIN} require_auth=scram-sha-256", UNSUPPORTED, psql="TLS"),
    Case(SOCKET, UNSUPPORTED, {"PGREQUIREPEER": "nobody"}),
    Case(ANYONE, UNSUPPORTED, {"PGREQUIREAUTH": "scram-sha-256"}),
    Case(ANYONE, UNSUPPORTED, {"PGGSSENCMODE": "require"}),
    Case(ANYONE, UNSUPPORTED, {"PGSSLCERTMODE": "require"}),
    Case(ANYONE, UNSUPPORTED, {"PGSSLCRL": "list"}, psql="TLS"),
    Case(ANYONE, UNSUPPORTED, {"PGSSLCRLDIR": "lists"}, psql="TLS"),
    Case(
        f"{NAMED} sslmode=verify-ca sslrootcert=root.crt", UNSUPPORTED, files={".postgresql/root.crl": ""}, psql="TLS"
    ),
    # A certificate that is named is never ignored.
    Case(f"{ANYONE} sslmode=require sslrootcert=missing", Refused("missing"), psql="TLS"),
    Case(f"{ANYONE} sslcert=missing sslkey=client.key", Refused("missing"), psql="TLS"),
    Case(f"{ANYONE} sslrootcert=stranger.crt", UNTRUSTED, psql="plain"),
    # A byte order mark is not part of the first line.
    Case(USER, "user", files={".pgpass": f"\ufeff{ANY_LOGIN}"}, psql=NO_PASSWORD),
]


@pytest.fixture(scope="module")
def psql():
    prefix = CACHE / f"postgresql-{PSQL_VERSION}"
    if not (prefix / "bin/psql").exists():
        package = ["--channel", "conda-forge", f"postgresql={PSQL_VERSION}"]
        subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", prefix, *package], check=True)
    return prefix / "bin/psql"


@pytest.fixture(scope="module")
def second():
    logins = "local all all trust\nhost all all 127.0.0.1/32 trust"
    server = Postgres({"cluster_name": "second", "timezone": "UTC"}, {"pg_hba.conf": logins})
    yield server
    server.remove()


@pytest.fixture(scope="module")
def places(database, second):
    """What the cases' `$NAME`s stand for."""
    users = {**USERS, "app": PASSWORD, getpass.getuser(): PASSWORD}
    for server in (database, second):
        create = [f'CREATE USER "{name}" PASSWORD $${password}$$' for name, password in users.items() if name != "user"]
        server.sql(";".join(create), user="admin")
        server.sql(VISITS)
    second.sql("ALTER USER plain_only SET default_transaction_read_only = on", user="admin")
    with socket.socket() as down, socket.create_server(("127.0.0.1", 0)) as mute:
        down.bind(("127.0.0.1", 0))
        ports = {
            "port": database.port,
            "second": second.port,
            "down": down.getsockname()[1],
            "mute": mute.getsockname()[1],
        }
        folders = {"folder": database.folder, "escaped_folder": str(database.folder).replace("/", "%2F")}
        yield {**ports, **folders}


@pytest.fixture
def judge(psql, database, second, places, home):
    def rows():
        taken = "DELETE FROM visits RETURNING payload, how"
        return dict(row.split("|") for row in database.sql(taken) + second.sql(taken))

    def judge(case):
        def filled(text):
            return Template(text).substitute(places, home=home)

        def run(*command):
            env = {**os.environ, **{name: filled(value) for name, value in case.env.items()}}
            streams = {"input": "ours\n", "capture_output": True, "text": True}
            return subprocess.run(command, cwd=home, env=env, timeout=TIMEOUT, check=False, **streams)

        for name, text in {**FILES, **case.files}.items():
            (home / name).parent.mkdir(exist_ok=True)
            (home / name).write_text(filled(text))
            (home / name).chmod(0o644 if name == case.public else 0o600)
        url = filled(case.url)
        config = {"input": {"stdin": {}}, "output": {"postgres": {"url": url, "table": "visits"}}}
        (home / "config.yaml").write_text(json.dumps(config))

        theirs = run(psql, "--no-psqlrc", "--no-password", "--command", "INSERT INTO visits VALUES ('theirs')", url)
        ours, written = run(BINARY, "run", "config.yaml"), rows()
        report = case, written, theirs.stderr, ours.stderr
        for name, done, outcome in [("theirs", theirs, case.psql or case.outcome), ("ours", ours, case.outcome)]:
            if isinstance(outcome, Refused):
                assert done.returncode in (1, 2) and name not in written, report
            else:
                assert done.returncode == 0 and outcome in written[name], report
        assert case.psql or written.get("ours") == written.get("theirs"), report
        assert not isinstance(case.outcome, Refused) or case.outcome.reason in ours.stderr, report
        assert PASSWORD not in ours.stderr and KEY_PASSWORD not in ours.stderr

    return judge


CASES = [*SSLMODE, *TRUST, *CLIENT_CERTIFICATES, *SYNTAX, *HOSTS, *PASSWORD_FILES, *SERVICE_FILES, *DIFFERENCES]


@pytest.mark.parametrize("case", CASES)
def test_a_connection_is_that_of_psql(judge, case):
    judge(case)


def server_certificates():
    """Each with the root that the client trusts, and the outcome of `verify-full`."""
    middle = Holder("middle", ROOT, [CA])
    last = Holder("last", ROOT, [x509.BasicConstraints(ca=True, path_length=0)])
    constrained = Holder("constrained", ROOT, [CA, x509.NameConstraints([x509.DNSName("example.org")], None)])
    no_signing = x509.KeyUsage(True, *[False] * 8)
    only_signing = x509.KeyUsage(*[False] * 5, True, True, False, False)
    old_root = Holder("old root", key=rsa.generate_private_key(65537, 2048))
    for_clients = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CLIENT_AUTH])
    return {
        "v1": (Holder(HOST, ROOT), ROOT, "TLS"),
        "v1 in capitals, with a wildcard": (Holder("*.TEST", ROOT), ROOT, "TLS"),
        "v1 with RSA under a v1 root": (
            Holder(HOST, old_root, key=rsa.generate_private_key(65537, 2048)),
            old_root,
            "TLS",
        ),
        "v1 under two intermediates": (Holder(HOST, Holder("lower", middle, [CA])), ROOT, "TLS"),
        "v1 signed by itself": (own := Holder(HOST), own, "TLS"),
        "a CA signed by itself": (own := Holder(HOST, extensions=[CA]), own, "TLS"),
        "a CA under the root": (Holder(HOST, ROOT, [CA]), ROOT, "TLS"),
        "a common name only": (Holder(HOST, middle, [NO_CA]), ROOT, "TLS"),
        "a common name beside an address": (Holder(HOST, ROOT, [names("127.0.0.1")]), ROOT, "TLS"),
        "a common name beside another name": (Holder(HOST, ROOT, [names("third.test")]), ROOT, WRONG_NAME),
        "a common name outside the constraints": (Holder(HOST, constrained, [NO_CA]), ROOT, UNTRUSTED),
        "v1 outside the constraints": (Holder(HOST, constrained), ROOT, UNTRUSTED),
        "v1 expired": (Holder(HOST, ROOT, days=-1), ROOT, Refused("renew")),
        "v1 under an expired CA": (Holder(HOST, Holder("old", ROOT, [CA], days=-1)), ROOT, Refused("renew")),
        "v1 forged": (Holder(HOST, Holder("root", extensions=[CA])), ROOT, UNTRUSTED),
        "v1 signed by a server": (Holder(HOST, SERVER), ROOT, UNTRUSTED),
        "v1 signed by a v1 client": (Holder(HOST, CLIENT), ROOT, UNTRUSTED),
        "v1 under a CA that may not sign": (Holder(HOST, Holder("idle", ROOT, [CA, no_signing])), ROOT, UNTRUSTED),
        "v1 on too long a path": (Holder(HOST, Holder("extra", last, [CA])), ROOT, UNTRUSTED),
        "a CA that may only sign certificates": (Holder(HOST, ROOT, [CA, only_signing]), ROOT, UNTRUSTED),
        "a CA for clients only": (Holder(HOST, ROOT, [CA, for_clients]), ROOT, UNTRUSTED),
    }


SERVER_CERTIFICATES = server_certificates()


@contextmanager
def serving(database, holder):
    def switch(name):
        for setting, suffix in {"ssl_cert_file": "crt", "ssl_key_file": "key"}.items():
            database.sql(f"ALTER SYSTEM SET {setting} = '{name}.{suffix}'", user="admin")
        database.sql("SELECT pg_reload_conf()", user="admin")
        eventually(lambda: database.sql("SHOW ssl_key_file", user="admin") == [f"{name}.key"])

    database.write({"other.crt": holder.chain, "other.key": holder.private()})
    switch("other")
    try:
        yield
    finally:
        switch("server")


@pytest.mark.parametrize("kind", SERVER_CERTIFICATES)
def test_a_certificate_is_trusted_where_psql_trusts_it(judge, database, kind):
    holder, root, outcome = SERVER_CERTIFICATES[kind]
    files = {"root.crt": root.certificate}
    with serving(database, holder):
        judge(Case(f"{NAMED} sslrootcert=root.crt sslmode=verify-full", outcome, files=files))
        if kind in ("v1", "v1 with RSA under a v1 root", "a CA signed by itself"):
            judge(Case(f"{AT} {LOGIN} channel_binding=require", "TLSv1.3"))
            judge(Case(f"{ANYONE} ssl_max_protocol_version=TLSv1.2", "TLSv1.2"))
            judge(Case(f"{NAMED} sslrootcert=system", "TLS", SYSTEM, files))
            judge(Case(f"{MISNAMED} sslrootcert=root.crt sslmode=verify-ca", "TLS", files=files))
            judge(Case(f"{MISNAMED} sslrootcert=root.crt sslmode=verify-full", WRONG_NAME, files=files))
            judge(Case(f"{NAMED} sslrootcert=stranger.crt sslmode=verify-ca", UNTRUSTED))


def test_prefer_gives_up_tls_only_where_psql_does(judge, database):
    url = f"{NAMED} sslrootcert=root.crt sslmode=prefer"
    constrained = Holder("constrained", extensions=[CA, x509.NameConstraints([x509.DNSName("test")], None)])
    large = Holder("large", extensions=[CA], key=ec.generate_private_key(ec.SECP521R1()))
    for root in (constrained, large):
        with serving(database, Holder(HOST, root)):
            judge(Case(url, UNTRUSTED, files={"root.crt": root.certificate}, psql="TLS"))
            judge(Case(url, "plain"))
