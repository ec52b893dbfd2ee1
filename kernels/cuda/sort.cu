// The counting sort of `Buckets` in src/digits.rs, for any group: `count`, `allot`, then `scatter`.
//
// The result lists each bucket's bases together. The order of the buckets, and within them, is left to chance.
#include <cstdint>

#include "entry.cuh"
#include "step.cuh"
#include "team.cuh"

#define KERNEL extern "C" __global__ __launch_bounds__(128) void

constexpr uint32_t NO_BUCKET = 0xffffffff;

// `Sorting` in src/cuda/sort.rs. A *term* is a base in one window, and has a thread.
struct Sorting {
    const Window* windows;
    const Step* bases;
    const uint32_t* exponents;
    uint32_t* sizes;  // of each bucket, zero at first; then where each starts
    uint2* places;    // for each term, 2·bucket + (1 if inverted) or NO_BUCKET, and its rank in that bucket
    uint32_t* total;  // of all sizes, zero at first
    uint32_t rows, terms, buckets;
    uint32_t stride;  // the limbs in an exponent
    uint32_t is_signed;
};

// Bits `start` to `start + width − 1` of twice the exponent, for a width below 32.
__device__ __forceinline__ uint32_t doubled_bits(const uint32_t* limbs, uint32_t stride, uint32_t start,
                                                 uint32_t width) {
    const uint32_t high = (start + 31) / 32;  // the limb after the one with bit start − 1
    const uint32_t below = high - 1 < stride ? limbs[high - 1] : 0, above = high < stride ? limbs[high] : 0;
    return __funnelshift_r(below, above, start - 1) & ((1u << width) - 1);
}

// The terms of a window are neighbours, so that the counters and entries in use at one time fit in the cache.
KERNEL count(Entry*, const __grid_constant__ Sorting call) {
    const uint32_t term = Team<1>::index(), row = term % call.rows;
    uint32_t bucket = NO_BUCKET;
    bool negative = false;
    if (term < call.terms && call.bases[row].present()) {
        const auto [start, width, first] = call.windows[term / call.rows];
        const uint32_t bits = doubled_bits(call.exponents + uint64_t{row} * call.stride, call.stride, start, width + 1);
        negative = call.is_signed && bits >> width;
        const uint32_t digit = (bits + call.is_signed) >> 1, magnitude = negative ? (1u << width) - digit : digit;
        if (magnitude != 0) bucket = first + magnitude % (1u << (width - call.is_signed));
    }

    // The lanes with one bucket share an atomic addition, or else equal exponents would queue at their counter.
    const uint32_t peers = __match_any_sync(WHOLE_WARP, bucket), lane = threadIdx.x % WARP_LANES;
    const uint32_t leader = 31 - __clz(peers);
    uint32_t rank = 0;
    if (lane == leader && bucket != NO_BUCKET) rank = atomicAdd(call.sizes + bucket, __popc(peers));
    rank = __shfl_sync(WHOLE_WARP, rank, leader) + __popc(peers & ((1u << lane) - 1));
    if (term < call.terms) call.places[term] = {bucket == NO_BUCKET ? NO_BUCKET : 2 * bucket + negative, rank};
}

// Turns sizes into starts. A thread has `ALLOTTED` in src/cuda/sort.rs, and a warp claims room for all of its own.
KERNEL allot(Entry*, const __grid_constant__ Sorting call) {
    constexpr uint32_t ALLOTTED = 4;
    const uint32_t first = Team<1>::index() * ALLOTTED, lane = threadIdx.x % WARP_LANES;
    uint32_t sizes[ALLOTTED], end = 0;
#pragma unroll
    for (uint32_t i = 0; i < ALLOTTED; i++) end += sizes[i] = first + i < call.buckets ? call.sizes[first + i] : 0;
#pragma unroll
    for (uint32_t distance = 1; distance < WARP_LANES; distance *= 2) {
        const uint32_t earlier = __shfl_up_sync(WHOLE_WARP, end, distance);
        if (lane >= distance) end += earlier;
    }
    const uint32_t claimed = lane == WARP_LANES - 1 ? atomicAdd(call.total, end) : 0;
    end += __shfl_sync(WHOLE_WARP, claimed, WARP_LANES - 1);
#pragma unroll
    for (uint32_t i = 0; i < ALLOTTED; i++) {
        if (first + i < call.buckets) call.sizes[first + i] = end -= sizes[i];
    }
}

KERNEL scatter(Entry* entries, const __grid_constant__ Sorting call) {
    const uint32_t term = Team<1>::index();
    if (term >= call.terms) return;
    const auto [place, rank] = call.places[term];
    if (place == NO_BUCKET) return;
    entries[call.sizes[place / 2] + rank] = {place / 2, call.bases[term % call.rows].inverse_if(place % 2)};
}
