"""Forged records that are valid, or incomplete, or too odd to be pinned on one check."""

from contextlib import suppress

import polars as pl
import pyarrow as pa
import pytest

import proofmill
from forge import DIALECTS, forge
from forge.cases import GROUP_CHECKS
from forge.cases.batches import CROWDS
from forge.cases.table import UNTALLIED, bump, negate, plus_q, without
from forge.files import OMIT
from forge.group import SMALL, Q, Scalar

V1, V191, V2 = ["0.95", "1.0"], ["1.91"], ["2.0-egk", "2.0-egk-ec"]
ALL = V1 + V191 + V2
RESULT = {"mayor": {"ada": 2, "write-in": 1}, "council": {"cy": 1, "di": 1, "write-in": 1}}


def table(*rows):
    """Parameters (dialect, …) from rows (title, dialects, …)."""
    return [pytest.param(d, *rest, id=f"{d}: {title}") for title, dialects, *rest in rows for d in dialects]


def backwards(items):
    return items[::-1]


def verify(folder, **options):
    return proofmill.verify(folder, backend="cpu", **options)


def verify_in_small_group(folder, dialect, cheats):
    """Returns the claimed result, the report, and the status of each check but the group's that did not pass."""
    result = forge(folder, dialect, cheats | {"group": SMALL})
    report = verify(folder, allow_weak_group=True)
    others = (check for check in report.checks if check.id not in GROUP_CHECKS)
    return result, report, {check.id: check.status for check in others if check.status != "passed"}


def with_status(report, status):
    return {check.id for check in report.checks if check.status == status}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_honest_record_is_valid(dialect, tmp_path):
    forge(tmp_path, dialect)
    report = verify(tmp_path)
    assert (report.verdict, report.failures, report.warnings) == ("valid", [], [])
    assert {check.status for check in report.checks} == {"passed"}
    assert report.format == f"electionguard-{dialect}"
    assert report.result == RESULT | ({"budget": {"parks": 4, "roads": 1}} if dialect in V2 else {})


# Many of these are the honest halves of tampered records, which shows that those fail for the reason intended.
HONEST = table(
    ("a contest that nobody had", ALL, {"voters": lambda voters: {"cast-3": voters["cast-3"]}}),
    ("no cast ballots", ALL, {"voters": lambda voters: {"challenged-1": voters["challenged-1"]}}),
    ("alpha and beta are 1", ALL, {"cast-1/mayor/write-in/nonce": 0}),
    ("commitments are 1", ALL, {"cast-1/mayor/ada/proof/u": 0, "cast-1/mayor/proof/u": 0}),
    ("scalars 0 and q - 1", ALL, {"cast-1/mayor/ada/proof/c0": 0, "cast-1/mayor/ada/proof/v0": Q - 1}),
    ("a guardian's second commitment is 1", ALL, {"guardian-1/1/secret": 0, "guardian-1/1/proof/u": 5}),
    ("guardians at scattered x", ALL, {"guardian-1/x": 7, "guardian-2/x": 300}),
    ("selections in another order", ALL, {"cast-1/council/selections": backwards}),
    ("contests in another order", ALL, {"cast-1/contests": backwards, "tally/contests": backwards}),
    ("quorum of 3", V191 + V2, {"k": 3} | {f"guardian-{x}/degree": 2 for x in (1, 2, 3)}),
    ("all guardians present", V1, {"present": ["guardian-1", "guardian-2", "guardian-3"]}),
    ("first guardian absent", V1, {"present": ["guardian-2", "guardian-3"]}),
    ("a guardian without a secret", V1, {"guardian-2/0/secret": 0, "guardian-2/1/secret": 0}),
    (
        "leading zeros",
        ["1.0", "1.91"],
        {"cast-1/mayor/write-in/nonce": 0, "text/cast-1": lambda text: text.replace('"01"', '"000001"')},
    ),
    ("a challenge of 2^256 - 1", V2, {"cast-1/mayor/ada/proof/c0": 2**256 - 1, "cast-1/mayor/proof/c0": Q}),
    ("one commitment left out", V191, {"file/cast-1/contests/0/ballot_selections/0/proof/proof_one_data": OMIT}),
    ("selection proofs without commitments", V191, {"commitments": False}),
    ("limit proof for fewer totals", V191, {"cast-2/council/proof/branches": [0, 1]}),
    ("chained codes", V2, {"chained": True}),
    ("chained codes with auxiliary data", V2, {"chained": True, "aux": b"ward 7"}),
    ("chained codes with the device's name", V2, {"chained": True, "aux": b""}),
    ("long auxiliary data on all ballots", V2, {"aux": bytes(40)}),
    ("contest data in the tally", V2, {"tally/mayor/data/present": True}),
)


@pytest.mark.parametrize(("dialect", "options"), HONEST)
def test_unusual_honest_record_passes(dialect, options, tmp_path):
    result, report, not_passed = verify_in_small_group(tmp_path, dialect, options)
    assert not_passed == {}, report.failures
    assert report.result == result


