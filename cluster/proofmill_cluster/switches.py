"""The environment that keeps Ray from contacting any address that the user did not name."""

import ipaddress
import os
import secrets
import site
from collections.abc import Sequence
from pathlib import Path

from proofmill.errors import UsageError

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # With statistics off, a head still reports once that they are off.
    "RAY_USAGE_STATS_REPORT_URL": "off",
    # Otherwise Ray routes a socket to a public name server to learn this machine's address, and listens on that.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_DATA_USAGE_DISABLED": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
}

# Ray's own patience with a head that does not answer is minutes.
PROMPT = {
    "RAY_NUM_REDIS_GET_RETRIES": "1",
    "RAY_nums_py_gcs_reconnect_retry": "1",
    "RAY_py_gcs_connect_timeout_s": "5",
    "RAY_gcs_rpc_server_connect_timeout_s": "3",
    "RAY_gcs_server_request_timeout_seconds": "10",
}


def private(home: Path) -> dict[str, str]:
    """The switches for a head on this machine, with a token of its own."""
    # A head asks three clouds' metadata services where it runs, unless this file exists.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {**QUIET, "HOME": str(home), "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


def require_privacy(host: str) -> None:
    """A job with secrets may only use this machine, or connections with TLS."""
    try:
        is_here = ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        is_here = host == "localhost"
    if not is_here and os.environ.get("RAY_USE_TLS", "").lower() not in ("1", "true"):
        raise UsageError(
            f"this job holds secrets, which would reach {host} unencrypted: start the cluster and this command with"
            " RAY_USE_TLS=1 and its certificates"
        )


def environment(scratch: Path, address: str | None, devices: Sequence[int]) -> dict[str, str]:
    """The driver's environment. `devices` are the GPUs that an embedded Ray may see."""
    inherited = dict(os.environ)
    # The driver starts in another folder, and with an embedded Ray has another home.
    if paths := inherited.get("PYTHONPATH"):
        inherited["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
    inherited.setdefault("PYTHONUSERBASE", site.getuserbase())
    if address is not None:
        if devices:
            raise UsageError("GPUs cannot be chosen on a cluster: start each node with the GPUs that it may use")
        return {**PROMPT, **inherited, **QUIET}
    if devices:
        visible = inherited.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(max(devices) + 1)))).split(",")
        inherited["CUDA_VISIBLE_DEVICES"] = ",".join(name for index, name in enumerate(visible) if index in devices)
    # Settings meant for the user's own cluster, such as its address or an exporter's, must not reach this one.
    return {name: value for name, value in inherited.items() if not name.startswith("RAY_")} | private(scratch)
