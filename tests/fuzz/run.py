"""Builds the fuzzer, runs its targets in turn, and prints what each reached. `docs/testing.md` describes it."""

import argparse
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from samples import TARGETS

from support import ROOT

HERE, WORK = Path(__file__).resolve().parent, ROOT.resolve() / "target/fuzz"
PROGRAM = WORK.with_name("release") / "proofmill-fuzz"
MEMORY_BYTES, INPUT_SECONDS = 2 << 30, 20


def build():
    # With this for a Python, the kernels' build finds no nvcc and leaves CUDA out.
    env = {"RUSTC_WRAPPER": str(HERE / "instrument.sh"), "PYO3_PYTHON": "/none", "CARGO_TARGET_DIR": str(WORK.parent)}
    subprocess.run(["cargo", "build", "--release"], cwd=HERE, env=os.environ | env, check=True)


def prepare(target):
    """The target's folder. Its corpus and findings are kept between runs."""
    home = WORK / target
    if not (home / "corpus").exists():
        shutil.rmtree(home, ignore_errors=True)
        (home / "samples").mkdir(parents=True)
        TARGETS[target](home / "samples")
        (home / "corpus").mkdir()
    return home


def libfuzzer(home, arguments, **streams):
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as scratch:
        (home / "scratch").unlink(missing_ok=True)
        (home / "scratch").symlink_to(scratch)
        env = {"PROOFMILL_FUZZ": str(home), "TMPDIR": scratch, "RAYON_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
        return subprocess.run(
            [PROGRAM, f"-timeout={INPUT_SECONDS}", f"-artifact_prefix={home}/", *arguments],
            env=os.environ | env,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES)),
            **streams,
        )


def fuzz(home, seconds):
    """Prints the target's row, and returns whether nothing was found."""
    arguments = [f"-max_total_time={seconds}", "-len_control=0", "-print_final_stats=1", home / "corpus"]
    before = os.times()
    done = libfuzzer(home, arguments, stderr=subprocess.PIPE, text=True, errors="replace")
    spent = sum(os.times()[2:4]) - sum(before[2:4])
    (home / "log").write_text(done.stderr)
    runs = re.findall(r"number_of_executed_units: (\d+)", done.stderr) or [0]
    start = re.findall(r"INITED cov: (\d+)", done.stderr) or [0]
    end = re.findall(r" cov: (\d+)", done.stderr) or [0]
    outcome = "" if done.returncode == 0 else f"FAILED: see {home / 'log'}"
    print(f"{home.name:26}{spent:8.0f}{int(runs[0]):12,}{int(start[0]):14,}{int(end[-1]):9,}  {outcome}", flush=True)
    return done.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", choices=list(TARGETS), metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=45, help="for each target")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run one finding, from its target's folder")
    options = parser.parse_args()
    build()
    if options.replay:
        os.environ["PROOFMILL_FUZZ_PANICS"] = "1"
        return libfuzzer(options.replay.resolve().parent, [options.replay]).returncode
    print(f"{'target':26}{'CPU s':>8}{'inputs':>12}{'edges before':>14}{'after':>9}")
    clean = [fuzz(prepare(target), options.seconds) for target in options.targets or TARGETS]
    return int(not all(clean))


if __name__ == "__main__":
    sys.exit(main())
