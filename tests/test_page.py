"""The HTML page, `--expect-digest` and `lookup`."""

import dataclasses
import json
import re
import shlex
import shutil

import pyarrow as pa
import pytest

import proofmill
from proofmill import summary
from support import DEMO, Page, ballot_files, copy, refusal, run

HOSTILE = '<script>alert(1)</script><img src=x onerror="y">=1+1\x1b[2J\u202e&amp;'
SHOWN = HOSTILE.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")
TEXT_TAGS = {"html", "meta", "title", "style", "header", "footer", "h1", "h2", "h3", "p", "div", "code", "pre"}
LIST_TAGS = {"table", "thead", "tbody", "tr", "th", "td", "ul", "li", "details", "summary"}


@pytest.fixture(scope="module")
def report():
    return proofmill.verify(DEMO)


def test_page_has_the_whole_report_and_a_command_that_repeats_it(report, tmp_path):
    shutil.copy(DEMO, record := tmp_path / "-our record.tar.xz")
    out = tmp_path / "page.html"
    assert run("verify", record, "--html", out).returncode == 0
    page = Page(out)
    wanted = ["Valid", report.digest, report.election, *report.limits, *(check.title for check in report.checks)]
    wanted += [f"{answer} {count}" for question in report.tally for answer, count in question.counts]
    assert [text for text in wanted if text not in page.text] == []
    assert {question.name: dict(question.counts) for question in report.tally} == report.result
    assert str(tmp_path) not in page.text
    (again,) = [part for part in page.parts if part.startswith("proofmill verify")]
    assert run(*shlex.split(again)[1:], cwd=tmp_path).returncode == 0


def test_page_says_what_failed_and_what_was_not_checked(tampered, demo, tmp_path):
    out = tmp_path / "page.html"
    assert run("verify", tampered, "--html", out).returncode == 1
    text, failures = Page(out).text, proofmill.verify(tampered).failures
    assert "(not proven)" in text
    assert all(f"{failure.item} {failure.check} {failure.reason}" in text for failure in failures)
    (demo / "tally.json").unlink()
    assert run("verify", demo, "--html", out).returncode == 3
    assert all(text in Page(out).text for text in ("Incomplete", "it did not run", "has no tally.json"))


@pytest.mark.parametrize("result", [None, {HOSTILE: [HOSTILE]}])
def test_text_from_a_record_stays_text(report, result, tmp_path):
    (more := tmp_path / "more").write_text(json.dumps({"check": "1", "item": HOSTILE, "reason": "the last"}) + "\n")
    hostile = dataclasses.replace(
        report,
        election=HOSTILE,
        result=result,
        tally=[] if result else [proofmill.Question(HOSTILE, [(HOSTILE, 1)])],
        warnings=[HOSTILE],
        failures=[proofmill.Failure("1", HOSTILE, HOSTILE)] * 300,
        more_failures=proofmill.MoreFailures(1, str(more)),
    )
    proofmill.write_html(hostile, out := tmp_path / "page.html", HOSTILE)
    page = Page(out)
    assert page.tags <= TEXT_TAGS | LIST_TAGS
    assert page.attributes <= {"lang", "charset", "name", "content", "http-equiv", "class", "style"}
    # The title, the identity, the result, the warning, the command, the fold's label and the failures.
    assert page.text.count(SHOWN) == 1 + 1 + 2 + 1 + 1 + 1 + 601
    assert "the last" in page.text


def test_page_has_every_shuffled_ballot_and_the_summary_counts_the_rest(report, tmp_path):
    ballots = [(f"[{number}]", 1 + number % 2) for number in range(6000)]
    shuffled = dataclasses.replace(report, tally=[proofmill.Question("Rank", ballots, ["Ada"])])
    proofmill.write_html(shuffled, out := tmp_path / "page.html")
    assert set(re.findall(r"\[\d+\]", out.read_text())) == set(dict(ballots))
    assert "    ... and 5,950 more, which --json and --html list." in summary.report_lines(shuffled)


def test_page_appears_whole_or_not_at_all(report, tmp_path):
    assert "cannot write" in refusal("verify", DEMO, "--html", tmp_path / "absent/page.html")
    (out := tmp_path / "page.html").write_text("earlier")
    (more := tmp_path / "more").write_text("{")
    with pytest.raises(json.JSONDecodeError):
        proofmill.write_html(dataclasses.replace(report, more_failures=proofmill.MoreFailures(1, str(more))), out)
    assert (out.read_text(), sorted(tmp_path.iterdir())) == ("earlier", [more, out])


