"""Riposte's roles, as an operator uses them and as clients and servers that cheat do."""

import json
import os
import shutil
import subprocess
import sys

import pyarrow as pa
import pytest

import proofmill
from proofmill import InputError, UsageError, dpf
from riposte import Party, changed, pairs
from support import ROOT, refusal, run, start, wait_for

SCHEMES = ["square-root", "tree", "curve"]


@pytest.fixture
def party(tmp_path):
    made = []

    def make(scheme="square-root", **plan):
        made.append(Party(tmp_path / f"party-{len(made)}", scheme, **plan))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.mark.parametrize(
    ("scheme", "cells", "plan"),
    [
        ("square-root", 4, {}),
        ("square-root", 101, {"cell_bytes": 48}),
        ("tree", 5, {}),
        ("tree", 520, {"cell_bytes": 48}),
        ("curve", 11, {"servers": 4}),
    ],
)
@pytest.mark.parametrize("backend", ["cpu", "portable"])
def test_a_message_in_every_cell_comes_back(party, scheme, cells, plan, backend):
    group = party(scheme, cells=cells, backend=backend, **plan)
    sent = {cell: f"{cell}".encode() * (cell % 4) for cell in range(1, cells)} | {
        2: b"\xff" * group.epoch.message_bytes
    }
    for part in list(sent)[:2], list(sent)[2:]:
        writes = group.client.write([f"c{cell}" for cell in part], [sent[cell] for cell in part], part)
        assert group.play(writes) == [None] * len(part)
    assert group.board() == dpf.Board(cells - 1, sent, [])


@pytest.mark.parametrize("scheme", SCHEMES)
def test_collisions_are_reported_and_cover_is_not_read(party, scheme):
    group = party(scheme)
    messages, cells = ["a", "b", "same", "same", "x", "x", "x", "alone", None], [1, 1, 2, 2, 3, 3, 3, 4, 5]
    assert not any(group.play(group.client.write([f"c{n}" for n in range(9)], messages, cells)))
    assert group.board() == dpf.Board(9, {4: b"alone"}, [1, 2, 3])


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_bad_row_fails_alone(party, scheme):
    group, names = party(scheme), ["good", "short", "long", "empty", "swapped", "odd", "lost", "renamed", "last"]
    writes = group.client.write(names, names, range(1, 10))
    rows = [dict(pairs(batch)) for batch in writes.servers]
    rows[0]["short"], rows[1]["long"], rows[1]["empty"] = rows[0]["short"][:-1], rows[1]["long"] + b"\0", b""
    rows[0]["swapped"] = rows[1]["swapped"]
    rows[1]["odd"] = rows[1]["odd"][:48] + b"\xff" * (group.epoch.write_bytes - 48)
    del rows[0]["lost"]
    for server in rows:
        server["thief"] = server.pop("renamed")
    # The servers need not have one order.
    batches = [list(rows[0].items()), *(list(server.items())[::-1] for server in rows[1:])]
    verdicts = group.judge(batches, writes.notes)
    reasons = dict(zip(verdicts.clients[::-1], verdicts.refusals[::-1], strict=True))
    size = group.epoch.write_bytes
    assert reasons.pop("thief")
    assert reasons == {
        "good": None,
        "short": f"the write has {size - 1} bytes, not {size}",
        "long": f"the write has {size + 1} bytes, not {size}",
        "empty": "not every server has the write",
        "swapped": "the write is meant for another server or epoch",
        "odd": "the key has a bit or a number that is out of range",
        "lost": "not every server has the write",
        "last": None,
    }
    group.commit(verdicts)
    assert group.board() == dpf.Board(2, {1: b"good", 9: b"last"}, [])


