"""What the end-to-end tests share."""

import dataclasses
import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path

import pytest

import proofmill

ROOT = Path(__file__).parent.parent
DEMO = ROOT / "tests/fixtures/python-1.0.tar.xz"
COMMAND = [Path(sys.executable).with_name("proofmill")]
NAMESPACES = os.environ.get("PROOFMILL_NAMESPACES", "").split(",")

needs_mounts = pytest.mark.skipif(
    "mount" not in NAMESPACES or not shutil.which("mount"), reason="needs mount, and a namespace: see tests/isolate.py"
)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.parts = set(), set(), []
        self.feed(path.read_text())
        self.text = " ".join(self.parts)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.parts.append(data.strip())


def run(*arguments, env=None, before=(), **more):
    """Runs the command line. Whatever it is given, it must not crash."""
    command = [*before, *COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), timeout=300, **more)
    assert "Traceback" not in done.stderr, done.stderr
    assert "panicked" not in done.stderr, done.stderr
    return done


def start(*arguments, env=None):
    command, pipe = [*COMMAND, *map(str, arguments)], subprocess.PIPE
    return subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=os.environ | (env or {}))


def report_of(*arguments, **more):
    done = run("verify", "--json", *arguments, **more)
    assert done.stdout, done.stderr
    report = proofmill.Report.from_json(done.stdout)
    assert done.returncode == {"valid": 0, "invalid": 1, "incomplete": 3}[report.verdict]
    return report


def refusal(*arguments, **more):
    """The one line with which the command line gives up."""
    done = run(*arguments, **more)
    lines = [line for line in done.stderr.splitlines() if not line.startswith("stand-in driver:")]
    assert (done.returncode, done.stdout, len(lines)) == (2, "", 1), done
    return lines[0]


def substance(report, *ignored):
    """The report without the fields that say who did the work, and how fast."""
    ignored = {"backend", "devices", "shards_reused", "seconds", "reading_seconds", *ignored}
    return {name: value for name, value in dataclasses.asdict(report).items() if name not in ignored}


def blamed(report):
    return sorted({failure.item.split(" / ")[0] for failure in report.failures})


def shards_run(report):
    return sum(work.shards for work in report.devices)


def tally_digest(result):
    lines = (f"{c}\t{s}\t{count}\n".encode() for c, counts in result.items() for s, count in counts.items())
    return hashlib.sha256(b"".join(sorted(lines))).hexdigest()


def ballot_files(record):
    return sorted([*record.glob("submitted_ballots/*.json"), *record.glob("encrypted_ballots/*/eballot-*.json")])


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def break_response(ballot):
    proof = ballot["contests"][0]["ballot_selections"][0]["proof"]
    proof["proof_zero_response"] = f"{int(proof['proof_zero_response'], 16) ^ 1:064X}"


def copy(record, folder):
    return Path(shutil.copytree(record, folder / "record"))


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return found
