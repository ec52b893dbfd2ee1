"""Boards made by the independent forge, honest and cheating."""

import json
import shutil

import gmpy2
import pyarrow as pa
import pytest

import proofmill
from forge.everlasting import FIELDS, RESPONSES, Election, Level, encode, name, revotes, sha
from support import blamed, report_of, shards_run, substance

ON_ROLL, KNOWS, SAME = "roll-proof", "representation-proof", "election-credential-proof"


def verify(board, **options):
    return proofmill.verify(board, allow_weak_group=True, **options)


def failed(report, item=None):
    return {failure.check for failure in report.failures if item in (None, failure.item)}


@pytest.mark.parametrize(("bits", "digest"), [(1024, "66319b60913c14a5"), (3072, "fd74e2fadd1d83b7")])
def test_the_parameters_are_the_derived_primes(bits, digest, tmp_path):
    level = Level(bits)
    assert sha(encode([level.p], bits // 8)).hex().startswith(digest)
    assert all(gmpy2.is_prime(prime) for prime in (level.q, level.p, level.big_p))
    election = Election(2, bits)
    report = proofmill.verify(election.write(tmp_path, []))
    assert election.hash.hex() in report.election
    assert report.verdict == ("valid" if bits == 3072 else "incomplete")


def changed(ballot, field, index, change):
    numbers = list(ballot[field])
    numbers[index] = change(numbers[index])
    return ballot | {field: numbers}


@pytest.fixture(scope="module")
def cheats(tmp_path_factory):
    """A board, and for each of its ballots what it is and the checks that must fail."""
    election = Election(5)
    level, secrets = election.level, election.secrets
    secrets[4][1] = 0
    election.enrol()
    honest, stranger = election.cast(secrets[0], 0), election.draw(level.q, 2)

    def tampered(field, change, voter=1):
        return election.cast(secrets[voter], 1, tamper=lambda b: b.update(changed(b, field, 0, change)))

    def negated_where_it_would_pass():
        while election.challenges(ballot := tampered("u_hat", lambda u: level.p - u, 0))[2] % 2:
            pass
        assert election.accepts(ballot)
        return ballot

    def unreduced(field, modulus, bits):
        index = next(i for i, number in enumerate(honest[field]) if number + modulus < 1 << bits)
        return changed(honest, field, index, lambda number: number + modulus)

    file = level.file(honest)
    cases = {
        # A broken copy has the transcript of the real ballot, and must not shadow it.
        "an early copy": (changed(honest, "r_tilde", 0, lambda r: r ^ 1), {ON_ROLL}),
        "honest": (honest, set()),
        "not on the roll": (election.cast(stranger, 1), {ON_ROLL}),
        "another voter's credential": (election.cast(stranger, 1, u=election.roll[1]), {KNOWS}),
        "a swapped vote": (honest | {"choice": [1]}, {ON_ROLL, KNOWS, SAME}),
        "no such option": (election.cast(secrets[1], 3), {"vote"}),
        "a negated election credential": (negated_where_it_would_pass(), {"credential"}),
        "a second election credential": (tampered("u_hat", lambda u: u * u % level.p, 0), {SAME}),
        "an election credential of 1": (election.cast(secrets[4], 1), {"credential"}),
        "a negated d": (tampered("d", lambda d: level.p - d), {"credential"}),
        "a negated round": (tampered("round_d", lambda d: level.p - d), {KNOWS}),
        "the other sign in Gp": (tampered("c_bar", lambda c: level.big_p - c), {"format"}),
        "zero in Gp": (changed(honest, "round_c", 7, lambda _: 0), {"format"}),
        "zero in Gq": (changed(honest, "t", 1, lambda _: 0), {"format"}),
        "not below p in Gq": (changed(honest, "d", 0, lambda _: level.p), {"format"}),
        "not below p": (unreduced("round_rho", level.p, 1024), {"format"}),
        "not below q": (unreduced("round_exponents", level.q, 160), {"format"}),
        "a response of zero": (changed(honest, "a_bar", 1, lambda _: 0), {ON_ROLL}),
        "empty": (b"", {"format"}),
        "cut": (file[:-1], {"format"}),
        "padded": (file + b"\0", {"format"}),
        "another version": (file.replace(b"ballot 1", b"ballot 2"), {"format"}),
        "a part of a number": (file[:-64] + (61).to_bytes(4, "big") + file[-60:] + b"\0", {"format"}),
        "honest too": (election.cast(secrets[2], 2), set()),
    }
    for field in FIELDS:
        cases[f"a long {field}"] = (honest | {field: [*honest[field], 1]}, {"format"})
    cases["a short list"] = (honest | {"round_c": honest["round_c"][:-1]}, {"format"})
    for field in RESPONSES:
        check = SAME if field == "z" else ON_ROLL if field.endswith(("bar", "hat", "tilde")) else KNOWS
        for index in {0, len(honest[field]) // 2, len(honest[field]) - 1}:
            cases[f"{field}[{index}] changed"] = (changed(honest, field, index, lambda number: number ^ 1), {check})
    board = election.write(tmp_path_factory.mktemp("cheats"), [ballot for ballot, _ in cases.values()])
    return board, {case: checks for case, (_, checks) in cases.items()}, verify(board)


def test_each_cheat_fails_alone_and_by_name(cheats):
    _, cases, report = cheats
    assert {case: failed(report, name(position)) for position, case in enumerate(cases)} == cases
    assert (report.verdict, report.result) == ("invalid", {"votes": {"yes": 1, "no": 0, "—": 1}})
    assert (report.counts["rejected"], report.counts["replayed"]) == (len(cases) - 2, 0)


@pytest.mark.parametrize("options", [{"exact": True}, {"backend": "portable"}, {"shard_bytes": 500_000, "threads": 2}])
def test_the_report_does_not_depend_on_the_method(cheats, options):
    board, _, report = cheats
    assert substance(verify(board, **options)) == substance(report)


@pytest.mark.parametrize("out", ["board.arrow", "board.PARQUET"])
def test_a_table_gets_the_same_report(cheats, tmp_path, out):
    board, cases, report = cheats
    assert proofmill.convert(board, tmp_path / out).ballots == len(cases) - 5
    assert substance(verify(tmp_path / out), "digest") == substance(report, "digest")


@pytest.mark.parametrize(
    ("rule", "yes", "no", "states"),
    [("first", 1, 0, "CCCORR"), ("last", 0, 1, "OCCCRR"), ("none", 0, 0, "OCCORR")],
)
def test_a_second_vote_follows_the_rule_and_a_replay_undoes_nothing(tmp_path, rule, yes, no, states):
    election, ballots = revotes(rule)
    board, verdicts = election.write(tmp_path / "board", ballots), tmp_path / "verdicts.arrow"
    report = verify(board, shard_bytes=1, verdicts=verdicts, checkpoint=tmp_path / "kept")
    assert (report.verdict, report.result) == ("valid", {"votes": {"yes": yes, "no": no, "—": 2}})
    assert shards_run(report) == 1 + len(ballots)
    assert "".join(state[0].upper() for state in pa.ipc.open_file(verdicts).read_all()["state"].to_pylist()) == states
    resumed = verify(board, checkpoint=tmp_path / "kept")
    assert (shards_run(resumed), substance(resumed)) == (0, substance(report))


def spoil_roll(election, how):
    level, roll, extra = election.level, election.roll, election.level.h[1]
    if entry := {"repeated": roll[0], "one": 1, "outsider": level.p - roll[4], "unreduced": level.p}.get(how):
        election.enrol([*roll[:4], entry])
    elif how == "longer than stated":
        election.roll = [*roll, extra]
    elif how == "coefficient not below p":
        election.coefficients[-1] += level.p
    elif how == "leading zero":
        election.coefficients.append(0)
    elif how == "not monic":
        election.coefficients = [2 * a % level.p for a in election.coefficients]
    else:
        election.coefficients = level.polynomial([*roll, extra] if how == "extra root" else [*roll[1:], extra])


@pytest.mark.parametrize(
    ("how", "checks"),
    [
        ("extra root", {"coefficients"}),
        ("swapped root", {"coefficients"}),
        ("not monic", {"coefficients"}),
        ("leading zero", {"coefficients"}),
        ("coefficient not below p", {"coefficients"}),
        ("longer than stated", {"roll-size"}),
        ("repeated", {"roll-distinct"}),
        ("one", {"roll-members"}),
        ("outsider", {"roll-members"}),
        ("unreduced", {"roll-members"}),
    ],
)
def test_a_bad_roll_or_polynomial_is_never_tallied(tmp_path, how, checks):
    election = Election(5)
    spoil_roll(election, how)
    ballots = [election.cast([1, 0], 0)] if how.endswith("root") else []
    report = verify(election.write(tmp_path, ballots))
    assert (report.verdict, failed(report), report.result) == ("invalid", checks, None)
    assert checks & {"coefficients", "roll-size"} or report.failures[0].item == "roll / entry 4"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    election, ballots = revotes("last")
    return election.write(tmp_path_factory.mktemp("whole"), ballots[:4])


@pytest.mark.parametrize("how", ["last gone", "middle gone", "reordered", "other election", "not closed"])
def test_a_board_that_is_not_whole_is_never_tallied(whole, tmp_path, how):
    board = shutil.copytree(whole, tmp_path / "board")
    closing = json.loads((board / "closing.json").read_text())
    if how.endswith("gone"):
        (board / name(3 if how == "last gone" else 1)).unlink()
    elif how == "reordered":
        for source, target in (0, 3), (3, 0):
            shutil.copy(whole / name(source), board / name(target))
    elif how == "other election":
        (board / "closing.json").write_text(json.dumps(closing | {"election": "00" * 32}))
    else:
        (board / "closing.json").unlink()
    report = verify(board, verdicts=tmp_path / "verdicts.arrow")
    assert set(pa.ipc.open_file(tmp_path / "verdicts.arrow").read_all()["verdict"].to_pylist()) == {"incomplete"}
    assert (report.verdict, report.result) == ("incomplete" if how == "not closed" else "invalid", None)
    reason = {"last gone": "4 ballots, and this copy has 3", "middle gone": f"{name(1)} is missing"}.get(how, "closed")
    assert how == "not closed" or (blamed(report), reason in report.failures[0].reason) == (["board"], True)
    if how != "not closed":
        with pytest.raises(proofmill.UsageError, match="is not whole"):
            proofmill.everlasting.collect(board, tmp_path / "laundered.arrow", close=True)


@pytest.mark.parametrize("out", ["board.arrow", "board.parquet", "board.tar", "folder"])
def test_a_cut_copy_gets_no_verdict(whole, tmp_path, out):
    proofmill.everlasting.collect(whole, board := tmp_path / out)
    assert verify(board)
    if board.is_dir():
        (board / "coefficients/000.bin").unlink()
    else:
        board.write_bytes(board.read_bytes()[:-50_000])
    with pytest.raises(proofmill.InputError, match="incomplete copy"):
        verify(board)


def test_odd_rows_of_a_table_fail_alone(whole, tmp_path):
    proofmill.convert(whole, tmp_path / "board.arrow")
    table = pa.ipc.open_file(tmp_path / "board.arrow").read_all()
    rows = {row["path"]: row for row in table.to_pylist()}

    nullable = pa.struct([(field.name, pa.list_(field.type.value_type)) for field in table["ballot"].type])
    schema = table.schema.set(2, pa.field("ballot", nullable))

    def rewritten(*changed_rows):
        with pa.ipc.new_file(tmp_path / "odd.arrow", schema) as writer:
            writer.write(pa.Table.from_pylist([*rows.values(), *changed_rows][::-1], schema))
        return verify(tmp_path / "odd.arrow")

    assert rewritten().result == verify(whole).result
    assert "there twice" in rewritten(rows[name(0)]).failures[0].reason
    assert blamed(rewritten(rows[name(0)] | {"path": "ballots/4.ballot"})) == ["ballots/4.ballot", "board"]
    rows[name(1)]["ballot"]["z"].pop()
    assert blamed(rewritten()) == [name(1), "board"]
    rows[name(2)]["ballot"]["z"][0] = None
    rows[name(3)]["ballot"]["ciphertext"] = None
    assert blamed(rewritten()) == [name(1), name(2), name(3), "board"]


@pytest.mark.parametrize("pieces", [[127], [128, 128], [128 * 65537], [0]])
def test_pieces_of_the_wrong_size_are_refused(tmp_path, pieces):
    Election(1).write(tmp_path, [])
    for index, size in enumerate(pieces):
        (tmp_path / f"roll/{index:03}.bin").write_bytes(bytes(size))
    with pytest.raises(proofmill.InputError, match="must hold 65536 numbers"):
        verify(tmp_path)


def test_no_ballot_is_cast_in_an_election_that_is_plainly_wrong(tmp_path):
    long, outside = Election(3), Election(1)
    long.coefficients.append(1)
    outside.manifest["key"] = encode([outside.level.p - 1], 128).hex()
    for election, message in (long, "do not fit its roll"), (outside, "outside Gq"):
        with pytest.raises(proofmill.UsageError, match=message):
            proofmill.everlasting.Election(election.write(tmp_path / message, []))
    assert failed(verify(tmp_path / "outside Gq")) == {"key"}


def test_encrypted_votes_in_the_second_of_two_elections(tmp_path):
    election = Election(3, key=77, elections=2, index=2)
    secrets, p = election.secrets, election.level.p
    honest = election.cast(secrets[0], 1)

    def tampered(change):
        return election.cast(secrets[1], 0, tamper=lambda b: b.update(ciphertext=change(*b["ciphertext"])))

    cases = [
        ("made the ciphertext", tampered(lambda *_: honest["ciphertext"])),
        ("outside Gq", tampered(lambda a, b: [p - a, b])),
        ("outside Gq", tampered(lambda a, b: [a, p - b])),
        ("decrypts to no option", election.cast(secrets[2], 3)),
    ]
    report = verify(election.write(tmp_path / "all", [*(ballot for _, ballot in cases), honest]))
    assert [(f.check, reason in f.reason) for f, (reason, _) in zip(report.failures, cases, strict=True)] == [
        ("vote", True)
    ] * len(cases)
    assert report.result == {"votes": {"yes": 0, "no": 1, "—": 0}}

    unreduced = encode([77 + election.level.q], 20).hex()
    for key, verdict in (None, "incomplete"), ("00" * 20, "invalid"), (unreduced, "invalid"):
        report = verify(election.write(tmp_path / str(key), [honest], key=key))
        assert (report.verdict, failed(report), report.result) == (verdict, {"opening"} if key else set(), None)
    assert failed(verify(Election(1, key=0).write(tmp_path / "one", []))) == {"key"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2, "novel": 1}, "version 2"),
        ({"roll": 4_000_001}, "from 1 to 4000000"),
        ({"options": ["yes", "yes"]}, "all different"),
        ({"index": 2}, "the index"),
        ({"elections": 9}, "1 to 8 elections"),
        ({"key": "02"}, "128 bytes"),
        ({"generators": []}, "unknown field"),
    ],
)
def test_a_manifest_beyond_the_limits_is_refused(tmp_path, change, message):
    election = Election(1)
    (election.write(tmp_path, []) / "everlasting.json").write_text(json.dumps(election.manifest | change))
    with pytest.raises(proofmill.InputError, match=message):
        verify(tmp_path)


