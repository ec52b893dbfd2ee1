"""Anon-Pass's parties: every cheat, and every rule that keeps a credential to one seat."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pyarrow as pa
import pytest

import proofmill
from forge import anonpass as forge
from proofmill import anonpass
from support import ROOT, blamed, substance

BIND, EPOCH = b"a connection", 5
CPU = {"backend": "cpu", "threads": 2}


def reasons(answers):
    return [answer.reason for answer in answers]


def login(server, *messages, bind=BIND, request=None):
    return list(server.login(messages, [bind] * len(messages), [request] * len(messages)))


def ticket(server, message, bind=BIND):
    [answer] = login(server, message, bind=bind)
    assert answer, answer
    return answer.reply


def enrol(server, service, seed):
    member = forge.Member.new(service, seed)
    [answer] = server.register([f"account {seed}"], [member.registration(f"account {seed}")])
    return member.finish(answer.reply)


class World:
    """A service in epoch 5, with two members of the forge's and a crowd of honest logins. No test changes it."""

    def __init__(self, folder):
        self.folder, self.key = folder, anonpass.create(folder, "test service")
        self.service = forge.Service(self.key)
        with anonpass.Server(folder, **CPU) as server:
            server.end_epoch(EPOCH - 1)
            self.alice, self.bob = enrol(server, self.service, 1), enrol(server, self.service, 2)
        crowd = anonpass.sample_logins(folder, 1000, epoch=EPOCH, **CPU)
        self.crowd = list(zip(crowd.messages.to_list(), crowd.binds.to_list(), strict=True))
        self.cheats = forge.cheats(self.alice, EPOCH, BIND)

    def hide(self, messages, count=1000):
        """So many rows of message and binding, and the places of these."""
        rows, places = (
            self.crowd[:count],
            [count * (index + 1) // (len(messages) + 1) for index in range(len(messages))],
        )
        for place, message in zip(places, messages, strict=True):
            rows[place] = message, BIND
        return *zip(*rows, strict=True), places


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return World(tmp_path_factory.mktemp("anonpass") / "service")


@pytest.fixture
def folder(world, tmp_path):
    return shutil.copytree(world.folder, tmp_path / "service")


@pytest.fixture
def server(folder):
    with anonpass.Server(folder, **CPU) as server:
        yield server


@pytest.fixture
def gateway(world, tmp_path):
    with anonpass.Gateway(world.key, tmp_path / "gateway", create=True) as gateway:
        gateway.end_epoch(EPOCH - 1)
        yield gateway


@pytest.fixture
def client(world, server, tmp_path):
    client = anonpass.Client(tmp_path / "credential", public_key=world.key)
    [answer] = server.register(["carol"], [client.registration("carol")])
    client.finish(answer.reply)
    return client


def test_the_example_refuses_a_shared_credential(tmp_path):
    example = [sys.executable, ROOT / "docs/examples/anonpass.py"]
    assert subprocess.run(example, cwd=tmp_path, check=True, capture_output=True, text=True).stdout.splitlines() == [
        "epoch 0: Alice is let in until epoch 0 ends",
        "epoch 0: Bob is refused (spent)",
        "epoch 0: the running session is prolonged until epoch 1 ends",
        "epoch 1: Bob is refused (spent)",
        "epoch 2: Bob is let in until epoch 2 ends",
    ]


@pytest.mark.parametrize("exact", [False, True])
def test_each_cheat_is_refused_alone(world, exact):
    verifier = anonpass.Verifier(world.key, exact=exact, **CPU)
    for name, (reason, messages) in world.cheats.items():
        for message in messages:
            assert verifier.check([message], [BIND], epoch=EPOCH).to_list() == [reason], name


def test_each_cheat_is_named_among_a_thousand(world):
    verifier = anonpass.Verifier(world.key, **CPU)
    for name, (reason, cheats) in world.cheats.items():
        messages, binds, places = world.hide(cheats)
        found = verifier.check(messages, binds, epoch=EPOCH).to_list()
        assert {row: why for row, why in enumerate(found) if why} == dict.fromkeys(places, reason), name


def test_an_audit_names_exactly_the_cheats(world, tmp_path):
    checks = {"group": "membership", "identity": "format", "span": "format", "malformed": "format"}
    cheats = [(checks.get(reason, reason), message) for reason, all_ in world.cheats.values() for message in all_]
    messages, binds, places = world.hide([message for _, message in cheats])
    senders = [f"sender {row:04}" for row in range(1000)]
    anonpass.record(tmp_path / "record", world.key, [(EPOCH, senders, messages, binds)])
    report = proofmill.verify(tmp_path / "record")
    named = [(failure.item.split(" / ")[0], failure.check) for failure in report.failures]
    assert named == [(senders[place], check) for place, (check, _) in zip(places, cheats, strict=True)]
    assert (report.verdict, report.warnings) == ("invalid", [])


def test_honest_messages_of_every_kind_are_cleared_as_one_batch(world, tmp_path):
    """A batch that failed for no reason would be redone row by row, with a warning."""
    own = [world.alice.login(EPOCH, BIND, span=3), world.bob.login(EPOCH, BIND), world.bob.reup(EPOCH, BIND, span=8)]
    messages, binds, _ = world.hide(own, 20)
    anonpass.record(tmp_path / "record", world.key, [(EPOCH, ["anyone"] * 20, messages, binds)])
    report = proofmill.verify(tmp_path / "record")
    assert (report.verdict, report.warnings, report.counts) == (
        "valid",
        [],
        {"logins": 19, "reups": 1, "requests": 20, "max_epochs": 8},
    )


@pytest.mark.parametrize(("forgery", "reason"), [("proof", "proof"), ("signature", "signature"), ("point", "group")])
def test_a_batch_with_many_bad_rows(world, forgery, reason):
    samples = anonpass.sample_logins(world.folder, 70, faults=12, forge=forgery, **CPU)
    found = anonpass.Verifier(world.key, **CPU).check(samples.messages, pa.array(samples.binds), epoch=0).to_list()
    assert found == [reason if row in samples.faulty else None for row in range(70)]
    assert len(samples.faulty) == 12


def test_an_invalid_proof_never_burns_a_token(world, server):
    """Nearly all the cheats show Alice's own tokens."""
    assert not any(login(server, *(message for _, messages in world.cheats.values() for message in messages)))
    bad, good = world.cheats["a changed binding"][1][0], world.alice.login(EPOCH, BIND, span=8)
    assert reasons(login(server, bad, good, good)) == ["proof", None, "spent"]


def test_the_first_of_a_batch_gets_a_shared_token(world, server):
    messages, binds, places = world.hide([world.alice.login(EPOCH, BIND) for _ in range(3)], 30)
    assert reasons(server.login(messages, binds)) == ["spent" if row in places[1:] else None for row in range(30)]


def test_of_two_concurrent_logins_exactly_one_succeeds(world, server):
    barrier = threading.Barrier(2)

    def race(message):
        barrier.wait()
        return reasons(login(server, message, request=message[-16:]))[0] or "accepted"

    for epoch in range(EPOCH, EPOCH + 3):
        with ThreadPoolExecutor(2) as pool:
            assert sorted(pool.map(race, [world.alice.login(epoch, BIND) for _ in range(2)])) == ["accepted", "spent"]
        server.end_epoch(epoch)


def test_tokens_and_first_answers_survive_a_kill(world, folder):
    first, second = world.alice.login(EPOCH, BIND, span=2), world.alice.login(EPOCH, BIND)
    script = f"""if True:
        import os, proofmill
        [answer] = (server := proofmill.anonpass.Server({str(folder)!r})).login([{first}], [{BIND}], [b"id"])
        print(answer.reply.hex(), flush=True)
        os.kill(os.getpid(), 9)"""
    killed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL
    given = [anonpass.Answer(None, bytes.fromhex(killed.stdout), repeated=True)]
    with anonpass.Server(folder, **CPU) as server:
        assert login(server, first, request=b"id") == given
        assert reasons(login(server, second, request=b"id") + login(server, first, request=b"other")) == ["spent"] * 2
        assert reasons(login(server, first, bind=b"a thief's", request=b"id")) == ["proof"]
        server.end_epoch(EPOCH)
        assert login(server, first, request=b"id") == given
        server.end_epoch(EPOCH + 1)
        assert reasons(login(server, first, request=b"id")) == ["epoch"]


@pytest.mark.parametrize("request_id", [None, b""])
def test_without_an_id_a_repeat_is_a_second_login(world, server, request_id):
    message = world.alice.login(EPOCH, BIND)
    assert reasons(login(server, message, message, request=request_id)) == [None, "spent"]


def test_a_reup_needs_a_live_token_and_free_later_ones(world, server):
    alice, reup = world.alice, world.alice.reup(EPOCH, BIND)
    answers = login(server, reup, alice.login(EPOCH, BIND), reup, alice.reup(EPOCH, BIND, span=3))
    assert reasons(answers) == ["absent", None, None, "spent"]
    # The refused re-up took none of its tokens, though the last was free.
    server.end_epoch(EPOCH)
    assert reasons(login(server, alice.login(EPOCH + 1, BIND), alice.reup(EPOCH + 1, BIND))) == ["spent", None]


def test_a_login_for_several_epochs_holds_each_and_ends(world, server, folder):
    ticket(server, world.alice.login(EPOCH, BIND, span=3))
    for epoch, reason in (EPOCH + 1, "spent"), (EPOCH + 2, "spent"), (EPOCH + 3, None):
        server.end_epoch(epoch - 1)
        assert reasons(login(server, world.alice.login(epoch, BIND))) == [reason]
    server.end_epoch(0)
    assert server.epoch == EPOCH + 3
    server.close()
    with closing(sqlite3.connect(folder / "state.sqlite")) as state:
        assert state.execute("SELECT epoch, token FROM tokens").fetchall() == [(epoch, bytes(world.alice.token(epoch)))]


def test_the_policy_bounds_the_span(world, folder):
    with anonpass.Server(folder, max_epochs=2, **CPU) as server:
        assert reasons(login(server, *(world.alice.login(EPOCH, BIND, span=n) for n in (3, 2)))) == ["span", None]
        assert reasons(login(server, world.bob.login(EPOCH, bytes(513)), bind=bytes(513))) == ["malformed"]


def test_a_retry_is_marked_as_repeated(world, server):
    message = world.alice.login(EPOCH, BIND)
    first, again = login(server, message, message, request=b"id")
    assert (first.repeated, again) == (False, replace(first, repeated=True))


def test_the_clock_can_give_the_epochs_at_one_pace(world, folder, gateway, tmp_path):
    with pytest.raises(proofmill.InputError, match="ahead of the clock"):
        anonpass.Server(folder, epoch_seconds=2**31)
    gateway.close()
    seconds = 10**8
    epoch = int(time.time()) // seconds
    with (
        anonpass.Server(folder, epoch_seconds=seconds, **CPU) as server,
        anonpass.Gateway(world.key, tmp_path / "gateway", epoch_seconds=seconds) as gateway,
    ):
        assert all(gateway.admit([ticket(server, world.alice.login(epoch, BIND))], [BIND]))
        with pytest.raises(proofmill.UsageError, match="the clock ends"):
            server.end_epoch(epoch)
    for other in None, 2 * seconds:
        with pytest.raises(proofmill.InputError, match=f"its epoch_seconds is {seconds}"):
            anonpass.Server(folder, epoch_seconds=other)


@pytest.mark.parametrize(("crowd", "exact"), [(0, False), (4, True), (994, False)])
def test_false_registrations_are_refused(world, folder, crowd, exact):
    member, honest = forge.Member.new(world.service, 3), world.bob.registration("account 2")
    cheats = [
        ("mallory", member.registration("another"), "proof"),
        ("mallory", member.registration("mallory", lambda named: {"M": named["M"] + forge.G}), "proof"),
        ("mallory", member.registration("mallory", lambda named: {"M": named["M"] + forge.ORDER_3}), "group"),
        ("mallory", replace(member, d=0, r=0).registration("mallory"), "identity"),
        ("mallory", world.bob.login(EPOCH, b"mallory"), "malformed"),
        ("", member.registration(""), "malformed"),
    ]
    accounts, messages, expected = zip(*[("account 2", honest, None)] * crowd + cheats, strict=True)
    with anonpass.Server(folder, exact=exact, **CPU) as server:
        assert reasons(server.register(accounts, messages)) == list(expected)
        assert server.register(["mallory"], [member.registration("mallory")]).repeated.to_list() == [False]


def test_an_account_gets_one_credential_and_may_ask_again(world, server):
    again, other = server.register(["account 1"] * 2, [m.registration("account 1") for m in (world.alice, world.bob)])
    assert (forge.points(again.reply), other.reason) == (list(world.alice.signature[:4]), "registered")
    assert again.repeated
    members = [forge.Member.new(world.service, seed) for seed in range(10, 20)]
    answers = server.register([str(m.d) for m in members], [m.registration(str(m.d)) for m in members])
    assert all(login(server, *(m.finish(a.reply).login(EPOCH, BIND) for m, a in zip(members, answers, strict=True))))
    assert len({m.signature[0] for m in members}) == 10


def test_a_client_refuses_an_epoch_that_goes_backwards(client, tmp_path):
    client.login(7, BIND)
    client.reup(7, BIND)
    for attempt in client.login, client.reup, anonpass.Client(tmp_path / "credential").login:
        with pytest.raises(proofmill.UsageError, match="epoch 6 goes backwards"):
            attempt(6, BIND)


def test_a_clients_messages_share_nothing_but_a_token(world, client, server):
    messages = [client.login(EPOCH, BIND), client.login(EPOCH, BIND), client.login(EPOCH + 1, BIND)]
    assert reasons(login(server, *messages)) == [None, "spent", "epoch"]
    points = [message[start : start + 48] for message in messages for start in range(10, 394, 48)]
    assert (len(set(points)), points[5]) == (23, points[13])
    # With the same k_d in two proofs, (s_d − s_d')/(c − c') would be d.
    (s_1, c_1), (s_2, c_2) = (
        (int.from_bytes(m[-64:-32], "big"), world.service.challenge(BIND, m[:-64])) for m in messages[::2]
    )
    assert bytes(replace(world.alice, d=(s_1 - s_2) * pow(c_1 - c_2, -1, forge.Q)).token(EPOCH)) != points[5]


def test_a_client_takes_only_a_true_signature(world, server, tmp_path):
    client = anonpass.Client(tmp_path / "credential", public_key=world.key)
    [answer] = server.register(["carol"], [client.registration("carol")])
    a, b, w, c = forge.points(answer.reply)
    marked = [(a, b, w, c + forge.G), (a, b, w + forge.G, c), (a + forge.ORDER_3, b, w, c), [forge.O] * 4, (a, b, w)]
    for reply in [*marked, world.alice.signature[:4]]:
        with pytest.raises(proofmill.UsageError, match="not the service's signature"):
            client.finish(b"".join(map(bytes, reply)))
    with pytest.raises(proofmill.UsageError, match="no signature yet"):
        client.login(EPOCH, BIND)
    with pytest.raises(proofmill.InputError, match="already exists"):
        anonpass.Client(tmp_path / "credential", public_key=world.key)


@pytest.mark.parametrize(
    ("start", "point", "message"),
    [
        (0, b"\xc0" + bytes(95), "identity"),
        (96, b"\xc0" + bytes(95), "identity"),
        (192, b"\xc0" + bytes(95) + bytes(forge.O), "identity"),
        (288, bytes(forge.G + forge.ORDER_3), "not a member"),
        (288, bytes(forge.G), "do not match"),
        (368, b"\0", "368 bytes"),
    ],
    ids=["X", "Y", "Z", "outside", "mismatch", "long"],
)
def test_a_bad_public_key_is_refused(world, tmp_path, start, point, message):
    document = json.loads(world.key.read_text())
    key = bytes.fromhex(document["key"])
    (path := tmp_path / "key").write_text(
        json.dumps(document | {"key": (key[:start] + point + key[start + len(point) :]).hex()})
    )
    with pytest.raises(proofmill.InputError, match=message):
        anonpass.Client(tmp_path / "credential", public_key=path)


def test_a_binding_and_an_epoch_have_limits(client, server):
    with pytest.raises(proofmill.UsageError, match="a binding has at most"):
        client.login(EPOCH, bytes(513))
    with pytest.raises(proofmill.UsageError, match="an epoch is below"):
        server.end_epoch(2**62 - 1)


def test_a_proof_is_for_one_service(world, tmp_path):
    (path := tmp_path / "key").write_bytes(b"\xef\xbb\xbf" + world.key.read_bytes().replace(b"\n", b"\r\n").strip())
    assert anonpass.fingerprint(path) == world.service.digest.hex()
    path.write_text(world.key.read_text().replace("test service", "another"))
    assert anonpass.Verifier(path, **CPU).check(*zip(world.crowd[0]), epoch=EPOCH).to_list() == ["proof"]


def test_a_gateway_admits_a_ticket_once_and_in_time(world, server, gateway, tmp_path):
    short, long = ticket(server, world.alice.login(EPOCH, BIND)), ticket(server, world.bob.login(EPOCH, BIND, span=2))
    assert world.service.signed(short, BIND)
    flipped = [long[:at] + bytes([long[at] ^ 1]) + long[at + 1 :] for at in (0, 8, 9, 30, 80, 169)]
    assert reasons(gateway.admit([*flipped, long[1:], None], [BIND] * 8)) == ["signature"] * 6 + ["malformed"] * 2
    assert reasons(gateway.admit([b"\1" + long[10:], long], [BIND, bytes(513)])) == ["malformed"] * 2
    assert gateway.admit([long, long, long], [b"a thief's", BIND, BIND]) == [
        anonpass.Admission("signature", None, None, None),
        anonpass.Admission(None, EPOCH + 1, bytes(world.bob.token(EPOCH + 1)), None),
        anonpass.Admission("reused", None, None, None),
    ]
    gateway.end_epoch(EPOCH)
    gateway.close()
    with anonpass.Gateway(world.key, tmp_path / "gateway") as restarted:
        assert reasons(restarted.admit([short, long], [BIND] * 2)) == ["expired", "reused"]
    for name, create, message in ("gateway", True, "already exists"), ("lost", False, "missing"):
        with pytest.raises(proofmill.InputError, match=message):
            anonpass.Gateway(world.key, tmp_path / name, create=create)
    with anonpass.Gateway(world.key, tmp_path / "behind", create=True) as behind:
        assert reasons(behind.admit([short], [BIND])) == ["early"]


def test_a_reup_gives_no_second_seat_at_the_gateway(world, server, gateway):
    first = [ticket(server, member.login(EPOCH, BIND)) for member in (world.alice, world.bob)]
    own = ticket(server, world.alice.reup(EPOCH, BIND))
    lent = ticket(server, world.bob.reup(EPOCH, b"a friend's"), b"a friend's")
    early, alice, _, longer, friend = gateway.admit([own, *first, own, lent], [BIND] * 4 + [b"a friend's"])
    assert (early.reason, longer.extends, longer.last_epoch, friend.reason) == (
        "early",
        alice.token,
        EPOCH + 1,
        "early",
    )
    # Whoever shares Alice's binding could have shown that ticket, so it opens nothing.
    assert (alice.opens, longer.opens) == (True, False)
    gateway.end_epoch(EPOCH)
    friend, again = gateway.admit([lent, own], [b"a friend's", BIND])
    assert (friend.opens, friend.extends, again.reason) == (True, None, "reused")


def test_an_empty_binding_extends_no_session(world, server, gateway):
    tickets = [ticket(server, make(EPOCH, b""), b"") for make in (world.alice.login, world.alice.reup)]
    assert reasons(gateway.admit(tickets, [b""] * 2)) == [None, "early"]


def test_secrets_and_state_are_private_and_have_one_owner(world, folder, server, client, gateway, tmp_path):
    client.login(EPOCH, BIND)
    private = [*world.folder.glob("s*"), *folder.glob("state*"), tmp_path / "credential", *tmp_path.glob("gateway*")]
    assert {path.stat().st_mode & 0o777 for path in private} == {0o600}
    with pytest.raises(proofmill.InputError, match="another server is using it"):
        anonpass.Server(folder)
    # The failed attempt has not released the lock.
    script = f"import proofmill; proofmill.anonpass.Server({str(folder)!r})"
    assert "another server" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    with pytest.raises(proofmill.InputError, match="not empty"):
        anonpass.create(folder, "a second service")


def _newer(path):
    with closing(sqlite3.connect(path)) as state:
        state.execute("PRAGMA user_version = 2")


DAMAGE = {
    "state is missing": ("state.sqlite", lambda path, _: path.unlink()),
    "missing or empty": ("state.sqlite", lambda path, _: path.write_bytes(b"")),
    "not an Anon-Pass server's state": ("state.sqlite", lambda path, _: path.write_bytes(b"text" * 100)),
    "is not an Anon-Pass server's": ("state.sqlite", lambda path, old: shutil.copy(old / "gateway.sqlite", path)),
    "has version 2": ("state.sqlite", lambda path, _: _newer(path)),
    "belongs to another key": ("state.sqlite", lambda path, old: shutil.copy(old / "service/state.sqlite", path)),
    "not the key of public.json": ("secret.key", lambda path, old: shutil.copy(old / "service/secret.key", path)),
    "checksum is wrong": ("secret.key", lambda path, _: path.write_bytes(path.read_bytes()[:-1])),
    "not an Anon-Pass key": ("secret.key", lambda path, old: shutil.copy(old / "credential", path)),
}


@pytest.fixture
def stored(tmp_path):
    """What version 1 wrote. The test vectors' member is logged in for epochs 7 and 8, and has been admitted."""
    shutil.unpack_archive(ROOT / "tests/fixtures/anonpass-1.tar.xz", tmp_path / "stored")
    return tmp_path / "stored"


@pytest.mark.parametrize("message", DAMAGE)
def test_a_server_does_not_start_on_wrong_files(folder, stored, message):
    name, damage = DAMAGE[message]
    damage(folder / name, stored)
    with pytest.raises(proofmill.InputError, match=message):
        anonpass.Server(folder)


def test_the_test_vectors_and_the_files_of_version_1(stored):
    vectors = json.loads((ROOT / "docs/examples/anonpass-vectors.json").read_text())
    key = stored / "service/public.json"
    assert json.loads(key.read_text()) == vectors.pop("public_key")
    account, epoch = vectors.pop("account"), vectors.pop("epoch")
    raw = {name: bytes.fromhex(text) for name, text in vectors.items()}
    x, y, z, d, r, scale, k_d, k_r = (int(vectors[name], 16) for name in ["x", "y", "z", "d", "r", "l", "k_d", "k_r"])
    service, bind = forge.Service(key), raw["bind"]
    member = forge.Member(service, None, d, r).finish(raw["reply"])
    a, b, w, c, committed = member.signature
    assert (service.digest, service.z_1, b, w, c) == (raw["key_digest"], z * forge.G, y * a, z * b, x * (a + committed))
    assert (stored / "service/secret.key").read_bytes()[15:-32] == raw["x"] + raw["y"] + raw["z"] + raw["ticket_seed"]
    assert member.registration(account, nonces=(k_d, k_r)) == raw["registration"]
    assert member.login(epoch, bind, nonces=(scale, k_d, k_r)) == raw["login"]
    assert service.challenge(bind, raw["login"][:-64]) == int(vectors["login_challenge"], 16)
    assert member.reup(epoch, bind, nonce=k_d) == raw["reup"]
    assert service.signed(raw["login_ticket"], bind)

    with anonpass.Server(stored / "service", **CPU) as server:
        assert server.register([account], [raw["registration"]]).replies.to_list() == [raw["reply"]]
        answers = login(server, raw["login"], raw["reup"], bind=bind, request=b"id")
        assert [answer.reply for answer in answers] == [raw["login_ticket"], raw["reup_ticket"]]
        assert reasons(login(server, raw["login"], bind=bind)) == ["spent"]
        client = anonpass.Client(stored / "credential")
        assert all(login(server, client.login(epoch, BIND, epochs=2)))
        with pytest.raises(proofmill.UsageError, match="backwards"):
            client.login(epoch - 1, BIND)
    with anonpass.Gateway(key, stored / "gateway.sqlite") as gateway:
        assert reasons(gateway.admit([raw["login_ticket"], raw["reup_ticket"]], [bind] * 2)) == ["reused", None]
    assert proofmill.verify(stored / "record").counts == {"logins": 1, "reups": 1, "requests": 2, "max_epochs": 8}


def test_only_a_test_key_makes_samples(stored):
    with pytest.raises(proofmill.UsageError, match="must start with test"):
        anonpass.sample_logins(stored / "service", 1)


def test_columns_must_fit(world, server):
    with pytest.raises(proofmill.InputError, match='"binds" has 1 rows, and must have 2'):
        server.login([b"", b""], [b""])
    with pytest.raises(proofmill.InputError, match='"requests" has 0 rows'):
        server.login([b""], [b""], [])
    assert (list(server.login([], [])), list(server.register([], []))) == ([], [])
    assert reasons(server.login(pa.array([None] * 9, pa.binary()), pa.nulls(9))) == ["malformed"] * 9
    server.close()
    with pytest.raises(proofmill.UsageError, match="closed"):
        server.login([], [])


def history(world, path, *epochs, **options):
    """The report on a record of these epochs, each a number and then messages by their senders."""
    batches = [(epoch, list(sent), list(sent.values()), [BIND] * len(sent)) for epoch, sent in epochs]
    anonpass.record(path, world.key, batches, **options)
    return proofmill.verify(path, shard_bytes=1)


def test_an_audit_spends_the_tokens_again_in_order(world, tmp_path):
    alice, bob = world.alice, world.bob
    epochs = [
        (5, {"alice": alice.login(5, BIND), "too soon": bob.reup(5, BIND)}),
        (5, {"bob": bob.login(5, BIND), "friend": alice.login(5, BIND), "alice stays": alice.reup(5, BIND)}),
        (6, {"friend again": alice.login(6, BIND), "bob has left": bob.reup(6, BIND), "bob": bob.login(6, BIND)}),
    ]
    report = history(world, tmp_path / "record", *epochs)
    assert blamed(report) == ["bob has left", "friend", "friend again", "too soon"]
    assert {failure.check for failure in report.failures} == {"token"}
    backwards = sorted((tmp_path / "record").iterdir(), reverse=True)
    subprocess.run(
        ["tar", "cf", tmp_path / "r.tar", "-C", tmp_path, *(f"record/{p.name}" for p in backwards)], check=True
    )
    assert substance(proofmill.verify(tmp_path / "r.tar"), "digest") == substance(report, "digest")


def test_a_resumed_record_cannot_vouch_for_earlier_tokens(world, tmp_path):
    start = (5, {"alice": world.alice.reup(5, BIND)})
    assert history(world, tmp_path / "short", start, resumed=True).verdict == "incomplete"
    later = (7, {"bob": world.bob.reup(7, BIND)})
    assert blamed(history(world, tmp_path / "long", start, later, resumed=True, max_epochs=2)) == ["bob"]
    with pytest.raises(proofmill.UsageError, match="epoch 5 goes backwards"):
        history(world, tmp_path / "never", later, start)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["long", "short"]
