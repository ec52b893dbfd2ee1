"""Mix-nets from sender to receiver."""

import itertools
import json
import shutil
import signal
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet
import pytest

import proofmill
from cascades import KINDS, ONIONS, Cascade, flipped, numbered
from proofmill import InputError, UsageError, mix
from support import ROOT, blamed, refusal, report_of, run, shards_run, start, substance, wait_for

TEXTS = ["", "yes", "yes", "ünï ☃", "ends in zeros\0\0", "\x80", "x" * 30]


def verdict_for(kind):
    return "valid" if kind in ("reencryption", "decryption") else "incomplete"


@pytest.mark.parametrize("kind", KINDS)
def test_five_routers_return_exactly_the_messages_sent(kind, tmp_path):
    cascade = Cascade(tmp_path, kind, routers=5, message_bytes=40)
    mix.encrypt(cascade.path, TEXTS, sender="alice")
    mix.encrypt(cascade.path, pa.chunked_array([numbered(3), ["y" * 40]]))
    assert [done.items for done in cascade.route(machine=mix.Machine(shard_bytes=1500))] == [11] * 5
    assert sorted(cascade.receive()) == sorted([*TEXTS, *numbered(3), "y" * 40])
    report = proofmill.verify(cascade.path)
    assert (report.verdict, report.format, report.counts["outputs"]) == (verdict_for(kind), f"mix-{kind}", 11)
    assert {check.id for check in report.checks if check.status != "passed"} <= {"shuffle"}


@pytest.mark.parametrize(
    ("kind", "group"),
    [("universal", "p384"), ("reencryption", "p521"), ("reencryption", "ristretto255"), ("decryption", "ed25519")],
)
def test_every_curve_carries_wide_binary_messages(kind, group, tmp_path):
    cascade = Cascade(tmp_path, kind, routers=1, group=group, width=2, binary=True)
    messages = [b"\xff" * cascade.setup["message_bytes"], b"\x80\0", b""]
    mix.encrypt(cascade.path, messages)
    cascade.route()
    assert sorted(cascade.receive()) == sorted(messages)


def test_small_groups_need_consent_and_sparse_ones_are_refused(tmp_path):
    for group in "bls12-381-g1", "electionguard-2.0":
        with pytest.raises(UsageError, match="cannot hold a message"):
            mix.init(tmp_path / "sparse", group=group)
    with pytest.raises(UsageError, match="too small"):
        mix.init(tmp_path / "weak", group="p192")
    proofmill.generate("mix", record := tmp_path / "record", count=2, routers=1, group="p192")
    assert [proofmill.verify(record, allow_weak_group=allow).verdict for allow in (False, True)] == [
        "incomplete",
        "valid",
    ]
    with pytest.raises(UsageError, match="too small"):
        mix.decrypt(record)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["record"]


@pytest.mark.parametrize(
    ("setup", "why"),
    [
        ({"routers": 0}, "from 1 to 100"),
        ({"message_bytes": 20_000}, "from 1 to 16384"),
        ({"kind": "rsa", "rsa_bits": 1024}, "2048, 3072 or 4096"),
        ({"kind": "rsa", "routers": 100}, "256 KiB"),
        ({"kind": "hybrid", "group": "p256"}, "no group"),
        ({"kind": "decryption", "receivers": 1}, "no receivers"),
        ({"group": (2**2203 - 1, 2**2202 - 1, 4)}, "not prime"),
    ],
)
def test_impossible_setups_are_refused(setup, why, tmp_path):
    with pytest.raises(UsageError, match=why):
        mix.init(tmp_path / "cascade", **setup)


