import subprocess

import pytest

from postgres.database import Postgres

# The user `holder` logs in with a certificate.
LOGINS = "local all all trust\nhostssl all holder 127.0.0.1/32 cert\nhost all all 127.0.0.1/32 scram-sha-256\n"


@pytest.fixture(scope="session")
def pems(tmp_path_factory):
    """A folder with NAME.crt and NAME.key for the server, a client and a stranger, each signed by itself."""
    folder = tmp_path_factory.mktemp("pems")
    for owner in ("server", "holder", "stranger"):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{owner}.key"]
        names = ["-subj", f"/CN={owner}", "-addext", "subjectAltName=IP:127.0.0.1"]
        command = ["openssl", "req", "-x509", *key, *names, "-out", f"{owner}.crt"]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return folder


@pytest.fixture(scope="session")
def database(pems):
    files = {name: (pems / name).read_text() for name in ("server.crt", "server.key", "holder.crt")}
    server = Postgres({"ssl": "on", "ssl_ca_file": "holder.crt"}, {**files, "pg_hba.conf": LOGINS})
    yield server
    server.remove()
