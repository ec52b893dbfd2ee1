"""A server whose table is split by rows over a cluster agrees with one that keeps it on its machine."""

import pytest

import proofmill
from proofmill import dpf
from riposte import Party, changed
from support import substance


@pytest.mark.parametrize(("scheme", "cells"), [("square-root", 1 << 18), ("tree", 70_000), ("curve", 16)])
def test_messages_come_back(scheme, cells, cluster, tmp_path):
    group = Party(tmp_path / "party", scheme, cells=cells, servers=2)
    sent = {cell: f"in {cell}".encode() for cell in (1, cells // 2, cells - 1)}
    writes = group.client.write(["ann", "bob", "cid", "eve"], [*sent.values(), "spoilt"], [*sent, 2])
    batches = [writes.servers[0], changed(writes.servers[1], 3, 40)]
    batches[0].save(tmp_path / "writes")
    (verdicts := group.judge(batches, writes.notes)).save(tmp_path / "verdicts")
    here, _ = group.servers
    here.abort()
    expected = here.apply(batches[0])
    here.close()
    files = {"evidence": tmp_path / "evidence", "verdicts": tmp_path / "verdicts"}
    done = dpf.step(group.folder / "0", [tmp_path / "writes"], ray=cluster.address, **files)
    assert (done.committed, bool(done.nodes)) == (dpf.Committed(3, 1, 0), True)
    assert dpf.Batch.load(tmp_path / "evidence").data == expected.data
    group.servers[1].commit(verdicts)
    group.servers[0] = dpf.Server(group.folder / "0")
    assert group.board() == dpf.Board(3, sent, [])


def test_a_recorded_epoch_gives_the_local_report(cluster, tmp_path):
    proofmill.generate("riposte", record := tmp_path / "record", count=9, faults=7, cells=30_000)
    assert substance(proofmill.verify(record, ray=cluster.address)) == substance(proofmill.verify(record))
