"""A cheat for every check of a Verificatum proof. Each must fail exactly these checks, on exactly these items."""

import copy

import pyarrow.parquet
import pytest

import proofmill
from forge.verificatum import SAFE, SPARSE, MixNet, Q, leaf, node
from support import substance


def changing(changes):
    """`changes` maps a value's name, or its name and indices, to a function."""

    def cheat(name, value):
        value = [copy.deepcopy(value)]
        for key, change in changes.items():
            target, *path = (key,) if isinstance(key, str) else key
            if target == name:
                holder, index = value, 0
                for step in path:
                    holder, index = holder[index], step
                holder[index] = change(holder[index])
        return value[0]

    return cheat


def plus(amount):
    return lambda x: x + amount


def times(factor):
    return lambda x: x * factor % SAFE


def member(x):
    return x if pow(x, Q, SAFE) == 1 else SAFE - x


NEGATE, MOVE = times(-1), times(4)
ONE, TWO, PAIR = "party 1", "party 2", "parties 1, 3"
SHUFFLING = {
    "honest": ({}, set()),
    "version": ({("files", "version"): lambda _: b"3.0.4"}, {("version", "version")}),
    "another base": ({"g": MOVE}, {("key", "public key")}),
    "negated key": ({"y": NEGATE}, {("key", "public key")}),
    "k_A": ({"k_A 1": plus(1)}, {("shuffle.A", ONE)}),
    "k_B": ({("k_B 2", 0): plus(1)}, {("shuffle.B", "party 2 / row 0")}),
    "k_B cancels": (
        {("k_B 1", 1): plus(1), ("k_B 1", 4): plus(-1)},
        {("shuffle.B", "party 1 / row 1"), ("shuffle.B", "party 1 / row 4")},
    ),
    "k_C": ({"k_C 1": plus(1)}, {("shuffle.C", ONE)}),
    "k_D": ({"k_D 2": plus(1)}, {("shuffle.D", TWO)}),
    "k_F": ({("k_F 1", 1): plus(1)}, {("shuffle.F", ONE)}),
    "k_E": ({("k_E 1", 2): plus(1)}, {("shuffle.A", ONE), ("shuffle.B", "party 1 / row 2"), ("shuffle.F", ONE)}),
    **{f"column {j} changed": ({("output 2", j, 3): MOVE}, {("shuffle.F", TWO)}) for j in range(4)},
    "a ciphertext twice": ({"output 1": lambda out: [[c[0], c[0], *c[2:]] for c in out]}, {("shuffle.F", ONE)}),
    "no permutation": ({("u 1", 0): MOVE}, {("shuffle.A", ONE), ("shuffle.C", ONE)}),
    **{f"k_{x} + q": ({f"k_{x} 1": plus(Q)}, {("range", ONE)}) for x in "ACD"},
    **{f"k_{x} + q": ({(f"k_{x} 1", 3): plus(Q)}, {("range", "party 1 / row 3")}) for x in "BE"},
    "k_F + q": ({("k_F 1", 0): plus(Q)}, {("range", ONE)}),
    **{f"negated {x}": ({f"{x} 1": NEGATE}, {("members", ONE)}) for x in ("A'", "C'", "D'")},
    "negated F'": ({("F' 1", 2): NEGATE}, {("members", ONE)}),
    "A' + p": ({"A' 1": plus(SAFE)}, {("members", ONE)}),
    **{f"negated {x}": ({(f"{x} 1", 4): NEGATE}, {("members", "party 1 / row 4")}) for x in ("u", "B", "B'")},
    "two outputs negated": (
        {("output 2", 1, 2): NEGATE, ("output 2", 1, 3): NEGATE, ("F' 2", 1): member},
        {("members", "party 2 / row 2"), ("members", "party 2 / row 3")},
    ),
    "output of zero": ({("output 2", 1, 2): lambda _: 0, ("F' 2", 1): lambda _: 1}, {("members", "party 2 / row 2")}),
    "negated input": (
        {
            ("input", 3, 1): NEGATE,
            "output 1": lambda out: [list(map(member, column)) for column in out],
        },
        {("members", "input / row 1")},
    ),
    "another list published": ({("published", 0): lambda c: c[::-1]}, {("output", "ShuffledCiphertexts.bt")}),
    "a row dropped": (
        {("files", "proofs/Ciphertexts01.bt"): lambda _: MixNet(rows=4, width=2).files["Ciphertexts.bt"]},
        {("format", ONE)},
    ),
    **{
        f"a byte after {name}": ({("files", f"proofs/{name}02.bt"): plus(b"\0")}, {("format", TWO)})
        for name in ("PermutationCommitment", "PoSCommitment", "PoSReply")
    },
    "a party left out": (
        {
            "files": lambda files: (
                files | {"proofs/activethreshold": b"1", "ShuffledCiphertexts.bt": files["proofs/Ciphertexts01.bt"]}
            )
        },
        {("threshold", "shuffles")},
    ),
}
DECRYPTION = {
    "honest": ({}, set()),
    "another key": ({("keys", 3): plus(1)}, {("decryption.key", PAIR)}),
    **{f"a factor in column {j}": ({("factors 3", j, 4): MOVE}, {("decryption.factors", PAIR)}) for j in range(2)},
    "an unused factor": ({("factors 2", 0, 0): MOVE}, set()),
    "a plaintext": ({("plaintexts", 1, 2): MOVE}, {("decryption.plaintexts", "plaintexts / row 2")}),
    "negated plaintext": ({("plaintexts", 0, 0): NEGATE}, {("decryption.plaintexts", "plaintexts / row 0")}),
    "negated factor": ({("factors 1", 1, 3): NEGATE}, {("members", "party 1 / row 3")}),
    "negated unused factor": ({("factors 2", 1, 3): NEGATE}, {("members", "party 2 / row 3")}),
    "negated commitment": ({"y' 1": NEGATE}, {("members", ONE)}),
    "negated first half": (
        {
            ("input", 0, 1): NEGATE,
            **{(f"{x} {n}", 0, *row): member for x, *row in [("factors", 1), ("B'",)] for n in (1, 2, 3)},
        },
        {("members", "input / row 1")},
    ),
    "negated second half": ({("input", 3, 1): NEGATE}, {("members", "input / row 1")}),
    "reply + q": ({"k 3": plus(Q)}, {("range", "party 3")}),
    "another polynomial": ({("polynomial", 0): MOVE}, {("decryption.polynomial", "polynomial")}),
    "negated coefficient": ({("polynomial", 1): NEGATE}, {("members", "polynomial")}),
    "a degree too high": ({"polynomial": plus([4])}, {("format", "polynomial")}),
    "too few": ({("flags", 3): lambda _: 0}, {("decryption.quorum", "proofs/CorrectIndices.bt")}),
    "flag 0 is no party": ({"flags": lambda _: [1, 1, 0, 0]}, {("decryption.quorum", "proofs/CorrectIndices.bt")}),
    "a flag of 2": ({("flags", 2): lambda _: 2}, {("decryption.quorum", "proofs/CorrectIndices.bt")}),
    "no plaintexts": ({("files", "Plaintexts.bt"): lambda _: node(leaf(b""))}, {("format", "plaintexts")}),
}


