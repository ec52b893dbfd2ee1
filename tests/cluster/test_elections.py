"""Belenios and Helios on the three-node cluster."""

import proofmill
from forge import belenios, helios
from support import substance


def test_the_cluster_gives_the_local_reports(cluster, tmp_path):
    archive = belenios.Election({"shuffled": True, "second/signature/response": 1}).write(tmp_path / "a.bel")
    folder = helios.Election({"second/question 1/overall/1/response": 1}).write(tmp_path / "record")
    for record in archive, folder:
        report = proofmill.verify(record, ray=cluster.address, allow_weak_group=True)
        assert substance(report) == substance(proofmill.verify(record, allow_weak_group=True))
        assert len(report.failures) == 1
