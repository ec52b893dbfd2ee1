"""The raw kernels: modulo p, beside GMP and a GPU's own ceiling; the matrix product; and AES expansion."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

import proofmill
from proofmill import _native
from proofmill_bench import openssl
from proofmill_bench.choices import Setup, Way
from proofmill_bench.measuring import Lap, Row, beside, repeat
from proofmill_bench.yardstick import pow_seconds

MODULUS_BITS = (512, 1024, 2048, 3072, 4096)
OPERATIONS = ("product", "power", "fixed-base power", "multi-exponentiation")
ROWS, POINTS, KEYS = 2048, 128, 64
# The bits of the modulus, and the coefficients.
POLYNOMIALS = (1024, 1 << 10), (1024, 1 << 16), (3072, 1 << 16), (1024, 1 << 20)
# The log2 of a table's cells.
TABLES = 10, 16, 20
CELL_BYTES = 160
# A polynomial or a table is left out if it has more coefficients or cells than this for each point or key.
MOST_EACH = 1024


def _rig(order: str, way: Way) -> _native.Rig:
    return _native.Rig(order, json.dumps(way.options))


@cache
def _expected(order: str, backend: proofmill.Backend) -> bytes:
    rig = _rig(order, Way(backend, proofmill.devices().threads))
    rig.run()
    return rig.answer()


def _measure(way: Way, what: str, shape: str, size: int, unit: str, order: dict[str, Any]) -> Row:
    """Every answer is compared with that of another back end."""
    text = json.dumps(order)
    expected, rig = _expected(text, "portable" if way.backend == "cpu" else "cpu"), _rig(text, way)

    def trial() -> Iterator[Lap]:
        with Lap(what, shape, size, unit) as lap:
            work = rig.run()
        lap.facts, lap.right = json.loads(work), rig.answer() == expected
        yield lap

    return repeat(way, trial)[0]


def _ways(setup: Setup) -> Iterator[Way]:
    """A kernel runs on one GPU at a time."""
    ordinals = setup.devices or [gpu.ordinal for gpu in proofmill.devices().gpus]
    for way in setup.ways:
        yield from [replace(way, devices=(ordinal,)) for ordinal in ordinals] if way.on_gpu else [way]


def modular(setup: Setup) -> Iterator[Row]:
    measured = json.loads(_native.multiply_ceilings()) if setup.best.on_gpu else []
    ceilings = {ceiling["device"]: ceiling["multiplies_per_second"] for ceiling in measured}
    for bits in MODULUS_BITS:
        gmp = pow_seconds(bits) if setup.cpu_ways else None
        for operation, rows, way in product(OPERATIONS, setup.sizes(ROWS), _ways(setup)):
            order = {"modular": {"operation": operation, "bits": bits, "rows": rows}}
            row = _measure(way, operation, f"{bits} bits", rows, "row", order)
            products, multiplies = [row.pop(name) / row["seconds"] for name in ("products", "multiplies")]
            row["products_per_second"] = products
            if way.on_gpu:
                ceiling = ceilings[row["device"]]
                yield row | {"multiply_ceiling": ceiling, "share_of_ceiling": multiplies / ceiling}
            else:
                yield beside(row, "GMP", gmp if operation != "product" else None)


def matrix(setup: Setup) -> Iterator[Row]:
    sizes = setup.sizes(POINTS)
    for (bits, coefficients), points, way in product(POLYNOMIALS, sizes, _ways(setup)):
        if coefficients <= MOST_EACH * sizes[-1]:
            order = {"matrix": {"bits": bits, "coefficients": coefficients, "points": points}}
            row = _measure(way, "a polynomial's value", f"{coefficients:,} of {bits} bits", points, "point", order)
            yield row | {"terms_per_second": coefficients * row["per_second"]}


def expansion(setup: Setup) -> Iterator[Row]:
    sizes, aes = setup.sizes(KEYS), openssl.aes_bytes_per_second()
    for levels, scheme, keys, way in product(TABLES, ("rows", "tree", "checked tree"), sizes, _ways(setup)):
        if 1 << levels <= MOST_EACH * sizes[-1]:
            order, table = {"expansion": {"scheme": scheme, "levels": levels, "keys": keys}}, CELL_BYTES << levels
            row = _measure(way, scheme, f"{1 << levels:,} cells", keys, "key", order)
            row["table_gb_per_second"] = table * row["per_second"] / 1e9
            yield beside(row, "OpenSSL AES-128-CTR", table / aes if aes and not way.on_gpu else None)