def test_each_party_is_a_process_with_its_own_key(tmp_path):
    def party(*arguments):
        done = run("mix", *arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done

    party("init", "c", "--routers", 1, "--receivers", 2)
    party("keys", "c", "r1", "--router", 1)
    party("keys", "c", "d1", "--receiver", 1)
    (tmp_path / "votes.TXT").write_bytes("\ufeffyes\r\nno\r\n\x1b[2J".encode())
    assert "no key yet from receiver-2" in refusal("mix", "encrypt", "c", "votes.TXT", cwd=tmp_path)
    party("keys", "c", "d2", "--receiver", 2)
    assert (tmp_path / "r1").stat().st_mode & 0o777 == 0o600
    identity = json.loads(party("encrypt", "c", "votes.TXT", "--json").stdout)["identity"]
    assert "another cascade" in refusal("mix", "step", "c", "r1", "--identity", flipped(identity), cwd=tmp_path)
    party("step", "c", "r1", "--identity", identity)
    assert "receiver-2" in party("decrypt", "c", "--key", "d1").stdout
    assert sorted(party("decrypt", "c", "--key", "d2").stdout.splitlines()) == ["\\x1b[2J", "no", "yes"]
    assert identity in report_of(tmp_path / "c").election


def test_parties_keep_to_their_turn_and_their_key(tmp_path):
    cascade, stranger = Cascade(tmp_path / "ours", "reencryption", minimum=3), Cascade(tmp_path / "other", "decryption")

    def refused(why, action, *arguments, **options):
        with pytest.raises(proofmill.ProofmillError, match=why):
            action(cascade.path, *arguments, **options)

    refused("already exists", mix.keys, tmp_path / "again", router=1)
    refused("no router-3", mix.keys, tmp_path / "third", router=3)
    refused("message 2: it has 31 bytes", mix.encrypt, ["", "x" * 31])
    refused("not UTF-8", mix.encrypt, [b"\xff"])
    refused("row 1: the value is null", mix.encrypt, pa.array(["", None]))
    refused("sender's name", mix.encrypt, ["x"], sender="../x")
    refused("only a universal", mix.encrypt, ["x"], to=1)
    refused("0 good items", mix.step, cascade.key("router-1"))
    mix.encrypt(cascade.path, numbered(2), sender="alice")
    refused("already exists", mix.encrypt, ["x"], sender="alice")
    refused("2 good items, and this cascade's minimum is 3", mix.step, cascade.key("router-1"))
    mix.encrypt(cascade.path, ["x"])
    refused("waiting for router-1", mix.step, cascade.key("router-2"))
    refused("waiting for router-1", mix.decrypt, cascade.key("receiver-1"))
    refused("not the key of any party", mix.step, stranger.key("router-1"))
    refused("is for `proofmill mix decrypt`", mix.step, cascade.key("receiver-1"))
    refused("not a secret key", mix.step, cascade.path / "cascade.json")
    (tmp_path / "damaged").write_bytes(flipped(cascade.key("router-1").read_bytes()))
    refused("checksum", mix.step, tmp_path / "damaged")
    cascade.step(1)
    refused("already taken", mix.step, cascade.key("router-1"))
    refused("batch is closed", mix.encrypt, ["late"])
    assert proofmill.verify(cascade.path).warnings == ["The cascade is waiting for router-2."]

    # Whoever owns the folder asks for the step again, without one of the senders.
    (cascade.path / "steps/router-1.arrow").unlink()
    mix.encrypt(cascade.path, numbered(2))
    (cascade.path / "inputs/alice.arrow").unlink()
    refused("another batch", mix.step, cascade.key("router-1"))

    mix.init(tmp_path / "new")
    with pytest.raises(UsageError, match="must not be in the cascade"):
        mix.keys(tmp_path / "new", tmp_path / "new/keys/../secret", router=1)


def test_omitted_submissions_stop_later_parties_unless_allowed(tmp_path):
    cascade = Cascade(tmp_path, "reencryption")
    for sender in "alice", "bob":
        mix.encrypt(cascade.path, numbered(2), sender=sender)
    (cascade.path / "inputs/bob.arrow").rename(tmp_path / "aside")
    cascade.step(1)
    (tmp_path / "aside").rename(cascade.path / "inputs/bob.arrow")
    with pytest.raises(UsageError, match="not in the batch: 1"):
        cascade.step(2)
    cascade.step(2, allow_omissions=True)
    with pytest.raises(UsageError, match="not in the batch: 1"):
        cascade.receive()
    assert sorted(cascade.receive(allow_omissions=True)) == numbered(2)


def test_senders_can_submit_at_the_same_time(tmp_path):
    cascade = Cascade(tmp_path, "hybrid", routers=1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda message: mix.encrypt(cascade.path, [message]), numbered(40)))
    cascade.route()
    assert sorted(cascade.receive()) == sorted(numbered(40))