@pytest.mark.parametrize("dialect", CROWDS)
def test_honest_batch_is_valid(dialect, tmp_path):
    alone = {"present": ["guardian-1"]} if dialect in V1 else {}
    result = forge(tmp_path, dialect, CROWDS[dialect] | {"tallied": True} | alone)
    report = verify(tmp_path)
    assert (report.verdict, report.result) == ("valid", result)


WARNINGS = table(
    ("seed of no ballot", V1, {"cast-2/code-seed": 5}, "Chain gaps: 1"),
    ("two ballots with one seed", V1, {"cast-2/code-seed": 5, "cast-3/code-seed": 5}, "Chain forks: 2"),
    ("manifest hash first in the base hash", V191, {"manifest-hash-first": True}, "(HM, n, k)"),
    (
        "one nonce in two decryptions",
        V191 + V2,
        {"tally/mayor/ada/proof/u": 5, "opened/challenged-1/mayor/ada/proof/u": 5},
        "Repeated decryption commitments: 1",
    ),
)


@pytest.mark.parametrize(("dialect", "options", "warning"), WARNINGS)
def test_oddity_passes_with_a_warning(dialect, options, warning, tmp_path):
    _, report, not_passed = verify_in_small_group(tmp_path, dialect, options)
    assert not_passed == {}, report.failures
    assert warning in " ".join(report.warnings)


# No hash covers the flag that says whether codes are chained.
CHAIN_DENIED = {
    "chained": True,
    "file/config/chain_confirmation_codes": False,
    "file/chain": OMIT,
    "file/cast-2": OMIT,
    "encrypted-tally/ballots": without("cast-2"),
    "encrypted-tally/cast-ids": without("cast-2"),
}
UNPROVEN = {"complete-limits": False}
INCOMPLETE = table(
    ("limit proofs lack their last branch", V191, UNPROVEN, "6"),
    ("limit proof only simulated", V191, {"cast-1/mayor/proof/branches": [0], "cast-1/mayor/proof/claim": None}, "6"),
    ("overvote where limits are unproven", V191, UNPROVEN | {"cast-1/council/write-in/vote": 1}, "6"),
    ("limit proof with no branch", V191, {"file/cast-1/contests/0/proof/proofs": []}, "6"),
    ("contest data left sealed on an opened ballot", V2, {"opened/challenged-1/mayor/data/present": False}, "14.B"),
    ("ballot cut from a chain that is then denied", V2, CHAIN_DENIED, "7.D-G"),
    ("room for a contest's hash in code_baux", V2, {"cast-1/baux": bytes(32)}, "7.D-G"),
    ("pre-encrypted ballot", V2, {"cast-1/preencrypted": True}, "15-18"),
    ("not yet tallied", V1, UNTALLIED, "11.B"),
    ("not yet tallied", V191 + V2, UNTALLIED, "10.A"),
    ("challenged ballot before the tally", ALL, {"tallied": False}, "X.opened"),
    ("not yet decrypted", V1, {"file/tally": OMIT}, "11.B"),
    ("not yet decrypted", V191 + V2, {"file/tally": OMIT}, "10.A"),
)


@pytest.mark.parametrize(("dialect", "options", "check"), INCOMPLETE)
def test_unproven_claim_is_not_checked(dialect, options, check, tmp_path):
    *_, not_passed = verify_in_small_group(tmp_path, dialect, options)
    assert check in not_passed
    assert set(not_passed.values()) == {"not_checked"}


@pytest.mark.parametrize(
    ("dialect", "options"), [("1.0", UNTALLIED), ("1.91", UNPROVEN), ("2.0-egk", {"cast-1/preencrypted": True})]
)
def test_unproven_record_is_incomplete(dialect, options, tmp_path):
    forge(tmp_path, dialect, options)
    report = verify(tmp_path)
    assert (report.verdict, report.failures) == ("incomplete", [])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_weak_group_proves_nothing(dialect, tmp_path):
    forge(tmp_path, dialect, {"group": SMALL})
    assert with_status(verify(tmp_path), "not_checked") == {"X.strength"}


def test_limit_that_hashes_like_zero_is_not_checked(tmp_path):
    *_, not_passed = verify_in_small_group(tmp_path, "1.91", {"file/manifest/contests/0/votes_allowed": None})
    assert not_passed["X.manifest"] == "not_checked"


@pytest.mark.parametrize(("options", "check"), [({"chained": True}, "7.D-G"), ({}, "X.opened")])
def test_unreadable_ballot_is_not_called_missing(options, check, tmp_path):
    *_, not_passed = verify_in_small_group(tmp_path, "2.0-egk", options | {"text/challenged-1": lambda text: "{"})
    assert (not_passed["X.format"], not_passed[check]) == ("failed", "not_checked")


