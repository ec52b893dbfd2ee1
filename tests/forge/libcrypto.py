"""Curves and AES from OpenSSL, on the encodings that Verdict uses."""

import ctypes
import ctypes.util
from ctypes import c_char_p, c_int, c_size_t, c_void_p

import pytest
from gmpy2 import powmod

_PATH = ctypes.util.find_library("crypto")
_LIBRARY = ctypes.CDLL(_PATH or pytest.skip("OpenSSL's libcrypto is not installed", allow_module_level=True))


def _function(name, result, *arguments):
    function = getattr(_LIBRARY, name)
    function.restype, function.argtypes = result, arguments
    return function


_read_number = _function("BN_bin2bn", c_void_p, c_char_p, c_int, c_void_p)
_named_curve = _function("EC_GROUP_new_by_curve_name", c_void_p, c_int)
_other_curve = _function("EC_GROUP_new_curve_GFp", c_void_p, *[c_void_p] * 4)
_new_point = _function("EC_POINT_new", c_void_p, c_void_p)
_read_point = _function("EC_POINT_oct2point", c_int, c_void_p, c_void_p, c_char_p, c_size_t, c_void_p)
_write_point = _function("EC_POINT_point2oct", c_size_t, c_void_p, c_void_p, c_int, c_char_p, c_size_t, c_void_p)
_multiply = _function("EC_POINT_mul", c_int, *[c_void_p] * 6)
_add = _function("EC_POINT_add", c_int, *[c_void_p] * 5)
_aes_key = _function("AES_set_encrypt_key", c_int, c_char_p, c_int, c_char_p)
_aes = _function("AES_encrypt", None, c_char_p, c_char_p, c_char_p)


def _number(value, place=None):
    return _read_number(value.to_bytes(48, "big"), 48, place)


def aes_ctr(key, length):
    schedule, block, stream = ctypes.create_string_buffer(512), ctypes.create_string_buffer(16), b""
    _aes_key(key, 128, schedule)
    for counter in range(length // 16):
        _aes(counter.to_bytes(16, "big"), block, schedule)
        stream += block.raw
    return stream


class P256:
    """An element is x and y, side by side."""

    p = 2**256 - 2**224 + 2**192 + 2**96 - 1
    q = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
    b = 0x5AC635D8AA3A93E7B3EBBD55769886BC651D06B0CC53B0F63BCE3C3E27D2604B
    g = bytes.fromhex(
        "6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"
        "4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5"
    )
    identity = b"\xff" * 64

    def __init__(self):
        self.curve = self._curve()
        self.scratch = _number(0), *(_new_point(self.curve) for _ in range(3))

    def _curve(self):
        return _named_curve(415)

    def _to_sec1(self, element):
        return b"\4" + element

    def _from_sec1(self, point):
        return point[1:]

    def sum(self, *terms):
        """Σ x·element, for pairs (x, element)."""
        (number, base, term, total), out = self.scratch, ctypes.create_string_buffer(97)
        _read_point(self.curve, total, b"\0", 1, None)
        for x, element in terms:
            point = b"\0" if element == self.identity else self._to_sec1(element)
            assert _read_point(self.curve, base, point, len(point), None)
            if x != 1:
                _number(x % self.q, number)
                is_tabled = element == P256.g
                assert _multiply(self.curve, term, *((number, None, None) if is_tabled else (None, base, number)), None)
            _add(self.curve, total, total, base if x == 1 else term, None)
        length = _write_point(self.curve, total, 4, out, 97, None)
        return self.identity if length == 1 else self._from_sec1(out.raw[:length])

    def embed(self, payload):
        for counter in range(1, 255):
            x = int.from_bytes(bytes([counter]) + payload, "big")
            square = (x**3 - 3 * x + self.b) % self.p
            if (y := int(powmod(square, (self.p + 1) // 4, self.p))) ** 2 % self.p == square:
                return x.to_bytes(32, "big") + (self.p - y if y % 2 else y).to_bytes(32, "big")
        raise AssertionError


class G1(P256):
    """Of BLS12-381, in Zcash's encoding."""

    p = 0x1A0111EA397FE69A4B1BA7B6434BACD764774B84F38512BF6730D2A0F6B0F6241EABFFFEB153FFFFB9FEFFFFFFFFAAAB
    q = 0x73EDA753299D7D483339D80809A1D80553BDA402FFFE5BFEFFFFFFFF00000001
    g = bytes.fromhex(
        "97f1d3a73197d7942695638c4fa9ac0fc3688c4f9774b905a14e3a3f171bac586c55e83ff97a1aeffb3af00adb22c6bb"
    )
    identity = b"\xc0" + bytes(47)
    of_order_three = b"\x80" + bytes(47)

    def _curve(self):
        return _other_curve(_number(self.p), _number(0), _number(4), None)

    def _to_sec1(self, element):
        x = int.from_bytes(element, "big") % 2**381
        y = int(powmod(x**3 + 4, (self.p + 1) // 4, self.p))
        y = y if (y > self.p // 2) == bool(element[0] & 0x20) else self.p - y
        return b"\4" + x.to_bytes(48, "big") + y.to_bytes(48, "big")

    def _from_sec1(self, point):
        return bytes([point[1] | 0x80 | 0x20 * (int.from_bytes(point[49:], "big") > self.p // 2)]) + point[2:49]
