import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import proofmill
from support import DEMO, ROOT, ballot_files, break_response, copy, edit_json

# The cluster's tests change the home folder, where the Rust toolchain is found.
AT_START = dict(os.environ)


def pytest_configure():
    # A shell starts background jobs with this signal ignored, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def records():
    if "PROOFMILL_RECORDS" not in os.environ:
        pytest.skip("PROOFMILL_RECORDS does not name a folder of published records")
    return Path(os.environ["PROOFMILL_RECORDS"])


@pytest.fixture(scope="session")
def verificatum_verdicts(records):
    """Each published proof directory, with the verdict that its list gives."""
    rows = re.findall(
        r"^\| (\S+) \|.*\| \**(accept|reject)\** \|", (records / "verificatum/README.md").read_text(), re.M
    )
    assert len(rows) == len(list(records.glob("verificatum/*.tar.xz"))) > 0
    return {records / f"verificatum/{name}.tar.xz": "valid" if word == "accept" else "invalid" for name, word in rows}


@pytest.fixture(scope="session")
def standin():
    """The environment in which a new process finds the stand-in CUDA driver."""
    if sys.platform != "linux":
        pytest.skip("CUDA is built on Linux only")
    built = subprocess.run(
        [ROOT / "tests/standin/build.sh"], env=AT_START, check=True, stdout=subprocess.PIPE, text=True
    )
    return {"LD_LIBRARY_PATH": built.stdout.strip()}


@pytest.fixture
def demo(tmp_path):
    """The demo record as a folder that a test may change."""
    shutil.unpack_archive(DEMO, tmp_path)
    return tmp_path / "python-1.0"


@pytest.fixture(scope="session")
def election(tmp_path_factory):
    """A valid record of 60 small ballots, which no test changes."""
    record = tmp_path_factory.mktemp("election") / "record"
    proofmill.generate("electionguard-1.0", record, count=60, challenged=2, contests=1, options=2, seed=1)
    return record


@pytest.fixture(scope="session")
def tampered(election, tmp_path_factory):
    """The same with a broken proof, a malformed ballot, and the first ballot again in the last file."""
    record = copy(election, tmp_path_factory.mktemp("tampered"))
    files = ballot_files(record)
    edit_json(files[20], break_response)
    files[40].write_text(files[40].read_text()[:1000])
    shutil.copy(files[0], files[-1].with_stem(f"{files[-1].stem}-again"))
    return record


@pytest.fixture(scope="session")
def long_job(tmp_path_factory):
    """Arguments with which `verify` takes many seconds."""
    record = tmp_path_factory.mktemp("long") / "record"
    proofmill.generate("electionguard-1.0", record, count=100, seed=2)
    return [record, "--exact", "--backend", "portable", "--threads", "1"]