@pytest.mark.parametrize("scheme", SCHEMES)
def test_replays_and_second_writes_are_refused(party, scheme):
    group = party(scheme)
    writes = group.client.write(["ann", "ann", "bob"], ["first", "second", "spoilt"], [1, 2, 3])
    rows = [pairs(changed(batch, 2, 40) if server == 0 else batch) for server, batch in enumerate(writes.servers)]
    verdicts = group.judge([[*batch, batch[0]] for batch in rows], writes.notes)
    again, replay = "the client has already written in this epoch", "the write is a replay: its nonce has been used"
    assert [verdicts.refusals[row] for row in (0, 1, 3)] == [None, again, replay]
    group.commit(verdicts)
    # A rejected write does not use up its client's turn.
    assert group.play(writes) == [replay, again, None]
    assert group.board() == dpf.Board(2, {1: b"first", 3: b"spoilt"}, [])


@pytest.mark.parametrize("server", [0, 1])
def test_a_copy_that_only_one_server_got_has_a_verdict(party, server):
    group = party("tree")
    writes = group.client.write(["ann", "bob", "cid"], ["1", "2", "3"], [1, 2, 3])
    batches = [pairs(batch) for batch in writes.servers]
    ann, bob, cid = batches[server]
    batches[server] = [ann, ann, ("bob", bob[1][:40]), bob, cid, ("cid", cid[1][:40])]
    verdicts = group.judge(batches, None)
    refused = [name for name, why in zip(verdicts.clients, verdicts.refusals, strict=True) if why]
    assert (len(verdicts), refused) == (6, ["ann", "bob", "cid"])
    group.commit(verdicts)
    assert group.board().messages == {1: b"1", 2: b"2", 3: b"3"}


def test_a_server_that_guesses_the_row_learns_nothing(party):
    group = party(cells=16)
    writes, rows = group.client.write(["ann"], ["hello"], [7]), 8
    answers = set()
    for row in range(rows):
        guess = changed(writes.servers[0], 0, group.epoch.write_bytes - 17 * rows + 16 * row)
        verdicts = group.judge([guess, writes.servers[1]], writes.notes)
        answers.add((*verdicts.refusals, *verdicts.data))
        group.commit(verdicts)
    assert answers == {("a server's lists are not those that the client vouches for", writes.notes.data[0][:16])}
    assert group.play(dpf.Writes(writes.servers, dpf.Batch([]))) == ["the auditor has no note from the client"]
    assert group.play(writes) == [None]
    assert group.board().messages == {7: b"hello"}


def test_the_auditor_cannot_see_the_row(party):
    group = party(cells=16)
    writes = group.client.write([f"c{n}" for n in range(200)], ["hello"] * 200, [7] * 200)
    a, b = (server.apply(batch).data for server, batch in zip(group.servers, writes.servers, strict=True))
    # The lists of 8 rows and 2 columns come last.
    starts = range(len(a[0]) - 320, len(a[0]), 32)
    differing = {at for x, y in zip(a, b, strict=True) for at in starts if x[at : at + 32] != y[at : at + 32]}
    assert differing == set(starts)


def test_every_part_of_a_tree_is_checked(party):
    group, levels = party("tree", cells=1024), 10
    places = [48 + 17 * level + 5 for level in range(levels)] + [group.epoch.write_bytes - 1]
    for place, servers in [*((place, (0, 1)) for place in places), (32, (0,)), (48 + 17 * levels, (1,))]:
        writes = group.client.write(["ann"], ["hello"])
        batches = [changed(batch, 0, place) if n in servers else batch for n, batch in enumerate(writes.servers)]
        assert "the trees differ" in group.play(dpf.Writes(batches, None))[0]


def test_every_field_of_a_proof_is_checked(party):
    group = party("curve", cells=4, servers=2)
    points, scalars = 2 + 8 + 7, 9
    places = [32 + 64 * (n + 1) - 1 for n in range(points)] + [32 + 64 * points + 32 * n + 31 for n in range(scalars)]
    write = group.client.write(["ann"], ["hello"])
    batches = [[pairs(changed(batch, 0, place))[0] for place in places] for batch in write.servers]
    reasons = [group.play(dpf.Writes([[row] for row in rows], None))[0] for rows in zip(*batches, strict=True)]
    assert reasons[:points] == ["a point is not on the curve"] * points
    assert all(reason.startswith("the proof fails") for reason in reasons[points:])


