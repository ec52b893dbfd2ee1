"""Recorded epochs: `generate` plants each attack, and `verify` names it."""

import json
import shutil

import pytest

import proofmill
from proofmill import InputError
from support import copy, edit_json, report_of, run, substance

CUT, REPLAY = "the write has", "the write is a replay"
TREES = "the trees differ in their public part, or in more than one leaf"
ATTACKS = {
    "square-root": {
        "two rows": "the keys do not differ in exactly one row",
        "two columns": "the expansions do not differ in exactly one column",
        "equal bits": "the expansions do not differ in exactly one column",
        "a different v": "the servers have different values of v",
        "a guessed row": "a server's lists are not those that the client vouches for",
        "a short key": CUT,
        "a replay": REPLAY,
    },
    "tree": {"a wrong correction": TREES, "a different out": TREES, "a short key": CUT, "a replay": REPLAY},
    "curve": {
        "v plus a multiple of Q": "the proof fails: more than one column is written",
        "a bit of two": "the proof fails: the bits do not sum to 1",
        "bits in two rows": "the proof fails: more than one row is written",
        "seeds in two rows": "the proof fails: more than one row is written",
        "two columns": "the proof fails: more than one column is written",
        "another seed": "the proof fails: v is not made from the committed seed",
        "a wrong opening": "the server's key does not open its commitments",
        "a short key": CUT,
        "a replay": REPLAY,
    },
}


@pytest.mark.parametrize("scheme", ATTACKS)
def test_each_attack_is_named_and_the_honest_messages_arrive(scheme, tmp_path):
    attacks, record = ATTACKS[scheme], tmp_path / "record"
    count, cells = len(attacks) + 2, 100 if scheme == "curve" else 3000
    faulty = proofmill.generate("riposte", record, count=count, faults=len(attacks), cells=cells, scheme=scheme, seed=2)
    report = proofmill.verify(record)
    reasons = {failure.item: failure.reason for failure in report.failures}
    assert (report.verdict, len(report.failures)) == ("invalid", len(attacks))
    for name, (attack, reason) in zip(faulty, attacks.items(), strict=True):
        assert reasons[name].startswith(reason), attack
    # The write that was replayed counts once.
    honest = {f"post {n}" for n in range(1, count + 1) if f"client-{n}" not in faulty[:-1]}
    assert sorted(report.result["messages"]) == sorted(honest)
    assert substance(proofmill.verify(record, exact=True, backend="portable", threads=1)) == substance(report)


@pytest.fixture(scope="module")
def epoch(tmp_path_factory):
    record = tmp_path_factory.mktemp("riposte") / "record"
    assert run("generate", "riposte", record, "--count", 5, "--cells", 500, "--seed", 1).returncode == 0
    return record, proofmill.verify(record)


def test_every_container_and_a_checkpoint_give_one_report(epoch, tmp_path):
    record, report = epoch
    assert (report.verdict, report.counts["messages"]) == ("valid", 5)
    proofmill.generate("riposte", tmp_path / "again.tar.zst", count=5, cells=500, seed=1)
    proofmill.convert(record, tmp_path / "record.parquet")
    zipped = shutil.make_archive(tmp_path / "record", "zip", record.parent, "record")
    for form in tmp_path / "again.tar.zst", tmp_path / "record.parquet", zipped:
        assert substance(proofmill.verify(form), "digest") == substance(report, "digest")
    first, second = (proofmill.verify(record, checkpoint=tmp_path / "kept") for _ in range(2))
    assert substance(second) == substance(report)
    assert (first.shards_reused, second.devices) == (0, [])


def test_an_epoch_of_several_batches(tmp_path):
    faulty = proofmill.generate("riposte", record := tmp_path / "r", count=4000, faults=3, cells=4, cell_bytes=4096)
    assert any(record.glob("batch-000002-*"))
    report = proofmill.verify(record)
    assert sorted(failure.item for failure in report.failures) == sorted(faulty)
    assert (report.counts["accepted"], report.counts["collisions"], report.result) == (3997, 3, {"messages": []})
    for file in record.glob("batch-000001-*"):
        file.unlink()
    with pytest.raises(InputError, match="an earlier batch is missing"):
        proofmill.verify(record)


def test_a_published_table_must_be_the_sum_of_the_writes(epoch, tmp_path):
    record = copy(epoch[0], tmp_path)
    table = record / "published-1.table"
    content = table.read_bytes()
    table.write_bytes(content[:5000] + bytes([content[5000] ^ 1]) + content[5001:])
    assert [(failure.check, failure.item) for failure in proofmill.verify(record).failures] == [("table", "server 1")]
    table.write_bytes(content[:-1])
    with pytest.raises(InputError, match="incomplete copy"):
        proofmill.verify(record)
    table.unlink()
    with pytest.raises(InputError, match="the file is missing"):
        proofmill.verify(record)
    (record / "published-0.table").unlink()
    assert proofmill.verify(record).verdict == "incomplete"
    edit_json(record / "riposte.json", lambda epoch: epoch.update(cells=1 << 25))
    with pytest.raises(InputError, match="4 GiB together"):
        proofmill.verify(record)
    edit_json(record / "riposte.json", lambda epoch: epoch.update(version=2))
    with pytest.raises(InputError, match="version 2"):
        proofmill.verify(record)


def test_an_epoch_needs_its_minimum_of_writes(tmp_path):
    proofmill.generate("riposte", record := tmp_path / "record", count=1, faults=1, cells=16)
    assert [failure.check for failure in proofmill.verify(record).failures] == ["write", "minimum"]


@pytest.mark.parametrize("scheme", ATTACKS)
def test_cuda_gives_the_same_report(scheme, standin, tmp_path):
    shape = {"cells": 4, "servers": 2} if scheme == "curve" else {"cells": 40}
    proofmill.generate("riposte", record := tmp_path / "record", count=2, faults=1, scheme=scheme, **shape)
    report = report_of(record, "--backend", "cuda", env=standin)
    assert (substance(report), report.backend) == (substance(proofmill.verify(record)), "cuda")


def test_bench_checks_its_figures():
    rows = json.loads(run("bench", "riposte", "--count", 4, "--runs", 2, "--json").stdout)["cases"]["riposte"]
    assert [(row["scheme"], row["right"]) for row in rows] == [
        (s, True) for s in ("square-root", "tree", "tree", "curve")
    ]
