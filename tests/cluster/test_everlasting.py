import proofmill
from forge.everlasting import revotes
from support import start, substance, wait_for


def test_a_second_vote_is_settled_across_nodes(cluster, tmp_path):
    election, (first, _, _, second, replay, _) = revotes("last")
    board = election.write(tmp_path, [first, second, replay])
    # A node holds two shards at most, so one of this voter's ballots is alone on its node.
    with cluster.holding():
        process = start("verify", board, "--json", "--allow-weak-group", "--ray", cluster.address, "--shard-bytes", 1)
        wait_for(lambda: cluster.holder("north") and cluster.holder("south"))
    report = proofmill.Report.from_json(process.communicate(timeout=200)[0])
    assert (report.verdict, report.result) == ("valid", {"votes": {"yes": 0, "no": 1, "—": 0}})
    assert substance(report) == substance(proofmill.verify(board, allow_weak_group=True))
