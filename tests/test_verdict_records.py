"""Recorded sessions of Verdict, its stored formats, and its desk."""

import json
import re
import shutil

import pyarrow as pa
import pytest

import proofmill
from forge.verdict import Public, Town, challenge, cut, weights
from proofmill import verdict
from services import Service, configure
from support import ROOT, blamed, copy, edit_json, refusal, report_of, run, substance

FIXTURE = ROOT / "tests/fixtures/verdict"
SHAPES = {
    "elgamal": {"construction": "elgamal", "group": "ristretto255"},
    "pairing": {"construction": "pairing", "bytes": 4},
    "lazy": {"lazy": True, "rounds": 2},
    "modp": {"group": "rfc3526-2048"},
}


@pytest.fixture(scope="module")
def jammed(tmp_path_factory):
    record = tmp_path_factory.mktemp("verdict") / "record"
    arguments = "--count", 9, "--faults", 2, "--slots", 3, "--servers", 2, "--seed", 3
    jammers = run("generate", "verdict", record, *arguments).stdout.split()
    report = proofmill.verify(record)
    assert (blamed(report), {failure.check for failure in report.failures}) == (jammers, {"proof"})
    assert (report.counts["proofs"], len(jammers)) == (27, 2)
    return record, report


@pytest.mark.parametrize("name", SHAPES)
def test_generated_records(name, tmp_path):
    shape = {"count": 3, "slots": 2, "servers": 1, "seed": 1} | SHAPES[name]
    jammers = proofmill.generate("verdict", tmp_path / "record.zip", faults=1, **shape)
    report = proofmill.verify(tmp_path / "record.zip")
    assert (report.verdict, blamed(report)) == ("invalid", jammers)
    assert [check.id for check in report.checks if check.status != "passed"] == ["proof"]
    assert {text[:4] for text in report.result["messages"]} == {"post"}


def test_a_record_may_be_written_as_a_table(jammed, tmp_path):
    roster, *messages = verdict.load(jammed[0])
    verdict.record(table := tmp_path / "new/record.arrow", roster, [it for part in messages for it in part])
    assert table.is_file()
    assert substance(proofmill.verify(table), "digest") == substance(jammed[1], "digest")


def test_every_way_gives_the_same_report(jammed, tmp_path):
    record, report = jammed
    for options in {"exact": True}, {"backend": "portable", "threads": 1}, {"shard_bytes": 1000}:
        assert substance(proofmill.verify(record, **options)) == substance(report), options
    first, again = (proofmill.verify(record, checkpoint=tmp_path / "kept") for _ in range(2))
    assert substance(first) == substance(again) == substance(report)
    assert (again.shards_reused > 0, again.devices) == (True, [])
    for table in "table.arrow", "table.parquet":
        proofmill.convert(record, tmp_path / table)
        assert substance(proofmill.verify(tmp_path / table), "digest") == substance(report, "digest")


@pytest.mark.parametrize("name", ["hashing", "elgamal", "pairing"])
def test_on_the_stand_in_driver(name, standin, tmp_path):
    shape = {"count": 3, "servers": 1, "bytes": 2} | SHAPES.get(name, {})
    jammers = proofmill.generate("verdict", tmp_path / "record", faults=1, **shape)
    report = report_of(tmp_path / "record", "--backend", "cuda", env=standin)
    assert (report.backend, blamed(report)) == ("cuda", jammers)
    assert substance(report) == substance(proofmill.verify(tmp_path / "record"))


