"""Input past a stated limit is refused by name, within a cap on memory and on the processor's time."""

import base64
import io
import json
import lzma
import os
import re
import resource
import shutil
import struct
import sys
import tarfile
import zipfile
from functools import cache

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from proofmill import InputError, mix
from services import P256, Service, configure
from support import edit_json, refusal, run
from tiny import SHAPES, tiny

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")

MIB = 1 << 20
CAPS = {resource.RLIMIT_AS: 512 * MIB, resource.RLIMIT_CPU: 20}
# The cap counts addresses, which the allocators would reserve and never use.
ONE_ARENA = {"MALLOC_ARENA_MAX": "1", "MIMALLOC_ARENA_RESERVE": "32MiB", "RAYON_NUM_THREADS": "1"}
EG = "electionguard-2.0"


def cap(process=0):
    for kind, most in CAPS.items():
        resource.prlimit(process, kind, (most, most))


def complaint(record):
    """What `verify` holds against the record, as a refusal or as a failure."""
    options = ["--json", "--allow-weak-group", "--backend", "cpu", "--threads", 1]
    done = run("verify", record, *options, env=ONE_ARENA, preexec_fn=cap)
    assert done.returncode in (1, 2), done
    return done.stderr or json.dumps(json.loads(done.stdout)["failures"])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return cache(lambda kind: tiny(kind, tmp_path_factory.mktemp(kind) / "record"))


def first(record, pattern):
    return min(record.glob(pattern))


def grow(pattern, size):
    """The file gets a hole at its end, which takes no room on the disk."""
    return lambda record: os.truncate(first(record, pattern), size)


def write(pattern, content):
    return lambda record: first(record, pattern).write_bytes(content())


def replace(pattern, old, new):
    return lambda record: (file := first(record, pattern)).write_text(file.read_text().replace(old, new, 1))


def update(pattern, **fields):
    return lambda record: edit_json(first(record, pattern), lambda document: document.update(fields))


def repeat(pattern, key, times):
    return lambda record: edit_json(first(record, pattern), lambda it: it.update({key: it[key][:1] * times}))


def many(name, count, size):
    def add(record):
        for number in range(count):
            (file := record / name.format(number)).parent.mkdir(exist_ok=True)
            file.touch()
            os.truncate(file, size)

    return add


def as_bundle(**fields):
    def change(record):
        election = base64.b64encode((record / "election.json").read_bytes()).decode()
        shutil.rmtree(record)
        record.write_text(f'{{"election":"{election}"' + "".join(f',"{k}":{it()}' for k, it in fields.items()) + "}")

    return change


def zeros(count):
    return b"[" + b"0," * count + b"0]"


def long_header(record):
    table = pa.ipc.open_file((step := record / "steps/router-1.arrow").read_bytes()).read_all()
    header = '{"shuffle":[' + '"",' * (17 * MIB) + '""]}'
    table = table.replace_schema_metadata(table.schema.metadata | {b"proofmill.mix.header": header})
    with pa.ipc.new_file(step, table.schema) as file:
        file.write_table(table)


