"""Generated records of Anon-Pass, on every back end and in every container."""

import json
import shutil

import pyarrow as pa
import pytest

import proofmill
from support import blamed, copy, edit_json, refusal, report_of, run, shards_run, substance

FIRST = "requests-000000-epoch-0.arrows"


@pytest.fixture(scope="module")
def epoch(tmp_path_factory):
    """Twelve logins, of which two are bad, and the report on them."""
    record = tmp_path_factory.mktemp("epoch") / "record"
    faulty = run("generate", "anonpass", record, "--count", 12, "--faults", 2, "--forge", "signature").stdout.split()
    report = report_of(record)
    assert (report.verdict, blamed(report), len(faulty)) == ("invalid", faulty, 2)
    assert {failure.check for failure in report.failures} == {"signature"}
    return record, report


@pytest.mark.parametrize("options", [{"exact": True}, {"backend": "portable"}, {"threads": 1}])
def test_the_report_does_not_depend_on_the_method(epoch, options):
    assert substance(proofmill.verify(epoch[0], **options)) == substance(epoch[1])


@pytest.mark.parametrize("name", ["table.arrow", "table.parquet"])
def test_a_converted_record_gets_the_same_report(epoch, tmp_path, name):
    assert proofmill.convert(epoch[0], tmp_path / name).format == "anonpass"
    assert substance(proofmill.verify(tmp_path / name), "digest") == substance(epoch[1], "digest")


def test_a_checkpoint_and_a_table_of_verdicts(epoch, tmp_path):
    proofmill.verify(epoch[0], checkpoint=tmp_path / "kept")
    again = proofmill.verify(epoch[0], checkpoint=tmp_path / "kept", verdicts=tmp_path / "verdicts.arrow")
    assert (substance(again), shards_run(again), again.shards_reused) == (substance(epoch[1]), 0, 1)
    rows = pa.ipc.open_file(tmp_path / "verdicts.arrow").read_all().to_pylist()
    assert ([row["item"] for row in rows if row["verdict"] != "valid"], len(rows)) == (blamed(again), 12)


def test_a_seed_fixes_the_record(tmp_path):
    for name in "a.zip", "b.zip":
        assert proofmill.generate("anonpass", tmp_path / name, count=3, seed=1) == []
    assert (tmp_path / "a.zip").read_bytes() == (tmp_path / "b.zip").read_bytes()
    assert proofmill.verify(tmp_path / "a.zip").verdict == "valid"


def test_on_the_stand_in_driver(standin, tmp_path):
    faulty = proofmill.generate("anonpass", record := tmp_path / "record", count=3, faults=1)
    report = report_of(record, "--backend", "cuda", env=standin)
    assert (report.backend, blamed(report), report.warnings) == ("cuda", faulty, [])
    dead = standin | {"STANDIN_SABOTAGE": "identity", "STANDIN_SABOTAGE_AFTER": "1"}
    assert "gpu 0" in refusal("verify", record, "--backend", "cuda", env=dead)


def _rewrite(path, change):
    table = change(pa.ipc.open_stream(path.read_bytes()).read_all())
    with pa.ipc.new_stream(str(path), table.schema) as stream:
        stream.write_table(table, max_chunksize=5)


def _long_schema(record):
    schema = pa.schema([("x" * 300_000, pa.binary())])
    pa.ipc.new_stream(str(record / FIRST), schema).close()


def _no_schema(record):
    # A message with its version and no header.
    empty = bytes.fromhex("ffffffff18000000 0c000000 060008000600 0000 08000000 0000 0400 00000000")
    (record / FIRST).write_bytes(empty + (record / FIRST).read_bytes())


def _manifest(**changes):
    return lambda record: edit_json(record / "anonpass.json", lambda manifest: manifest.update(changes))


def _earlier_epoch(record):
    shutil.copy(record / FIRST, record / "requests-000000-epoch-1.arrows")
    (record / FIRST).rename(record / "requests-000001-epoch-0.arrows")
    _manifest(files=2, requests=24)(record)


def _two_before_their_turn(record):
    shutil.copy(record / FIRST, record / "requests-000001-epoch-1.arrows")
    (record / FIRST).rename(record / "requests-000001-epoch-0.arrows")
    _manifest(files=2, requests=24)(record)


DAMAGE = {
    "has its number, or": _two_before_their_turn,
    "incomplete copy: the file is missing": lambda record: (record / FIRST).unlink(),
    "counts 12 requests, and the files have 11": lambda record: _rewrite(record / FIRST, lambda table: table[1:]),
    "another file has its number": lambda record: shutil.copy(record / FIRST, record / FIRST.replace("h-0", "h-1")),
    "counts fewer files": _manifest(files=0),
    "the file before it is of epoch 1": _earlier_epoch,
    "columns must be": lambda record: _rewrite(record / FIRST, lambda table: table.drop_columns("bind")),
    "at most 65536 rows": lambda record: _rewrite(
        record / FIRST, lambda t: pa.table(dict.fromkeys(t.column_names[1:], [b""] * 65537) | {"sender": [""] * 65537})
    ),
    FIRST: lambda record: (record / FIRST).write_bytes((record / FIRST).read_bytes()[:-100]),
    "Apparent size too large": _long_schema,
    "does not start with a schema": _no_schema,
    "has version 2": _manifest(version=2),
    "a service's name has from 1": _manifest(service=""),
    "368 bytes": _manifest(key="00"),
    "second record": lambda record: shutil.copytree(record, record / "inner"),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_record_gets_no_verdict(epoch, tmp_path, message):
    DAMAGE[message](record := copy(epoch[0], tmp_path))
    with pytest.raises(proofmill.InputError, match=message):
        proofmill.verify(record)


def test_another_program_may_write_the_files(epoch, tmp_path):
    record = copy(epoch[0], tmp_path)
    _rewrite(record / FIRST, lambda table: table.select(["bind", "message", "sender"]))
    manifest = record / "anonpass.json"
    manifest.write_bytes(b"\xef\xbb\xbf" + manifest.read_bytes().replace(b"\n", b"\r\n").strip())
    assert substance(proofmill.verify(record), "digest") == substance(epoch[1], "digest")


def test_bench_checks_its_figures():
    results = json.loads(run("bench", "anonpass", "--count", 9, "--runs", 1, "--json").stdout)
    assert results["right"]
    assert results["cases"]["anonpass"][0]["times_the_peer"] == pytest.approx(1)
