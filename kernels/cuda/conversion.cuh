// Between encodings and columns, for any field with the public members of `Montgomery`.
//
// A team of lanes does one row. Teams past the end still take part in their warp's shuffles, and write nothing.
#pragma once

#include <cstdint>

#include "team.cuh"

// `Conversion` in src/cuda/field.rs.
template <class Field>
struct Conversion {
    typename Field::Parameters field;
    const void* input;
    uint32_t rows;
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
