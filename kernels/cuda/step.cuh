// `Row` in src/arithmetic.rs: a row of one of a call's source columns, or its inverse.
#pragma once

#include <cstdint>

constexpr uint32_t MAX_SOURCES = 31;
using Sources = const uint4* [MAX_SOURCES];

struct Step {
    static constexpr uint32_t ROW_BITS = 26, IDENTITY = 0xffffffff;
    uint32_t bits;

    // Anything but the identity.
    __device__ __forceinline__ bool present() const { return bits != IDENTITY; }

    // The rest is for steps that are present.
    __device__ __forceinline__ uint32_t source() const { return bits >> (ROW_BITS + 1); }
    __device__ __forceinline__ uint32_t row() const { return bits % (1u << ROW_BITS); }
    __device__ __forceinline__ bool is_inverse() const { return bits >> ROW_BITS & 1; }
    __device__ __forceinline__ Step inverse_if(bool invert) const { return {bits ^ uint32_t{invert} << ROW_BITS}; }
};
