"""A checkpoint saves work, and never changes a report."""

import shutil
import subprocess

import pytest

import proofmill
from support import (
    ballot_files,
    blamed,
    break_response,
    copy,
    edit_json,
    needs_mounts,
    refusal,
    report_of,
    shards_run,
    start,
    substance,
    wait_for,
)

# Some five ballots.
SHARD_BYTES = 120_000


@pytest.fixture
def checkpoint(tmp_path):
    return tmp_path / "checkpoint"


@pytest.fixture
def verify(checkpoint):
    """Verifies with the checkpoint, and holds the report against one made without."""

    def verify(record, **options):
        report = proofmill.verify(record, checkpoint=checkpoint, **{"shard_bytes": SHARD_BYTES, **options})
        assert substance(report) == substance(proofmill.verify(record))
        return report

    return verify


def test_second_run_reuses_every_shard(verify, tampered, tmp_path):
    first = verify(tampered)
    assert (first.shards_reused, shards_run(first) > 10) == (0, True)
    archives = [shutil.make_archive(tmp_path / "record", kind, tampered.parent, "record") for kind in ("zip", "gztar")]
    for record in tampered, *archives:
        again = verify(record, shard_bytes=1)
        assert (again.shards_reused, shards_run(again)) == (shards_run(first), 0)


def test_grown_record_costs_only_its_new_ballots(verify, election, tmp_path):
    record = copy(election, tmp_path)
    late = [*ballot_files(record)[::20], record / "tally.json", record / "encrypted_tally.json"]
    for file in late:
        file.unlink()
    assert verify(record).verdict == "incomplete"
    for file in late[:3]:
        shutil.copy(election / file.relative_to(record), file)
    grown = verify(record)
    assert sum(work.bytes for work in grown.devices) == sum(file.stat().st_size for file in late[:3])
    assert verify(shutil.copytree(election, record, dirs_exist_ok=True)).verdict == "valid"


def test_altered_dropped_and_copied_ballots_are_caught(verify, election, tmp_path):
    record = copy(election, tmp_path)
    files = ballot_files(record)
    assert verify(record)
    size = files[7].stat().st_size
    edit_json(files[7], break_response)
    files[7].write_text(files[7].read_text().replace(" ", "").ljust(size))
    shutil.copystat(election / files[7].relative_to(record), files[7])
    altered = verify(record)
    assert (files[7].stat().st_size, blamed(altered), shards_run(altered)) == (size, ["ballot-08"], 1)

    shutil.copy(election / files[7].relative_to(record), files[7])
    assert verify(record)
    files[30].rename(tmp_path / "aside")
    assert verify(record).verdict == "invalid"
    (tmp_path / "aside").rename(files[30])
    shutil.copy(files[30], files[30].with_stem("again"))
    assert "X.unique-id" in {failure.check for failure in verify(record).failures}


def test_damaged_shards_are_run_again(verify, checkpoint, tampered):
    total = shards_run(verify(tampered))
    flipped, cut, emptied, *_ = sorted(
        max(checkpoint.glob("*/"), key=lambda stage: len(list(stage.glob("*")))).glob("*")
    )
    content = bytearray(flipped.read_bytes())
    content[40] ^= 1
    flipped.write_bytes(content)
    cut.write_bytes(cut.read_bytes()[:-1])
    emptied.write_bytes(b"")
    assert verify(tampered).shards_reused == total - 3


def test_shards_belong_to_their_options_and_election(verify, election, tmp_path):
    verify(election)
    assert verify(election, exact=True).shards_reused == 0
    record = copy(election, tmp_path)
    edit_json(record / "manifest.json", lambda manifest: manifest["contests"][0].update(votes_allowed=2))
    changed = verify(record)
    assert (changed.verdict, changed.shards_reused) == ("invalid", 1)  # the guardians' keys


def test_killed_run_resumes_and_a_second_run_is_kept_out(checkpoint, long_job):
    with start("verify", *long_job, "--checkpoint", checkpoint, "--shard-bytes", 1) as process:
        wait_for(lambda: len(list(checkpoint.glob("*/*.shard"))) > 2)
        assert "another run" in refusal("verify", *long_job, "--checkpoint", checkpoint)
        process.kill()
    kept = len(list(checkpoint.glob("*/*.shard")))
    report = proofmill.verify(long_job[0], exact=True, checkpoint=checkpoint)
    assert (report.verdict, report.shards_reused) == ("valid", kept)


@needs_mounts
def test_full_disk_loses_no_finished_shard(checkpoint, tampered):
    checkpoint.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", checkpoint], check=True)
    try:
        arguments = tampered, "--checkpoint", checkpoint, "--shard-bytes", SHARD_BYTES // 3
        assert f"{checkpoint}: No space left" in refusal("verify", *arguments)
        kept = len(list(checkpoint.glob("*/*.shard")))
        subprocess.run(["mount", "-o", "remount,size=8m", checkpoint], check=True)
        report = report_of(*arguments)
    finally:
        subprocess.run(["umount", checkpoint], check=True)
    assert report.shards_reused == kept > 5
    assert substance(report) == substance(proofmill.verify(tampered))