BALLOT, XML = "encrypted_ballots/*/eballot-*.json", "protInfo.xml"
PAST_A_LIMIT = [
    (EG, "the limit for one file is 256 MiB", grow("manifest.json", 256 * MIB + 1)),
    (EG, "at most 32 MiB", grow(BALLOT, 32 * MIB + 1)),
    (EG, "limit of 1048576 values", write(BALLOT, lambda: zeros(MIB))),
    (EG, "limit of 512 bytes", update(BALLOT, ballot_id="x" * 513)),
    (EG, "100", update("election_config.json", number_of_guardians=101)),
    ("helios", "at most 32 MiB", write("ballots.jsonl", lambda: b"{" + b" " * 33 * MIB)),
    ("helios", "a line of its own", write("ballots.jsonl", lambda: b"{}\n" * MIB)),
    ("helios", "limit of 1048576 values", write("election.json", lambda: zeros(MIB))),
    ("helios", "out of range", replace("election.json", '"p": "', '"p": "' + "9" * MIB)),
    ("helios", "limit of 16777216 values", as_bundle(voters=lambda: "[" + '"",' * 16 * MIB + '""]')),
    ("helios", "a page of voters", as_bundle(voters=lambda: f'["{base64.b64encode(zeros(16 * MIB)).decode()}"]')),
    ("verificatum", "the limit is 1048576", grow(XML, MIB + 1)),
    ("verificatum", "2048 XML nodes", replace(XML, "<name>", "<a>" * 100_000)),
    ("verificatum", "document type", replace(XML, "<protocol>", '<!DOCTYPE a [<!ENTITY b "&b;&b;">]><protocol>')),
    ("verificatum", "from 1 to 32", replace(XML, "<nopart>1", "<nopart>33")),
    ("verificatum", "from 1 to 1024", write("nizkp/width", lambda: b"1025")),
    ("verificatum", "not a byte tree", write("nizkp/Ciphertexts.bt", lambda: b"\0\0\0\0\1" * MIB)),
    ("verificatum", "larger than the file", write("nizkp/Ciphertexts.bt", lambda: b"\0\xff\xff\xff\xff" * 9)),
    ("mix", "the limit is 65536", grow("cascade.json", 65537)),
    ("mix", "100", update("cascade.json", routers=4_000_000_000)),
    ("mix", "16384", update("cascade.json", message_bytes=4_000_000_000)),
    ("mix", "its header: more than the limit", long_header),
    ("everlasting", "4000000", update("everlasting.json", roll=4_000_001)),
    ("everlasting", "4096", update("everlasting.json", options=[*map(str, range(4097))])),
    ("everlasting", "limit of 1 MiB", grow("ballots/*", MIB + 1)),
    ("riposte", "cells", update("riposte.json", cells=1 << 40)),
    ("riposte", "the limit is 134217728", grow("batch-*", 128 * MIB + 1)),
    ("verdict", "64", repeat("verdict.json", "servers", 65)),
    ("verdict", "100000", repeat("verdict.json", "clients", 100_001)),
    ("verdict", "1048576", replace("verdict.json", '"bytes": 8', '"bytes": 1048577')),
    ("anonpass", "the limit is 32 MiB", grow("requests-*", 32 * MIB + 1)),
]


@pytest.mark.parametrize(("kind", "message", "change"), PAST_A_LIMIT, ids=lambda it: it if isinstance(it, str) else "")
def test_a_record_past_a_limit(kind, message, change, original, tmp_path):
    change(record := shutil.copytree(original(kind), tmp_path / "record"))
    assert message in complaint(record)


@pytest.mark.parametrize("kind", [kind for kind in SHAPES if kind not in ("belenios", "verificatum")])
def test_nesting(kind, original, tmp_path):
    record = shutil.copytree(original(kind), tmp_path / "record")
    for file in record.glob("*.json"):
        file.write_text(file.read_text().replace("{", '{"x": ' + "[" * 20_000 + "]" * 20_000 + ", ", 1))
    assert re.search("recursion limit|more than the limit|the limit is", complaint(record))


def tar(name="a.json", **pax):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        (entry := tarfile.TarInfo(name)).pax_headers = pax
        archive.addfile(entry)
    return out.getvalue()


def zip_of_a_stated_size():
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("constants.json", "{}")
    struct.pack_into("<I", out.getbuffer(), out.getvalue().index(b"PK\1\2") + 24, 4_000_000_000)
    return out.getvalue()


def xz_with_a_window_of_1_gib():
    packed = bytearray(lzma.compress(tar(), preset=0))
    packed[16] = 36
    struct.pack_into("<I", packed, 20, zipfile.crc32(packed[12:20]))
    return packed


def parquet(rows=1, content=b"{}", **options):
    path = pa.field("path", pa.string(), False, {"proofmill.record": "1"})
    schema = pa.schema([path, ("content", pa.binary()), ("item", pa.bool_())])
    contents = pa.DictionaryArray.from_arrays([0] * rows, [content])
    table = pa.table([["constants.json"] * rows, contents, pa.nulls(rows, pa.bool_())], schema.names)
    with pq.ParquetWriter(out := io.BytesIO(), table.schema, store_schema=False, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"ARROW:schema": base64.b64encode(schema.serialize())})
    return out.getvalue()


def parquet_that_overstates(place):
    """The first page's header, in which the number at this place becomes 2^31 − 1."""
    content = parquet(compression="snappy")
    return content[:place] + b"\xfe\xff\xff\xff\x0f" + content[place + 1 :]


def deep_parquet():
    """A footer whose schema has 2^17 levels."""
    schema = b"\x19\xfc\x80\x80\x08" + b"\x35\0\x18\1a\x15\2\0" * ((1 << 17) - 1) + b"\x15\2\x25\0\x18\1a\0"
    footer = b"\x15\2" + schema + b"\x16\0\x19\x0c\0"
    return b"PAR1" + footer + struct.pack("<I", len(footer)) + b"PAR1"