def test_evidence_that_differs_is_rejected(party):
    for scheme, reason in ("curve", "different public parts"), ("square-root", "the wrong size"):
        group = party(scheme, servers=2)
        writes = group.client.write(["ann"], ["hello"])
        a, b = (server.apply(batch) for server, batch in zip(group.servers, writes.servers, strict=True))
        b = changed(b, 0, -1) if scheme == "curve" else [("ann", b.data[0][:-1])]
        assert reason in group.epoch.judge([a, b], writes.notes).refusals[0]


def test_servers_stay_in_step(party):
    group = party()
    first, second = group.client.write(["ann"], ["one"], [1]), group.client.write(["bob"], ["two"], [2])
    verdicts = group.judge(first.servers, first.notes)
    a, b = group.servers
    for blocked in a.save, lambda: a.publish(group.folder / "early", []), lambda: a.apply(second.servers[0]):
        with pytest.raises(UsageError, match="awaits its verdicts"):
            blocked()
    with pytest.raises(UsageError, match="has no verdict"):
        a.commit([])
    with pytest.raises(UsageError, match="accepted twice"):
        a.commit(pairs(verdicts) * 2)
    a.commit(verdicts)
    b.abort()
    # Another key under the same nonce cannot take the place of the one that was judged.
    b.apply(changed(first.servers[1], 0, 100))
    with pytest.raises(UsageError, match="does not have it"):
        b.commit(verdicts)
    b.abort()
    with pytest.raises(UsageError, match="not committed the same writes"):
        group.judge(second.servers, second.notes)
    for server, batch, counts in zip(group.servers, first.servers, [(0, 0, 1), (1, 0, 0)], strict=True):
        server.abort()
        server.apply(batch)
        assert server.commit(verdicts) == dpf.Committed(*counts)
    assert group.play(second) == [None]
    assert group.board().messages == {1: b"one", 2: b"two"}


def test_evidence_must_be_of_this_epochs_servers(party, tmp_path):
    group, other = party(), party()
    writes = group.client.write(["ann"], ["one"])
    a, b = (server.apply(batch) for server, batch in zip(group.servers, writes.servers, strict=True))
    group.epoch.create_server(tmp_path / "stranger", 1, other.folder / "secret")
    stranger = dpf.Server(tmp_path / "stranger").apply(writes.servers[1])
    for epoch, evidence, notes, cause in [
        (group.epoch, [b, a], writes.notes, "not the evidence of server 0"),
        (group.epoch, [a], writes.notes, "each one's evidence"),
        (group.epoch, [a, b], None, "needs the clients' notes"),
        (group.epoch, [a, stranger], writes.notes, "one secret"),
        (other.epoch, [a, b], writes.notes, "this epoch"),
    ]:
        with pytest.raises(UsageError, match=cause):
            epoch.judge(evidence, notes)


def test_a_table_is_published_with_enough_writes_and_never_changes_after(party, tmp_path):
    group = party(min_writes=2)
    group.play(group.client.write(["ann"], ["one"]))
    with pytest.raises(UsageError, match="fewer than 2"):
        group.servers[0].publish(tmp_path / "table", [])
    group.play(group.client.write(["bob"], [None]))
    writes = group.client.write(["cid"], ["late"])
    verdicts = group.judge(writes.servers, writes.notes)
    group.servers[0].commit(verdicts)
    group.servers[1].abort()
    with pytest.raises(UsageError, match="no receipt shows that server 1"):
        group.board()
    # A receipt that was made up gets a table out, and nothing is read from it.
    shutil.copytree(group.folder / "1", tmp_path / "behind")
    with dpf.Server(tmp_path / "behind") as behind:
        behind.publish(tmp_path / "table", ["0" + behind.status().receipt[1:]])
    group.servers[1].apply(writes.servers[1])
    group.servers[1].commit(verdicts)
    assert group.board().writes == 3
    with pytest.raises(UsageError, match="not committed the same writes"):
        group.epoch.read([group.tables[0], tmp_path / "table"])
    with pytest.raises(InputError, match="already open"):
        dpf.Server(group.folder / "0")
    group.close()
    with dpf.Server(group.folder / "1") as server, pytest.raises(UsageError, match="the epoch is over"):
        server.apply(writes.servers[1])
    assert [(group.folder / name).stat().st_mode & 0o777 for name in ("secret", "0/table")] == [0o600, 0o600]


