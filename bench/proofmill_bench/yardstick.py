"""The pow: one GMP exponentiation with a 4096-bit modulus and a 256-bit exponent."""

import importlib.util
import random
import statistics
import time
from functools import cache

ROUNDS, CALLS = 15, 10
# A processor's speed drifts, so no figure is held against a pow that is older than this.
FRESH_SECONDS = 5


def pow_seconds(bits: int = 4096, exponent_bits: int = 256, calls: int = CALLS) -> float | None:
    """The median CPU time of one exponentiation, or None without gmpy2."""
    if importlib.util.find_spec("gmpy2") is None:
        return None
    import gmpy2

    rng = random.Random(bits)
    modulus = gmpy2.mpz(rng.getrandbits(bits) | 1 << bits - 1 | 1)

    def round_seconds() -> float:
        exponents = [rng.getrandbits(exponent_bits) | 1 << exponent_bits - 1 for _ in range(calls)]
        operands = [(gmpy2.mpz(rng.getrandbits(bits - 1)), exponent) for exponent in exponents]
        start = time.thread_time()
        for base, exponent in operands:
            gmpy2.powmod(base, exponent, modulus)
        return (time.thread_time() - start) / calls

    return statistics.median(round_seconds() for _ in range(ROUNDS))


def recent_pow_seconds() -> float | None:
    return _pow_seconds_in(int(time.monotonic() / FRESH_SECONDS))


@cache
def _pow_seconds_in(_period: int) -> float | None:
    return pow_seconds(calls=2)
