"""A tampered cascade for every check. The audit names the culprit, and no party goes on after a bad step."""

import hashlib
import json
import shutil
from contextlib import contextmanager

import pyarrow as pa
import pytest

import proofmill
from cascades import ONIONS, Cascade, failed, flipped, numbered
from proofmill import InputError, mix
from support import edit_json, substance

P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
IDENTITY = b"\xff" * 64
# A safe prime of 256 bits, whose order leaves room for a reply plus q.
WEAK_P = 2**255 + 196479


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """For each kind a cascade with alice's four messages and bob's one, before and after all steps."""
    known = {}

    def make(kind, finished):
        if kind not in known:
            setup = {"message_bytes": 200} if kind in ONIONS else {"width": 2}
            before = Cascade(tmp_path_factory.mktemp(kind), kind, **setup)
            mix.encrypt(before.path, numbered(4), sender="alice")
            mix.encrypt(before.path, ["bob's"], sender="bob")
            after = before.copy(tmp_path_factory.mktemp(kind))
            after.route()
            after.receive()
            known[kind] = before, after
        return known[kind][finished]

    return make


@pytest.fixture
def submitted(made, tmp_path):
    return lambda kind="reencryption": made(kind, False).copy(tmp_path)


@pytest.fixture
def finished(made, tmp_path):
    return lambda kind="reencryption": made(kind, True).copy(tmp_path)


def audit(cascade, **options):
    report = proofmill.verify(cascade.path, **options)
    assert report.verdict == ("invalid" if report.failures else "incomplete")
    return report


