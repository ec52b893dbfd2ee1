"""A mix-net on the three-node cluster, whose object stores and spill files get no secret."""

import shutil
import subprocess
from unittest import mock

import pytest

import proofmill
import proofmill_cluster.scheduler
from cascades import Cascade, numbered
from proofmill import UsageError, mix
from proofmill_cluster.switches import require_privacy
from support import substance


def test_reencryption_spills_no_secret(cluster, tmp_path):
    cascade, machine = Cascade(tmp_path, "reencryption", routers=1), mix.Machine(ray=cluster.address)
    messages = [f"{message} is a secret" for message in numbered(20)]
    (spill := cluster.control / "spill").mkdir()
    try:
        mix.encrypt(cascade.path, messages, sender="alice", machine=machine)
        cascade.route(machine=machine)
        assert sorted(cascade.receive(machine=machine)) == sorted(messages)
        sealed = b"".join(file.read_bytes() for file in spill.iterdir())
        report = proofmill.verify(cascade.path, ray=cluster.address, shard_bytes=1000)
        plain = b"".join(file.read_bytes() for file in spill.iterdir())
    finally:
        shutil.rmtree(spill)
    assert substance(report) == substance(proofmill.verify(cascade.path))
    assert {bool(work.node) for work in report.devices} == {True}

    # The exponents travel beside these elements, which the search does find in the audit's unsealed files.
    public = [*cascade.table("alice")["a1"], *cascade.table("router-1")["b1"]]
    assert all(element in plain for element in public)
    d = cascade.key("receiver-1").read_bytes()[-64:-32]
    minus_d = (proofmill.Group("p256").order - int.from_bytes(d, "big")).to_bytes(32, "big")
    assert len(sealed) > 20 * 1000
    assert not [it for it in [b"is a secret", d, d[::-1], minus_d, minus_d[::-1], *public] if it in sealed]


def test_remote_cluster_without_tls_is_refused(tmp_path, monkeypatch):
    """Nothing is contacted: starting the driver or joining Ray would fail the test."""
    monkeypatch.delenv("RAY_USE_TLS", raising=False)
    monkeypatch.setattr(subprocess, "Popen", mock.Mock(side_effect=AssertionError))
    for host in "192.0.2.1", "[2001:db8::1]", "head.invalid":
        with pytest.raises(UsageError, match="unencrypted"):
            mix.step(tmp_path, tmp_path / "key", machine=mix.Machine(ray=f"{host}:6379"))

    # A head on this machine may have nodes elsewhere.
    node = {"NodeID": "far", "Alive": True, "NodeManagerAddress": "192.0.2.1", "Resources": {"CPU": 1}}
    monkeypatch.setattr(proofmill_cluster.scheduler, "ray", mock.Mock(nodes=lambda: [node]))
    monkeypatch.setattr(proofmill_cluster.scheduler, "seats_of", mock.Mock(side_effect=AssertionError))
    with pytest.raises(UsageError, match="unencrypted"):
        proofmill_cluster.scheduler.Scheduler("cpu", None, bytes(32)).step(mock.Mock())

    monkeypatch.setenv("RAY_USE_TLS", "1")
    require_privacy("192.0.2.1")
