"""What each test reaches, and what became of each mutant. It is a file, because a mutant may end the process."""

import json
from collections import Counter, defaultdict
from typing import NamedTuple

from .board import FAILED, LANES, PASSED

# A mutant has survived once it has passed so many of the tests that it changes.
TRIES = 16


class Mutant(NamedTuple):
    cell: int
    change: str


class Journal:
    def __init__(self, path):
        self.path, self.traces, self.outcomes, self.reached = path, {}, defaultdict(dict), defaultdict(dict)
        for line in path.read_text().splitlines():
            self.apply(json.loads(line))

    def write(self, **entry):
        with self.path.open("a") as file:
            print(json.dumps(entry), file=file)
        self.apply(entry)

    def apply(self, entry):
        if "mutant" in entry:
            self.outcomes[Mutant(*entry["mutant"])][entry["test"]] = entry["outcome"]
            return
        cells = entry.get("cells", ())
        self.traces[entry["test"]] = entry | {"failing": sum(values != PASSED for _, values in cells)}
        for cell, values in cells:
            self.reached[cell][entry["test"]] = values

    def mutants(self, sites):
        """Each with its site. A site that serves several checks has mutants for each that a test reaches."""
        cells = defaultdict(list)
        for cell in sorted(cell for cell, tests in self.reached.items() if tests):
            cells[cell // LANES].append(cell)
        return {
            Mutant(cell, change): site
            for site in sites
            for cell in cells[site.slot] or [site.slot * LANES]
            for change in ("deleted", "inverted")[: 1 + site.invertible]
        }

    def is_killed(self, mutant):
        """A run that was started and has no end crashed or hung. A test that fails by itself kills nothing."""
        return any(it != "survived" and self.traces[test]["passed"] for test, it in self.outcomes[mutant].items())

    def witnesses(self, mutant):
        """The tests in which the mutant changes a verdict."""
        values = FAILED if mutant.change == "deleted" else FAILED | PASSED
        return [test for test, it in self.reached[mutant.cell].items() if it & values and self.traces[test]["passed"]]

    def next_test(self, mutant, tests):
        """In turn the cheapest, the one in which fewest other checks fail, and one that gets far for its cost."""
        tried = self.outcomes[mutant]
        if len(tried) >= TRIES or self.is_killed(mutant):
            return None

        functions = Counter(test.partition("[")[0] for test in tried)

        def rank(test):
            seconds, failing, cells = (self.traces[test][key] for key in ("seconds", "failing", "cells"))
            merit = [seconds, (failing, seconds), -len(cells) / (seconds + 0.5)][len(tried) % 3]
            # The cases of one function tend to assert the same.
            return functions[test.partition("[")[0]] + (seconds > 2), merit

        return min((it for it in self.witnesses(mutant) if it in tests and it not in tried), key=rank, default=None)