def test_no_output_replaces_or_joins_the_record(demo, tmp_path):
    proofmill.convert(demo, table := tmp_path / "record.arrow")
    (link := tmp_path / "link").symlink_to(demo)
    digests = [proofmill.verify(record).digest for record in (demo, table)]
    assert "would change the record" in refusal("verify", table, "--html", table)
    for record, out in (table, table), (demo, demo / "tally.json"), (demo, link / "new.arrow"):
        for option in "verdicts", "failures", "checkpoint":
            with pytest.raises(proofmill.UsageError, match="would change the record"):
                proofmill.verify(record, **{option: out})
    with pytest.raises(proofmill.UsageError, match="would change the record"):
        proofmill.lookup(demo, ["AB" * 32], checkpoint=demo / "kept")
    assert [proofmill.verify(record).digest for record in (demo, table)] == digests


def test_record_with_another_digest_gets_no_verdict(report, tmp_path):
    assert proofmill.verify(DEMO, expect_digest=f" {report.digest.upper()}\n")
    outputs = "--html", tmp_path / "page.html", "--verdicts", tmp_path / "table.arrow"
    assert f"its digest is {report.digest}" in refusal("verify", DEMO, "--expect-digest", "0" * 64, *outputs)
    assert list(tmp_path.iterdir()) == []
    for typed in "", report.digest[1:]:
        assert "64 hexadecimal digits" in refusal("verify", "absent", "--expect-digest", typed)


def code_of(file):
    return json.loads(file.read_text())["code"]


def standings(record, trackers):
    return [ballot.standing for ballot in proofmill.lookup(record, trackers).ballots]


def test_lookup_tells_counted_from_challenged_and_missing(election, tmp_path):
    codes = {json.loads(file.read_text())["state"]: code_of(file) for file in ballot_files(election)}
    cast, challenged = codes[1], codes[2]
    spaced = "-".join(cast.lower()[start : start + 8] for start in range(0, 64, 8))
    found = standings(election, [cast, spaced, challenged, "AB" * 32, "a/" * 21 + "A="])
    assert found == ["counted", "counted", "not counted", "missing", "missing"]

    (listed := tmp_path / "trackers.txt").write_bytes(f"\ufeff{cast}\r\n\r\n {spaced}".encode())
    done = run("lookup", election, "--file", listed)
    assert (done.returncode, done.stdout.count("COUNTED")) == (0, 2)
    done = run("lookup", election, cast, challenged, "--json")
    assert (done.returncode, json.loads(done.stdout)["ballots"][1]["state"]) == (1, "challenged")
    listed.write_text(cast, encoding="utf-16")
    assert "not UTF-8" in refusal("lookup", election, "--file", listed)
    assert "not a whole tracker" in refusal("lookup", election, cast[:20])
    assert "at least one tracker" in refusal("lookup", election)


def test_no_ballot_is_counted_in_a_record_that_is_not_valid(election, tampered, tmp_path):
    cast = [file for file in ballot_files(election) if json.loads(file.read_text())["state"] == 1]
    broken = code_of(ballot_files(election)[20])
    assert standings(tampered, [code_of(cast[5]), broken]) == ["unproven", "invalid"]
    assert run("lookup", tampered, code_of(cast[5])).returncode == 1
    ((record := copy(election, tmp_path)) / "tally.json").unlink()
    done = run("lookup", record, code_of(cast[5]))
    assert (done.returncode, "UNPROVEN" in done.stdout) == (3, True)


@pytest.mark.parametrize("kind", ["belenios", "helios"])
def test_lookup_tells_a_replaced_ballot_from_its_successor(kind, tmp_path):
    proofmill.generate(kind, record := tmp_path / "record", count=3, revotes=1, options=2, seed=3)
    report = proofmill.verify(record, verdicts=(table := tmp_path / "verdicts.arrow"))
    assert [count for _, count in report.tally[0].counts] == report.result[0]
    rows = pa.ipc.open_file(table).read_all().sort_by("state").to_pylist()
    trackers = [row["tracker"] for row in rows]
    assert standings(record, [*trackers, f" {trackers[0]}=", trackers[0].swapcase()]) == [
        *["counted", "counted", "not counted"],
        *["counted", "missing"],
    ]
    (faulty,) = proofmill.generate(kind, record := tmp_path / "faulty", count=2, faults=1, options=2, seed=3)
    assert standings(record, [faulty]) == ["invalid"]
