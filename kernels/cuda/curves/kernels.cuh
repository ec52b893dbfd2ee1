// The entry points of a curve's module. Each takes the address of its output and one structure.
#pragma once

#include <cstdint>

#include "../buckets.cuh"
#include "../chains.cuh"
#include "../planes.cuh"
#include "../secret.cuh"
#include "group.cuh"
#include "prime.cuh"

// `Decoding` in src/cuda/points.rs.
struct Decoding {
    const uint8_t* encoded;
    uint8_t* valid;
    uint32_t rows;
};

// `Storing` in src/cuda/points.rs.
struct Storing {
    const uint4* column;
    uint32_t rows;
    uint32_t is_affine;
};

template <class Encoding, class Curve = typename Encoding::Curve, class Group = CurveGroup<Curve>>
__device__ __forceinline__ void load_points(uint4* column, const Decoding& call) {
    const uint64_t row = Group::Team::index();
    if (row >= call.rows) return;
    typename Curve::Affine point;
    const bool valid = Encoding::decode(point, call.encoded + row * Encoding::BYTES);
    Group::write(column + row * Group::AFFINE_QUADS, valid ? point : Curve::affine_identity());
    call.valid[row] = valid;
}

template <class Encoding, class Curve = typename Encoding::Curve, class Group = CurveGroup<Curve>>
__device__ __forceinline__ void store_points(uint8_t* encoded, const Storing& call) {
    const uint64_t row = Group::Team::index();
    if (row >= call.rows) return;
    using Affine = typename Curve::Affine;
    const auto point = call.is_affine
                           ? Curve::lift(Group::template read<Affine>(call.column + row * Group::AFFINE_QUADS))
                           : Group::read(call.column + row * Group::ROW_QUADS);
    Encoding::encode(encoded + row * Encoding::BYTES, point, call.is_affine);
}

// `BLOCK_THREADS` in src/cuda/device.rs. With 4, 3 or 2 resident blocks a thread may have 128, 168 or 255 registers.
#define KERNEL(BLOCKS) extern "C" __global__ __launch_bounds__(128, BLOCKS) void

#define ENCODING_KERNELS(NAME, Encoding, BLOCKS)                                          \
    KERNEL(BLOCKS) load_##NAME(uint4* column, const __grid_constant__ Decoding call) {    \
        load_points<Encoding>(column, call);                                              \
    }                                                                                     \
    KERNEL(BLOCKS) store_##NAME(uint8_t* encoded, const __grid_constant__ Storing call) { \
        store_points<Encoding>(encoded, call);                                            \
    }

#define CURVE_KERNELS(Curve, BLOCKS, AFFINE_BLOCKS)                                                                   \
    using Group = CurveGroup<Curve<Products::CALLED>>;                                                                \
    using AffineGroup = AffineSourceGroup<Curve<Products::INLINED>>;                                                  \
    KERNEL(BLOCKS) chains(uint4* column, const __grid_constant__ ChainList<Group> call) {                             \
        evaluate_chains(column, call);                                                                                \
    }                                                                                                                 \
    KERNEL(BLOCKS) secret(uint4* column, const __grid_constant__ Product<Group> call) {                               \
        multiply_secrets(column, call);                                                                               \
    }                                                                                                                 \
    KERNEL(BLOCKS) clear(uint4* buckets, uint32_t count) { clear_buckets<Group>(buckets, count); }                    \
    KERNEL(BLOCKS) fill(uint4* buckets, const __grid_constant__ Filling call) { fill_buckets<Group>(buckets, call); } \
    KERNEL(BLOCKS) fold(uint4* buckets, const __grid_constant__ Folding call) { fold_buckets<Group>(buckets, call); } \
    KERNEL(AFFINE_BLOCKS) fill_affine(uint4* buckets, const __grid_constant__ Filling call) {                         \
        fill_buckets<AffineGroup>(buckets, call);                                                                     \
    }
