import proofmill
from forge.everlasting import revotes
from support import substance


def test_a_second_vote_is_settled_across_nodes(cluster, tmp_path):
    election, ballots = revotes("last")
    # Enough replays of the first vote that each node gets some.
    board = election.write(tmp_path, ballots + ballots[:1] * 60)
    report = proofmill.verify(board, allow_weak_group=True, ray=cluster.address, shard_bytes=1)
    assert {work.node for work in report.devices} == {"north", "south"}
    assert (report.verdict, report.result) == ("valid", {"votes": {"yes": 0, "no": 1, "—": 2}})
    assert substance(report) == substance(proofmill.verify(board, allow_weak_group=True))
