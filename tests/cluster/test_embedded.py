"""The embedded Ray stays on loopback, and leaves nothing behind."""

import json
import re
import shutil
import signal
from pathlib import Path

import pytest

import proofmill
from support import report_of, run, start, substance, wait_for


def living():
    """Every process but zombies, with its session."""
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, _, session, *_ = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if state != "Z":
            found[int(stat.parent.name)] = int(session)
    return found


def driver_of(process):
    return int(wait_for(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text))


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_no_socket_goes_beyond_loopback(tampered, tmp_path):
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-o",
        tmp_path / "trace",
        "-e",
        "trace=connect,bind,sendto,sendmsg,sendmmsg",
    ]
    report = report_of(tampered, "--ray", before=trace, env={"RAY_ADDRESS": "127.0.0.1:1"})
    assert substance(report) == substance(proofmill.verify(tampered))
    assert report.devices[0].node.startswith("embedded")
    text = (tmp_path / "trace").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]*)"', text))
    assert "127.0.0.1" in addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in text


@pytest.mark.parametrize("ending", ["finished", "SIGINT", "SIGKILL", "SIGINT while starting"])
def test_nothing_is_left_behind(ending, election, long_job, tmp_path):
    job = [election] if ending == "finished" else long_job
    with start("verify", *job, "--ray", "--checkpoint", tmp_path, "--shard-bytes", 1) as process:
        driver = driver_of(process)
        wait_for(lambda: list(living().values()).count(driver) > 1)
        scratch = Path(f"/proc/{driver}/cwd").resolve()
        if "starting" not in ending:
            wait_for(lambda: list(tmp_path.glob("*/*.shard")))
        if ending != "finished":
            process.send_signal(getattr(signal, ending.split()[0]))
        process.communicate()
    assert process.returncode == {"finished": 0, "SIGKILL": -9}.get(ending, 130)
    wait_for(lambda: driver not in living().values(), seconds=10 if ending == "SIGKILL" else 1)
    assert scratch.name.startswith("pm")
    assert not scratch.exists()


def test_files_in_the_working_folder_are_not_imported(demo):
    for name in "ray", "json", "proofmill_cluster", "sitecustomize":
        (demo / f"{name}.py").write_text("raise SystemExit('a file of the record was run')")
    assert report_of(".", "--ray", cwd=demo)


def test_bench_measures_the_driver():
    (row,) = json.loads(run("bench", "driver", "--count", 20, "--json").stdout)["cases"]["driver"]
    assert (row["size"], row["via"], row["right"]) == (21, "ray", True)
