"""Published records get their known verdicts and tallies, by every method and in every container."""

import hashlib
from collections import Counter

import pytest

import proofmill
from support import DEMO, substance, tally_digest

TOY_FAILURES = {"1": 1, "X.manifest-hash": 1, "X.description-hash": 39}

# The verdict, the ballots, contests and selections, the tally's digest, and the failures of each check.
KNOWN = {
    "scanner-1.0.tar.xz": ("valid", 23, 297, 1992, "5d02d69ab42988752ff4c9c6348a2ba7", {}),
    "python-1.0.tar.xz": ("valid", 5, 13, 49, "83524584e0edcda77092f781d3759b80", {}),
    "small-0.95.tar.xz": ("valid", 5, 12, 45, "a71427d243f20c58c53ebab94757df47", {}),
    "minimal-0.95.tar.xz": ("valid", 5, 5, 15, "250d896e094aaae480b1963e577c236e", {}),
    "toy-group-1.0.tar.xz": ("invalid", 6, 9, 45, "1e967a486995905c809138889c088db4", TOY_FAILURES),
    "sample-1.91.tar.xz": ("invalid", 5, 10, 30, "83ee4800451cfab1e01bae572f10571d", {"9.C": 6, "12.C": 12}),
    "core2-1.91.zip": ("incomplete", 14, 54, 620, "66bf801489961636a3c5d761b037a11e", {}),
    "egk-chained-2.0.tar.xz": ("valid", 11, 220, 1100, "fc8d9b665611f1bd71cabb272ca926a2", {}),
    "egkec-modp-2.0.tar.xz": ("valid", 42, 350, 707, "e07ca0ff392556e1696bcfaac1e7a267", {}),
    "egkec-p256-2.0.tar.xz": ("valid", 42, 337, 696, "158de6d03d71971a00a44eb204a432a7", {}),
    "egkec-p256-chain-2.0.tar.xz": ("incomplete", 12, 92, 190, None, {}),
    "egkec-p256-early-2.0.tar.xz": ("valid", 100, 831, 1693, "c3ec21a087bbb9e3e23d8bb70a0a2135", {}),
}

WARNINGS = {
    "scanner-1.0.tar.xz": ["2"],
    "egkec-p256-early-2.0.tar.xz": ["modulo the field's prime"],
    "sample-1.91.tar.xz": ["Limits not proven: 9 of 10"],
    "core2-1.91.zip": ["Limits not proven: 49 of 54", "Repeated decryption commitments: 80"],
}


@pytest.mark.parametrize("name", KNOWN)
def test_published_record(name, records, tmp_path):
    path = records / "electionguard" / name
    verdict, ballots, contests, selections, digest, failures = KNOWN[name]
    report = proofmill.verify(path, backend="cpu")
    assert report.verdict == verdict
    assert [report.counts[name] for name in ("ballots", "contests", "selections")] == [ballots, contests, selections]
    assert (report.result and tally_digest(report.result)[:32]) == digest
    assert Counter(failure.check for failure in report.failures) == failures
    assert report.digest == hashlib.sha256(path.read_bytes()).hexdigest()
    assert all(text in " ".join(report.warnings) for text in WARNINGS.get(name, []))

    portable = proofmill.verify(path, backend="portable")
    assert (portable.backend, substance(portable)) == ("portable", substance(report))
    assert substance(proofmill.verify(path, backend="cpu", exact=True)) == substance(report)
    proofmill.convert(path, table := tmp_path / ("record.arrow" if ballots % 2 else "record.parquet"))
    assert substance(proofmill.verify(table), "digest") == substance(report, "digest")


def test_demo_record():
    report = proofmill.verify(DEMO)
    assert report
    assert report.format == "electionguard-1.0"
    assert tally_digest(report.result) == "83524584e0edcda77092f781d3759b80b628959c84f1d1260d6d8e62a283c0c5"


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 5}, {"shard_bytes": 1}, {"shard_bytes": 300_000}])
def test_report_does_not_depend_on_threads_or_shards(tampered, options):
    assert substance(proofmill.verify(tampered, **options)) == substance(proofmill.verify(tampered))
