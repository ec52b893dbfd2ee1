import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

from proofmill_cluster import switches

QUICK_TO_NOTICE = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_timeout_ms": 3000,
    "health_check_failure_threshold": 3,
}
# An object store spills to disk once it holds 2 MiB.
QUICK_TO_SPILL = {"object_spilling_threshold": 0.01, "min_spilling_size": 0, "max_io_workers": 1}


@pytest.fixture(scope="package", autouse=True)
def isolated():
    if "PROOFMILL_NAMESPACES" not in os.environ:
        pytest.skip("Ray is only started under tests/isolate.py, as 'make test' does")


class Cluster:
    """A head that does no work, and nodes with a core each. Every one has its own raylet and object store."""

    def __init__(self, folder):
        from ray.cluster_utils import Cluster

        self.control, self.nodes = folder, {}
        self.options = {"node_ip_address": "127.0.0.1", "object_store_memory": 200 << 20}
        head = {"num_cpus": 0, "include_dashboard": False, "_system_config": QUICK_TO_NOTICE | QUICK_TO_SPILL}
        self.ray = Cluster(initialize_head=True, head_node_args=self.options | head, shutdown_at_exit=False)
        self.address = self.ray.address

    def add(self, name, env=(), **resources):
        hooks = {
            "PYTHONPATH": str(Path(__file__).parent / "hooks"),
            "TEST_CONTROL": str(self.control),
            "TEST_NODE": name,
        }
        with mock.patch.dict(os.environ, hooks | dict(env)):
            self.nodes[name] = self.ray.add_node(num_cpus=1, node_name=name, **self.options, **resources)

    def kill(self, name):
        self.ray.remove_node(self.nodes.pop(name), allow_graceful=False)

    @contextmanager
    def extra(self, name, env=(), **resources):
        self.add(name, env, **resources)
        try:
            yield
        finally:
            if name in self.nodes:
                self.kill(name)

    @contextmanager
    def holding(self):
        """Workers keep their shards of ballots until this ends."""
        (self.control / "hold").touch()
        try:
            yield
        finally:
            for file in [self.control / "hold", *self.control.glob("holding-*")]:
                file.unlink()

    def holder(self, name):
        """The process of the worker that holds a shard on this node, if one does."""
        return next((int(file.name.rpartition("-")[2]) for file in self.control.glob(f"holding-{name}-*")), None)


@pytest.fixture(scope="package")
def cluster():
    # Short, because it will hold Unix sockets.
    folder = Path(tempfile.mkdtemp(prefix="pm", dir="/tmp"))
    with mock.patch.dict(os.environ, switches.private(folder) | {"RAY_TMPDIR": str(folder)}):
        cluster = Cluster(folder)
        try:
            cluster.add("north")
            cluster.add("south")
            yield cluster
        finally:
            cluster.ray.shutdown()
            shutil.rmtree(folder, ignore_errors=True)
