"""Bad input names the file and the cause, with the documented exit status."""

import re
import shutil
import zipfile

import pytest

import proofmill
from support import DEMO, ballot_files, blamed, edit_json, refusal, report_of, run, substance


def ciphertext(ballot):
    return ballot["contests"][0]["ballot_selections"][0]["ciphertext"]


BALLOT_FLAWS = {
    "cut": (lambda text: text[: len(text) // 2], "EOF"),
    "empty": (lambda text: "", "EOF"),
    "bad hex": (lambda text: re.sub('"pad": ".', '"pad": "G', text, count=1), "hex"),
    "too wide": (lambda text: text.replace('"pad": "', '"pad": "FFFF', 1), "bytes"),
    "repeated key": (lambda text: text.replace("{", '{"state": 1, ', 1), "state"),
    "repeated unknown key": (lambda text: text.replace("{", '{"x": 1, "x": 2, ', 1), '"x"'),
    "deep": (lambda text: text.replace("{", '{"x": ' + "[" * 100_000 + "]" * 100_000 + ", ", 1), "recursion"),
}


@pytest.mark.parametrize("flaw", BALLOT_FLAWS)
def test_malformed_ballot_fails_alone(flaw, demo):
    (change, cause), file = BALLOT_FLAWS[flaw], ballot_files(demo)[1]
    file.write_text(change(file.read_text()))
    report = report_of(demo)
    (failure,) = report.failures
    assert (failure.check, report.counts["ballots"]) == ("X.format", 4)
    assert "ballot-1" in failure.item
    assert file.name in failure.reason
    assert cause in failure.reason


@pytest.mark.parametrize("value", ["00", "FF" * 512])
def test_element_out_of_range_fails_its_ballot(value, demo):
    edit_json(ballot_files(demo)[1], lambda ballot: ciphertext(ballot).update(pad=value))
    report = report_of(demo)
    assert "ballot-1" in blamed(report)
    assert any(failure.check == "4.A" and failure.item.startswith("ballot-1 / ") for failure in report.failures)


@pytest.mark.parametrize("name", ["context.json", "manifest.json", "constants.json"])
def test_unreadable_header_is_no_verdict(name, demo):
    text = (demo / name).read_text()
    for broken in text[: len(text) // 2], text.replace("{", '{"x": 1, "x": 2, ', 1):
        (demo / name).write_text(broken)
        assert name in refusal("verify", demo)
    (demo / name).unlink()
    assert name in refusal("verify", demo)


def test_missing_tally_is_incomplete(demo):
    (demo / "tally.json").unlink()
    report = report_of(demo)
    assert (report.verdict, report.result) == ("incomplete", None)
    assert "tally.json" in " ".join(report.warnings)


def test_nothing_to_read(tmp_path):
    assert "empty" in refusal("verify", tmp_path)
    assert "absent.zip: no such file" in refusal("verify", tmp_path / "absent.zip")
    (tmp_path / "notes.txt").write_text("hello")
    assert "no record of a known kind" in refusal("verify", tmp_path / "notes.txt")


def test_cut_archive_is_an_incomplete_copy(demo, tmp_path):
    archives = [shutil.make_archive(tmp_path / "whole", kind, demo) for kind in ("zip", "tar", "gztar")]
    for archive in DEMO, *map(tmp_path.joinpath, archives):
        (cut := tmp_path / "cut").write_bytes(archive.read_bytes()[: archive.stat().st_size * 2 // 3])
        assert f"{cut}: incomplete copy" in refusal("verify", cut)


def test_archive_that_expands_absurdly_is_refused(demo, tmp_path):
    path = shutil.make_archive(tmp_path / "bomb", "zip", demo)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for index in range(40):
            archive.writestr(f"submitted_ballots/{index}.json", bytes(30 << 20))
    assert "expands" in refusal("verify", path)


def test_two_records_are_refused(demo, tmp_path):
    shutil.copytree(demo, tmp_path / "second")
    assert "record" in refusal("verify", tmp_path)


def test_other_dialect_is_refused_by_name(demo):
    (demo / "manifest.json").rename(demo / "description.json")
    assert "description.json" in refusal("verify", demo)


@pytest.mark.parametrize("name", ["ballot_chain.json", "._late.json", "late.json.txt", "late.json "])
def test_ballot_under_an_odd_name_leaves_the_record_incomplete(name, demo, tmp_path):
    shutil.copy(ballot_files(demo)[0], demo / "submitted_ballots" / name)
    report = proofmill.verify(demo)
    assert (report.verdict, name in report.warnings[0]) == ("incomplete", True)
    proofmill.convert(demo, tmp_path / "table.arrow")
    assert substance(proofmill.verify(tmp_path / "table.arrow"), "digest") == substance(report, "digest")


def test_litter_of_operating_systems_does_no_harm(demo):
    for name in "._ballot.json", ".DS_Store", "../._tally.json", "../guardians/._guardian_1.json":
        (demo / "submitted_ballots" / name).write_bytes(b"\0\x05\x16\x07\0\x02\0\0Mac OS X")
    assert proofmill.verify(demo).warnings == []
    (demo / "submitted_ballots/desktop.ini").write_text("[.ShellClassInfo]")
    assert proofmill.verify(demo)


def test_ballots_that_would_swell_in_memory_are_malformed(tmp_path):
    proofmill.generate("electionguard-2.0", tmp_path / "record", count=2)
    hollow, branching = ballot_files(tmp_path / "record")
    edit_json(hollow, lambda ballot: ballot["contests"][0].update(selections=[]))
    branches = [{"challenge": "AQ==", "response": "AQ=="}] * 10_000
    edit_json(branching, lambda ballot: ballot["contests"][0]["proof"].update(proofs=branches))
    reasons = [failure.reason.rpartition(": ")[2] for failure in proofmill.verify(tmp_path / "record").failures]
    assert reasons == ["a contest has no selections", "far too many of its numbers are tiny"]


def test_files_as_editors_save_them(demo):
    clean = substance(proofmill.verify(demo), "digest")
    for file in demo.rglob("*.json"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b", ", b",\r\n ", 1) + b"\r\n")
    assert substance(proofmill.verify(demo), "digest") == clean


def test_text_from_a_record_cannot_steer_the_terminal(demo):
    edit_json(ballot_files(demo)[1], lambda ballot: ballot.update(object_id="\x1b[2J\nVALID: \u202e"))
    done = run("verify", demo)
    assert done.returncode == 1
    assert r"\x1b[2J\nVALID: \u202e" in done.stdout
    assert not any(line.startswith("VALID") or not line.isprintable() for line in done.stdout.splitlines())


def test_bad_options():
    assert "threads" in refusal("verify", DEMO, "--threads", 0)
    assert "no usable GPU 99" in refusal("verify", DEMO, "--device", 99)
    assert run("verify", DEMO, "--backend", "abacus").returncode == 2
    with pytest.raises(proofmill.UsageError, match="abacus"):
        proofmill.verify(DEMO, backend="abacus")
