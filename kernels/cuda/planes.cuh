// From buckets to planes, for a group whose elements take one lane.
#pragma once

#include <cstdint>

#include "entry.cuh"
#include "team.cuh"

// `Folding` in src/cuda/planes.rs.
struct Folding {
    const Window* windows;
    uint32_t window_count;
    uint32_t is_signed;
    uint32_t bit;
    uint32_t runs;  // for each window: the bits of the most buckets that any has, less `bit`
};

// One step from buckets to planes, in place. The steps are for each `bit` of a bucket's number, the highest first.
//
// Before the step, run 0 is the first 2^(bit + 1) buckets, and holds the buckets of the digits' low bit + 1 bits. Run
// k > 0 is as long, starts at 2^(bit + k), and has plane bit + k as its product. The step multiplies the lower half of
// each run by the upper. That leaves run 0's upper half as the run of plane `bit`, and in the end plane j in bucket
// 2^j. Bucket 0 belongs to none of these planes and is left alone: with signed digits it is the highest.
template <class Group>
__device__ __forceinline__ void fold_buckets(uint4* buckets, const Folding& call) {
    const uint32_t thread = Group::Team::index(), half = 1u << call.bit;
    const uint32_t window = (thread >> call.bit) / call.runs, run = (thread >> call.bit) % call.runs;
    if (window >= call.window_count) return;
    const uint32_t lower = (run == 0 ? 0 : half << run) + thread % half;
    if (lower == 0 || (lower + half) >> (call.windows[window].width - call.is_signed) != 0) return;

    uint4* row = buckets + uint64_t{call.windows[window].first + lower} * Group::ROW_QUADS;
    Group::write(row, Group::multiply(Group::read(row), Group::read(row + uint64_t{half} * Group::ROW_QUADS)));
}
