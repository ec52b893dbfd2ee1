// The three operations of `Arithmetic`, for any field with the public members of `Montgomery`.
//
// A team of lanes does one row or chain. Teams past the end still take part in their warp's shuffles, and write
// nothing. No kernel is launched on zero rows.
#pragma once

#include <cstdint>

#include "team.cuh"

// `Row` in src/arithmetic.rs.
constexpr uint32_t ROW_BITS = 27;
constexpr uint32_t MAX_SOURCES = 31;
constexpr uint32_t IDENTITY = 0xffffffff;

// `Conversion` in src/cuda/field.rs.
template <class Field>
struct Conversion {
    typename Field::Parameters field;
    const void* input;
    uint32_t rows;
};

// `ChainList` in src/cuda/field.rs.
template <class Field>
struct ChainList {
    typename Field::Parameters field;
    const uint32_t* offsets;
    const uint32_t* steps;
    const uint32_t* order;  // longest chain first, so that the teams of a warp have about the same work
    uint32_t count;
    uint32_t squarings;
    const uint4* sources[MAX_SOURCES];
};

template <class Field>
__device__ __forceinline__ void load(uint4* column, const Conversion<Field>& call) {
    const uint32_t row = Field::Team::index();
    if (__all_sync(WHOLE_WARP, row >= call.rows)) return;
    const auto x = Field(call.field).decode(static_cast<const uint8_t*>(call.input), min(row, call.rows - 1));
    if (row < call.rows) Field::write(column + uint64_t{row} * Field::ROW_QUADS, x);
}

template <class Field>
__device__ __forceinline__ void store(uint8_t* encoded, const Conversion<Field>& call) {
    const uint32_t row = Field::Team::index();
    if (__all_sync(WHOLE_WARP, row >= call.rows)) return;
    const uint4* column = static_cast<const uint4*>(call.input);
    const auto x = Field::read(column + uint64_t{min(row, call.rows - 1)} * Field::ROW_QUADS);
    Field(call.field).encode(encoded, row, x, row < call.rows);
}

// y ← y^(2^squarings)·x for each step x. The teams of a warp work in step, the shorter chains padded in front.
template <class Field>
__device__ __forceinline__ void chains(uint4* column, const ChainList<Field>& list) {
    const Field field(list.field);
    const bool wanted = Field::Team::index() < list.count;
    const uint32_t chain = wanted ? list.order[Field::Team::index()] : 0;
    const uint32_t end = list.offsets[chain + 1];
    const uint32_t length = wanted ? end - list.offsets[chain] : 0;

    auto y = Field::read(field.identity_row());
    // Until a chain has started, y is the identity: its squares are known, and its next product is a copy.
    bool started = false;
#pragma unroll 1
    for (uint32_t left = __reduce_max_sync(WHOLE_WARP, length); left > 0; left--) {
        const uint32_t step = left <= length ? list.steps[end - left] : IDENTITY;
        if (__any_sync(WHOLE_WARP, started)) {
#pragma unroll 1
            for (uint32_t i = 0; i < list.squarings; i++) y = field.square(y);
        }

        const bool present = step != IDENTITY;
        const uint4* row = field.identity_row();
        if (present) row = list.sources[step >> ROW_BITS] + uint64_t{step % (1u << ROW_BITS)} * Field::ROW_QUADS;
        if (__any_sync(WHOLE_WARP, present && started)) {
            y = field.multiply(y, Field::read(row));
        } else if (present) {
            y = Field::read(row);
        }
        started |= present;
    }
    if (wanted) Field::write(column + uint64_t{chain} * Field::ROW_QUADS, y);
}