def failures(folder, **options):
    """The same in batches, exactly, and in blocks of two rows."""
    ways = {}, {"exact": True}, {"shard_bytes": 64}
    report, *others = (proofmill.verify(folder, allow_weak_group=True, **way, **options) for way in ways)
    assert all(substance(other) == substance(report) for other in others)
    assert report.verdict == ("invalid" if report.failures else "valid")
    return {(failure.check, failure.item) for failure in report.failures}


@pytest.mark.parametrize("case", SHUFFLING)
def test_shuffling(case, tmp_path):
    changes, expected = SHUFFLING[case]
    net = MixNet(width=2, parties=2, threshold=2, cheat=changing(changes))
    assert failures(net.write(tmp_path, shufflers=(1, 2))) == expected


@pytest.mark.parametrize("case", DECRYPTION)
def test_decryption(case, tmp_path):
    changes, expected = DECRYPTION[case]
    net = MixNet(width=2, parties=3, threshold=2, cheat=changing(changes))
    assert failures(net.write(tmp_path, shufflers=(), quorum=(1, 3))) == expected


def test_a_plaintext_that_is_no_element_is_not_taken_for_the_identity(tmp_path):
    changes = {("input", 0, 2): lambda _: 1, ("input", 1, 2): lambda _: 1, ("plaintexts", 0, 2): lambda one: one - 1}
    net = MixNet(cheat=changing(changes))
    assert failures(net.write(tmp_path, (), (1,))) == {("decryption.plaintexts", "plaintexts / row 2")}


