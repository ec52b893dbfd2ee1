"""Loops over OpenSSL's P-256 and AES, from the system's libcrypto."""

import ctypes
import ctypes.util
import random
import time
from collections.abc import Callable
from typing import Any

_P256, _UNCOMPRESSED, _POINT_BYTES = 415, 4, 65
ROUNDS, ROWS = 9, 200


class _Library:
    """Every argument is a word. It counts the calls, so that what ctypes adds to each can be taken off."""

    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)
        self.calls = 0

    def function(self, name: str, arguments: int) -> Callable[..., Any]:
        native = ctypes.CFUNCTYPE(ctypes.c_void_p, *[ctypes.c_void_p] * arguments)((name, self._library))

        def call(*values: object) -> Any:
            self.calls += 1
            return native(*values)

        return call

    def best(self, row: Callable[[int], object]) -> tuple[float, float]:
        """The least CPU time of a row over the rounds, and its calls."""
        times, before = [], self.calls
        for _ in range(ROUNDS):
            start = time.thread_time()
            for index in range(ROWS):
                row(index)
            times.append((time.thread_time() - start) / ROWS)
        return min(times), (self.calls - before) / (ROUNDS * ROWS)


def seconds() -> dict[str, float]:
    """The time of a row, by the kernel that it is the peer of. Empty without libcrypto."""
    path = ctypes.util.find_library("crypto")
    if path is None:
        return {}
    library, rng = _Library(path), random.Random(256)
    new_group, new_point = library.function("EC_GROUP_new_by_curve_name", 1), library.function("EC_POINT_new", 1)
    times, add = library.function("EC_POINT_mul", 6), library.function("EC_POINT_add", 5)
    decode, encode = library.function("EC_POINT_oct2point", 5), library.function("EC_POINT_point2oct", 6)
    group, keyed, context = new_group(_P256), new_group(_P256), library.function("BN_CTX_new", 0)()
    scalars = [library.function("BN_bin2bn", 3)(rng.randbytes(32), 32, None) for _ in range(ROWS)]
    key, point, power = (new_point(group) for _ in range(3))
    given, found = (ctypes.create_string_buffer(_POINT_BYTES) for _ in range(2))
    times(group, key, scalars[0], None, None, context)
    if encode(group, key, _UNCOMPRESSED, given, _POINT_BYTES, context) != _POINT_BYTES:
        raise RuntimeError(f"{path} does not work on P-256")
    # The key gets a table as the generator of a second group.
    order = library.function("EC_GROUP_get0_order", 1)(group)
    library.function("EC_GROUP_set_generator", 4)(keyed, key, order, None)
    library.function("EC_GROUP_precompute_mult", 2)(keyed, context)

    def blind(curve: int, *scalar_and_base: int | None) -> None:
        decode(group, point, given, _POINT_BYTES, context)
        times(curve, power, *scalar_and_base, context)
        add(group, point, point, power, context)
        encode(group, point, _UNCOMPRESSED, found, _POINT_BYTES, context)

    def re_encrypt(index: int) -> None:
        blind(group, scalars[index], None, None)
        blind(group, None, key, scalars[index])

    def re_encrypt_with_table(index: int) -> None:
        blind(group, scalars[index], None, None)
        blind(keyed, scalars[index], None, None)

    def term(index: int) -> None:
        times(group, power, None, key, scalars[index], context)
        add(group, point, point, power, context)

    nothing = library.function("EC_GROUP_get0_order", 5)
    overhead, _ = library.best(lambda _: nothing(group, point, point, power, context))
    loops = {"re-encryption": re_encrypt, "re-encryption with a table": re_encrypt_with_table, "term": term}
    measured = {name: library.best(loop) for name, loop in loops.items()}
    return {name: spent - calls * overhead for name, (spent, calls) in measured.items()}


def aes_bytes_per_second() -> float | None:
    """AES-128-CTR in place, on a buffer that stays in the cache. None without libcrypto."""
    path = ctypes.util.find_library("crypto")
    if path is None:
        return None
    library, size = _Library(path), 1 << 18
    context, buffer = library.function("EVP_CIPHER_CTX_new", 0)(), ctypes.create_string_buffer(size)
    cipher, written = library.function("EVP_aes_128_ctr", 0)(), ctypes.c_int()
    library.function("EVP_EncryptInit_ex", 5)(context, cipher, None, buffer, buffer)
    update = library.function("EVP_EncryptUpdate", 5)
    spent, _ = library.best(lambda _: update(context, buffer, ctypes.byref(written), buffer, size))
    overhead, _ = library.best(lambda _: update(context, buffer, ctypes.byref(ctypes.c_int()), buffer, 0))
    if written.value != size:
        raise RuntimeError(f"{path} does not encrypt with AES")
    return size / (spent - overhead)