def test_damaged_tables_are_refused(party):
    group = party()
    group.play(group.client.write(["ann"], ["one"]))
    group.board()
    first, table = group.tables
    good = table.read_bytes()
    for content, cause in [
        (good[:-1], "incomplete copy"),
        (good + b"\0", "damaged copy"),
        (good[:200] + bytes([good[200] ^ 1]) + good[201:], "checksum"),
        (good[:12] + b"\2" + good[13:], "version 2"),
        (good[:16] + bytes(32) + good[48:], "another epoch"),
        ((group.folder / "1/table").read_bytes(), "cannot stand for each other"),
        (b"hello", "not a server's table"),
        (first.read_bytes(), "is needed, once"),
    ]:
        table.write_bytes(content)
        with pytest.raises(proofmill.ProofmillError, match=cause):
            group.epoch.read(group.tables)


def test_a_servers_folder_is_made_once_and_for_a_true_epoch(party, tmp_path):
    group = party()
    group.close()
    for folder, number, cause in (group.folder / "0", 0, "already has a server's table"), (tmp_path / "x", 2, "0 to 1"):
        with pytest.raises(proofmill.ProofmillError, match=cause):
            group.epoch.create_server(folder, number, group.folder / "secret")
    epoch = json.loads((group.folder / "epoch.json").read_text())
    for wrong in "0" * 31, "x" * 32:
        (tmp_path / "epoch.json").write_text(json.dumps(epoch | {"id": wrong}))
        with pytest.raises(InputError, match="32 hex digits"):
            dpf.Epoch(tmp_path / "epoch.json")


@pytest.mark.parametrize(("place", "byte"), [(48, 1), (64, 4)])
def test_a_level_of_a_tree_has_no_spare_bits(party, place, byte):
    group = party("tree")
    keys = (batch.data[0] for batch in group.client.write(["ann"], ["hi"]).servers)
    rows = [[("ann", key[:place] + bytes([byte]) + key[place + 1 :])] for key in keys]
    assert group.play(dpf.Writes(rows, None)) == ["the key has a bit or a number that is out of range"]


def test_a_file_that_is_missing_or_the_only_one_is_not_skipped(party, tmp_path):
    group = party()
    group.close()
    (junk := tmp_path / "junk").write_bytes(b"junk")
    for files in [junk], [junk, tmp_path]:
        with pytest.raises(InputError):
            dpf.step(group.folder / "0", files, evidence=tmp_path / "evidence")


def test_a_write_that_a_server_never_had_is_no_repeat(party):
    group = party()
    writes = group.client.write(["ann", "bob"], ["one", "two"])
    verdicts = group.judge(writes.servers, writes.notes)
    group.servers[0].abort()
    group.servers[0].apply(pairs(writes.servers[0])[:1])
    with pytest.raises(UsageError, match="does not have it"):
        group.servers[0].commit(verdicts)


def test_limits_are_named(party, tmp_path):
    for plan, cause in [
        ({"cells": 3}, "from 4 to"),
        ({"cells": 1 << 28}, "16 GiB"),
        ({"cell_bytes": 100}, "multiple of 16"),
        ({"cell_bytes": 16}, "from 32 to 4096"),
        ({"servers": 3}, "2 servers"),
        ({"min_writes": 0}, "at least 1"),
        ({"scheme": "curve", "cell_bytes": 160}, "31 bytes"),
    ]:
        with pytest.raises(UsageError, match=cause):
            dpf.Epoch.create(tmp_path / "epoch", tmp_path / "secret", **plan)
    group = party()
    for arguments, cause in [
        ((["ann"], ["x" * 143]), "a cell holds 142"),
        ((["ann"], ["x"], [0]), "from 1 to 63"),
        ((["a" * 513], ["x"]), "1 to 512 bytes"),
        ((["ann", "bob"], ["x"]), "one client"),
    ]:
        with pytest.raises(UsageError, match=cause):
            group.client.write(*arguments)
    with pytest.raises(UsageError, match=f"at most {group.epoch.batch_limit} writes"):
        group.servers[0].apply([("ann", b"")] * (group.epoch.batch_limit + 1))


