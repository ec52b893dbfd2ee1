"""Deletes and inverts each check of the engine, and says which of these mutants no test notices."""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

from . import scratch, sites
from .board import LANES
from .journal import Journal

ROOT = Path(__file__).parents[2]
EXPLAINED = Path(__file__).with_name("survivors.toml")


def run(folder, program, selection):
    """Starts the runner again after each mutant that has ended it."""
    paths = os.pathsep.join(str(folder / part) for part in ("engine/python", "cluster", "bench", "tests"))
    command = [sys.executable, "tests/isolate.py", sys.executable, "-m", "mutation.runner", ROOT, program, *selection]
    (journal := folder / "journal.jsonl").touch()
    while True:
        before = journal.stat().st_size
        with tempfile.TemporaryDirectory() as temporary:
            env = os.environ | {"PYTHONPATH": paths, "TMPDIR": temporary}
            if subprocess.run(command, cwd=folder, env=env).returncode == 0:
                return
        if journal.stat().st_size == before:
            sys.exit("The tests could not be run.")


def report(journal, found):
    """Prints the score. Returns whether every survivor is explained."""
    reasons = tomllib.loads(EXPLAINED.read_text())
    classes = {site: name for name, entries in reasons.items() for entry in entries for site in entry["sites"]}
    mutants, counts, surviving = journal.mutants(found), Counter(), set()
    for mutant, site in mutants.items():
        if journal.is_killed(mutant):
            counts["killed"] += 1
            continue
        name = site.name if site.lane == "0" else f"{site.name} @{mutant.cell % LANES}"
        surviving.add(name)
        counts[classes.get(name, "unexplained")] += 1
        if name not in classes:
            tried = f"{len(journal.outcomes[mutant])} of {len(journal.witnesses(mutant))} tests"
            print(f"{name}\n    line {site.line}, {mutant.change}: passes {tried} that it changes")
    for name in sorted(classes.keys() - surviving):
        print(f"{EXPLAINED.name} explains what does not survive: {name}")
    if unused := [test for test, trace in journal.traces.items() if not trace["passed"]]:
        print(f"Not used, because they fail or are skipped without a mutant: {', '.join(unused)}")
    print(f"{len(found)} sites: {dict(Counter(site.kind for site in found))}\n{len(mutants)} mutants: {dict(counts)}")
    return not counts["unexplained"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scratch", type=Path, default=ROOT / "target/mutants", help="where the copy is built")
    parser.add_argument("--resume", action="store_true", help="keep the last run's results, and add those of new tests")
    parser.add_argument("selection", nargs="*", help="the test files to use, if not all")
    arguments = parser.parse_args()
    folder, found = arguments.scratch.absolute(), sites.find(ROOT)
    scratch.copy(ROOT, folder, found)
    if not arguments.resume:
        (folder / "journal.jsonl").unlink(missing_ok=True)
    run(folder, scratch.build(folder), arguments.selection)
    return report(Journal(folder / "journal.jsonl"), found)


if __name__ == "__main__":
    sys.exit(not main())
