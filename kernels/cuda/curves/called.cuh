// sppark's field element, with products that are calls.
//
// A point formula with its products in line is some 100 KB of code. Calls cost a few moves each, but make a module a
// fifth of the size, for the instruction cache and for the compiler, which on most cards is the driver's.
#pragma once

#include <cstdint>

template <class Inlined>
struct Called : Inlined {
    using mem_t = Called;
    using Inlined::cneg;
    using Inlined::Inlined;

    __device__ __forceinline__ Called() {}
    __device__ __forceinline__ Called(const Inlined& x) : Inlined(x) {}

    friend __device__ __forceinline__ Called operator*(const Called& a, const Called& b) { return product(a, b); }
    __device__ __forceinline__ Called& operator*=(const Called& b) { return *this = product(*this, b); }
    friend __device__ __forceinline__ Called sqr(const Called& a) { return square(a); }

    // sppark's points write a square as a^2, and use no other power.
    friend __device__ __forceinline__ Called operator^(const Called& a, int) { return square(a); }

    static __device__ __noinline__ Called dot_product(Called a, Called b, Called c, Called d) {
        return Inlined::dot_product(a, b, c, d);
    }

    // These only keep the type, so that a product of their results is a call too.
    friend __device__ __forceinline__ Called operator+(Called a, const Called& b) { return a += b; }
    friend __device__ __forceinline__ Called operator-(Called a, const Called& b) { return a -= b; }

  private:
    static __device__ __noinline__ Called product(Inlined a, Inlined b) { return a * b; }
    static __device__ __noinline__ Called square(Inlined a) { return a.sqr(); }
};
