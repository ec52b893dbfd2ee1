// Pippenger's buckets, for a group whose elements take one lane.
#pragma once

#include <cstdint>

#include "entry.cuh"
#include "step.cuh"
#include "team.cuh"

template <class Group>
__device__ __forceinline__ void clear_buckets(uint4* buckets, uint32_t count) {
    const uint64_t bucket = Group::Team::index();
    if (bucket < count) Group::write(buckets + bucket * Group::ROW_QUADS, Group::identity());
}

// `Filling` in src/cuda/buckets.rs.
struct Filling {
    const Entry* entries;
    const uint32_t* total;
    uint4* heads;
    Entry* head_entries;
    uint32_t* head_total;
    Sources sources;
    uint32_t affine_sources;
    uint32_t threads;
};

// Multiplies each bucket by its entries, which are neighbours.
//
// Every thread takes the same number of entries, however crowded a bucket is. A bucket belongs to the thread that has
// its first entry. What a later thread has of it goes into that thread's *head*, and the heads are the entries of the
// next launch, with fewer threads. The last launch has one thread, and so leaves nothing.
template <class Group>
__device__ __forceinline__ void fill_buckets(uint4* buckets, const Filling& call) {
    const Group group(call.affine_sources);
    const uint32_t thread = Group::Team::index(), total = *call.total;
    const uint32_t length = max((total + call.threads - 1) / call.threads, 1u);
    if (thread == 0) *call.head_total = (total + length - 1) / length;

    // The bucket that y is for, or with `HEAD` this thread's head.
    constexpr uint32_t HEAD = 1u << 31;
    const auto home = [&](uint32_t bucket) {
        return (bucket & HEAD ? call.heads + uint64_t{thread} * Group::ROW_QUADS
                              : buckets + uint64_t{bucket} * Group::ROW_QUADS);
    };
    const uint32_t start = thread * length, end = min(total, start + length);
    if (start >= total) return;
    call.head_entries[thread] = {call.entries[start].bucket, Step{thread}};
    uint32_t bucket = HEAD | (start > 0 ? call.entries[start - 1].bucket : ~0u);

    auto y = group.identity();
#pragma unroll 1
    for (uint32_t i = start; i < end; i++) {
        const Entry entry = call.entries[i];
        if (entry.bucket != (bucket & ~HEAD)) {
            Group::write(home(bucket), y);
            bucket = entry.bucket;
            y = Group::read(home(bucket));
        }
        group.multiply_by(y, call.sources, entry.step);
    }
    Group::write(home(bucket), y);
}