def test_a_roster_as_an_editor_saves_it(jammed, tmp_path):
    roster = copy(jammed[0], tmp_path) / "verdict.json"
    roster.write_bytes(b"\xef\xbb\xbf" + roster.read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert substance(proofmill.verify(roster.parent), "digest") == substance(jammed[1], "digest")


def test_damaged_records_are_no_accusation(jammed, tmp_path):
    record = copy(jammed[0], tmp_path)

    def after(name, change):
        whole = (record / name).read_bytes()
        (record / name).write_bytes(change(whole))
        with pytest.raises(proofmill.InputError) as caught:
            proofmill.verify(record)
        (record / name).write_bytes(whole)
        return str(caught.value)

    for part in "setup", "clients", "servers":
        assert "incomplete copy" in after(f"{part}-000001.verdict", lambda whole: whole[:-1])
    assert "in version 1" in after("clients-000001.verdict", lambda whole: b"Vd\2" + whole[3:])
    assert "has version 2" in after("verdict.json", lambda whole: whole.replace(b'"version": 1', b'"version": 2'))
    edit_json(record / "verdict.json", lambda roster: roster["clients"].reverse())
    assert {failure.check for failure in proofmill.verify(record).failures} == {"keys"}
    assert "cannot be lazy" in refusal(
        "generate", "verdict", tmp_path / "a", "--count", 3, "--construction", "elgamal", "--lazy"
    )
    assert "one for each client" in refusal("generate", "verdict", tmp_path / "a", "--count", 3, "--slots", 4)


def test_the_stored_record_and_the_vectors_in_the_docs():
    report = proofmill.verify(FIXTURE / "record")
    assert (report.verdict, report.result) == ("valid", {"messages": ["post 1 of round 1"]})
    roster, board, submissions, _ = verdict.load(FIXTURE / "record")
    public, round = Public(roster.policy), verdict.Round(1, False, 0, 1)
    public.learn_roster(roster.servers, roster.clients)
    public.learn_setup(board)
    assert all(map(public.holds, submissions))
    ciphertext, *commitments = cut(public.body(submissions[0]), 64)[:4]
    statement = public.statement(round, 0, 0, [ciphertext], [])
    values = {
        "nonce": roster.policy.nonce,
        "policy": public.policy_digest,
        "Ĝ, its x": public.base[:32],
        "roster": public.roster_digest,
        "setup": public.setup_digest,
        "ctx": public.context(round),
        "g_0, its x": public.generators(round, 0)[0][:32],
        "header": submissions[0][:25],
        "st": statement,
        "w_0": weights(statement, 1)[0].to_bytes(16, "big"),
        "c": challenge(statement, *commitments).to_bytes(31, "big"),
        "digest": public.digest(submissions[0]),
    }
    documented = dict(re.findall(r"^\| ([^|]+) \| `([0-9a-f]{32,})` \|$", (ROOT / "docs/verdict.md").read_text(), re.M))
    assert documented == {name: value.hex() for name, value in values.items()}


def test_a_stored_state_still_opens(tmp_path):
    roster, _, submissions, (proposal, answer, _) = verdict.load(FIXTURE / "record")
    server = verdict.Server(roster.policy, 0, state=shutil.copy(FIXTURE / "server.sqlite", tmp_path))
    assert all(server.accept(submissions))
    assert server.close(verdict.Round(1, count=1))[:-96] == proposal[:-96]
    assert server.answer([proposal])[:-256] == answer[:-256]


def test_a_round_through_the_service(tmp_path):
    town = Town(tmp_path, 4, servers=1).set_up()
    town.real_servers[0].__exit__()
    folder = configure(tmp_path / "service", {"dc": {"kind": "verdict", "state": str(tmp_path / "Server-0")}})
    round = town.round(1)
    rows = [
        town.submission(0, round, b"hello"),
        town.submission(1, round),
        town.submission(2, round, y=1),
        b"junk",
        None,
    ]
    with Service(folder) as service:
        answers = service.ask("dc", "submit", submission=pa.array(rows, pa.binary()))
        assert (answers["accepted"], answers["client"]) == ([True, True, False, False, False], [0, 1, 2, None, None])
        assert answers["reason"][2:4] == ["its proof for slot 0 does not hold", "the submission is malformed"]
    # It was killed.
    with Service(folder) as service:

        def act(action, **arguments):
            return service.client.act(f"dc/{action}", arguments)

        assert act("key", policy=town.policy.to_dict(), index=0)["messages"] == [town.server_keys[0].hex()]
        assert act("open", roster=town.roster.to_dict())["done"]
        answers = act("answer", messages=act("close", round={"number": 1})["messages"])["messages"]
        false = act("sign", messages=[town.answer(0, round, rows[:2], present=rows[:1]).hex()])
        assert (false["done"], [(it["role"], it["index"]) for it in false["named"]]) == (False, [("server", 0)])
        outcomes = map(bytes.fromhex, act("sign", messages=answers)["messages"])
    assert town.setup.read(outcomes).messages == {town.slot_of(0): b"hello"}


def test_the_bench_case():
    rows = json.loads(run("bench", "verdict", "--count", 2, "--runs", 1, "--json").stdout)["cases"]["verdict"]
    assert [row["what"] for row in rows if not row["right"]] == []
    assert {"hashing", "elgamal", "pairing"} < {row["shape"] for row in rows}


def test_empty_rounds_cost_nothing(tmp_path):
    """The generators of these rounds would take hours, and 40 GB."""
    town = Town(tmp_path, 20, servers=1, bytes=1 << 20).set_up()
    verdict.record(
        tmp_path / "record", town.roster, town.board + [town.proposal(0, town.round(n), []) for n in range(1, 1001)]
    )
    assert proofmill.verify(tmp_path / "record").verdict == "incomplete"
