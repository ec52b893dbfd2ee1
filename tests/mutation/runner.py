"""Runs in the scratch tree, in place of pytest's own loop: first each test once, and then the mutants."""

import faulthandler
import os
import resource
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from .board import Board
from .journal import Journal
from .sites import find

# Tests with these fixtures take long, and are about devices and checkpoints.
SLOW_FIXTURES = {"standin", "long_job"}
# A mutant that lifts a limit must not take the machine with it.
LIMITS = {resource.RLIMIT_DATA: 8 << 30, resource.RLIMIT_FSIZE: 32 << 30, resource.RLIMIT_CORE: 0}


def processor_seconds():
    return time.process_time() + os.times().children_user + os.times().children_system


class Runner:
    def __init__(self, root, program):
        self.sites, self.program = find(root), program
        self.board, self.journal = Board(Path("board").absolute()), Journal(Path("journal.jsonl").absolute())
        self.tests, self.mutant, self.seen, self.seconds = {}, (), {}, 0

    @contextmanager
    def watch(self):
        self.board.begin(*self.mutant)
        start = processor_seconds()
        try:
            yield
        finally:
            self.seconds, self.seen = processor_seconds() - start, self.board.end()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        """Fixtures outlive a mutant, so they are made without one."""
        with self.watch():
            return (yield)

    def passes(self, test, mutant=()):
        self.mutant, self.seen = mutant, {}
        if (item := self.tests[test]) is None:
            with self.watch():
                return subprocess.run([self.program, "--exact", test], capture_output=True).returncode == 0
        # The fixtures of a module stay until a test of another is run.
        item.session._setupstate.teardown_exact(item.parent)
        return all(report.passed for report in runtestprotocol(item, log=False, nextitem=item.parent))

    def trace(self, test):
        self.journal.write(test=test, passed=False)
        start, passed = time.monotonic(), self.passes(test)
        cells, waited = list(self.seen.items()), time.monotonic() - start
        self.journal.write(test=test, passed=passed, seconds=self.seconds, waited=waited, cells=cells)

    def try_mutants(self, test, mutants):
        patience = 90 + 5 * self.journal.traces[test]["waited"]
        for mutant in mutants:
            self.journal.write(test=test, mutant=mutant, outcome="started")
            faulthandler.dump_traceback_later(patience, exit=True, file=sys.__stderr__)
            killed = not self.passes(test, mutant) and mutant.cell in self.seen
            faulthandler.cancel_dump_traceback_later()
            self.journal.write(test=test, mutant=mutant, outcome="killed" if killed else "survived")
        if any(map(self.journal.is_killed, mutants)) and not self.passes(test):
            self.journal.write(test=test, passed=False)

    def pytest_runtestloop(self, session):
        listing = subprocess.check_output([self.program, "--list", "--format=terse"], text=True)
        self.tests = {item.nodeid: item for item in session.items if not SLOW_FIXTURES & set(item.fixturenames)}
        self.tests |= {line.removesuffix(": test"): None for line in listing.splitlines()}
        for test in self.tests:
            if test not in self.journal.traces:
                self.trace(test)
        while True:
            plan = defaultdict(list)
            for mutant in self.journal.mutants(self.sites):
                plan[self.journal.next_test(mutant, self.tests)].append(mutant)
            if plan.keys() <= {None}:
                return True
            for test in filter(plan.__contains__, self.tests):
                self.try_mutants(test, plan[test])


if __name__ == "__main__":
    for limit, most in LIMITS.items():
        resource.setrlimit(limit, (most, most))
    root, program, *selection = sys.argv[1:]
    options = ["-q", "--tb=no", "--assert=plain", "--ignore=tests/cluster", "-p", "no:cacheprovider"]
    sys.exit(pytest.main([*options, *selection], plugins=[Runner(Path(root), program)]))
