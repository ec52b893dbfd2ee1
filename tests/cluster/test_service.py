"""A service whose batches run on a cluster."""

import signal
from concurrent.futures import ThreadPoolExecutor

from services import Service, configure
from support import ballot_files, wait_for
from test_service_desks import DESKS, box, check_kernels


def test_the_workers_answer_and_the_drain_is_clean(cluster, election, tmp_path):
    folder = configure(tmp_path, DESKS | box(election), limits={"batch_rows": 2, "batch_milliseconds": 60_000})
    with Service(folder, "--allow-weak-group", "--ray", cluster.address) as service, ThreadPoolExecutor() as pool:
        check_kernels(service)
        assert {device["node"][:5] for device in service.client.act("status")["devices"]} <= {"north", "south"}
        # A lone row waits for a second, until the drain sends it to a worker.
        held = pool.submit(service.ask, "box", "cast", ballot=[ballot_files(election)[0].read_bytes()])
        wait_for(lambda: service.metric("queue_rows") == 1)
        service.process.send_signal(signal.SIGTERM)
        assert held.result()["accepted"] == [True]
        assert service.process.wait(120) == 0
