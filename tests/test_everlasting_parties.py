"""Registering, preparing, casting, collecting and generating, held against the independent forge."""

import json
import shutil
import subprocess
import sys

import pytest

import proofmill
from forge import everlasting as forge
from proofmill import everlasting
from support import ROOT, blamed, refusal, report_of, run

WEAK = "everlasting-1024"
FIXTURE = ROOT / "tests/fixtures/everlasting-version-1"


def as_the_forge_reads(board):
    manifest = json.loads((board / "everlasting.json").read_text())
    election = forge.Election(1, int(manifest["group"][-4:]))
    election.manifest = manifest
    election.enrol(forge.decode((board / "roll/000.bin").read_bytes(), election.level.width["Gq"]))
    return election


def test_the_example_runs(tmp_path):
    example = [sys.executable, ROOT / "docs/examples/everlasting.py", tmp_path]
    output = subprocess.run(example, check=True, capture_output=True, text=True).stdout
    assert "valid {'no': 1, 'yes': 2}" in output


@pytest.mark.parametrize("voters", [1, 2, 7, 8, 9, 64, 300])
def test_the_forge_accepts_an_honest_ballot(tmp_path, voters):
    private, board = tmp_path / "credential", tmp_path / "board"
    roll = [forge.encode([u], 128) for u in forge.Election(voters).roll[1:]]
    roll.insert(voters // 2, everlasting.register(private, group=WEAK))
    digest = everlasting.prepare(board, roll, election="e", options=["a", "b"], group=WEAK)
    election, theirs = everlasting.Election(board), as_the_forge_reads(board)
    assert digest == election.hash == theirs.hash.hex()
    assert forge.encode(theirs.coefficients, 128) == (board / "coefficients/000.bin").read_bytes()
    files = [election.cast(private, "b") for _ in range(2)]
    first, second = map(theirs.level.parse, files)
    assert theirs.accepts(first)
    # Nothing but the vote and the election credential is the same twice, and no blinding value is short.
    assert {field for field in first if set(first[field]) & set(second[field])} == {"choice", "u_hat"}
    assert all(r.bit_length() > 950 for field, kind in forge.FIELDS.items() if kind == "Zp" for r in first[field])
    assert everlasting.collect(board, tmp_path / "closed.arrow", files, close=True) == [forge.name(0), forge.name(1)]
    report = proofmill.verify(tmp_path / "closed.arrow", allow_weak_group=True)
    assert (report.verdict, report.result, report.warnings) == ("valid", {"votes": {"a": 0, "b": 1}}, [])
    assert private.stat().st_mode & 0o777 == 0o600


def test_one_credential_serves_two_elections_without_a_link(tmp_path):
    private, ballots = tmp_path / "credential", []
    roll, key = (
        [everlasting.register(private, group=WEAK, elections=2)],
        everlasting.make_key(tmp_path / "key", group=WEAK),
    )
    for index in 1, 2:
        board = tmp_path / str(index)
        everlasting.prepare(board, roll, election="e", options=["a"], group=WEAK, key=key, elections=2, index=index)
        theirs = as_the_forge_reads(board)
        ballots.append(theirs.level.parse(file := everlasting.Election(board).cast(private, "a")))
        beta = forge.decode(private.read_bytes()[-60:], 20)[index]
        assert theirs.accepts(ballots[-1])
        assert ballots[-1]["u_hat"] == [pow(theirs.base, beta, theirs.level.p)]
    everlasting.collect(board, tmp_path / "closed", [file], close=True)
    assert proofmill.verify(tmp_path / "closed", allow_weak_group=True).verdict == "incomplete"
    everlasting.collect(tmp_path / "closed", tmp_path / "opened.zip", key=tmp_path / "key")
    assert proofmill.verify(tmp_path / "opened.zip", allow_weak_group=True).result == {"votes": {"a": 1}}


def test_mistakes_are_refused_by_name_and_leave_nothing(tmp_path):
    roll = [everlasting.register(tmp_path / voter, group=WEAK) for voter in ("ann", "bob", "eve")]
    key = everlasting.make_key(tmp_path / "key", group=WEAK)
    everlasting.make_key(tmp_path / "other", group=WEAK)
    board, closed, out = tmp_path / "board.arrow", tmp_path / "closed.arrow", tmp_path / "out.arrow"

    def prepare(out=out, roll=roll[:2], **changes):
        everlasting.prepare(out, roll, **{"election": "e", "options": ["a"], "group": WEAK, "key": key} | changes)

    prepare(board)
    election = everlasting.Election(board)
    everlasting.collect(board, closed, close=True)
    before = set(tmp_path.iterdir())
    for message, mistake in {
        "not on this election's roll": lambda: election.cast(tmp_path / "eve", "a"),
        "one of the election's options": lambda: election.cast(tmp_path / "ann", "b"),
        "is not a credential of everlasting-1024": lambda: election.cast(tmp_path / "key", "a"),
        "already exists": lambda: everlasting.register(tmp_path / "ann", group=WEAK),
        "from 1 to 8 elections": lambda: everlasting.register(out, elections=9),
        "entry 2 of the roll repeats entry 0": lambda: prepare(roll=[*roll[:2], roll[0]]),
        "entry 1 of the roll is not a credential": lambda: prepare(roll=[roll[0], bytes(127) + b"\2"]),
        "entry 1 of the roll is not as long": lambda: prepare(roll=[roll[0], b"\2"]),
        "has 384 bytes": lambda: prepare(group="everlasting-3072", key=None),
        "from 1 to 4000000": lambda: prepare(roll=[]),
        "need the index": lambda: prepare(elections=2),
        "outside Gq": lambda: prepare(key=bytes(127) + b"\2"),
        "takes no more ballots": lambda: everlasting.collect(closed, out, [b""]),
        "only with the closing": lambda: everlasting.collect(board, out, key=tmp_path / "key"),
        "not this election's private key": lambda: everlasting.collect(closed, out, key=tmp_path / "other"),
    }.items():
        with pytest.raises(proofmill.ProofmillError, match=message):
            mistake()
    assert set(tmp_path.iterdir()) == before
    everlasting.collect(
        board, out, [bytes(1 << 21), election.cast(tmp_path / "ann", "a")], close=True, key=tmp_path / "key"
    )
    report = proofmill.verify(out, allow_weak_group=True)
    assert (blamed(report), report.result) == ([forge.name(0)], {"votes": {"a": 1}})


def test_generated_boards_mix_honest_ballots_in_and_name_their_faults(tmp_path):
    arguments = ["--count", 20, "--roll", 12, "--group", WEAK, "--faults", 4, "--seed", 3, "--encrypted"]
    faulty = run("generate", "everlasting", tmp_path / "a.parquet", *arguments).stdout.split()
    report = report_of(tmp_path / "a.parquet", "--allow-weak-group")
    assert (blamed(report), len(faulty), report.counts["rejected"]) == (faulty, 4, 4)
    assert report.counts["overruled"] > 0
    run("generate", "everlasting", tmp_path / "b.parquet", *arguments, "--threads", 1)
    assert (tmp_path / "a.parquet").read_bytes() == (tmp_path / "b.parquet").read_bytes()
    assert "has no group" in refusal("generate", "everlasting", tmp_path / "c", "--count", 1, "--group", "p256")

    proofmill.generate("everlasting", tmp_path / "plain", count=11, group=WEAK)
    report, theirs = proofmill.verify(tmp_path / "plain", allow_weak_group=True), as_the_forge_reads(tmp_path / "plain")
    assert report
    assert report.warnings[0].startswith("Unblinded ballots: 3.")
    assert all(theirs.accepts(theirs.level.parse(file.read_bytes())) for file in tmp_path.glob("plain/ballots/*"))


def test_a_roll_in_several_files(tmp_path):
    board, private = tmp_path / "board", tmp_path / "credential"
    proofmill.generate("everlasting", board, count=1, roll=1 << 16, group=WEAK, credential=str(private))
    assert [len(list(board.glob(f"{folder}/*"))) for folder in ("roll", "coefficients")] == [1, 2]
    everlasting.collect(
        board, tmp_path / "new.tar", [everlasting.Election(board).cast(private, "option-2")], keep=False
    )
    report = proofmill.verify(tmp_path / "new.tar", allow_weak_group=True)
    assert (report.verdict, report.counts["counted"]) == ("incomplete", 1)


def test_files_of_version_1_still_open(tmp_path):
    board, private = FIXTURE.with_suffix(".arrow"), shutil.copy(FIXTURE.with_suffix(".credential"), tmp_path)
    assert proofmill.verify(board, allow_weak_group=True).counts["counted"] == 1
    ballots = [everlasting.Election(board).cast(private, "yes"), FIXTURE.with_suffix(".ballot").read_bytes()]
    everlasting.collect(board, tmp_path / "new", ballots, keep=False, close=True, key=FIXTURE.with_suffix(".key"))
    report = proofmill.verify(tmp_path / "new", allow_weak_group=True)
    assert (report.verdict, report.result) == ("valid", {"votes": {"yes": 0, "no": 1}})


def test_the_bench_case_sets_the_paper_beside_ours(tmp_path):
    results = json.loads(
        run("bench", "everlasting", "--count", 1, "--runs", 1, "--threads", 1, "--json", "--plots", tmp_path).stdout
    )
    assert results["right"]
    rows = [row for row in results["cases"]["everlasting"] if row["what"] == "cast"]
    assert [(row["roll"], row["paper_cast_s"]) for row in rows] == [(10, None), (100, None), (1000, 1.6)]
    assert all(row["right"] and row["cast_s"] > 0 for row in rows)
    assert "<svg" in (tmp_path / "everlasting.svg").read_text()
