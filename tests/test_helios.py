"""Helios records: published, forged and generated. Each cheat fails exactly its checks, and names whom it concerns."""

import json
import re
import shutil

import pyarrow.parquet as pq
import pytest

import proofmill
from forge.group import SMALL
from forge.helios import BALLOTS, Election, G, P, Q, draw
from forge.hooks import Step
from support import blamed, report_of, run, substance


def verify(record, **options):
    return proofmill.verify(record, allow_weak_group=True, **options)


def plus_one(number):
    return number + 1


def negated(element):
    return P - element


def change(**fields):
    return lambda value: value | fields


def listed(value):
    return [value] if isinstance(value, str) else value


def reopened(answer):
    """Whoever has the secret key x can open β = y^k·g^m as any vote, by adding a multiple of 1/x to k."""
    shift = pow(sum(draw(Step({}) / f"trustee {number}", "x") for number in (1, 2)), -1, Q)
    first, second = map(int, answer["randomness"])
    return answer | {"answer": [1], "randomness": [str((first + shift) % Q), str((second - shift) % Q)]}


AUDITED = "audited.jsonl line 1"
BOTH = ["trustee 1", "trustee 2"]
# The cheats, the checks that fail, and who is blamed. A ballot goes by the forge's name for it.
CASES = {
    "composite q": ({"key": change(q=str(3 * Q))}, "group", "election"),
    "composite p": (
        {"key": change(p=str(P * P), g=str(pow(G, P, P * P)), y=str(pow(G, P, P * P)))},
        "group",
        "election",
    ),
    "generator outside": ({"key": change(g=str(P - G))}, "group", "election"),
    "key 1": ({"secret": 0}, "group", "election"),
    "key outside": ({"key": lambda it: it | {"y": str(P - int(it["y"]))}}, "group", "election"),
    "key not below p": ({"key": lambda it: it | {"y": str(int(it["y"]) + (P << 8))}}, "group", "election"),
    "no key proof": ({"trustee 2/entry": change(pok=None)}, "trustee.format", "trustee 2"),
    "another generator": ({"trustee 2/key": change(g="4")}, "trustee.group", "trustee 2"),
    "key hash": ({"trustee 1/entry": change(public_key_hash="A" * 43)}, "trustee.hash", "trustee 1"),
    "negated key": ({"trustee 1/y": negated}, "trustee.members", "trustee 1"),
    "negated key commitment": ({"trustee 1/pok/A": negated}, "trustee.members", "trustee 1"),
    "key challenge": ({"trustee 2/pok/challenge": plus_one}, "trustee.challenge", "trustee 2"),
    "key response": ({"trustee 2/pok/response": plus_one}, "trustee.equation", "trustee 2"),
    "another election key": ({"secret": plus_one, "result.json": None}, "election.key", "election"),
    "voter twice": ({"voters": lambda it: [*it, it[2]]}, "voter.list", "voter 4"),
    "foreign voter": ({"voters": lambda it: [*it[:2], it[2] | {"election_uuid": "x"}]}, "voter.list", "voter 3"),
    "voter removed": ({"listed": lambda it: it[:2]}, "voter.list-hash", "voters.json"),
    "not JSON": ({"ballots.jsonl": lambda it: it + "\n{]\n"}, "ballot.format", "ballots.jsonl line 5"),
    "vote removed": ({"second/line": change(vote=None)}, "ballot.format", "second"),
    "no overall proof": ({"second/question 1/answer": change(overall_proof=None)}, "ballot.format", "second"),
    "a choice more": ({"third/question 2/marks": [0, 0, 1]}, "ballot.format", "third"),
    "leading zero": ({"second/question 1/choice 1/0/response": lambda it: f"0{it}"}, "ballot.format", "second"),
    "no such answer": ({"audited/question 1/answer": change(answer=[2])}, "ballot.format", AUDITED),
    "another uuid": ({"first/vote": change(election_uuid="x")}, "ballot.election", "first"),
    "another fingerprint": ({"audited/vote": change(election_hash="x")}, "ballot.election", AUDITED),
    "negated A": ({"second/question 1/choice 1/1/A": negated}, "ballot.members", "second"),
    "negated B": ({"third/question 1/overall/1/B": negated}, "ballot.members", "third"),
    "negated alpha": ({"third/question 2/choice 2/alpha": negated}, "ballot.members", "third"),
    "beta of order 3q": (
        {"first/question 2/choice 1/beta": lambda it: it * pow(5, (P - 1) // 3, P) % P},
        "ballot.members",
        "first",
    ),
    "choice challenge": ({"second/question 2/choice 1/challenge": plus_one}, "choice.challenge", "second"),
    "two votes for one": ({"third/question 2/marks": [2, 0]}, "choice.equations", "third"),
    "wrong A": ({"first/question 1/choice 2/1/A": lambda it: it * G % P}, "choice.equations", "first"),
    "overall challenge": ({"second/question 1/overall/challenge": plus_one}, "overall.challenge", "second"),
    "overvote": ({"second/question 1/marks": [1, 1]}, "overall.equations", "second"),
    "audited answer": ({"audited/question 2/answer": change(answer=["1"])}, "audited.opening", AUDITED),
    "audited answer, with nonces that fit beta": ({"audited/question 2/answer": reopened}, "audited.opening", AUDITED),
    "tracker": ({"second/tracker": "A" * 43}, "ballot.tracker", "second"),
    "unlisted voter": ({"second/line": change(voter_uuid="v9")}, "ballot.voter", "second"),
    "voter hash": ({"second/line": change(voter_hash="A" * 43)}, "ballot.voter-hash", "second"),
    "short factors": ({"trustee 1/entry": change(decryption_factors=[[], []])}, "decryption.format", "trustee 1"),
    "negated factor": ({"trustee 2/1.1/factor": negated}, "decryption.members", "trustee 2"),
    "negated factor commitment": ({"trustee 2/2.1/B": negated}, "decryption.members", "trustee 2"),
    "factor challenge": ({"trustee 1/2.2/challenge": plus_one}, "decryption.challenge", "trustee 1"),
    "factor of another key": ({"trustee 1/1.2/x": plus_one}, "decryption.key", "trustee 1"),
    "forged factor": (
        {"trustee 2/1.1/factor": lambda it: it * G % P, "result": [[1, 0], [1, 2]]},
        "decryption.factor",
        "trustee 2",
    ),
    "revote ignored": ({"first/counted": False}, "decryption.factor", BOTH),
    "ballot dropped": ({"second/counted": False}, "decryption.factor", BOTH),
    "short result": ({"result": [[2, 0]]}, "result.format", "result"),
    "count too large": ({"result": [[3, 0], [1, 2]]}, ["result.bound", "result.value"], "result"),
    "counts swapped": ({"result": [[0, 2], [1, 2]]}, "result.value", "result"),
}
# The cheats, and a check that can then not be made.
GAPS = {
    "no voters": ({"voters.json": None}, "ballot.voter"),
    "no ballots": ({"ballots.jsonl": None}, "decryption.factor"),
    "empty list of ballots": ({"ballots.jsonl": ""}, "decryption.factor"),
    "unknown form of time": ({"third/line": change(cast_at="1 January")}, "ballot.latest"),
    "no result": ({"result.json": "null"}, "result.value"),
    "not decrypted": ({"trustee 2/entry": change(decryption_factors=None, decryption_proofs=None)}, "result.value"),
    "bare vote": ({"second/line": lambda it: {"vote": it["vote"]}}, "ballot.tracker"),
    "same time": ({"first/line": change(cast_at=BALLOTS["third"][1])}, "ballot.latest"),
    "no time": ({"third/line": change(cast_at=None)}, "ballot.latest"),
}


@pytest.mark.parametrize("case", CASES)
def test_cheat_is_caught(case, tmp_path):
    cheats, checks, culprits = CASES[case]
    election = Election(cheats)
    report = verify(election.write(tmp_path), threads=1)
    assert report.verdict == "invalid"
    assert [check.id for check in report.checks if check.failed] == listed(checks)
    assert blamed(report) == [election.trackers.get(name, name) for name in listed(culprits)]
    assert not re.search(r"Zo|Max|Unvoted|example\.org", re.sub(r"[\w+/]{43}", "", report.to_json()))


@pytest.mark.parametrize("case", GAPS)
def test_what_cannot_be_checked_is_not_proven(case, tmp_path):
    cheats, unproven = GAPS[case]
    report = verify(Election(cheats).write(tmp_path))
    assert report.verdict == "incomplete"
    assert unproven in [check.id for check in report.checks if check.status == "not_checked"]


def test_an_honest_election_and_every_check_has_a_cheat(tmp_path):
    election = Election({"first/question 1/choice 1/0/response": lambda it: it + 5 * Q})
    report = verify(election.write(tmp_path / "record"), verdicts=tmp_path / "verdicts.parquet")
    assert (report.verdict, report.result, report.warnings) == ("valid", [[2, 0], [1, 2]], [])
    caught = {check for _, checks, _ in CASES.values() for check in listed(checks)}
    assert {check.id for check in report.checks} - caught == {"strength", "ballot.latest"}
    assert [check.id for check in proofmill.verify(tmp_path / "record").checks if check.status != "passed"] == [
        "strength"
    ]
    states = {row["item"]: row["state"] for row in pq.read_table(tmp_path / "verdicts.parquet").to_pylist()}
    first, second, third = (election.trackers[name] for name in BALLOTS)
    assert states == {first: "counted", second: "counted", third: "replaced", AUDITED: "audited"}


@pytest.mark.parametrize(("p", "q"), [((2**1850 + 926) * Q + 1, Q), (int(SMALL.p), SMALL.q)], ids=["order", "modulus"])
def test_a_group_is_weak_if_one_of_its_sizes_is(p, q, tmp_path):
    g = str(pow(2, (p - 1) // q, p))
    report = proofmill.verify(Election({"key": change(p=str(p), q=str(q), g=g, y=g)}).write(tmp_path))
    assert [check.status for check in report.checks[:2]] == ["passed", "not_checked"]


def test_published_records(records):
    rows = re.findall(
        r"^\| `(\S+)/` \|.*\| \**(valid|invalid|incomplete)(.*) \|$", (records / "helios/README.md").read_text(), re.M
    )
    assert len(rows) == len(list(records.glob("helios/*/election.json"))) > 0
    for name, verdict, rest in rows:
        report = proofmill.verify(records / "helios" / name)
        assert report.verdict == verdict, name
        assert all(report.result == json.loads(result) for result in re.findall(r"`(\[.*?)`", rest))
        assert all(fingerprint in report.election for fingerprint in re.findall(r"ingerprint `(.*?)`", rest))
        assert {failure.check for failure in report.failures} == (
            {"ballot.election"} if verdict == "invalid" else set()
        )


@pytest.mark.parametrize(("copy", "original"), [("second", "first"), ("audited", "second")])
def test_a_copied_ciphertext_is_a_warning(copy, original, tmp_path):
    election = Election({f"{copy}/question 2/choice 1/seed": f"{original}/question 1/choice 2"})
    report = verify(election.write(tmp_path))
    assert report.verdict == "valid"
    assert "share a ciphertext with another: 2" in report.warnings[0]
    assert all(election.trackers.get(name, AUDITED) in report.warnings[0] for name in (copy, original))


def test_abstentions_are_skipped_and_namesakes_are_a_warning(tmp_path):
    abstention = '{"cast_at": null, "vote": null, "vote_hash": null, "voter_uuid": "v2"}\n'
    cheats = {"ballots.jsonl": lambda it: abstention + it, "voters": lambda it: [v | {"alias": "V1"} for v in it]}
    report = verify(Election(cheats | {"first/line": change(cast_at="2020-01-01T10:00:01")}).write(tmp_path))
    assert (report.verdict, report.counts["ballots"]) == ("valid", 3)
    assert report.warnings == ["Voters with an earlier one's alias or id: 2, such as voter 2."]


def test_a_reformatted_election_is_named_as_the_cause(tmp_path):
    report = verify(Election({"election.json": lambda it: json.dumps(json.loads(it), indent=2)}).write(tmp_path))
    assert (report.verdict, "reformatted" in report.warnings[0]) == ("invalid", True)


def test_files_as_people_save_them(tmp_path):
    election = Election()
    for name, text in election.files.items():
        (tmp_path / name.upper()).write_text(
            "\ufeff" + text.strip().replace("\n", "\r\n") + "\r\n" * (name[-1] == "n"), "utf-8"
        )
    assert verify(tmp_path).verdict == "valid"


@pytest.mark.parametrize(
    ("cheats", "message"),
    [
        *(({name: lambda it: it[:-9]}, f"{name}: incomplete copy") for name in Election().files),
        ({"ballots.jsonl": lambda it: it[:-300] + "\0" * 300}, "ballots.jsonl: incomplete copy"),
        ({"result.json": lambda it: it[:5] + "\0" * 9}, "result.json: incomplete copy"),
        ({"result.json": lambda it: it + ","}, "result.json: trailing characters"),
        ({"trustees.json": None}, "trustees.json: incomplete copy"),
        ({"ballots.jsonl": lambda it: it.encode("utf-16")}, "not UTF-8"),
        ({"election.json": lambda it: it.replace("homomorphic", "mixnet")}, 'tally type "mixnet" is not supported'),
        ({"ballots.jsonl": lambda it: it.replace("{", "{\n")}, "a line of its own"),
        ({"ballots.jsonl": lambda it: it + "{}\n" * 2000}, "a line of its own"),
        ({"key": change(p="AQAB")}, "Helios v4"),
        ({"key": {"group": {}, "y": "1"}}, "Belenios version 0"),
        ({"election.json": lambda it: it.replace('"max": 1', '"max": 4000000000')}, "at most 4096"),
    ],
)
def test_refusals_name_their_cause(cheats, message, tmp_path):
    with pytest.raises(proofmill.InputError, match=message):
        verify(Election(cheats).write(tmp_path))


def test_bundles_archives_tables_and_methods_give_one_report(tmp_path):
    election = Election({"audited.jsonl": None, "second/question 1/choice 1/1/A": negated})
    record = election.write(tmp_path / "record")
    report = substance(verify(record), "digest")
    assert len(report["failures"]) == 1
    (tmp_path / "any name").write_text(election.bundle())
    proofmill.convert(record, tmp_path / "a.parquet")
    proofmill.convert(tmp_path / "any name", tmp_path / "a.arrow")
    shutil.make_archive(tmp_path / "a", "gztar", tmp_path, "record")
    for name in "any name", "a.parquet", "a.arrow", "a.tar.gz":
        assert substance(verify(tmp_path / name), "digest") == report
    for options in {"exact": True}, {"shard_bytes": 1}, {"backend": "portable"}:
        assert substance(verify(record, **options), "digest") == report
    (tmp_path / "any name").write_text(election.bundle()[:-100])
    with pytest.raises(proofmill.InputError, match="incomplete copy"):
        verify(tmp_path / "any name")


def test_batches_catch_a_negated_commitment_every_time(tmp_path):
    many = BALLOTS | {f"more {i}": (2, f"2020-01-01 11:{i:02}:00", BALLOTS["first"][2]) for i in range(60)}
    election = Election({"ballots": many, "more 7/question 1/choice 1/1/A": negated})
    record = election.write(tmp_path)
    assert all(blamed(verify(record)) == [election.trackers["more 7"]] for _ in range(8))


def test_a_generated_record_and_revotes_after_a_checkpoint(tmp_path):
    proofmill.generate("helios", record := tmp_path / "record", count=8, revotes=5, options=2, seed=1)
    whole = proofmill.verify(record)
    assert (whole.verdict, whole.counts["counted"], sum(whole.result[0])) == ("valid", 3, 3)
    lines, options = (record / "ballots.jsonl").read_text(), {"checkpoint": tmp_path / "kept", "shard_bytes": 1}
    (record / "ballots.jsonl").write_text("".join(lines.splitlines(keepends=True)[:6]))
    assert {failure.check for failure in proofmill.verify(record, **options).failures} == {"decryption.factor"}
    (record / "ballots.jsonl").write_text(lines)
    again = proofmill.verify(record, **options)
    assert (substance(again), again.shards_reused > 3) == (substance(whole), True)


def test_faults_are_named_on_the_standin_driver(standin, tmp_path):
    done = run("generate", "helios", record := tmp_path / "a.zip", "--count", 2, "--options", 1, "--faults", 1)
    report = report_of(record, "--backend", "cuda", env=standin)
    assert (report.backend, blamed(report)) == ("cuda", done.stdout.split())
    assert substance(report) == substance(proofmill.verify(record))