def test_files_as_editors_save_them_and_an_enclosing_folder(whole, tmp_path):
    board = shutil.copytree(whole, tmp_path / "outer/board")
    for file in board.glob("*.json"):
        file.write_text(json.dumps(json.loads(file.read_text()), indent=1), "utf-8-sig", newline="\r\n")
    (board / "ballots/notes.txt").touch()
    report = verify(shutil.make_archive(tmp_path / "board", "zip", tmp_path / "outer"))
    assert (report.verdict, report.result) == ("valid", verify(whole).result)
    assert "Files ignored: 1" in report.warnings[0]
    shutil.copytree(whole, tmp_path / "outer/second")
    with pytest.raises(proofmill.InputError, match="second record"):
        verify(tmp_path / "outer")


def test_the_stand_in_gpu_gives_the_same_report_and_a_dead_kernel_none(standin, tmp_path):
    election = Election(2)
    honest = election.cast(election.secrets[0], 0)
    board = election.write(tmp_path, [honest, changed(honest, "z", 0, lambda z: z ^ 1)])
    report = report_of(board, "--allow-weak-group", "--backend", "cuda", env=standin)
    assert (report.backend, substance(report)) == ("cuda", substance(verify(board)))
    dead = {"STANDIN_SABOTAGE": "nothing", "STANDIN_SABOTAGE_KERNEL": "multiply"}
    redone = report_of(board, "--allow-weak-group", "--device", 0, env=standin | dead)
    assert substance(redone, "warnings") == substance(report, "warnings")
    assert "a planted column" in redone.warnings[0]
