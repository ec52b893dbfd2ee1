"""Belenios archives: published, forged and generated; whole, growing and cut."""

import gzip
import hashlib
import json
import os
import re
import shutil
import subprocess
from collections import Counter

import pyarrow.parquet as pq
import pytest

import proofmill
from forge.belenios import Election, member, members
from support import ROOT, Page, blamed, refusal, report_of, run, substance

FIXTURE = ROOT / "tests/fixtures/belenios-3.0.bel.xz"
RESULT = [[1, 3], [0, 1, 3], [[3, 3], [1, 1]]]
RANKINGS = ["1423", "3241", "4231", "2431", "1423", "4213", "1243", "1342", "1342", "1324"]
TOOL = shutil.which(os.environ.get("BELENIOS_TOOL", "belenios-tool"))


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    election = Election()
    return election, election.write(tmp_path_factory.mktemp("belenios") / "a.bel")


def test_published_archives(records):
    rows = re.findall(
        r"^\| `(\S+\.bel)` \|.*\| (\d+) / (\d+) \|.*\| \**(\w+)(?:; `(.*)`)?",
        (records / "belenios/README.md").read_text(),
        re.M,
    )
    assert len(rows) == len(list(records.glob("belenios/*.bel"))) > 0
    for name, cast, counted, verdict, result in rows:
        report = proofmill.verify(records / "belenios" / name)
        assert (report.verdict, report.result) == (verdict, json.loads(result or "null")), name
        assert (report.counts["ballots"], report.counts["counted"]) == (int(cast), int(counted))
    election = proofmill.verify(records / "belenios/v3-ed25519-basic.bel").election
    assert "fingerprint j46DS6oTsDuKXVIW2/GdYYqM7BQe5yIWFBQVtIwNm/A" in election
    assert "last event de9ea6be90b8c90598511dc4e1630f48aab89e6ee66dad03a910b5d801b9fbff" in election
    assert "Belenios version 0" in refusal("verify", records / "belenios/v0-four-questions")


def test_an_archive_made_by_belenios_tool():
    report = proofmill.verify(FIXTURE)
    assert (report.verdict, report.result) == ("valid", [[list(map(int, row)) for row in RANKINGS], [0, 4]])


def test_the_summary_has_the_identity_and_the_names(honest):
    election, record = honest
    done = run("verify", record)
    assert done.returncode == 0
    for expected in election.fingerprint, members(record)[-1][0][:64], "3  Bo", "1  Right / Ro", "0  (blank)":
        assert expected in done.stdout


def test_shuffled_questions_are_shown_beside_counted_ones(tmp_path):
    shuffled, counted = proofmill.verify(FIXTURE).tally
    assert dict(shuffled.counts) == Counter(str(list(map(int, row))) for row in RANKINGS)
    assert (len(shuffled.columns), counted.columns, [count for _, count in counted.counts]) == (4, None, [0, 4])
    summary, page = run("verify", FIXTURE, "--html", tmp_path / "page.html").stdout, Page(tmp_path / "page.html").text
    for question in shuffled, counted:
        for text in question.name, *(question.columns or ()):
            assert (text in summary, text in page) == (True, True)
        for answer, count in question.counts:
            assert (f"{count}  {answer}" in summary, f"{answer} {count}" in page) == (True, True)


def test_names_come_from_the_fields_that_are_checked(tmp_path):
    def disguise(election):
        first, second, lists = election["questions"]
        first = first | {"value": {"answers": ["Bo", "Ada"], "question": "Mayor"}}
        return election | {"questions": [first, second, lists | {"value": lists["value"] | {"blank": True}}]}

    done = run("verify", Election({"election/json": disguise}).write(tmp_path / "a.bel"))
    assert ("3  Bo" in done.stdout, "1  Right / Ro" in done.stdout, done.stdout.count("(blank)")) == (True, True, 1)


def test_a_revote_after_a_checkpoint_replaces_the_old_ballot(honest, tmp_path):
    election, record = honest
    options = {"checkpoint": tmp_path / "kept", "shard_bytes": 1, "verdicts": tmp_path / "verdicts.parquet"}

    def states():
        rows = {
            row["tracker"]: (row["state"], row["verdict"]) for row in pq.read_table(options["verdicts"]).to_pylist()
        }
        return [rows.get(tracker) for tracker in election.trackers.values()]

    early = proofmill.verify(Election({"events": lambda it: it[:3]}).write(tmp_path / "early.bel"), **options)
    assert (early.verdict, states()) == ("incomplete", [("counted", "valid"), ("counted", "valid"), None])
    late = proofmill.verify(record, **options)
    # The keys, three credentials and two ballots.
    assert (late.verdict, late.result, late.shards_reused) == ("valid", RESULT, 6)
    assert states() == [("replaced", "valid"), ("counted", "valid"), ("counted", "valid")]
    stale = proofmill.verify(Election({"third/counted": False}).write(tmp_path / "stale.bel"), **options)
    assert {failure.check for failure in stale.failures} == {"tally.product"}


