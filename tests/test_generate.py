"""Generated records are valid, and their faults are exactly those that `generate` names."""

import json

import pytest

import proofmill
from support import blamed, refusal, report_of, run, substance

KINDS = [("electionguard-1.0", "modp"), ("electionguard-2.0", "modp"), ("electionguard-2.0", "p256")]


@pytest.mark.parametrize(("kind", "group"), KINDS)
def test_seven_faults_are_named(kind, group, tmp_path):
    done = run("generate", kind, tmp_path / "record", "--group", group, "--count", 30, "--faults", 7, "--seed", 3)
    faulty = done.stdout.split()
    assert (done.returncode, len(set(faulty))) == (0, 7)
    report = report_of(tmp_path / "record")
    assert (report.verdict, blamed(report)) == ("invalid", sorted(faulty))


@pytest.mark.parametrize(("kind", "group"), KINDS)
def test_every_container_gives_the_same_valid_record(kind, group, tmp_path):
    shape = {"count": 4, "challenged": 1, "contests": 2, "options": 3, "votes": 2, "group": group, "seed": 4}
    reports = []
    for name in "folder", "a.zip", "a.tar", "a.tar.gz", "a.tar.xz", "a.tar.zst":
        assert proofmill.generate(kind, tmp_path / name, **shape) == []
        reports.append(substance(proofmill.verify(tmp_path / name), "digest"))
    assert (reports[0]["verdict"], reports[0]["counts"]["cast"]) == ("valid", 3)
    assert all(report == reports[0] for report in reports)


def test_without_a_seed_records_differ(tmp_path):
    for name in "ab":
        proofmill.generate("electionguard-1.0", tmp_path / name, count=1)
    assert proofmill.verify(tmp_path / "a").election != proofmill.verify(tmp_path / "b").election


def test_refusals_leave_nothing(tmp_path):
    out = tmp_path / "record"
    assert "not a kind of record" in refusal("generate", "helios-9", out, "--count", 1)
    assert "cover the faults" in refusal("generate", "electionguard-1.0", out, "--count", 1, "--faults", 2)
    assert "free" in refusal("generate", "electionguard-1.0", out, "--count", 10**9)
    assert not list(tmp_path.iterdir())
    out.write_text("precious")
    assert "exists" in refusal("generate", "electionguard-1.0", out, "--count", 1)
    assert out.read_text() == "precious"


def test_failures_past_ten_thousand_go_to_a_file(tmp_path):
    record = tmp_path / "record"
    proofmill.generate("electionguard-1.0", record, count=1, contests=1, options=1)
    for index in range(10_050):
        (record / f"submitted_ballots/{index:05}.json").write_text("{}")
    report = proofmill.verify(record, failures=tmp_path / "more.jsonl")
    more = [json.loads(line) for line in (tmp_path / "more.jsonl").read_text().splitlines()]
    assert (len(report.failures), report.more_failures.count, len(more)) == (10_000, 50, 50)
    assert len({failure.item for failure in report.failures} | {failure["item"] for failure in more}) == 10_050