def test_a_mix_publishes_no_other_list_than_the_proven_one(tmp_path):
    def publish(party):
        return changing({"files": lambda it: it | {"ShuffledCiphertexts.bt": it[f"proofs/Ciphertexts0{party}.bt"]}})

    for party, expected in (2, set()), (1, {("output", "ShuffledCiphertexts.bt")}):
        assert failures(MixNet(parties=2, cheat=publish(party)).write(tmp_path / str(party), (1, 2), (1,))) == expected


def test_a_published_list_is_not_vouched_for_without_the_proven_one(tmp_path):
    net = MixNet(cheat=changing({("files", "proofs/Ciphertexts01.bt"): plus(b"\0")}))
    assert {check.id: check.status for check in proofmill.verify(net.write(tmp_path)).checks}["output"] == "not_checked"


def test_a_width_beyond_the_limit_is_refused(tmp_path):
    info = MixNet(cheat=changing({("files", "width"): lambda _: b"1024"})).write(tmp_path) / "protInfo.xml"
    info.write_text(info.read_text().replace("</protocol>", "<keywidth>2</keywidth></protocol>"))
    with pytest.raises(proofmill.InputError, match="width times key width"):
        proofmill.verify(tmp_path)


def test_plaintexts_beside_a_mere_shuffle_are_called_unproven(tmp_path):
    net = MixNet(cheat=changing({"files": lambda it: it | {"Plaintexts.bt": b"", "proofs/copy.bt": b""}}))
    assert "Plaintexts.bt is no part of a proof of shuffling" in proofmill.verify(net.write(tmp_path)).warnings[0]


def test_no_member_of_a_cheating_quorum_is_called_valid(tmp_path):
    net = MixNet(parties=3, threshold=2, cheat=changing({("factors 2", 0, 0): MOVE}))
    record, table = net.write(tmp_path / "record", (1, 2, 3), (1, 2)), tmp_path / "verdicts.parquet"
    proofmill.verify(record, allow_weak_group=True, verdicts=table)
    assert pyarrow.parquet.read_table(table)["verdict"].to_pylist() == ["incomplete", "incomplete", "valid"]


def test_quorum_whose_coefficients_are_not_integers(tmp_path):
    odd = range(1, 16, 2)
    assert failures(MixNet(rows=2, parties=15, threshold=8).write(tmp_path, odd, odd)) == set()


@pytest.mark.parametrize("p", [SAFE, SPARSE], ids=["safe", "sparse"])
def test_cheats_are_found_in_a_large_batch(p, tmp_path):
    # Where the cofactor is large, 4 is a square outside the group.
    outsider = -1 if p == SAFE else 4
    outside = [("u", 7), ("B'", 7), ("B'", 1500), ("B", 300)]
    changes = {(f"{name} 1", row): lambda x: x * outsider % p for name, row in outside}
    changes |= {("k_B 1", 0): plus(1), ("k_B 1", 900): plus(-1), ("k_B 1", 1999): plus(1)}
    folder = MixNet(rows=2000, p=p, cheat=changing(changes)).write(tmp_path)
    expected = [("members", row) for _, row in outside] + [("shuffle.B", row) for row in (0, 900, 1999)]
    for exact in False, True:
        found = proofmill.verify(folder, allow_weak_group=True, exact=exact).failures
        assert sorted((it.check, int(it.item.split()[-1])) for it in found) == sorted(expected)


def test_a_small_group_convinces_only_if_allowed(tmp_path):
    report = proofmill.verify(MixNet().write(tmp_path))
    assert (report.verdict, [check.id for check in report.checks if check.status != "passed"]) == (
        "incomplete",
        ["strength"],
    )