CONTAINERS = [
    ("more than 128 structs and lists", deep_parquet),
    ("expands absurdly", lambda: parquet_that_overstates(7)),
    ("expands absurdly", lambda: parquet_that_overstates(12)),
    ("repeated path", lambda: parquet(rows=2000, content=bytes(MIB))),
    ("delta-encoded", lambda: parquet(use_dictionary=["content"], column_encoding={"path": "DELTA_BYTE_ARRAY"})),
    ("more than 4096 bytes", lambda: tar("a/" * 2049)),
    ("headers take more than 1 MiB", lambda: tar(comment="x" * MIB)),
    ("expands absurdly", zip_of_a_stated_size),
    ("window of more than 256 MiB", xz_with_a_window_of_1_gib),
    ("window of more than 256 MiB", lambda: b"\x28\xb5\x2f\xfd\0" + bytes([20 << 3]) + bytes(99)),
    ("incomplete copy", lambda: tar("constants.json", size=str(1 << 60))),
]


@pytest.mark.parametrize(("message", "content"), CONTAINERS, ids=lambda it: it if isinstance(it, str) else "")
def test_a_container_past_a_limit(message, content, tmp_path):
    (record := tmp_path / "record").write_bytes(content())
    assert message in complaint(record)


def arrow_that_overstates(part):
    table = pa.table({"message": pa.array(["yes", "no"]).dictionary_encode()})
    with pa.ipc.new_file(out := io.BytesIO(), table.schema) as file:
        file.write_table(table)
    content = out.getvalue()
    # After the schema come the dictionary and the batch. The footer has the offset of each, and 16 bytes on its size.
    _, dictionary, batch, _ = (match.start() for match in re.finditer(b"\xff" * 4 + b"(?!\xff)", content))
    sizes = {"dictionary": dictionary, "batch": batch}
    place = content.rindex(struct.pack("<Q", sizes[part])) + 16 if part in sizes else len(content) - 10
    return content[:place] + struct.pack("<I", 200 * MIB if part == "footer" else 2000 * MIB) + content[place + 4 :]


@pytest.mark.parametrize(
    ("name", "message", "content"),
    [
        ("a.arrow", "its footer lies outside it", lambda: arrow_that_overstates("footer")),
        ("a.arrow", "lie outside it", lambda: arrow_that_overstates("dictionary")),
        ("a.arrow", "lie outside it", lambda: arrow_that_overstates("batch")),
        ("a.parquet", "more than 128 structs and lists", deep_parquet),
    ],
)
def test_messages_that_overstate_a_size(name, message, content, tmp_path):
    mix.init(cascade := tmp_path / "cascade", routers=1)
    mix.keys(cascade, tmp_path / "router", router=1)
    mix.keys(cascade, tmp_path / "receiver", receiver=1)
    (tmp_path / name).write_bytes(content())
    options = ["--backend", "cpu", "--threads", 1]
    assert message in refusal("mix", "encrypt", cascade, tmp_path / name, *options, env=ONE_ARENA, preexec_fn=cap)


def test_the_service_bounds_work_and_nesting(tmp_path):
    def define(name, scalars, equations):
        relation = {"elements": [], "constants": [], "scalars": scalars, "equations": equations}
        service.client.act("p256/define", {"name": name, "columns": ["x"], "relation": relation})

    with Service(configure(tmp_path, {"p256": P256}), "--backend", "cpu", "--threads", 1, env=ONE_ARENA) as service:
        cap(service.process.pid)
        # A scalar, an equation, a coefficient and its factors are 4,096 steps.
        define("long", [{"column": 0}], [{"zero": [["01", [0] * 4093]]}])
        assert service.ask("p256", "long", x=[b"\0"] * 1024)["accepted"] == [True] * 1024
        with pytest.raises(InputError, match="at most 4194304 steps of work, and each of these 1025 rows takes 4096"):
            service.ask("p256", "long", x=[b"\0"] * 1025)
        define("hash", [{"digest": ["sha256", [{"column": [0, None]}] * 3000]}], [{"zero": []}])
        assert service.ask("p256", "hash", x=[b"short"])["accepted"] == [True]
        with pytest.raises(InputError, match="steps of work"):
            service.ask("p256", "hash", x=[bytes(2 * MIB)])
        with pytest.raises(InputError, match="recursion limit"):
            service.client.act("p256/define", json.loads('{"a":' * 200 + "0" + "}" * 200))
        with pytest.raises(InputError, match="limit of 2097152 values"):
            service.client.act("p256/define", {"a": [0] * 2 * MIB})
