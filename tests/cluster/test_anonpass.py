import proofmill
from proofmill import anonpass
from support import blamed, report_of, substance


def test_a_token_spent_in_two_shards_is_found(cluster, tmp_path):
    key = anonpass.create(tmp_path / "service", "test")
    samples = anonpass.sample_logins(tmp_path / "service", 4, faults=1)
    batches = [
        (0, [f"{name} {row}" for row in range(4)], samples.messages, samples.binds) for name in ("early", "late")
    ]
    anonpass.record(record := tmp_path / "record", key, batches)
    report = report_of(record, "--ray", cluster.address, "--shard-bytes", 1)
    assert blamed(report) == [f"early {samples.faulty[0]}", *batches[1][1]]
    assert substance(report) == substance(proofmill.verify(record))
