"""Audits on a real cluster of three nodes give the local report, whatever dies."""

import os
import random
import shutil
import signal
import socket
import time

import pytest

import proofmill
from support import (
    ballot_files,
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

# Two ballots.
SHARD_BYTES = 40_000


@pytest.fixture(scope="module")
def expected(tampered):
    return substance(proofmill.verify(tampered))


@pytest.fixture
def on_ray(cluster):
    return ["--ray", cluster.address, "--shard-bytes", SHARD_BYTES]


def finish(process):
    out, errors = process.communicate(timeout=200)
    assert errors == ""
    return proofmill.Report.from_json(out)


def nodes(report):
    return {work.node.split()[0] for work in report.devices}


def shards_kept(checkpoint):
    return len(list(checkpoint.glob("*/*.shard")))


@pytest.mark.parametrize("form", ["folder", "zip", "gztar", "arrow", "parquet"])
def test_report_equals_the_local_one(form, cluster, election, tampered, tmp_path):
    for record in election, tampered:
        out = tmp_path / f"{record.parent.name}.{form}"
        if form in ("arrow", "parquet"):
            proofmill.convert(record, record := out)
        elif form != "folder":
            record = shutil.make_archive(out, form, record)
        local = proofmill.verify(record, shard_bytes=SHARD_BYTES)
        report = proofmill.verify(record, ray=cluster.address, shard_bytes=SHARD_BYTES)
        assert (substance(report), shards_run(report)) == (substance(local), shards_run(local))


def test_copies_of_a_ballot_on_different_nodes_are_found(cluster, tmp_path):
    proofmill.generate("electionguard-1.0", record := tmp_path / "record", count=1, contests=1, options=1)
    (file,) = ballot_files(record)
    for name in "second", "third":
        shutil.copy(file, file.with_stem(name))
    # A node holds two shards at most, so one copy is alone on its node.
    with cluster.holding():
        process = start("verify", record, "--json", "--ray", cluster.address, "--shard-bytes", 1)
        wait_for(lambda: cluster.holder("north") and cluster.holder("south"))
    failed = {check.id: check.failed for check in finish(process).checks}
    assert (failed["X.unique-id"], failed["6.B"], failed["X.unique-ciphertext"]) == (3, 3, 6)


def test_logical_gpu_beside_cpu_nodes(cluster, standin, tmp_path):
    proofmill.generate("electionguard-2.0", record := tmp_path / "record", count=9, faults=2, contests=1, options=1)
    with cluster.extra("gpu", standin, num_gpus=1):
        report = report_of(record, "--ray", cluster.address, "--backend", "cuda")
        assert (nodes(report), report.backend) == ({"gpu"}, "cuda")
        assert substance(report) == substance(proofmill.verify(record))


def test_node_that_joins_gets_work_and_a_label_is_not_a_gpu(cluster, on_ray, tampered, expected):
    with cluster.holding():
        process = start("verify", tampered, "--json", *on_ray)
        wait_for(lambda: cluster.holder("north") and cluster.holder("south"))
        cluster.add("late", {"CUDA_VISIBLE_DEVICES": "99"}, num_gpus=1)
        wait_for(lambda: cluster.holder("late"))
    report = finish(process)
    assert "no usable GPU" in refusal("verify", tampered, *on_ray, "--backend", "cuda")
    cluster.kill("late")
    assert (substance(report), nodes(report), report.backend) == (expected, {"north", "south", "late"}, "cpu")


def test_killed_worker(cluster, on_ray, tampered, expected):
    with cluster.holding():
        process = start("verify", tampered, "--json", *on_ray)
        os.kill(wait_for(lambda: cluster.holder("north")), signal.SIGKILL)
    assert substance(finish(process)) == expected


def test_killed_node(cluster, on_ray, tampered, expected):
    with cluster.extra("doomed"), cluster.holding():
        process = start("verify", tampered, "--json", *on_ray)
        wait_for(lambda: cluster.holder("doomed"))
        cluster.kill("doomed")
    assert substance(finish(process)) == expected


def test_driver_killed_at_a_random_moment_resumes(on_ray, tampered, expected, tmp_path):
    rng, total, reused = random.Random(7), shards_run(proofmill.verify(tampered, shard_bytes=SHARD_BYTES)), set()
    # Twenty kills, four to a job: a run that resumes is killed in its turn.
    for job in range(5):
        checkpoint = tmp_path / str(job)
        arguments = tampered, *on_ray, "--checkpoint", checkpoint
        for attempt in range(4):
            shards = min(total, shards_kept(checkpoint) + rng.randrange(1, total // 5))
            with start("verify", *arguments) as process:
                wait_for(lambda folder=checkpoint, shards=shards: shards_kept(folder) >= shards)
                time.sleep(rng.random() / 50)
                # In turn the command alone, whose driver then winds up, and both with no warning.
                with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
                    for pid in [*map(int, children.read().split()[: attempt % 2]), process.pid]:
                        os.kill(pid, signal.SIGKILL)
            reused.add(shards_kept(checkpoint))
        report = report_of(*arguments)
        assert substance(report) == expected
        assert report.shards_reused >= shards
    assert len(reused) > 5


def test_shard_that_kills_its_workers_is_named(cluster, election, tmp_path):
    record = copy(election, tmp_path)
    file = ballot_files(record)[30]
    file.rename(file.with_stem(f"{file.stem}-poison"))
    report = report_of(record, "--ray", cluster.address, "--shard-bytes", 1)
    assert (report.verdict, report.failures) == ("incomplete", [])
    (named,) = [warning for warning in report.warnings if warning.startswith("Not checked: shard")]
    assert f"{file.stem}-poison" in named


def test_shard_that_hangs_its_workers_is_named(cluster, tmp_path):
    proofmill.generate("electionguard-2.0", record := tmp_path / "record", count=1, group="p256")
    (file,) = ballot_files(record)
    file.rename(file.with_stem("opium"))
    (tmp_path / "sitecustomize.py").write_text("import proofmill_cluster.scheduler as s; s.HUNG_SECONDS = 1")
    report = report_of(record, "--ray", cluster.address, env={"PYTHONPATH": str(tmp_path)})
    assert (report.verdict, "opium.json): 3 workers" in report.warnings[-1]) == ("incomplete", True)


@needs_mounts
@pytest.mark.parametrize("decoy", [False, True])
def test_workers_that_cannot_see_the_files(decoy, on_ray, election, tmp_path):
    real, seen = copy(election, tmp_path), tmp_path / "seen"
    file = ballot_files(real)[7]
    edit_json(file, break_response)
    file.write_text(file.read_text().replace(" ", "").ljust(ballot_files(election)[7].stat().st_size))
    shutil.copystat(ballot_files(election)[7], file)
    # Under the same names, with the same lengths and times, the workers find the record that is valid.
    shutil.copytree(election, seen) if decoy else seen.mkdir()
    private = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"', real, seen]
    report = report_of(seen, *on_ray, before=private)
    assert (report.verdict, substance(report)) == ("invalid", substance(proofmill.verify(real)))


def test_worker_of_another_version_is_refused(cluster, on_ray, tampered, expected):
    with cluster.extra("old", {"TEST_BUILD": "0.0.1"}):
        with cluster.holding():
            process = start("verify", tampered, "--json", *on_ray)
            wait_for((cluster.control / "started-old").exists)
            time.sleep(0.5)
        report = finish(process)
    assert "old" not in nodes(report)
    assert "was not used: it runs Proofmill 0.0.1" in report.warnings.pop()
    assert substance(report) == expected


def test_cluster_that_cannot_be_joined(cluster, election):
    wrong = refusal("verify", election, "--ray", cluster.address, env={"RAY_AUTH_TOKEN": "0" * 64})
    assert "is missing or wrong" in wrong
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        assert f"cannot reach a Ray cluster at {address}" in refusal("verify", election, "--ray", address)
        ours.listen()
        assert f"cannot join the Ray cluster at {address}" in refusal("verify", election, "--ray", address)
    assert "not a Ray address" in refusal("verify", election, "--ray", "head")
    assert "no such file" in refusal("verify", "absent", "--ray", cluster.address)