@pytest.mark.parametrize(
    "cheats",
    [
        {"group": SMALL, "file/constants/small_prime": Scalar(3 * Q)},
        {"file/constants/large_prime": Scalar(SMALL.p), "file/constants/generator": Scalar(SMALL.g.value)},
    ],
    ids=["order above 2^256", "keys wider than p"],
)
def test_group_that_does_not_fit_the_record_is_not_computed_in(cheats, tmp_path):
    forge(tmp_path, "1.0", cheats)
    report = verify(tmp_path)
    assert (with_status(report, "failed"), "cannot be computed in" in report.warnings[0]) == ({"1"}, True)


def state_the_hash(proof):
    proof["challenge"] = (int.from_bytes(proof["challenge"], "big") - 1).to_bytes(32, "big")


@pytest.mark.parametrize(
    ("cheats", "change", "check"),
    [
        ({"cast-1/mayor/proof/c": bump}, state_the_hash, "5.E"),
        ({}, lambda proof: proof["branches"].append(proof["branches"][0]), "5.A"),
    ],
    ids=["its branch answers another challenge", "two branches"],
)
def test_limit_proof_that_only_a_table_can_hold(cheats, change, check, tmp_path):
    forge(tmp_path / "record", "1.0", cheats | {"group": SMALL})
    proofmill.convert(tmp_path / "record", tmp_path / "honest.arrow")
    table = pa.ipc.open_file(tmp_path / "honest.arrow").read_all()
    rows = table.to_pylist()
    change(next(row["ballot"] for row in rows if "cast-1" in row["path"])["contests"][0]["proof"])
    with pa.ipc.new_file(tmp_path / "changed.arrow", table.schema) as writer:
        writer.write(pa.Table.from_pylist(rows, table.schema))
    assert with_status(verify(tmp_path / "changed.arrow"), "failed") - GROUP_CHECKS == {check}


def test_no_ballot_is_valid_in_a_group_that_fails(tmp_path):
    forge(tmp_path / "record", "1.0", {"group": SMALL})
    verify(tmp_path / "record", verdicts=tmp_path / "verdicts.arrow")
    assert set(pl.read_ipc(tmp_path / "verdicts.arrow")["verdict"]) == {"incomplete"}


# Whether these fail a check or cannot be read at all depends on how a verifier stores numbers and finds files.
NEVER_VALID = table(
    ("count raised by q", ALL, {"tally/mayor/ada/stated-count": plus_q}),
    ("count lowered by q", ALL, {"tally/mayor/ada/stated-count": lambda count: count - Q}),
    ("count raised by 2^32", ALL, {"tally/mayor/ada/stated-count": lambda count: count + 2**32}),
    ("count raised by 2^64", ALL, {"tally/mayor/ada/stated-count": lambda count: count + 2**64}),
    ("count raised by a half", ALL, {"tally/mayor/ada/stated-count": lambda count: count + 0.5}),
    ("mark raised by q", ALL, {"opened/challenged-1/mayor/ada/stated-count": plus_q}),
    ("mark raised by 2^32", ALL, {"opened/challenged-1/mayor/ada/stated-count": lambda count: count + 2**32}),
    ("tally repeats a key", ALL, {"text/tally": lambda text: text.replace('"tally":', '"tally": 3, "tally":', 1)}),
    ("tally's response of 257 bits", V191, {"tally/mayor/ada/proof/v": plus_q}),
    ("joint key negated", ALL, {"joint-key": negate}),
    ("no encrypted tally", ALL, {"file/encrypted-tally": OMIT}),
    ("false result and no encrypted tally", ALL, {"file/encrypted-tally": OMIT, "tally/council/di/count": bump}),
    ("no Lagrange coefficients", V1, {"file/coefficients": OMIT}),
    ("no guardians", V1 + V191, {f"file/guardian-{x}": OMIT for x in (1, 2, 3)}),
    ("no guardians", V2, {"file/keys/guardians": []}),
    ("key proof left out", V1, {"file/guardian-1/election_proofs/1": OMIT}),
    ("key proof left out", V191, {"file/guardian-1/coefficient_proofs/1": OMIT}),
    ("quorum of 0", ALL, {"k": 0}),
    ("quorum above n", V191 + V2, {"k": 4} | {f"guardian-{x}/degree": 3 for x in (1, 2, 3)}),
    (
        "tally's keys swapped",
        V1 + V191,
        {"file/tally/contests/mayor/selections": lambda s: dict(zip(s, reversed(s.values()), strict=True))},
    ),
    ("ballot in a state of 1.91", V1, {"file/challenged-1/state": 3, "opened/ballots": []}),
)


@pytest.mark.parametrize(("dialect", "cheats"), NEVER_VALID)
def test_odd_record_is_never_valid(dialect, cheats, tmp_path):
    with suppress(proofmill.InputError):
        *_, not_passed = verify_in_small_group(tmp_path, dialect, cheats)
        assert not_passed
