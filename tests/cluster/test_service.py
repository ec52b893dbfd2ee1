"""A service whose batches run on a cluster."""

import signal
from concurrent.futures import ThreadPoolExecutor

from services import Service, configure
from support import ballot_files, wait_for
from test_service_desks import DESKS, box, check_kernels


def test_the_workers_answer_and_the_drain_is_clean(cluster, election, tmp_path):
    folder = configure(tmp_path, DESKS | box(election))
    with Service(folder, "--allow-weak-group", "--ray", cluster.address) as service, ThreadPoolExecutor() as pool:
        check_kernels(service)
        assert {device["node"] for device in service.client.act("status")["devices"]} <= {"north", "south"}
        assert service.ask("box", "cast", ballot=[ballot_files(election)[0].read_bytes()])["accepted"] == [True]
        with cluster.holding():
            held = pool.submit(service.ask, "box", "cast", ballot=[b"ballots/"])
            wait_for(lambda: cluster.holder("north") or cluster.holder("south"))
            service.process.send_signal(signal.SIGTERM)
            wait_for(lambda: service.page("/health") == (503, "draining\n"))
        assert held.result()["check"] == ["X.format"]
        assert service.process.wait(120) == 0
