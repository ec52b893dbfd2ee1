// What the sort hands to the buckets.
#pragma once

#include <cstdint>

#include "step.cuh"

// `Window` in src/cuda/sort.rs.
struct Window {
    uint32_t start, width;  // in bits of the exponent
    uint32_t first;         // its first bucket
};

// A factor of a bucket. Its step is present.
struct __align__(8) Entry {
    uint32_t bucket;
    Step step;
};