def test_roles_speak_arrow(party, tmp_path):
    group = party()
    writes = group.client.write(pa.chunked_array([["ann"], ["bob"]]), pa.array([b"hello", None]), [5, 6])
    tables = [pa.table(pa.record_batch(batch)).select(["client", "data"]) for batch in writes.servers]
    verdicts = pa.record_batch(group.judge(tables, pa.record_batch(writes.notes)))
    assert verdicts.select(["client", "refusal"]).to_pydict() == {"client": ["ann", "bob"], "refusal": [None, None]}
    group.commit(verdicts)
    assert group.board().messages == {5: b"hello"}
    dpf.Batch(verdicts).save(file := tmp_path / "verdicts.arrows")
    assert pa.ipc.open_stream(file).read_all() == pa.table(verdicts)
    with pytest.raises(InputError, match='the column "data"'):
        dpf.Batch(pa.table({"client": ["ann"]}))
    dpf.Batch([("", b"")] * (2**19 + 1)).save(crowded := tmp_path / "crowded.arrows")
    with pytest.raises(InputError, match="at most 524288 rows"):
        dpf.Batch.load(crowded)
    for content, cause in (file.read_bytes()[:-20], "incomplete copy"), (b"ann,hello\n", "not a batch"):
        file.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            dpf.Batch.load(file)


def test_an_epoch_on_the_command_line_survives_a_killed_server(tmp_path, monkeypatch):
    def dpf_command(line, **more):
        done = run("dpf", *line.split(), **more)
        assert done.returncode == 0, done.stderr
        return done.stdout

    monkeypatch.chdir(tmp_path)
    dpf_command("epoch epoch.json --secret secret --cells 64 --min-writes 2")
    # As Windows saves them.
    for file in tmp_path / "epoch.json", tmp_path / "secret":
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    dpf_command("write epoch.json ann --client ann --cell 1", input="hi\x1b[2J")
    dpf_command("write epoch.json bob --client bob --cover")
    steps = [f"{n} ann/server-{n}.arrows bob/server-{n}.arrows" for n in (0, 1)]
    for n in 0, 1:
        dpf_command(f"init epoch.json {n} --server {n} --secret secret")
    (tmp_path / "junk").write_text("not a write")
    assert "Skipped junk" in dpf_command(f"check {steps[0]} junk --evidence e0")
    with start("dpf", *f"commit {steps[1]} --evidence e1 --verdicts v".split()) as server:
        wait_for((tmp_path / "e1").exists)
        server.kill()
    with start("dpf", *f"commit {steps[1]} --evidence e2 --verdicts v".split()) as server:
        wait_for((tmp_path / "e2").exists)
        judge = "judge epoch.json e0 e1 --notes ann/auditor.arrows junk bob/auditor.arrows --verdicts v"
        assert dpf_command(judge).splitlines()[1:] == ["Accepted 2 of 2 writes."]
        said, receipt = server.communicate()[0].split(" Receipt: ")
    assert said == "Server 1 accepted 2 writes and rejected 0. It has 2."
    assert "fewer than 2" in refusal("dpf", "publish", "0", "t0", "--receipts", receipt)
    dpf_command(f"commit {steps[0]} --verdicts v")
    again = json.loads(dpf_command(f"commit {steps[0]} --verdicts v --json"))
    assert (again["writes"], again["committed"]) == (2, {"accepted": 0, "rejected": 0, "repeated": 2})
    for n in 0, 1:
        dpf_command(f"publish {n} t{n} --receipts {receipt} {again['receipt']}")
    assert dpf_command("read epoch.json t1 t0") == "hi\\x1b[2J\n"