def test_universal_receivers_find_only_their_own(tmp_path):
    cascade = Cascade(tmp_path, "universal", receivers=3)
    for to, messages in (1, ["one", "uno"]), (2, ["two"]):
        mix.encrypt(cascade.path, messages, to=to)
    cascade.route()
    found = [sorted(mix.decrypt(cascade.path, cascade.key(f"receiver-{n}")).messages.to_list()) for n in (1, 2, 3)]
    assert found == [["one", "uno"], ["two"], []]


def test_messages_come_from_files_and_go_to_files(tmp_path):
    cascade = Cascade(tmp_path, "decryption", routers=1)
    table = pa.table({"id": [1, 2], "vote": pa.array(["a,b", "two\nlines"]).dictionary_encode()})
    pa.parquet.write_table(table, tmp_path / "in.parquet")
    with pa.ipc.new_file(str(tmp_path / "in.arrow"), table.schema) as writer:
        writer.write_table(table)
    (tmp_path / "in.csv").write_bytes(b'\xef\xbb\xbfid;Vote\r\n1;"=1+1"\r\n;\r\n2;-5')
    for name in "in.parquet", "in.arrow", "in.csv":
        with pytest.raises(InputError, match=r"one of its columns: id, .ote"):
            mix.encrypt(cascade.path, tmp_path / name)
        mix.encrypt(cascade.path, tmp_path / name, column="vote")
    cascade.route()

    names = "out.parquet", "out.txt", "out.csv"
    warnings = [mix.decrypt(cascade.path, out=tmp_path / name).warnings for name in names]
    sent = ["-5", "=1+1", "a,b", "a,b", "two\nlines", "two\nlines"]
    assert (sorted(pa.parquet.read_table(tmp_path / names[0])["message"].to_pylist()), warnings[0]) == (sent, [])
    assert sorted((tmp_path / names[1]).read_text().splitlines()) == sent[:4]
    assert "line break: 2" in warnings[1][0]
    assert {f'"{cell}"' for cell in ("message", "'=1+1", "-5", "a,b")} < set(
        (tmp_path / names[2]).read_text().splitlines()
    )
    with pytest.raises(InputError, match="already exists"):
        mix.decrypt(cascade.path, out=tmp_path / names[0])


def chi_squared(counts, cells):
    expected = sum(counts.values()) / cells
    return sum((count - expected) ** 2 / expected for count in counts.values()) + (cells - len(counts)) * expected


