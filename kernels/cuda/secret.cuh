// Products of secrets, in any group with the public members that `Montgomery` and `CurveGroup` share. No branch and no
// address depends on an element.
#pragma once

#include <cstdint>

#include "team.cuh"

// `Product` in src/cuda/secret.rs.
template <class Group>
struct Product {
    const uint4* values;
    const uint4* factors;  // may be null
    uint32_t rows;
    uint32_t squarings;
    typename Group::Parameters group;
};

// value^(2^squarings)·factor, with a team of lanes for each row. Teams past the end still take part in their warp's
// shuffles, and write nothing.
template <class Group>
__device__ __forceinline__ void multiply_secrets(uint4* column, const Product<Group>& call) {
    const uint32_t row = Group::Team::index();
    if (__all_sync(WHOLE_WARP, row >= call.rows)) return;
    const Group group(call.group);
    const uint64_t place = uint64_t{min(row, call.rows - 1)} * Group::ROW_QUADS;
    auto y = Group::read(call.values + place);
#pragma unroll 1
    for (uint32_t i = 0; i < call.squarings; i++) y = group.square(y);
    if (call.factors) y = group.multiply_secret(y, Group::read(call.factors + place));
    if (row < call.rows) Group::write(column + place, y);
}
