"""Requests that must be refused by name, before they reach code that relies on their form."""

import gzip
import io
import json
import tarfile

import pyarrow as pa
import pytest

import proofmill
from proofmill import InputError, UsageError, element, verdict
from riposte import Party
from services import P256, Service, configure
from support import ballot_files, break_response, refusal


@pytest.mark.parametrize("order", ["big", "little"])
@pytest.mark.parametrize("width", [33, 40])
def test_a_scalar_is_not_cut_to_the_width_of_the_order(order, width):
    with pytest.raises(InputError, match="not below the group's order"):
        proofmill.Group("p256", byteorder=order).fixed_power(pa.array([(2**256 + 1).to_bytes(width, order)]))


def test_options_out_of_range(election, tmp_path):
    with pytest.raises(UsageError, match="a shard must have"):
        proofmill.verify(election, shard_bytes=2**31)
    with pytest.raises(UsageError, match="the count must be at least 1"):
        proofmill.generate("helios", tmp_path / "record", count=0)
    with pytest.raises(UsageError, match="not a whole tracker"):
        proofmill.lookup(election, ["?" * 43])
    with pytest.raises(InputError, match="no such file"):
        verdict.Server(verdict.Policy(), 0, state=tmp_path / "nowhere/state")


def test_a_damaged_archive_is_not_called_malformed(tmp_path):
    with tarfile.open(fileobj=(plain := io.BytesIO()), mode="w") as tar:
        for name, content in ("BELENIOS", b"["), ("more", bytes(1 << 22)):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    whole = gzip.compress(plain.getvalue())
    (path := tmp_path / "a.tar.gz").write_bytes(whole[:-8] + bytes(4) + whole[-4:])
    with pytest.raises(InputError, match="checksum"):
        proofmill.verify(path)


def test_a_callers_relation_must_be_closed_and_small(tmp_path):
    sound = {"elements": [0], "constants": [], "scalars": [], "equations": [{"product": [0, []]}]}

    def define(name="own", columns=("y",), **changes):
        service.client.act("p256/define", {"name": name, "columns": [*columns], "relation": sound | changes})

    with Service(configure(tmp_path, {"p256": P256})) as service:
        for message, changes in [
            ("a name has 1 to 64", {"name": "a b"}),
            ("a name has 1 to 64", {"name": "a" * 65}),
            ("at most 256 columns", {"columns": map(str, range(257))}),
            ("distinct names", {"columns": [""]}),
            ("distinct names", {"columns": ["y", "y"]}),
            ("a relation has at most", {"equations": sound["equations"] * 5000}),
            ("columns of elements", {"elements": [0] * 30}),
            ("that it does not have", {"elements": [1]}),
            ("that it does not have", {"scalars": [{"column": 1}]}),
            ("that it does not have", {"equations": [{"product": [0, [[1, []]]]}]}),
            ("that it does not have", {"equations": [{"product": [0, [[0, [["01", [0]]]]]]}]}),
        ]:
            with pytest.raises(InputError, match=message):
                define(**changes)
        for number in range(64):
            define(f"relation-{number}")
        with pytest.raises(InputError, match="at most 64 relations"):
            service.client.define("p256", "more", [element("y") == element("x")])


def test_a_ballot_without_a_request_id_is_cast_once(election, tmp_path):
    desks = {"box": {"kind": "ballots", "election": str(election), "state": "box.sqlite"}}
    ballot = ballot_files(election)[9].read_bytes()
    with Service(configure(tmp_path, desks)) as service:
        assert service.ask("box", "cast", ballot=[ballot] * 2, request=[b""] * 2)["check"] == [None, "repeated"]
        with pytest.raises(InputError, match="no action"):
            service.client.act("box/close")
        with pytest.raises(proofmill.ProofmillError, match="no desk"):
            service.client.act("other/status")


def test_a_service_keeps_to_its_folder_and_its_keys(tmp_path):
    assert "--init' writes one" in refusal("serve", tmp_path)
    identity = proofmill.Group("ristretto255").identity.hex()
    configure(tmp_path, {"mix": {"kind": "reencryption", "group": "ristretto255", "key": identity}})
    assert "not the identity" in refusal("serve", tmp_path)
    (used := tmp_path / "used").mkdir()
    (used / "notes").touch()
    assert "already exists" in refusal("serve", used, "--init")


def test_a_desk_has_only_its_own_operations_and_actions(tmp_path):
    Party(tmp_path / "party", "tree").close()
    desks = {
        "dc": {"kind": "verdict", "state": "dc"},
        "judge": {"kind": "dpf-auditor", "epoch": "party/epoch.json"},
    }
    with Service(configure(tmp_path, desks)) as service:
        with pytest.raises(proofmill.ProofmillError, match="operation"):
            service.ask("dc", "other", submission=[b""])
        with pytest.raises(InputError, match="no action"):
            service.client.act("judge/other")


def test_a_login_service_allows_at_least_one_epoch(tmp_path):
    configure(tmp_path, {"logins": {"kind": "anonpass", "folder": "logins", "max_epochs": 0}})
    assert "max_epochs must be" in refusal("serve", tmp_path)


def test_a_refused_ballot_gets_the_place_of_its_flaw_and_no_tracker(election, tmp_path):
    break_response(forged := json.loads(ballot_files(election)[9].read_bytes()))
    desks = {"box": {"kind": "ballots", "election": str(election), "state": "box.sqlite"}}
    with Service(configure(tmp_path, desks)) as service:
        found = service.ask("box", "cast", ballot=[json.dumps(forged).encode()])
    assert (found["tracker"], found["reason"][0].startswith("contest-1")) == ([None], True)
