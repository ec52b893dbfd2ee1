"""Each kind of desk, through the service."""

import base64
import hashlib
import io
import json
import random
import re
import shutil
import tarfile

import pyarrow as pa
import pytest

import proofmill
from forge.everlasting import revotes
from forge.group import SMALL
from proofmill import InputError, digest, dpf, element, scalar
from riposte import Party, changed
from services import P256, Service, configure
from support import ROOT, ballot_files, break_response, copy, edit_json, refusal

P, Q, G = int(SMALL.p), SMALL.q, int(SMALL.g.value)
GROUP, PRIVATE_KEY = [f"{number:x}" for number in (P, Q, G)], 12345


def encode(number, width=SMALL.width):
    return number.to_bytes(width, "big")


def power(exponent):
    return encode(pow(G, exponent, P))


DESKS = {
    "p256": P256,
    "small": {"kind": "kernels", "group": GROUP},
    "mix": {"kind": "reencryption", "group": GROUP, "key": power(PRIVATE_KEY).hex()},
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(configure(tmp_path_factory.mktemp("desks"), DESKS), "--allow-weak-group") as service:
        yield service


def check_kernels(service):
    """Python's own integers are the oracle."""
    rng, outsider = random.Random(1), encode(P - G)
    logs, exponents = ([rng.randrange(Q) for _ in range(9)] for _ in range(2))
    elements, scalars = [*map(power, logs)], [encode(x, 32) for x in exponents]
    found = service.ask("small", "contains", element=[*elements, outsider, b""])
    assert found["accepted"] == [True] * 9 + [False] * 2
    found = service.ask("small", "fixed-power", scalar=[encode(Q, 32), *scalars])
    assert found["result"] == [None, *map(power, exponents)]
    found = service.ask("small", "power", element=[outsider, *elements, power(1)], scalar=[b"\2", *scalars, b""])
    assert found["result"] == [None, *(power(a * b) for a, b in zip(logs, exponents, strict=True)), None]
    assert [reason.split(":")[0] for reason in found["reason"] if reason] == ['column "element"', 'column "scalar"']
    sums = [b"".join(elements), b"", outsider, power(1)], [b"".join(scalars), b"", scalars[0], b"\1"]
    found = service.ask("small", "multi-power", elements=sums[0], scalars=sums[1])
    assert found["result"] == [power(sum(map(int.__mul__, logs, exponents))), encode(1), None, None]

    found = service.ask("mix", "reencrypt", a=[power(5), outsider, power(5)] * 2, b=[power(7), power(7), outsider] * 2)
    assert found["accepted"] == [True, False, False] * 2
    assert len({found["a"][0], found["a"][3], power(5)}) == 3
    for row in 0, 3:
        a, b = (int.from_bytes(found[half][row], "big") for half in "ab")
        assert encode(b * pow(a, -PRIVATE_KEY, P) % P) == power(7 - 5 * PRIVATE_KEY + Q)


def test_kernels_and_reencryption(service):
    check_kernels(service)
    assert service.ask("mix", "reencrypt", a=[b""], b=[b""])["accepted"] == [False]
    assert service.ask("small", "power", element=[], scalar=[])["result"] == []


def test_on_a_gpu(standin, tmp_path):
    with Service(configure(tmp_path, DESKS), "--allow-weak-group", "--backend", "cuda", env=standin) as service:
        check_kernels(service)
        assert [device["backend"] for device in service.client.act("status")["devices"]] == ["cuda"]


def test_a_large_answer_comes_in_parts(service):
    found = service.client.ask("small", "fixed-power", {"scalar": [bytes([row % 251]) for row in range(32_000)]})
    assert found["result"].num_chunks > 1
    assert found["result"].to_pylist() == ([*map(power, range(251))] * 128)[:32_000]


def test_a_callers_own_equations(service):
    equation = element(power(1)) ** scalar("z") == element("y") ** digest("sha256", "message") * element("y")
    for _ in range(2):
        service.client.define("small", "own", [equation])
    c = int.from_bytes(hashlib.sha256(b"hello").digest(), "big")
    rows = {"y": [power(3)] * 2, "z": [encode(3 * (c + 1) % Q, 32)] * 2, "message": [b"hello", b"hullo"]}
    assert service.ask("small", "own", **rows)["reason"] == [None, "equation 0 does not hold"]
    for name in "own", "power":
        with pytest.raises(InputError, match="exists, with another meaning"):
            service.client.define("small", name, [element("y") == element("x")])
    relation = {"elements": [0], "constants": [], "scalars": [], "equations": [{"product": [1, []]}]}
    with pytest.raises(InputError, match="that it does not have"):
        service.client.act("small/define", {"name": "open", "columns": ["y"], "relation": relation})


def test_the_documented_vectors(service):
    text = (ROOT / "docs/service.md").read_text().partition("## Test vectors")[2]
    vectors = json.loads(re.search(r"```json\n(.*?)```", text, re.S)[1])
    for vector in vectors:
        if "action" in vector:
            assert service.client.act(vector["action"], vector["body"]) == vector["result"]
            continue
        rows = {name: [*map(bytes.fromhex, values)] for name, values in vector["rows"].items()}
        found = service.ask(*vector["path"], **rows)
        assert json.loads(json.dumps(found, default=bytes.hex)) == vector["answer"]
    assert len(vectors) > 4


def box(election):
    return {"box": {"kind": "ballots", "election": str(election), "state": "box.sqlite"}}


@pytest.mark.parametrize("kind", ["electionguard-1.0", "electionguard-2.0"])
def test_electionguard_ballots_as_they_are_cast(kind, tmp_path):
    proofmill.generate(kind, record := tmp_path / "record", count=4, contests=1, options=2, seed=3)
    first, second, third, _ = (file.read_bytes() for file in ballot_files(record))
    # It has the id of the second ballot, which must not suffer for it.
    forged = json.loads(second)
    if kind.endswith("1.0"):
        break_response(forged)
    else:
        forged["contests"][0]["selections"].pop()
    challenged = json.dumps(json.loads(first) | {"state": 2 if kind.endswith("1.0") else "CHALLENGED"}).encode()
    ballots = [first, json.dumps(forged).encode(), b"{", second, first, first + b" "]
    with Service(folder := configure(tmp_path / "service", box(record))) as service:
        assert service.ask("box", "check", ballot=[first, first])["accepted"] == [True, True]
        assert "and not cast" in service.ask("box", "cast", ballot=[challenged])["reason"][0]
        found = service.ask("box", "cast", "lost", ballot=ballots)
    assert found["accepted"] == [True, False, False, True, False, False]
    assert (found["check"][2], found["check"][4:]) == ("X.format", ["repeated", "copied"])
    assert found["check"][1] in ("4.E", "X.style")
    code = json.loads(first).get("code") or base64.b64decode(json.loads(first)["confirmation_code"]).hex().upper()
    assert found["tracker"][0] == code.zfill(64)
    with Service(folder) as service:
        assert service.ask("box", "cast", "lost", ballot=ballots) == found
        assert service.ask("box", "cast", ballot=[second, third])["check"] == ["repeated", None]
        assert service.client.act("box/status")["ballots"] == 3


def test_an_election_must_pass_its_own_checks(election, tmp_path):
    record = copy(election, tmp_path)
    edit_json(record / "context.json", lambda context: context.update(crypto_extended_base_hash="AB" * 32))
    assert "does not pass check 3.B" in refusal("serve", configure(tmp_path / "service", box(record)))


def test_everlasting_ballots_as_they_are_cast(election, tmp_path):
    vote, (first, _, _, second, replay, _) = revotes("last")
    board = vote.write(tmp_path, [first, second, replay])
    first, second, replay = (file.read_bytes() for file in sorted(board.glob("ballots/*")))
    forged = second[:-1] + bytes([second[-1] ^ 1])
    folder = configure(tmp_path / "service", box(board))
    assert "does not pass check strength" in refusal("serve", folder)
    with Service(folder, "--allow-weak-group") as service:
        found = service.ask("box", "cast", ballot=[first, forged, b"", second, replay])
    assert found["accepted"] == [True, False, False, True, False]
    assert found["check"][1].endswith("-proof")
    assert found["check"][2:] in (["format", None, "repeated"], ["format", None, "copied"])
    assert "belongs to another election" in refusal("serve", configure(folder, box(election)))


def opening(files, path, change):
    """A Belenios archive that ends with its first event, and in which `change` has edited the list of credentials."""
    header, election, trustees, listed, setup, event = files[:6]
    credentials = json.dumps(change(json.loads(listed))).encode()

    def name(content):
        return hashlib.sha256(content).hexdigest().encode()

    data = [election, trustees, credentials, setup.replace(name(listed), name(credentials))]
    event = event.replace(name(setup), name(data[-1]))
    members = {b"BELENIOS": header} | {name(x) + b".data.json": x for x in data} | {name(event) + b".event.json": event}
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for member, content in members.items():
            entry = tarfile.TarInfo(member.decode())
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path


def test_belenios_ballots_as_they_are_cast(tmp_path):
    (faulty,) = proofmill.generate("belenios", archive := tmp_path / "all.bel", count=3, faults=1, seed=1)
    with tarfile.open(archive) as members:
        files = [members.extractfile(member).read() for member in members]
    ballots = {base64.b64encode(hashlib.sha256(x).digest())[:-1].decode(): x for x in files if b'"credential":' in x}
    bad, (good, stranger) = ballots.pop(faulty), ballots.values()

    archive = opening(files, tmp_path / "twice.bel", lambda listed: listed * 2)
    assert "does not pass check credential" in refusal("serve", configure(tmp_path / "service", box(archive)))
    struck = json.loads(stranger)["credential"]
    archive = opening(files, tmp_path / "open.bel", lambda listed: [each for each in listed if each != struck])
    with Service(configure(tmp_path / "service", box(archive))) as service:
        found = service.ask("box", "cast", ballot=[bad, b"[]", good, stranger, good])
    assert found["accepted"] == [False, False, True, False, False]
    assert (found["tracker"][2], found["check"][4]) == (next(iter(ballots)), "repeated")
    assert found["reason"][3] == "its credential is not listed"


def test_helios_ballots_as_they_are_cast(tmp_path):
    proofmill.generate("helios", record := tmp_path / "record", count=3, seed=1)
    first, second, third = map(json.loads, next(record.glob("ballots*")).read_text().splitlines())
    # The first states the tracker of the second, which must not suffer for it. Then the third voter copies a vote.
    ballots = [first | {"vote_hash": second["vote_hash"]}, second, first | {"voter_uuid": "stranger"}]
    ballots.append(third | {key: second[key] for key in ("vote", "vote_hash")})
    ballots = [*(json.dumps(ballot).encode() for ballot in ballots), json.dumps(third, indent=1).encode(), b"", b"{"]
    ballots.append(json.dumps(third | {"vote": None, "vote_hash": None, "cast_at": None}).encode())
    with Service(configure(tmp_path / "service", box(record))) as service:
        found = service.ask("box", "cast", ballot=ballots)
    assert found["check"] == ["ballot.tracker", None, "ballot.voter", "copied", *["ballot.format"] * 4]
    assert found["tracker"][1] == second["vote_hash"]


@pytest.mark.parametrize("scheme", ["square-root", "tree"])
def test_dpf_writes(scheme, tmp_path):
    party = Party(tmp_path / "party", scheme)
    party.close()
    desks = {str(number): {"kind": "dpf", "folder": str(number)} for number in (0, 1)}
    folder = configure(party.folder, desks | {"auditor": {"kind": "dpf-auditor", "epoch": "epoch.json"}})
    writes = party.client.write(["ann", "bob", "eve"], ["one", "two", "spoilt"], [1, 2, 3])
    batches = [pa.record_batch(batch) for batch in (writes.servers[0], changed(writes.servers[1], 2, 40))]

    def of(server, rows):
        return rows.append_column("server", pa.array([server] * len(rows), pa.uint32()))

    with Service(folder) as service:
        ask, act = service.client.ask, service.client.act
        ask("0", "apply", batches[0])
        with pytest.raises(InputError, match="awaits its verdicts"):
            ask("0", "apply", batches[0])
        act("0/abort")
        rows = [of(server, ask(str(server), "apply", batch)) for server, batch in enumerate(batches)]
        if scheme == "square-root":
            rows.append(of(None, pa.table(pa.record_batch(writes.notes))))
            with pytest.raises(InputError, match="no operation"):
                ask("0", "judge", pa.concat_tables(rows))
        verdicts = ask("0" if scheme == "tree" else "auditor", "judge", pa.concat_tables(rows))
        for server in "01":
            assert ask(server, "commit", verdicts)["accepted"].to_pylist() == [True, True, False]
    with Service(folder) as service:
        receipts = {"receipts": [service.client.act(f"{server}/status")["receipt"] for server in "01"]}
        tables = [folder / server / service.client.act(f"{server}/publish", receipts)["file"] for server in "01"]
    assert party.epoch.read(tables) == dpf.Board(2, {1: b"one", 2: b"two"}, [])


def test_a_folder_of_version_1_opens(tmp_path):
    shutil.unpack_archive(ROOT / "tests/fixtures/service-version-1.tar.xz", tmp_path)
    shutil.unpack_archive(ROOT / "tests/fixtures/python-1.0.tar.xz", tmp_path)
    ballots = [file.read_bytes() for file in ballot_files(tmp_path / "python-1.0")[:2]]
    with Service(tmp_path / "service") as service:
        assert service.ask("box", "cast", ballot=ballots)["check"] == ["repeated", None]
