"""Each tampered record of `forge.cases` is rejected, by the expected checks alone, naming those at fault."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import proofmill
from forge import DIALECTS, forge
from forge.cases import CASES, GROUP_CHECKS, TWINS
from forge.cases.table import NAME
from forge.group import SMALL

BY_NAME = {str(case): case for case in CASES}

# These never fail: they leave a record incomplete, which `test_tamper_verdicts` covers.
ONLY_INCOMPLETE = {"X.strength", "15-18"}

# The checks that cannot fail alone. The rows that have them say why.
NEVER_ALONE = {
    "1.0": {"6.B", "16.A", "16.B", "X.tally-bound"},
    "1.91": {"9.A", "12.A", "13.B", "X.tally-bound"},
    "2.0-egk-ec": {"9.A", "11.A", "12.A", "13.B", "13.C", "14.A", "X.tally-bound"},
}


def findings(report):
    checks = [(check.id, check.status, check.checked, check.failed, check.unchecked) for check in report.checks]
    return report.verdict, checks, [(failure.check, failure.item, failure.reason) for failure in report.failures]


def assert_caught(case, report):
    assert report.verdict == "invalid"
    assert {check.id for check in report.checks if check.status == "failed"} == case.checks, report.failures
    assert {failure.check for failure in report.failures} == case.checks
    if case.blames is not None:
        named = {match[0] for failure in report.failures if (match := NAME.match(failure.item))}
        assert named == case.blames, report.failures


@pytest.mark.parametrize("case", CASES, ids=str)
def test_tampered_record_is_rejected(case, tmp_path):
    forge(tmp_path, case.dialect, case.cheats)
    assert_caught(case, proofmill.verify(tmp_path, backend="cpu"))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_check_has_a_case_that_it_alone_catches(dialect, tmp_path):
    forge(tmp_path, dialect, {"group": SMALL})
    catalogue = {check.id for check in proofmill.verify(tmp_path, backend="cpu").checks} - ONLY_INCOMPLETE
    expected = [case.checks for case in CASES if case.dialect == dialect]
    assert set().union(*expected) == catalogue

    if dialect in TWINS:
        expected = [checks - GROUP_CHECKS or checks for checks in expected]
    alone = set().union(*(checks for checks in expected if len(checks) == 1))
    assert catalogue - alone == NEVER_ALONE[TWINS.get(dialect, dialect)]


def test_cases_have_distinct_names():
    assert len(BY_NAME) == len(CASES)


@pytest.mark.parametrize(
    "name",
    [
        "1.0: a non-member beside a false equation, in a batch",
        "1.91: errors in b0 of two ballots cancel, in a batch",
        "2.0-egk-ec: two betas times inverse squares, in a batch",
    ],
)
def test_findings_do_not_depend_on_how_they_are_computed(name, tmp_path):
    forge(tmp_path, BY_NAME[name].dialect, BY_NAME[name].cheats)
    batched = proofmill.verify(tmp_path, backend="portable", threads=3)
    assert findings(batched) == findings(proofmill.verify(tmp_path, backend="cpu", exact=True))


def test_negated_element_is_rejected_in_200_runs_of_200(tmp_path):
    """Every hash and equation of this record is right, and random weights alone let p − x pass every second time."""
    case = BY_NAME["1.0: alpha negated, in a batch"]
    forge(tmp_path, case.dialect, case.cheats)
    with ThreadPoolExecutor(4) as pool:
        for report in pool.map(lambda _: proofmill.verify(tmp_path, backend="cpu", threads=1), range(200)):
            assert_caught(case, report)
