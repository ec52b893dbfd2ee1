// What the sort hands to the buckets.
#pragma once

#include <cstdint>

#include "step.cuh"

// A factor of a bucket. Its step is present.
struct __align__(8) Entry {
    uint32_t bucket;
    Step step;
};
