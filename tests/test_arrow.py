"""The kernels and the equations on Arrow columns."""

import hashlib
import json
import os
import random
import re
import signal
import struct
import subprocess
import sys
from types import SimpleNamespace

import gmpy2
import polars as pl
import pyarrow as pa
import pytest

import proofmill
from forge.group import G2, SMALL
from proofmill import Array, Group, InputError, UsageError, digest, element, scalar
from support import run

SMALL_GROUP = (int(SMALL.p), SMALL.q, int(SMALL.g.value))
ED25519_ORDER_2 = (2**255 - 20).to_bytes(32, "little")


def numbers(group, values, **more):
    return pa.array([(n % group.order).to_bytes(group.scalar_bytes, "big") for n in values], **more)


def powers(group, logs):
    return pa.array(group.fixed_power(numbers(group, logs)))


def random_numbers(group, count, seed):
    rng = random.Random(seed)
    return [rng.choice([0, 1, group.order - 1, *[rng.randrange(group.order)] * 5]) for _ in range(count)]


@pytest.fixture(scope="module")
def p256():
    return Group("p256")


@pytest.mark.parametrize("backend", ["cpu", "portable"])
@pytest.mark.parametrize("name", proofmill.GROUPS)
def test_operations_agree_with_logarithms(name, backend):
    group = Group(name, backend=backend, allow_weak_group=name == "p192")
    logs, scalars = random_numbers(group, 37, 1), random_numbers(group, 37, 2)
    points, products = powers(group, logs), [a * b for a, b in zip(logs, scalars, strict=True)]
    bases = group.validate(points)
    assert (len(bases), pa.array(bases)) == (37, points)
    assert pa.array(bases.power(numbers(group, scalars))) == powers(group, products)
    assert bases.multi_power(numbers(group, scalars)) == powers(group, [sum(products)])[0].as_py()
    base = powers(group, [5])[0].as_py()
    assert pa.array(group.fixed_power(numbers(group, logs), base)) == powers(group, [5 * log for log in logs])
    assert powers(group, [0, 1]).to_pylist() == [group.identity, group.generator]


def test_prime_field_powers_agree_with_gmp():
    for group, reference in (Group("electionguard-2.0"), G2), (Group(SMALL_GROUP, allow_weak_group=True), SMALL):
        logs = random_numbers(group, 9, 3)
        expected = [int(gmpy2.powmod(reference.g.value, log, reference.p)) for log in logs]
        assert [int.from_bytes(x, "big") for x in powers(group, logs).to_pylist()] == expected


