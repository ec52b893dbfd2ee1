"""Whole audits on the CUDA back end, with the stand-in driver executing the kernels."""

import json
import shutil

import pytest

import proofmill
from support import DEMO, blamed, refusal, report_of, run, substance, tally_digest


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Four ballots, of which one is bad, and the report on them."""
    record = tmp_path_factory.mktemp("tiny") / "record"
    faulty = proofmill.generate("electionguard-2.0", record, count=4, faults=1, contests=1, options=1, seed=5)
    report = proofmill.verify(record, backend="cpu")
    assert blamed(report) == faulty
    return record, report


def test_demo_record(standin):
    report = report_of(DEMO, "--backend", "cuda", env=standin)
    assert (report.verdict, report.backend) == ("valid", "cuda")
    assert tally_digest(report.result) == "83524584e0edcda77092f781d3759b80b628959c84f1d1260d6d8e62a283c0c5"


def test_all_gpus_are_used_unless_some_are_chosen(standin, tiny):
    env = standin | {"STANDIN_DEVICES": "2"}
    both = report_of(tiny[0], "--backend", "cuda", "--shard-bytes", 1, env=env)
    assert substance(both) == substance(tiny[1])
    assert [work.name[:5] for work in both.devices] == ["gpu 0", "gpu 1"]
    assert [work.name[:5] for work in report_of(tiny[0], "--device", 1, env=env).devices] == ["gpu 1"]


def test_auto_keeps_a_small_job_on_the_cpu(standin, tmp_path):
    env, record = standin | {"STANDIN_STATISTICS": str(launches := tmp_path / "launches")}, tmp_path / "record"
    shape = ["--count", 2, "--contests", 1, "--options", 1, "--group", "p256"]
    assert run("generate", "electionguard-2.0", record, *shape, env=env).returncode == 0
    assert report_of(record, env=env).backend == "cpu"
    assert not launches.exists()


def test_auto_takes_a_large_job_to_the_gpu(standin, tiny, tmp_path):
    shutil.copytree(tiny[0], record := tmp_path / "record")
    for ballot in record.rglob("*ballot-*.json"):
        ballot.write_bytes(ballot.read_bytes() + b" " * (17 << 20))
    report = report_of(record, "--threads", 1, env=standin)
    assert "cuda" in report.backend
    assert substance(report, "digest") == substance(tiny[1], "digest")


def test_shards_shrink_when_memory_is_short(standin, tmp_path):
    proofmill.generate("electionguard-2.0", record := tmp_path / "record", count=16, contests=1, options=1)
    report = report_of(record, "--backend", "cuda", env=standin | {"STANDIN_MEMORY": "3300000"})
    assert (report.verdict, report.backend) == ("valid", "cuda")
    assert report.devices[0].shards > proofmill.verify(record).devices[0].shards


FAULTS = {
    "no memory": {"STANDIN_MEMORY": "100000"},
    "device error": {"STANDIN_FAIL_LAUNCH": "9"},
    "dead from the start": {"STANDIN_SABOTAGE": "identity"},
    "identities": {"STANDIN_SABOTAGE": "identity", "STANDIN_SABOTAGE_AFTER": "1"},
    "no output": {"STANDIN_SABOTAGE": "nothing", "STANDIN_SABOTAGE_AFTER": "1"},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_failed_gpu_stops_cuda_and_leaves_auto_to_the_cpu(fault, standin, tiny):
    env = standin | FAULTS[fault]
    assert "gpu 0" in refusal("verify", tiny[0], "--backend", "cuda", env=env)
    report = report_of(tiny[0], "--device", 0, env=env)
    assert substance(report, "warnings") == substance(tiny[1], "warnings")
    assert "redone on the CPU" in report.warnings[-1]


@pytest.mark.parametrize(
    ("env", "reason", "remedy"),
    [({"STANDIN_DRIVER_VERSION": "12040"}, "12.4", "580"), ({"STANDIN_CAPABILITY": "7.5"}, "7.5", "8.0")],
)
def test_unusable_gpu_is_explained(env, reason, remedy, standin, tiny):
    env = standin | env
    (obstacle,) = json.loads(run("devices", "--json", env=env).stdout)["unusable"]
    assert reason in obstacle["reason"]
    assert remedy in obstacle["remedy"] + obstacle["reason"]
    assert obstacle["remedy"] in run("devices", env=env).stdout
    assert obstacle["remedy"] in refusal("verify", tiny[0], "--backend", "cuda", env=env)
    assert "cuda" not in report_of(tiny[0], env=env).backend
