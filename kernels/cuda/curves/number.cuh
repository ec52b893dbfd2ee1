// Integers for the compiler, so that a curve's constants can be written as its standard prints them.
#pragma once

#include <cstdint>

// Limbs of 32 bits, lowest first.
template <int LIMBS>
struct Number {
    uint32_t limb[LIMBS];

    constexpr bool operator<(const Number& other) const {
        int j = LIMBS - 1;
        while (j > 0 && limb[j] == other.limb[j]) j--;
        return limb[j] < other.limb[j];
    }

    // Modulo R = 2^(32·LIMBS).
    constexpr Number operator-(const Number& other) const {
        Number difference = {};
        uint64_t borrow = 0;
        for (int j = 0; j < LIMBS; j++) {
            const uint64_t word = uint64_t{limb[j]} - other.limb[j] - borrow;
            difference.limb[j] = word, borrow = word >> 63;
        }
        return difference;
    }

    // This number times R, modulo a larger one.
    constexpr Number times_r(const Number& p) const {
        Number x = *this;
        for (int i = 0; i < 32 * LIMBS; i++) x = x < p - x ? p - (p - x - x) : x - (p - x);
        return x;
    }

    constexpr bool bit(int index) const { return limb[index / 32] >> index % 32 & 1; }

    constexpr int bits() const {
        int count = 32 * LIMBS;
        while (!bit(count - 1)) count--;
        return count;
    }

    // −1/x modulo 2^32. Newton's iteration doubles the correct bits, and an odd number is its own inverse modulo 8.
    constexpr uint32_t negated_inverse() const {
        uint32_t inverse = limb[0];
        for (int i = 0; i < 4; i++) inverse *= 2 - limb[0] * inverse;
        return -inverse;
    }
};

// Lower-case digits, eight to a limb.
template <int SIZE>
constexpr Number<SIZE / 8> hex(const char (&digits)[SIZE]) {
    static_assert(SIZE % 8 == 1);
    Number<SIZE / 8> x = {};
    for (int i = 0; i < SIZE - 1; i++) {
        const char digit = digits[SIZE - 2 - i];
        x.limb[i / 8] |= uint32_t(digit <= '9' ? digit - '0' : digit - 'a' + 10) << i % 8 * 4;
    }
    return x;
}