def test_column_of_several_tiles():
    group, rows = Group("electionguard-2.0"), 2**17 + 4
    points = Array.from_bytes(b"".join(powers(group, [1, 2, 3]).to_pylist()) * (rows // 3), 512)
    scalars = [row % 7 for row in range(rows)]
    expected = sum(s * (row % 3 + 1) for row, s in enumerate(scalars))
    assert group.validate(points).multi_power(pa.array(scalars)) == powers(group, [expected])[0].as_py()


LAYOUTS = {
    "binary": lambda column: column.cast(pa.binary()),
    "large": lambda column: column.cast(pa.large_binary()),
    "view": lambda column: column.cast(pa.binary()).cast(pa.binary_view()),
    "sliced": lambda column: pa.concat_arrays([column[5:8], column, column[:1]])[3:-1],
    "chunked": lambda column: pa.chunked_array([column[:0], column[:3], column[3:3], column[3:4], column[4:]]),
    "polars": lambda column: pl.Series(column),
    "polars, sliced and chunked": lambda column: pl.Series(column[2:4]).append(pl.Series(column))[2:],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_answer(layout, p256):
    points, scalars = powers(p256, range(1, 21)), numbers(p256, random_numbers(p256, 20, 4), type=pa.binary(32))
    ours, plain = p256.validate(LAYOUTS[layout](points)), p256.validate(points)
    assert ours.multi_power(LAYOUTS[layout](scalars)) == plain.multi_power(scalars)
    assert pl.Series(ours.power(LAYOUTS[layout](scalars))).to_list() == plain.power(scalars).to_list()

    holed = LAYOUTS[layout](pa.array([*points.to_pylist()[:11], None, *points.to_pylist()[12:]], points.type))
    assert p256.contains(holed).to_list() == [row != 11 for row in range(20)]
    with pytest.raises(InputError, match='column "keys", row 11: the value is null'):
        p256.validate(holed, name="keys")


def test_null_hides_no_value_beneath_it(p256):
    points = powers(p256, [1, 2])
    masked = pa.Array.from_buffers(points.type, 2, [pa.py_buffer(b"\x01"), points.buffers()[1]])
    assert p256.contains(masked).to_list() == [True, False]
    verdicts = p256.check(
        {"x": masked, "n": pa.array([1, 2])}, [element("x") == element(p256.generator) ** scalar("n")]
    )
    assert verdicts.failures() == {1: 'column "x": the value is null'}


def test_empty_columns(p256):
    for empty in (
        pa.array([], pa.binary(33)),
        pa.array([]),
        pa.chunked_array([], pa.binary()),
        pl.Series([], dtype=pl.Binary),
    ):
        bases = p256.validate(empty)
        assert (bases.multi_power(empty), len(bases.power(empty)), len(p256.contains(empty))) == (p256.identity, 0, 0)
        assert p256.check({"x": empty}, [element("x") == element(p256.generator)]).valid.to_list() == []


def test_scalars_as_integers_and_in_either_byte_order(p256):
    expected = powers(p256, [0, 5, 100]).to_pylist()
    for kind in pa.uint8(), pa.int16(), pa.uint32(), pa.int64():
        assert p256.fixed_power(pa.array([0, 5, 100], kind)).to_list() == expected
    little, big = Group("p256", byteorder="little"), [0, 2**64 - 1, 2**100 + 7, p256.order - 1]
    assert little.fixed_power(pa.array([0, 5, 100])).to_list() == expected
    assert pa.array(little.fixed_power(pa.array([n.to_bytes(35, "little") for n in big]))) == powers(p256, big)
    assert pa.array(p256.fixed_power(pa.array([n.to_bytes(n.bit_length() // 8 + 1, "big") for n in big]))) == powers(
        p256, big
    )


@pytest.mark.parametrize(
    ("scalars", "message"),
    [
        (pa.array([1, 2]), 'column "scalars" has 2 rows, and "elements" has 3'),
        (pl.Series("weights", [1, None, 3]), 'column "weights", row 1: the value is null'),
        (pa.array([1, 2, -3]), "row 2: the number is negative"),
        (pa.array([b"1", b"", b"3"]), "row 1: the value is empty"),
        (pa.array([b"\xff" * 32] * 3), "row 0: the number is not below the group's order"),
        (pa.array([b"1", b"\x01" + bytes(32), b"3"]), "row 1: the number is not below"),
        (pa.array([1.0, 2.0, 3.0]), 'column "scalars" has the type Float64'),
        (pa.array(["01", "02", "03"]), 'column "scalars" has the type Utf8'),
        ([1, 2, 3], 'column "scalars": it is a list'),
    ],
)
def test_bad_scalars_are_named(scalars, message, p256):
    bases = p256.validate(powers(p256, [1, 2, 3]))
    for call in bases.multi_power, bases.power:
        with pytest.raises(InputError, match=re.escape(message)):
            call(scalars)


def test_bad_elements_and_groups_are_named(p256):
    with pytest.raises(InputError, match=r'"elements" has the type FixedSizeBinary\(32\), and must hold .* 33 bytes'):
        p256.validate(pa.array([bytes(32)], pa.binary(32)))
    with pytest.raises(InputError, match="row 1: the value has 32 bytes, not 33"):
        p256.validate(pa.array([p256.generator, p256.generator[1:]]))
    with pytest.raises(InputError, match="the base is not"):
        p256.fixed_power(pa.array([1]), bytes(33))
    with pytest.raises(TypeError):
        bool(p256.contains(pa.array([bytes(33)])))
    p, q, g = SMALL_GROUP
    for choice, why in (
        ("p257", "no group"),
        ("p192", "too small"),
        ((p, q, g), "too small"),
        ((p, 3 * q, g), "not prime"),
    ):
        with pytest.raises(UsageError, match=why):
            Group(choice)


def ed25519_plus_order_2(point):
    """(x, y) + (0, −1) = (−x, −y)."""
    number = int.from_bytes(point, "little")
    return (2**255 - 19 - number % 2**255 | (number >> 255 ^ 1) << 255).to_bytes(32, "little")


@pytest.mark.parametrize("flaw", ["off the curve", "torsion", "not canonical"])
def test_one_bad_point_among_100_000_is_named(flaw):
    group = Group("ed25519")
    points = group.fixed_power(pa.array(range(1, 100_001))).to_list()
    bad = {"off the curve": 2, "not canonical": 2**255 - 18}
    points[61_803] = bad[flaw].to_bytes(32, "little") if flaw in bad else ed25519_plus_order_2(points[61_803])
    with pytest.raises(InputError, match="row 61803: the value is not the canonical encoding of a member"):
        group.validate(pa.array(points))
    assert group.contains(pa.array(points)).to_list().count(False) == 1


def schnorr_table(group, rows):
    """a = g^v·y^c, with c = c0 + c1."""
    x, v, c0, c1 = (random_numbers(group, rows, seed) for seed in range(4))
    a = [v + x * (c0 + c1) for x, v, c0, c1 in zip(x, v, c0, c1, strict=True)]
    columns = {"v": v, "c0": c0, "c1": c1, "c": map(sum, zip(c0, c1, strict=True))}
    table = {name: numbers(group, values) for name, values in columns.items()}
    return {
        name: column.to_pylist() for name, column in (table | {"y": powers(group, x), "a": powers(group, a)}).items()
    }


@pytest.mark.parametrize("name", ["ed25519", "p256", "bls12-381-g1", SMALL_GROUP], ids=lambda name: str(name)[:12])
def test_each_row_gets_its_verdict(name):
    group = Group(name, allow_weak_group=True)
    table = schnorr_table(group, 3000)
    table["a"][5], table["a"][2900] = table["a"][2900], table["a"][5]
    table["c1"][40] = table["c1"][40][:-1] + bytes([table["c1"][40][-1] ^ 2])
    table["v"][41] = (int.from_bytes(table["v"][41], "big") + group.order).to_bytes(group.scalar_bytes + 1, "big")
    table["y"][42], table["c"][43] = bytes(group.element_bytes), None
    g, y, a, v, c = element(group.generator), element("y"), element("a"), scalar("v"), scalar("c")
    expected = {
        5: "equation 0",
        40: "equation 1",
        41: 'column "v"',
        42: 'column "y"',
        43: 'column "c"',
        2900: "equation 0",
    }
    for product in a == g**v * y**c, (g**v / a) ** 2 == y ** (c * -2), g ** (1 - v) * a == g * y**c:
        for frame, exact in (pa.table(table), False), (pl.DataFrame(table), True):
            verdicts = group.check(frame, [product, c == scalar("c0") + scalar("c1")], exact=exact)
            assert {row: reason[:10] for row, reason in verdicts.failures().items()} == expected
            assert (bool(verdicts), verdicts.failed, pa.array(verdicts.valid).false_count) == (False, 6, 6)


def test_ed25519_signatures_as_an_equation():
    """The first vector of RFC 8032."""
    key = bytes.fromhex("d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a")
    r = bytes.fromhex("e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e06522490155")
    s = bytes.fromhex("5fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b")
    group = Group("ed25519", byteorder="little")
    table = pa.table({"R": [r] * 4, "s": [s] * 4, "A": [key, key, key, ED25519_ORDER_2], "M": ["", "x", None, ""]})
    signed = element(group.generator) ** scalar("s") == element("R") * element("A") ** digest("sha512", "R", "A", "M")
    assert group.check(table, [signed]).valid.to_list() == [True, False, False, False]


def test_equations_that_would_prove_nothing_are_refused(p256):
    x, table = element("x"), {"x": powers(p256, [1]), "n": pa.array([1, 2])}
    for equations in [], [True], [x]:
        with pytest.raises(UsageError, match="equation"):
            p256.check(table, equations)
    with pytest.raises(TypeError, match="no truth value"):
        p256.check(table, [x == x == x])
    cases = {'"absent"': element("absent"), '"n" has 2 rows': x ** scalar("n"), "the constant 00": element(bytes(33))}
    for message, other in cases.items():
        with pytest.raises(InputError, match=message):
            p256.check(table, [x == other])
    assert not p256.check({"x": pa.array([bytes(33)])}, [x == x])


def test_bytes_cannot_move_between_the_parts_of_a_digest(p256):
    number = int.from_bytes(hashlib.sha256(b"abc").digest(), "big")
    table = pa.table({"x": ["ab", "a"], "y": ["c", "bc"]})
    assert p256.check(table, [digest("sha256", ("x", 2), "y") == number]).valid.to_list() == [True, False]
    with pytest.raises(UsageError, match="only one part of any length"):
        p256.check(table, [digest("sha256", "x", "y") == number])


def test_columns_that_would_be_misread_are_refused(p256):
    offsets = bytearray(struct.pack("<3i", 0, 3, 7))
    wild = pa.Array.from_buffers(pa.binary(), 2, [None, pa.py_buffer(offsets), pa.py_buffer(bytes(7))])
    offsets[4:8] = struct.pack("<i", 0x7FFF0000)
    capsule = pa.chunked_array([[1]]).__arrow_c_stream__()
    spent = SimpleNamespace(__arrow_c_stream__=lambda requested_schema=None: capsule)
    pa.chunked_array(spent)
    for column, why in (wild, "ffset"), (pl.Series([2**100], dtype=pl.Object), "Python objects"), (spent, "already"):
        with pytest.raises(InputError, match=why):
            p256.fixed_power(column)
    assert len(p256.fixed_power(pl.Series([]))) == 0


def test_forked_process_is_told_to_make_its_own_group():
    fork = "import os, proofmill as p; g = p.Group('p256'); os.fork() or g.contains(p.Array.from_bytes(b'', 33))"
    assert "after a fork" in subprocess.run([sys.executable, "-c", fork], capture_output=True, text=True).stderr


def test_group_works_on_after_ctrl_c():
    group = Group("p384", backend="portable", threads=1)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    with pytest.raises(KeyboardInterrupt):
        group.fixed_power(Array.from_bytes(b"\x7f" * 48 * 10**6, 48))
    signal.signal(signal.SIGALRM, previous)
    assert group.fixed_power(pa.array([1])).to_list() == [group.generator]


ON_A_GPU = """
import pyarrow as pa, proofmill as pm
gpu, cpu, n = pm.Group("ed25519", backend="cuda"), pm.Group("ed25519", backend="cpu"), pa.array(range(600))
points = cpu.fixed_power(n)
sums = [group.validate(points).multi_power(n) for group in (gpu, cpu)]
print(gpu.device[:3], pm.Group("p521").device[:3], sums[0] == sums[1])
equation = pm.element("x") == pm.element(gpu.generator) ** pm.scalar("n")
print(gpu.check({"x": points, "n": pa.array([1, *range(1, 600)])}, [equation]).failures())
"""


def test_on_the_stand_in_driver(standin):
    printed = subprocess.check_output([sys.executable, "-c", ON_A_GPU], env=os.environ | standin, text=True)
    assert printed == "gpu cpu True\n{0: 'equation 0 does not hold'}\n"


def test_bench_checks_every_curve():
    rows = json.loads(run("bench", "curves", "--count", 16, "--runs", 1, "--json").stdout)["cases"]["curves"]
    assert (len(rows), all(row["right"] for row in rows)) == (25, True)


ON_A_DYING_GPU = """
import pyarrow as pa, proofmill as pm
n = pa.array(range(1, 5))
points, gpu = pm.Group("p256", backend="cpu").fixed_power(n), pm.Group("p256", backend="cuda")
try:
    gpu.validate(points).multi_power(n)
except pm.DeviceError as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("sabotage", "kernel", "spared", "said"),
    [
        ("nothing", "load", "1", "it no longer decodes"),
        ("identity", "chains", "2", "a planted term was lost"),
        ("nothing", "store", "2", "a planted term was lost"),
    ],
)
def test_gpu_that_dies_after_its_first_test_gives_no_answer(sabotage, kernel, spared, said, standin):
    dying = {"STANDIN_SABOTAGE": sabotage, "STANDIN_SABOTAGE_KERNEL": kernel, "STANDIN_SABOTAGE_AFTER": spared}
    command = [sys.executable, "-c", ON_A_DYING_GPU]
    assert said in subprocess.check_output(command, env=os.environ | standin | dying, text=True)
