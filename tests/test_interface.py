"""The command line, the Python API and the wheel, as users meet them."""

import dataclasses
import hashlib
import json
import os
import pty
import signal
import subprocess
import sys
import threading

import pytest

import proofmill
from proofmill import summary
from support import COMMAND, DEMO, ROOT, refusal, report_of, run, start, substance, wait_for


def test_summary_gives_the_verdict_the_tally_and_the_ballots_at_fault(tampered):
    valid, invalid = run("verify", DEMO), run("verify", tampered)
    assert (valid.returncode, valid.stderr, invalid.returncode) == (0, "", 1)
    assert valid.stdout.startswith("VALID")
    assert "\nTally:\n" in valid.stdout
    assert invalid.stdout.startswith("INVALID")
    assert "Tally, as claimed (not proven)" in invalid.stdout
    assert "ballot-21 / contest-1 / option-1-1: " in invalid.stdout


def test_summary_says_when_reading_was_the_limit():
    report = proofmill.verify(DEMO)
    assert 0 < report.reading_seconds < report.seconds
    for reading, said in (9.0, True), (1.0, False):
        lines = summary.report_lines(dataclasses.replace(report, seconds=10.0, reading_seconds=reading))
        assert any(line.startswith("Reading was the limit") for line in lines) == said


def test_json_is_the_python_report(tampered):
    report = proofmill.verify(tampered)
    assert not report
    assert substance(report_of(tampered)) == substance(report)


def test_commands_refuse_in_the_same_words(tmp_path):
    absent = tmp_path / "absent"
    for arguments in (
        ["verify"],
        ["lookup", DEMO, "--file"],
        ["dpf", "publish", "--receipts=1", absent],
        ["mix", "decrypt"],
    ):
        assert refusal(*arguments, absent) == f"proofmill: {absent}: no such file or folder"
    for kind in "electionguard-1.0", "belenios", "helios", "verificatum", "everlasting", "verdict", "anonpass":
        with pytest.raises(proofmill.UsageError, match=f'^{kind} has no group "p257": choose among '):
            proofmill.generate(kind, absent, count=3, group="p257")
    with pytest.raises(proofmill.InputError, match="name a folder or an archive"):
        proofmill.generate("helios", tmp_path / "record.arrow", count=1)
    assert list(tmp_path.iterdir()) == []


def test_folder_digest_follows_its_documented_rule(demo):
    paths = sorted(os.fsencode(path.relative_to(demo)) for path in demo.rglob("*") if path.is_file())
    digests = (hashlib.sha256((demo / os.fsdecode(path)).read_bytes()).hexdigest().encode() for path in paths)
    lines = b"".join(b"%s  %s\n" % line for line in zip(digests, paths, strict=True))
    assert proofmill.verify(demo).digest == hashlib.sha256(lines).hexdigest()


def test_progress_bar_on_a_terminal(long_job):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "verify", *long_job, "--shard-bytes", "1"]
    with subprocess.Popen(command, stderr=theirs, stdout=subprocess.PIPE) as process:
        os.close(theirs)
        seen = b""
        while b" left" not in seen.partition(b"ballots/s")[2]:
            seen += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == (b"", 130)
    os.close(ours)
    assert b"checking ballots [" in seen


def test_python_runs_beside_a_job_and_ctrl_c_stops_it(long_job):
    phases = []

    def interrupt():
        wait_for(lambda: "checking ballots" in phases)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        proofmill.verify(long_job[0], exact=True, backend="portable", progress=lambda now: phases.append(now.phase))
    assert phases[-1] == "checking ballots"


def test_interrupted_generate_leaves_nothing(tmp_path):
    with start("generate", "electionguard-1.0", tmp_path / "record", "--count", 5000) as process:
        wait_for(lambda: list(tmp_path.iterdir()))
        process.terminate()
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [])


def test_help_imports_nothing_heavy():
    done = run("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "proofmill" in imported
    assert not imported & {"ray", "pyarrow", "gmpy2", "proofmill_bench", "proofmill_cluster"}
    assert not imported & {"hashlib", "concurrent", "logging", "secrets"}


@pytest.fixture(scope="module")
def wheel():
    built = sorted(ROOT.glob("dist/proofmill-*-abi3-*.whl"))
    return built[-1] if built else pytest.skip("dist/ has no wheel: run 'make wheel'")


def test_wheel_runs_outside_the_checkout(wheel, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    install = [sys.executable, "-m", "pip", "--python", tmp_path / "bin/python", "install", "--no-index", wheel]
    subprocess.run(install, check=True, capture_output=True)

    def installed(*arguments):
        return subprocess.run([tmp_path / "bin/proofmill", *arguments], cwd=tmp_path, capture_output=True, text=True)

    report = proofmill.Report.from_json(installed("verify", DEMO, "--json").stdout)
    assert substance(report) == substance(proofmill.verify(DEMO))
    assert "no pows" in installed("bench", "electionguard-1.0", "--count", "1", "--runs", "1").stdout
    without_ray = installed("verify", DEMO, "--ray")
    assert (without_ray.returncode, without_ray.stderr.count("\n")) == (2, 1)
    assert "Ray is not installed" in without_ray.stderr


@pytest.mark.usefixtures("wheel")
def test_gpu_check_runs_from_the_wheel(standin, tmp_path):
    flags = [
        f"PYTHON={sys.executable}",
        f"GPU_REPORT={tmp_path}/gpu.json",
        "GPU_CHECK_FLAGS=kernels --count=8 --runs=1",
    ]
    subprocess.run(["make", "-C", ROOT, "gpu-check", *flags], env=os.environ | standin, check=True, capture_output=True)
    rows = [
        row for row in json.loads((tmp_path / "gpu.json").read_text())["cases"]["kernels"] if "gpu" in row["device"]
    ]
    assert len({(row["what"], row["shape"]) for row in rows}) == 20
    assert all(row["right"] and row["share_of_ceiling"] > 0 for row in rows)
