// The neighbouring lanes of a warp that hold one number between them.
#pragma once

#include <cstdint>

constexpr uint32_t WARP_LANES = 32;
constexpr uint32_t WHOLE_WARP = 0xffffffff;

// All the teams of a warp make each call together.
template <uint32_t LANES>
struct Team {
    static_assert(LANES < WARP_LANES && WARP_LANES % LANES == 0);

    // This lane's place in its team. Lane 0 holds the lowest limbs.
    static __device__ __forceinline__ uint32_t lane() { return threadIdx.x % LANES; }

    // This team's place in the grid.
    static __device__ __forceinline__ uint32_t index() {
        return blockIdx.x * (blockDim.x / LANES) + threadIdx.x / LANES;
    }

    // The `value` of lane `from` modulo LANES.
    static __device__ __forceinline__ uint32_t read(uint32_t value, uint32_t from) {
        return LANES == 1 ? value : __shfl_sync(WHOLE_WARP, value, from, LANES);
    }

    // Bit i is the `vote` of lane i.
    static __device__ __forceinline__ uint32_t ballot(bool vote) {
        if (LANES == 1) return vote;
        return __ballot_sync(WHOLE_WARP, vote) >> (threadIdx.x % WARP_LANES - lane()) & ((1u << LANES) - 1);
    }
};