@pytest.mark.parametrize("kind", ["reencryption", "universal", "hybrid"])
def test_one_routers_permutation_is_uniform(kind, tmp_path):
    """Each kind of step has its own call of the permutation. A fair one fails less than once in 10^8 runs."""
    cascade, count = Cascade(tmp_path, kind, routers=1), 960
    mix.encrypt(cascade.path, [str(number) for number in range(count)])
    cascade.route()
    sources = [int(message) for message in cascade.receive()]
    assert sorted(sources) == list(range(count))
    fours = [sources[start : start + 4] for start in range(0, count, 4)]
    assert chi_squared(Counter(tuple(sorted(range(4), key=four.__getitem__)) for four in fours), 24) < 100
    for part in (lambda row: row * 6 // count), (lambda row: row % 6):
        assert chi_squared(Counter((part(place), part(source)) for place, source in enumerate(sources)), 36) < 100


def test_universal_outputs_cannot_be_linked_by_a_quotient(tmp_path):
    """With one exponent for both halves, an output's a1 / a0 would be its input's a1."""
    cascade = Cascade(tmp_path, "universal", routers=1, group="rfc3526-2048")
    mix.encrypt(cascade.path, numbered(3), sender="alice")
    cascade.route()
    assert sorted(cascade.receive()) == numbered(3)
    p = 2 * proofmill.Group("rfc3526-2048").order + 1

    def links(inputs, outputs):
        return sum(a1 * pow(a0, -1, p) % p == before for (_, before), (a0, a1) in itertools.product(inputs, outputs))

    for half in "ab":
        inputs, outputs = (
            [[int.from_bytes(x, "big") for x in row] for row in zip(table[f"{half}0"], table[f"{half}1"], strict=True)]
            for table in map(cascade.table, ["alice", "router-1"])
        )
        assert links(inputs, [(pow(a0, 77, p), a1 * pow(a0, 77, p) % p) for a0, a1 in inputs]) == 3
        assert links(inputs, outputs) == 0
        assert not {*itertools.chain(*inputs)} & {*itertools.chain(*outputs)}


@pytest.mark.parametrize("kind", KINDS)
def test_generated_faults_are_named(kind, tmp_path):
    shape = {"rsa_bits": 2048} if kind in ONIONS else {"width": 2}
    faulty = proofmill.generate(
        "mix", record := tmp_path / "r", count=9, faults=3, senders=2, mixnet=kind, routers=2, **shape
    )
    report = proofmill.verify(record)
    assert (report.verdict, blamed(report), report.counts["outputs"]) == ("invalid", sorted(faulty), 6)
    assert "Every failure is a sender's" in report.warnings[0]


def test_report_does_not_depend_on_the_container_or_the_method(tmp_path):
    shape = {"count": 40, "faults": 2, "mixnet": "decryption", "routers": 2, "cheat": 2, "seed": 3}
    faulty = proofmill.generate("mix", record := tmp_path / "record", **shape)
    proofmill.generate("mix", archive := tmp_path / "record.tar.gz", threads=1, **shape)
    proofmill.convert(archive, table := tmp_path / "record.parquet")
    enclosed = shutil.make_archive(tmp_path / "enclosed", "zip", tmp_path, "record")
    report = proofmill.verify(record, verdicts=tmp_path / "verdicts.parquet")
    assert blamed(report) == sorted(faulty)
    verdicts = pa.parquet.read_table(tmp_path / "verdicts.parquet")["verdict"].to_pylist()
    assert Counter(verdicts) == {"invalid": 2, "incomplete": 38}
    for other in archive, table, enclosed:
        assert substance(proofmill.verify(other), "digest") == substance(report, "digest")
    kept = {"checkpoint": tmp_path / "checkpoint", "shard_bytes": 1000}
    for options in {"exact": True}, {"backend": "portable"}, kept, kept:
        assert substance(again := proofmill.verify(record, **options)) == substance(report)
    assert shards_run(again) == 0


def test_version_1_stays_readable(tmp_path):
    shutil.unpack_archive(ROOT / "tests/fixtures/cascades-version-1.tar.xz", tmp_path)
    for kind in KINDS:
        cascade = Cascade(tmp_path / kind)
        assert proofmill.verify(cascade.path).verdict == verdict_for(kind)
        for file in [*cascade.path.glob("steps/*"), *cascade.home.glob("*.used")]:
            file.unlink()
        cascade.route()
        assert sorted(cascade.receive()) == ["no", "yes"]


def test_stand_in_driver_mixes_and_audits(standin, tmp_path):
    cascade = Cascade(tmp_path, "reencryption", routers=1)
    (tmp_path / "in.txt").write_text("yes\nno\n")
    for action, *arguments in ["encrypt", "in.txt"], ["step", "router-1.key"], ["decrypt", "--key", "receiver-1.key"]:
        done = run("mix", action, "cascade", *arguments, "--backend", "cuda", "--json", env=standin, cwd=tmp_path)
        assert json.loads(done.stdout or "{}").get("backend") == "cuda", done.stderr
    assert sorted(json.loads(done.stdout)["messages"]) == ["no", "yes"]
    assert proofmill.verify(cascade.path, backend="cpu")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_step_leaves_nothing(how, tmp_path):
    cascade = Cascade(tmp_path, "universal", routers=1)
    mix.encrypt(cascade.path, numbered(1000))
    (scratch := tmp_path / "scratch").mkdir()
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    slowly = ["--backend", "portable", "--threads", 1]
    process = start("mix", "step", cascade.path, cascade.key("router-1"), *slowly, env={"TMPDIR": str(scratch)})
    wait_for(lambda: (cascade.path / "steps").exists())
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.1)
    process.send_signal(how)
    process.communicate()
    assert process.returncode in (130, -signal.SIGKILL)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
    assert cascade.step(1).items == 1000