def test_rewriting_a_table_alone_changes_nothing(finished):
    cascade = finished()
    for name in "alice", "router-1", "receiver-1":
        with cascade.table(name):
            pass
    for path in cascade.path.rglob("*.json"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert proofmill.verify(cascade.path)


@pytest.mark.parametrize(
    ("kind", "field", "change", "reason"),
    [
        ("decryption", "possession", flipped, "possession"),
        ("decryption", "possession", lambda proof: proof[:-2], "possession"),
        ("decryption", "encryption", flipped, "not a member"),
        ("decryption", "encryption", lambda _: IDENTITY.hex(), "identity"),
        ("decryption", "signature", flipped, "signature"),
        ("decryption", "signature", lambda _: "not hex", "router-2.json"),
        ("reencryption", "encryption", lambda _: "00", "possession"),
        ("reencryption", "possession", lambda _: "00", "possession"),
        ("hybrid", "possession", flipped, "possession"),
        ("hybrid", "encryption", lambda key: key[:-2], "not an RSA key"),
    ],
)
def test_bad_key(kind, field, change, reason, submitted):
    cascade = submitted(kind)
    edit_json(cascade.path / "keys/router-2.json", lambda key: key.update({field: change(key[field])}))
    (failure,) = audit(cascade).failures
    assert (failure.check, failure.item, reason in failure.reason) == ("keys.possession", "router-2", True)
    with pytest.raises(InputError, match="router-2"):
        mix.encrypt(cascade.path, ["x"])


@pytest.mark.parametrize(
    ("field", "change", "reason"),
    [
        ("encryption", lambda key: f"00{key}", "not a member"),
        ("possession", lambda proof: f"{proof[:64]}00{proof[64:]}", "the proof of"),
        ("possession", lambda proof: f"{proof[:64]}{int(proof[64:], 16) + WEAK_P // 2:064x}", "proof of possession"),
    ],
)
def test_a_key_and_its_proof_have_one_spelling(field, change, reason, tmp_path):
    weak = mix.Machine(allow_weak_group=True)
    cascade = Cascade(tmp_path, "decryption", routers=1, group=(WEAK_P, WEAK_P // 2, 4), machine=weak)
    edit_json(cascade.path / "keys/router-1.json", lambda key: key.update({field: change(key[field])}))
    report = audit(cascade)
    assert (reason in report.failures[0].reason, "too small" in report.warnings[0]) == (True, True)


def test_copied_key_and_changed_setup(submitted):
    cascade = submitted("decryption")
    shutil.copy(cascade.path / "keys/router-1.json", cascade.path / "keys/router-2.json")
    assert failed(audit(cascade)) == {("keys.possession", "router-2"), ("keys.distinct", "router-2")}
    edit_json(cascade.path / "cascade.json", lambda setup: setup.update(minimum=1))
    assert ("keys.possession", "router-1") in failed(audit(cascade))
    edit_json(cascade.path / "cascade.json", lambda setup: setup.update(version=2))
    with pytest.raises(InputError, match="version 2"):
        proofmill.verify(cascade.path)


@pytest.mark.parametrize(("kind", "other"), [("hybrid", "universal"), ("reencryption", "rsa")])
def test_a_kind_with_the_keys_of_another_is_refused(kind, other, submitted):
    cascade = submitted(kind)
    receivers = int(other == "universal")
    edit_json(cascade.path / "cascade.json", lambda setup: setup.update(kind=other, receivers=receivers))
    with pytest.raises(proofmill.ProofmillError, match=f"the {other} kind takes a"):
        proofmill.verify(cascade.path)


def test_a_router_that_cannot_read_what_its_key_has_done_takes_no_step(submitted):
    cascade = submitted()
    cascade.key("router-1").with_suffix(".key.used").symlink_to(cascade.path)
    with pytest.raises(InputError, match="Is a directory"):
        cascade.step(1)


def test_a_party_is_told_what_it_lacks(submitted, tmp_path):
    cascade, weak = submitted("universal"), mix.Machine(allow_weak_group=True)
    archive = shutil.make_archive(tmp_path / "cascade", "zip", cascade.path)
    for message, mistake in {
        "must be a folder": lambda: mix.encrypt(archive, ["x"]),
        "messages, not 0": lambda: mix.encrypt(cascade.path, []),
        "needs a receiver's": lambda: mix.decrypt(cascade.path),
        "cannot hold a message": lambda: mix.init(tmp_path / "tiny", group=(23, 11, 2), machine=weak),
    }.items():
        with pytest.raises(proofmill.ProofmillError, match=message):
            mistake()


def put(column, change):
    """Changes the column in row 1."""

    def tamper(table):
        table[column][1] = change(table[column]) if callable(change) else change

    return tamper


def flip(column):
    return put(column, lambda cells: flipped(cells[1]))


def other_row(column):
    return put(column, lambda cells: cells[0])


def goes_on_without(cascade, dropped, messages):
    steps = cascade.route()
    assert [drop.item for step in steps for drop in step.dropped] == dropped
    assert sorted(cascade.receive()) == sorted(messages)
    return audit(cascade)


@pytest.mark.parametrize(
    ("kind", "tamper", "check"),
    [
        ("reencryption", flip("a2"), "inputs.members"),
        ("reencryption", flip("b2"), "inputs.members"),
        ("reencryption", flip("commitment"), "inputs.members"),
        ("reencryption", put("a2", IDENTITY), "inputs.nontrivial"),
        ("universal", put("a0", IDENTITY), "inputs.nontrivial"),
        ("universal", put("b0", IDENTITY), "inputs.nontrivial"),
        ("reencryption", flip("response"), "inputs.proof"),
        ("reencryption", other_row("a2"), "inputs.proof"),
        ("reencryption", other_row("b2"), "inputs.proof"),
        ("universal", other_row("b0"), "inputs.proof"),
    ],
)
def test_bad_input_is_dropped_and_named(kind, tamper, check, submitted):
    cascade = submitted(kind)
    with cascade.table("alice") as table:
        tamper(table)
    report = goes_on_without(cascade, ["alice#1"], {*numbered(4), "bob's"} - {"message 1"})
    assert failed(report) == {(check, "alice#1")}


@pytest.mark.parametrize("kind", ["reencryption", "hybrid"])
def test_repeated_input_counts_once(kind, submitted):
    cascade = submitted(kind)
    with cascade.table("alice") as table:
        table.repeat(2)
    assert failed(goes_on_without(cascade, ["alice#4"], [*numbered(4), "bob's"])) == {("inputs.unique", "alice#4")}


def test_copy_under_an_earlier_name_does_not_displace_its_original(submitted):
    cascade = submitted()
    shutil.copy(cascade.path / "inputs/bob.arrow", cascade.path / "inputs/adam.arrow")
    assert failed(goes_on_without(cascade, ["adam#0"], [*numbered(4), "bob's"])) == {("inputs.proof", "adam#0")}


@pytest.mark.parametrize("kind", ["reencryption", *ONIONS])
def test_replay_from_another_cascade_is_dropped(kind, submitted, tmp_path):
    cascade = submitted(kind)
    other = Cascade(tmp_path / "other", kind, message_bytes=cascade.setup["message_bytes"])
    mix.encrypt(other.path, ["replayed"], sender="bob")
    shutil.copy(other.path / "inputs/bob.arrow", cascade.path / "inputs")
    goes_on_without(cascade, ["bob#0"], numbered(4))


def with_null(path):
    table = pa.ipc.open_file(path.read_bytes()).read_all()
    table = table.set_column(0, "a1", pa.array([None], pa.binary(64)))
    with pa.ipc.new_file(str(path), table.schema) as writer:
        writer.write_table(table)


@pytest.mark.parametrize("damage", ["cut", "junk", "null", "short", "narrow", "version"])
def test_malformed_submission_is_dropped(damage, submitted):
    cascade = submitted()
    with cascade.table("bob") as table:
        if damage == "short":
            table["b1"][0] = table["b1"][0][1:]
        elif damage == "narrow":
            del table.columns["response"]
        elif damage == "version":
            table.metadata[b"proofmill.mix"] = b"2"
    if damage == "null":
        with_null(table.path)
    elif damage in ("cut", "junk"):
        table.path.write_bytes(table.path.read_bytes()[:-20] if damage == "cut" else b"\xff" * 99 + b"\1\0\0\0ARROW1")
    assert failed(goes_on_without(cascade, ["bob"], numbered(4))) == {("inputs.format", "bob")}


@pytest.mark.parametrize("kind", ONIONS)
@pytest.mark.parametrize("part", [slice(0, 256), slice(256, None)])
def test_onion_with_a_part_of_another_is_dropped(kind, part, submitted):
    cascade = submitted(kind)
    with cascade.table("alice") as table:
        onion = bytearray(table["onion"][1])
        onion[part] = table["onion"][0][part]
        table["onion"][1] = bytes(onion)
    report = goes_on_without(cascade, ["alice#1"], {*numbered(4), "bob's"} - {"message 1"})
    assert [(check.id, check.unchecked) for check in report.checks if check.unchecked] == [
        ("steps.drops", 1),
        ("shuffle", 2),
    ]


def test_non_members_large_replies_and_pfitzmanns_attack_modulo_p(tmp_path):
    q, weak = WEAK_P // 2, {"machine": mix.Machine(allow_weak_group=True)}
    cascade = Cascade(tmp_path, "reencryption", routers=1, group=(WEAK_P, q, 4), **weak)
    mix.encrypt(cascade.path, numbered(7), sender="alice", **weak)
    with cascade.table("alice") as table:

        def change(column, row, compute):
            numbers = [int.from_bytes(cell, "big") for cell in table[column]]
            table[column][row] = compute(numbers).to_bytes(32, "big")

        change("a1", 0, lambda a: WEAK_P - a[0])
        change("b1", 1, lambda b: WEAK_P - b[1])
        change("response", 2, lambda s: s[2] + q)
        for column in "a1", "b1", "commitment":
            change(column, 3, lambda x: x[4] ** 2 % WEAK_P)
        change("response", 3, lambda s: 2 * s[4] % q)
    cascade.route(**weak)
    assert sorted(cascade.receive(**weak)) == numbered(7)[4:]
    checks = ["inputs.members", "inputs.members", "inputs.proof", "inputs.proof"]
    assert failed(audit(cascade, allow_weak_group=True)) == {(c, f"alice#{row}") for row, c in enumerate(checks)}

    assert substance(audit(cascade, allow_weak_group=True, exact=True)) == substance(
        audit(cascade, allow_weak_group=True)
    )

    with cascade.table("receiver-1") as table:
        table.header["decryption"][2] = f"{int(table.header['decryption'][2], 16) + q:064x}"
    assert ("decryption", "receiver-1") in failed(audit(cascade, allow_weak_group=True))


def header(field, index=None, change=flipped):
    def tamper(table):
        holder, key = (table.header, field) if index is None else (table.header[field], index)
        holder[key] = change(holder[key])

    return tamper


def swap(column):
    def tamper(table):
        table[column][:2] = table[column][1::-1]

    return tamper


def bad_signature(table):
    table.metadata[b"proofmill.mix.signature"] = flipped(table.metadata[b"proofmill.mix.signature"].decode())


STEPS = [
    ("reencryption", "router-2", bad_signature, "steps.signature", "signature"),
    ("hybrid", "router-2", swap("onion"), "steps.signature", "signature"),
    ("reencryption", "router-2", lambda table: table.columns.pop("chain"), "steps.format", "columns"),
    ("reencryption", "router-2", lambda table: table.header.update(extra=1), "steps.format", "unknown field"),
    ("reencryption", "router-2", header("shuffle", change=lambda values: values[1:]), "steps.format", "form"),
    ("reencryption", "router-2", header("decryption", change=lambda _: ["00"]), "steps.format", "form"),
    ("hybrid", "router-2", header("dropped", change=lambda _: [1, 1]), "steps.format", "form"),
    (
        "hybrid",
        "router-2",
        header("submissions", change=lambda _: [{"sender": "x", "digest": None}]),
        "steps.format",
        "",
    ),
    ("reencryption", "router-2", header("previous"), "steps.chain", "another step"),
    ("reencryption", "router-1", header("submissions", 1, lambda it: it | {"digest": None}), "batch", "bob"),
    ("reencryption", "router-1", header("dropped", change=lambda _: [4]), "steps.drops", "bob#0, which is good"),
    ("hybrid", "router-2", header("dropped", change=lambda _: [5]), "steps.drops", "no row 5"),
    ("universal", "router-2", lambda table: table.keep(4), "steps.count", "kept 5 items"),
    ("hybrid", "router-2", lambda table: table.repeat(0), "steps.count", "gives out 6"),
    ("hybrid", "router-2", lambda table: table.keep(1), "steps.minimum", "at least 2"),
    ("reencryption", "router-2", flip("b2"), "steps.members", "output"),
    ("reencryption", "receiver-1", flip("c2"), "steps.members", "c2"),
    ("universal", "router-2", flip("b2"), "steps.members", "b2"),
    ("universal", "router-2", put("a0", IDENTITY), "steps.nontrivial", "identity"),
    ("universal", "router-2", put("b0", IDENTITY), "steps.nontrivial", "identity"),
    ("universal", "router-2", other_row("a0"), "steps.unique", "repeats"),
    ("reencryption", "router-2", swap("b2"), "shuffle", "(F)"),
    ("reencryption", "router-2", swap("permutation"), "shuffle", "(A)"),
    ("reencryption", "router-2", flip("chain_response"), "shuffle", "(B)"),
    ("reencryption", "router-2", put("permutation_response", P256_ORDER.to_bytes(32, "big")), "shuffle", "below q"),
    *[
        ("reencryption", "router-2", header("shuffle", 7 + index), "shuffle", name)
        for index, name in enumerate(["(A)", "(C)", "(D)", "(F) in column 0", "(F) in column 1"])
    ],
    ("reencryption", "router-2", header("shuffle", 0), "steps.members", "the commitment of (A)"),
    ("reencryption", "router-2", header("shuffle", 7, lambda _: f"{P256_ORDER:x}"), "shuffle", "(A) is not below q"),
    ("reencryption", "receiver-1", swap("c1"), "decryption", "does not hold"),
    ("decryption", "router-1", header("decryption", 2), "decryption", "g^s"),
]


@pytest.mark.parametrize(("kind", "party", "tamper", "check", "reason"), STEPS)
def test_bad_step_is_named_and_stops_the_cascade(kind, party, tamper, check, reason, finished):
    cascade = finished(kind)
    with cascade.table(party) as table:
        tamper(table)
    report = audit(cascade)
    assert {failure.item.split(" / ")[0] for failure in report.failures} == {party}
    assert any(failure.check == check and reason in failure.reason for failure in report.failures), report.failures
    with pytest.raises(InputError, match=party):
        cascade.receive()


def test_a_decryption_with_a_non_member_is_not_counted_as_checked(finished):
    cascade = finished()
    with cascade.table("receiver-1") as table:
        flip("c1")(table)
    assert [(it.checked, it.unchecked) for it in audit(cascade).checks if it.id == "decryption"] == [(0, 1)]


@pytest.mark.parametrize("column", ["chain", "chain_commitment"])
def test_challenge_covers_the_long_commitments(column, finished):
    """Equation (C) has neither, so it fails only because the challenge has changed."""
    cascade = finished()
    with cascade.table("router-2") as table:
        swap(column)(table)
    assert any("(C)" in failure.reason for failure in audit(cascade).failures)


@pytest.mark.parametrize(("kind", "step"), [("reencryption", 1), ("reencryption", 3), ("decryption", 2)])
def test_signed_false_output_is_named(kind, step, tmp_path):
    (cheat,) = proofmill.generate("mix", tmp_path / "cascade", count=3, mixnet=kind, routers=2, cheat=step)
    report = audit(Cascade(tmp_path))
    assert {failure.item.split(" / ")[0] for failure in report.failures} == {cheat}
    assert {failure.check for failure in report.failures} == {"shuffle" if step == 1 else "decryption"}
    assert any(("(F)" if step == 1 else "A^s") in failure.reason for failure in report.failures)
    with pytest.raises(InputError, match=cheat):
        mix.decrypt(tmp_path / "cascade")


@pytest.mark.parametrize("kind", ["reencryption", "decryption"])
def test_no_key_is_used_after_a_bad_step(kind, submitted):
    cascade = submitted(kind)
    cascade.step(1)
    with cascade.table("router-1") as table:
        swap("b1")(table)
    with pytest.raises(InputError, match="router-1"):
        cascade.step(2)
    assert [path.name for path in cascade.path.glob("steps/*")] == ["router-1.arrow"]


def test_false_output_is_not_released(submitted):
    """As if the machine had a fault, the exponent is off by a bit."""
    cascade = submitted("decryption")
    body = flipped(cascade.key("router-1").read_bytes()[:-32])
    cascade.key("router-1").write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(proofmill.ProofmillError, match=r"own check.*g\^s"):
        cascade.step(1)
    assert not [*cascade.path.glob("steps/*"), *cascade.home.glob("*.used")]


def test_router_must_drop_a_bad_input(submitted):
    cascade = submitted()
    with cascade.table("alice") as table:
        table.repeat(0)
    cascade.step(1)
    with cascade.table("router-1") as table:
        table.header["dropped"] = []
    assert any("it kept alice#4" in failure.reason for failure in audit(cascade).failures)


def test_what_is_missing_or_passed_over_is_never_valid(finished):
    cascade = finished()

    @contextmanager
    def moved(name, to):
        (cascade.path / name).rename(cascade.path / to)
        yield
        (cascade.path / to).rename(cascade.path / name)

    def unchecked():
        return {check.id for check in audit(cascade).checks if check.status == "not_checked"}

    for name, check in ("steps/receiver-1.arrow", "complete"), ("keys/router-2.json", "keys.possession"):
        with moved(name, "elsewhere"):
            assert check in unchecked()
    with moved("inputs/bob.arrow", "elsewhere"), pytest.raises(InputError, match="incomplete copy"):
        proofmill.verify(cascade.path)
    for name in "inputs/late.arrow", "inputs/late (1).arrow":
        shutil.copy(cascade.path / "inputs/bob.arrow", cascade.path / name)
        assert unchecked() == {"batch"}
        (cascade.path / name).unlink()
    for name in "inputs/bob.arrow", "steps/router-2.arrow":
        whole = (cascade.path / name).read_bytes()
        (cascade.path / name).write_bytes(whole[:-100])
        with pytest.raises(InputError, match="incomplete copy"):
            proofmill.verify(cascade.path)
        (cascade.path / name).write_bytes(whole)
    assert proofmill.verify(cascade.path)
    (cascade.path / "keys/cascade.json").write_text(json.dumps(cascade.setup))
    with pytest.raises(InputError, match="second record"):
        proofmill.verify(cascade.path)
