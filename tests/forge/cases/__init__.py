"""Every tampered record, with the checks that must catch it.

Nearly all the time of a small audit goes into 4096-bit powers. So each cheat is played in a small group, where the
check of the group fails as well, and the first cheat for each check again in the standard group, where it does not.
"""

from dataclasses import replace

from ..group import SMALL
from . import ballots, batches, chains, decryptions, parameters, proofs, shares, tallies

GROUP_CHECKS = frozenset({"1", "1.B-E"})
# These differ from their twins only in how files are written, and get one cheat for each check, in the small group.
TWINS = {"0.95": "1.0", "2.0-egk": "2.0-egk-ec"}
# The checks in which twins do differ.
DIFFERENT = {"X.format", "7.D-G", "10.A", "16.C-E"}


def _in_small_group(case):
    check = "1" if case.dialect in ("0.95", "1.0") else "1.B-E"
    title = f"{case.title}, in a small group"
    return replace(case, title=title, cheats=case.cheats | {"group": SMALL}, checks=case.checks | {check})


def _cases():
    modules = (parameters, proofs, ballots, chains, tallies, decryptions, shares)
    cases = [case for module in modules for row in module.TABLE for case in row]
    covered = set()
    for case in sorted(cases, key=lambda case: len(case.checks)):
        if case.checks & GROUP_CHECKS:
            yield case
            continue
        checks = {(case.dialect, check) for check in case.checks}
        first, twin = not checks <= covered, case.dialect in TWINS
        covered |= checks
        if first or not twin or case.checks & DIFFERENT:
            yield _in_small_group(case)
        if first and not twin:
            yield case
    yield from (case for row in batches.TABLE for case in row)


CASES = list(_cases())