def test_a_cut_archive_is_never_accused(honest, tmp_path):
    whole, cut, end = honest[1].read_bytes(), tmp_path / "cut.bel", 0
    for index, entry in enumerate(members(honest[1])[:-1]):
        start, end = end, end + len(member(*entry))
        for size in start + 100, start + 512 + len(entry[1]) // 2:
            cut.write_bytes(whole[:size])
            if index < 8 or index > 20:
                with pytest.raises(proofmill.InputError, match="incomplete copy"):
                    proofmill.verify(cut)
        if index % 4 == 1:
            cut.write_bytes(whole[:size].ljust(len(whole), b"\0"))
            with pytest.raises(proofmill.InputError, match="incomplete copy"):
                proofmill.verify(cut)
        cut.write_bytes(whole[:end])
        if index < 5:
            with pytest.raises(proofmill.InputError, match="incomplete copy"):
                proofmill.verify(cut)
        else:
            report = proofmill.verify(cut)
            assert (report.verdict, report.result) == ("incomplete", None)
            assert "in progress" in report.warnings[-1]


@pytest.mark.parametrize(
    ("cheats", "message"),
    [
        ({"header": b'{"version":2}'}, "Belenios 4.0"),
        ({"setup/event": lambda it: it | {"type": ["Setup"]}}, "Belenios 4.0"),
        ({"election/json": lambda it: it | {"version": 2}}, "Belenios 4.0"),
        ({"election/json": lambda it: it | {"version": 0}}, "Belenios version 0"),
        ({"election/json": lambda it: it | {"group": "P-256"}}, 'group "P-256" is not supported'),
        ({"election/text": lambda it: it.replace('"max":1', '"max":4000000000')}, "at most 4096"),
        ({"trustees/json": lambda it: it * 26}, "at most 100"),
    ],
)
def test_refusals_name_their_cause(cheats, message, tmp_path):
    with pytest.raises(proofmill.InputError, match=message):
        proofmill.verify(Election(cheats).write(tmp_path / "a.bel"))


def test_an_archive_must_be_given_as_it_is(honest, tmp_path):
    with pytest.raises(proofmill.InputError, match="give that file itself"):
        proofmill.verify(honest[1].parent)
    for name, content in members(honest[1]):
        (tmp_path / name).write_bytes(content)
    with pytest.raises(proofmill.InputError, match=r"give the \.bel file itself"):
        proofmill.verify(tmp_path)


def test_no_shuffle_is_a_warning(tmp_path):
    report = proofmill.verify(Election({"shuffled": True, "shufflers": ()}).write(tmp_path / "a.bel"))
    assert (report.verdict, report.result[3]) == ("valid", [[2, 1], [3, 3]])
    assert "No trustee shuffled" in report.warnings[0]


def test_tables_and_compression_keep_the_report(tmp_path):
    record = Election({"events": lambda it: [*it[:4], "first'", *it[4:]]}).write(tmp_path / "a.bel")
    (tmp_path / "a.gz").write_bytes(gzip.compress(record.read_bytes(), 1))
    proofmill.convert(record, tmp_path / "a.arrow")
    proofmill.convert(tmp_path / "a.arrow", tmp_path / "a.parquet")
    report = substance(proofmill.verify(record), "digest")
    assert "ballot.replay" in [failure["check"] for failure in report["failures"]]
    for name in "a.gz", "a.arrow", "a.parquet":
        assert substance(proofmill.verify(tmp_path / name), "digest") == report


def test_a_large_archive_is_hashed_ahead_of_its_use(honest, tmp_path):
    filler = bytes(range(256)) * (17 << 12)
    entries = members(honest[1])
    entries.insert(8, (hashlib.sha256(filler).hexdigest() + ".data.json", filler))
    (record := tmp_path / "a.bel").write_bytes(content := b"".join(member(*entry) for entry in entries))
    report = proofmill.verify(record)
    assert (report.verdict, report.digest) == ("valid", hashlib.sha256(content).hexdigest())
    assert "no event refers to: 1" in report.warnings[0]


@pytest.mark.parametrize(("group", "count"), [("ed25519", 600), ("belenios-2048", 12), ("rfc3526-2048", 3)])
def test_generated_archives(group, count, tmp_path):
    # On the curve, the replaced ballots fill several sheets of the tally.
    shape = {"group": group, "count": count, "revotes": count - 2, "options": 9 if count > 100 else 2, "seed": 1}
    faulty = proofmill.generate("belenios", tmp_path / "a.bel", faults=2, **shape)
    report = proofmill.verify(tmp_path / "a.bel")
    assert (len(faulty), blamed(report), len(report.failures)) == (2, faulty, 2)
    assert [check.id for check in report.checks if check.status == "not_checked"] == []
    assert (report.counts["ballots"], sum(report.result[0])) == (count, 2)


@pytest.mark.skipif(not TOOL, reason="belenios-tool is not installed, and BELENIOS_TOOL does not name it")
def test_belenios_tool_accepts_a_generated_archive(tmp_path):
    assert (
        run(
            "generate", "belenios", tmp_path / "a.bel", "--count", 5, "--revotes", 2, "--group", "belenios-2048"
        ).returncode
        == 0
    )
    done = subprocess.run([TOOL, "election", "verify", "--dir", tmp_path], capture_output=True, text=True, check=True)
    assert "all checks passed" in done.stderr


@pytest.mark.parametrize("group", ["ed25519", "belenios-2048"])
def test_on_the_standin_driver(group, standin, tmp_path):
    shape = {"group": group, "count": 2, "revotes": 1, "options": 1, "seed": 2}
    faulty = proofmill.generate("belenios", record := tmp_path / "a.bel", faults=1, **shape)
    report = report_of(record, "--backend", "cuda", env=standin)
    assert (report.backend, blamed(report)) == ("cuda", faulty)
    assert substance(report) == substance(proofmill.verify(record))