SERVING = """
import sys
from proofmill import dpf

server = dpf.Server(sys.argv[1] + "/0", threads=1)
for batch in range(int(sys.argv[2])):
    server.apply(dpf.Batch.load(f"{sys.argv[1]}/writes-{batch}"))
    server.commit(dpf.Batch.load(f"{sys.argv[1]}/verdicts-{batch}"))
    print(batch, flush=True)
"""


def test_a_server_killed_at_any_time_has_each_acknowledged_write_once(party):
    group, batches = party(cells=1 << 14), 12
    shutil.copy(group.folder / "0/table", group.folder / "empty")
    for batch in range(batches):
        writes = group.client.write([f"c{batch}"], [f"{batch}"], [1 + batch])
        writes.servers[0].save(group.folder / f"writes-{batch}")
        (verdicts := group.judge(writes.servers, writes.notes)).save(group.folder / f"verdicts-{batch}")
        group.commit(verdicts)
    group.servers[0].close()
    os.replace(group.folder / "empty", group.folder / "0/table")
    command = [sys.executable, "-c", SERVING, group.folder, str(batches)]
    for acknowledged in 2, 5, 8:
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            assert [server.stdout.readline() for _ in range(acknowledged)][-1]
            # The last one dies while it saves, unless it is too quick.
            wait_for(lambda: acknowledged < 8 or any(group.folder.glob("0/.*")) or server.poll() is not None)  # noqa: B023
            server.kill()
        with dpf.Server(group.folder / "0") as reopened:
            assert reopened.status().writes >= acknowledged
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    assert sorted(path.name for path in (group.folder / "0").iterdir()) == ["epoch.json", "table"]
    group.servers[0] = dpf.Server(group.folder / "0")
    assert group.board() == dpf.Board(batches, {1 + batch: f"{batch}".encode() for batch in range(batches)}, [])


def test_stored_files_of_version_1_still_open(tmp_path):
    """Each scheme has a message in its saved tables, and another in a batch that was not yet applied."""
    shutil.unpack_archive(ROOT / "tests/fixtures/dpf-1.tar.xz", tmp_path)
    for scheme in SCHEMES:
        group = Party(folder := tmp_path / scheme)
        notes = dpf.Batch.load(folder / "auditor.arrows") if scheme == "square-root" else None
        assert group.play(dpf.Writes([dpf.Batch.load(folder / f"server-{n}.arrows") for n in (0, 1)], notes)) == [None]
        assert group.board() == dpf.Board(2, {1: b"saved", 3: b"sent"}, [])
    assert proofmill.verify(tmp_path / "record").verdict == "valid"


ON_GPUS = """
import sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from riposte import Party

for scheme in sys.argv[4:]:
    cells = 600 if scheme == "tree" else 16
    group = Party(Path(sys.argv[2], scheme), scheme, cells=cells, cell_bytes=32, first=sys.argv[3])
    for cell in 1, 2:
        writes = group.client.write([f"c{cell}", "c1"], ["hello", "twice"], [cell, 9])
        group.play(writes)
    status = group.servers[0].status()
    print(status.kernel, any("A GPU failed" in warning for warning in status.warnings), group.board())
"""


@pytest.mark.parametrize(
    ("backend", "env", "said"),
    [
        ("cuda", {"STANDIN_DEVICES": "2"}, "cuda False"),
        ("auto", {"STANDIN_SABOTAGE": "nothing", "STANDIN_SABOTAGE_KERNEL": "schedule"}, "None True"),
        # In the second batch: the known-answer test takes four launches, and a pass two.
        ("auto", {"STANDIN_FAIL_LAUNCH": "10"}, "None True"),
    ],
)
def test_a_table_on_gpus_matches_one_on_the_cpu(standin, tmp_path, backend, env, said):
    schemes = SCHEMES[: 2 if backend == "cuda" else 1]
    command = [sys.executable, "-c", ON_GPUS, ROOT / "tests", tmp_path, backend, *schemes]
    done = subprocess.run(command, env=os.environ | standin | env, capture_output=True, text=True)
    board = dpf.Board(2, {1: b"hello", 2: b"hello"}, [])
    assert done.stdout.splitlines() == [f"{said} {board}"] * len(schemes), done.stderr
