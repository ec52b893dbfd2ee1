// Chains of products, in any group with the public members that `Montgomery` and `CurveGroup` share.
#pragma once

#include <cstdint>

#include "step.cuh"
#include "team.cuh"

// `ChainList` in src/cuda/columns.rs.
template <class Group>
struct ChainList {
    const uint32_t* offsets;
    const Step* steps;
    const uint32_t* order;  // longest chain first, so that the teams of a warp have about the same work
    uint32_t count;
    uint32_t squarings;
    Sources sources;
    typename Group::Parameters group;
};

// y ← y^(2^squarings)·x for each step x, with a team of lanes for each chain.
//
// The teams of a warp work in step, the shorter chains padded in front. Teams past the end still take part in their
// warp's shuffles, and write nothing.
template <class Group>
__device__ __forceinline__ void evaluate_chains(uint4* column, const ChainList<Group>& list) {
    const Group group(list.group);
    const bool wanted = Group::Team::index() < list.count;
    const uint32_t chain = wanted ? list.order[Group::Team::index()] : 0;
    const uint32_t end = list.offsets[chain + 1];
    const uint32_t length = wanted ? end - list.offsets[chain] : 0;

    auto y = group.identity();
    // Until a chain has started, y is the identity: its squares are known, and its next product is a copy.
    bool started = false;
#pragma unroll 1
    for (uint32_t left = __reduce_max_sync(WHOLE_WARP, length); left > 0; left--) {
        const Step step = left <= length ? list.steps[end - left] : Step{Step::IDENTITY};
        if (__any_sync(WHOLE_WARP, started)) {
#pragma unroll 1
            for (uint32_t i = 0; i < list.squarings; i++) y = group.square(y);
        }
        if (__any_sync(WHOLE_WARP, step.present() && started)) {
            group.multiply_by(y, list.sources, step);
        } else if (step.present()) {
            y = group.fetch(list.sources, step);
        }
        started |= step.present();
    }
    if (wanted) Group::write(column + uint64_t{chain} * Group::ROW_QUADS, y);
}
