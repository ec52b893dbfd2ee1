// A fixed exponent cut into sliding windows, by the compiler.
#pragma once

#include <cstdint>

#include "number.cuh"

// A window is 1, 11, 101 or 111. In an exponent that begins with `RUN` ones, as most of ours do, it may be those too.
constexpr int RUN = 24;
constexpr uint32_t RUN_WINDOW = (1 << RUN) - 1;

// y ← y^(2^squarings)·x^window.
struct Slide {
    uint32_t squarings, window;
};

template <int LIMBS>
struct Slides {
    // A window and the zeros after it take at least three bits, but for the last. The first has no squarings to do.
    Slide slide[32 * LIMBS / 3 + 1];
    int count;
    uint32_t last_squarings;
};

// The way from 1 to x^(exponent >> shift).
template <int LIMBS>
constexpr Slides<LIMBS> slides(const Number<LIMBS>& exponent, int shift) {
    Slides<LIMBS> way = {};
    for (int left = exponent.bits(); left > shift;) {
        uint32_t ahead = 0;
        for (int i = left - 1; i >= left - RUN; i--) ahead = ahead << 1 | (i >= shift && exponent.bit(i));
        const bool is_run = ahead == RUN_WINDOW && (way.count == 0 || way.slide[0].window == RUN_WINDOW);
        const int top = ahead >> (RUN - 3), length = is_run ? RUN : top <= 4 ? 1 : top == 6 ? 2 : 3;
        left -= length;
        way.last_squarings += length;
        if (top < 4) continue;
        way.slide[way.count++] = {way.last_squarings, ahead >> (RUN - length)};
        way.last_squarings = 0;
    }
    return way;
}
