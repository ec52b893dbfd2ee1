import proofmill
from support import blamed, substance


def test_a_round_is_added_up_across_nodes(cluster, tmp_path):
    jammers = proofmill.generate("verdict", made := tmp_path / "made", count=6, faults=1, slots=2, servers=1, seed=1)
    # A file for each submission, so that each is a shard.
    whole = (file := made / "clients-000001.verdict").read_bytes()
    file.unlink()
    for client in range(6):
        (made / f"clients-{client}.verdict").write_bytes(whole[client * len(whole) // 6 :][: len(whole) // 6])
    report = proofmill.verify(made, ray=cluster.address, shard_bytes=700)
    assert (blamed(report), report.result) == (jammers, {"messages": ["post 1 of round 1", "post 2 of round 1"]})
    assert substance(report) == substance(proofmill.verify(made))
    assert all(work.node for work in report.devices)
