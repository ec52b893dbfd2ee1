"""Starting an embedded Ray, or joining a cluster."""

import logging
import socket
from pathlib import Path

import ray
from ray._private.node import Node
from ray.exceptions import AuthenticationError

import proofmill

CONNECT_SECONDS = 5
# Room for the shards in flight, twice over, so that nothing is spilled.
OBJECT_STORE_BYTES = 2 << 30
EMBEDDED = {
    # Workers then stay in the driver's process group, and end with it.
    "process_group_cleanup_enabled": False,
    # Otherwise an idle worker is started for each core.
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
    "worker_niceness": 0,
}


def cause(error: BaseException) -> str:
    """The last line of a message that may be a whole traceback from another machine."""
    return str(error).strip().rpartition("\n")[2] or type(error).__name__


def embed(scratch: Path, threads: int | None) -> None:
    devices = proofmill.devices()
    # Each of these starts a Python process that one machine has no use for. The first would probe for clouds.
    for starter in "start_api_server", "start_monitor", "start_log_monitor":
        setattr(Node, starter, lambda *_, **__: None)
    ray.init(
        address="local",
        num_cpus=threads or devices.threads,
        num_gpus=len(devices.gpus),
        object_store_memory=OBJECT_STORE_BYTES,
        include_dashboard=False,
        log_to_driver=False,
        logging_level=logging.ERROR,
        _node_ip_address="127.0.0.1",
        _node_name="embedded",
        _system_config=EMBEDDED,
        _temp_dir=str(scratch),
    )


def join(address: str) -> None:
    if address != "auto":
        host, _, port = address.rpartition(":")
        if not (host and port.isdecimal() and int(port) < 1 << 16) or "/" in host:
            raise proofmill.UsageError(f'"{address}" is not a Ray address: give the head\'s HOST:PORT, or "auto"')
        try:
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
        except (OSError, UnicodeError) as error:
            raise proofmill.UsageError(f"cannot reach a Ray cluster at {address}: {error}") from error
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except AuthenticationError as error:
        remedy = "Put its token in RAY_AUTH_TOKEN, or if it has none set RAY_AUTH_MODE=disabled"
        raise proofmill.UsageError(
            f"the token for the Ray cluster at {address} is missing or wrong. {remedy}"
        ) from error
    except (ConnectionError, RuntimeError) as error:
        remedy = "This machine must be one of its nodes, with the same token, TLS settings, Ray and Python"
        why = cause(error.__cause__ or error).rstrip(".")
        raise proofmill.UsageError(f"cannot join the Ray cluster at {address}: {why}. {remedy}") from error
