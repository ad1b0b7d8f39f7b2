"""The commands on a mock of Apicurio's API. `java.py` has Apicurio's own serializers judge that mock, and our frames."""

import subprocess

import pytest
from samples import SAMPLES

from driver import BINARY, pack, schemaduct
from envelopes import decode, encode


@pytest.mark.parametrize(("api", "id_bytes", "kind"), [("v2", 8, "global_id"), ("v3", 4, "content_id")])
def test_schemas_with_references_are_registered_listed_and_used(apicurio, tmp_path, api, id_bytes, kind):
    registry = ["--registry", apicurio.url(api)]
    for name, sample in SAMPLES.items():
        subject = f":.shop:{name}" if name == "avro" else name
        sample.register(tmp_path, subject, *registry)
        message = encode(sample.value, subject, *sample.flags, *registry)
        assert message.value.startswith(getattr(apicurio.versions[-1], kind).to_bytes(1 + id_bytes))
        assert decode(message, *registry) == sample.value
    listing = schemaduct("registry", "list", *registry).decode()
    assert all(subject in listing for subject in [":.shop:avro", ":.shop:shop.Money", "shop/money.proto", "protobuf"])


def test_a_tables_content_id_is_not_written_as_a_global_id(apicurio, tmp_path):
    content_id = apicurio.add("default", "counts", "AVRO", '"long"', []).content_id
    (tmp_path / "in").write_bytes(pack([content_id.to_bytes(5) + b"\x02"]))
    registry, table = ["--registry", apicurio.url("v2")], tmp_path / "t.parquet"
    schemaduct(
        "copy", f"{tmp_path}/in?framing=length-prefixed", table, *registry, "--registry-wire-format", "confluent"
    )
    done = subprocess.run([BINARY, "copy", table, "-", "--envelope", *registry], capture_output=True, check=False)
    assert (done.returncode, done.stdout) == (1, b"") and b"global ID 1" in done.stderr
