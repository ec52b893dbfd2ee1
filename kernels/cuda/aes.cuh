// AES-128 with its table once in each bank of shared memory.
//
// A lane reads only its own bank, so a warp's lookup takes one cycle whatever the indices, and no cache is involved.
#pragma once

#include <cstdint>

#include "team.cuh"

__device__ __forceinline__ uint4 operator^(uint4 a, uint4 b) { return {a.x ^ b.x, a.y ^ b.y, a.z ^ b.z, a.w ^ b.w}; }

// For each byte, the column that MixColumns makes of its substitute s in row 0: 2s, s, s, 3s.
struct AesTable {
    uint32_t columns[256];

    static constexpr uint32_t twice(uint32_t x) { return x << 1 ^ (x >> 7) * 0x11b; }

    // 3 generates the field's units, so 3^i and 3^(255 − i) are inverses.
    constexpr AesTable() : columns{} {
        uint32_t powers[256] = {1};
        for (uint32_t i = 1; i < 256; i++) powers[i] = powers[i - 1] ^ twice(powers[i - 1]);
        for (uint32_t i = 0; i < 256; i++) {
            const uint32_t x = i < 255 ? powers[255 - i] : 0, spread = x ^ x << 1 ^ x << 2 ^ x << 3 ^ x << 4;
            const uint32_t s = (spread ^ spread >> 8 ^ 0x63) & 0xff;
            columns[i < 255 ? powers[i] : 0] = twice(s) | s << 8 | s << 16 | (twice(s) ^ s) << 24;
        }
    }
};

__constant__ const AesTable AES_TABLE;

class Aes {
    const char* table;

    // The column for byte `row` of `word`, in row 0.
    __device__ __forceinline__ uint32_t lookup(uint32_t word, uint32_t row) const {
        const uint32_t line = (row == 0 ? word << 7 : word >> (8 * row - 7)) & 0xff << 7;
        return *reinterpret_cast<const uint32_t*>(table + (line | threadIdx.x % WARP_LANES * 4));
    }

    // A column after a round, without its key, from the columns that ShiftRows takes its rows from.
    __device__ __forceinline__ uint32_t mixed(uint32_t a, uint32_t b, uint32_t c, uint32_t d) const {
        return lookup(a, 0) ^ __byte_perm(lookup(b, 1), 0, 0x2103) ^ __byte_perm(lookup(c, 2), 0, 0x1032) ^
               __byte_perm(lookup(d, 3), 0, 0x0321);
    }

    // The same for the last round.
    __device__ __forceinline__ uint32_t substituted(uint32_t a, uint32_t b, uint32_t c, uint32_t d) const {
        const uint32_t low = __byte_perm(lookup(a, 0), lookup(b, 1), 0x51);
        return __byte_perm(low, __byte_perm(lookup(c, 2), lookup(d, 3), 0x51), 0x5410);
    }

  public:
    using Lines = uint32_t[256 * WARP_LANES];

    // All the threads of a block construct one together, in shared memory.
    __device__ __forceinline__ explicit Aes(Lines& lines) {
        for (uint32_t i = threadIdx.x; i < 256 * WARP_LANES; i += blockDim.x) {
            lines[i] = AES_TABLE.columns[i / WARP_LANES];
        }
        __syncthreads();
        table = reinterpret_cast<const char*>(lines);
    }

    __device__ __forceinline__ void schedule(uint4 key, uint4* round_keys) const {
        round_keys[0] = key;
        for (uint32_t round = 1, constant = 1; round <= 10; round++) {
            const uint32_t rotated = __byte_perm(key.w, 0, 0x0321);
            key.x ^= substituted(rotated, rotated, rotated, rotated) ^ constant;
            key.y ^= key.x, key.z ^= key.y, key.w ^= key.z;
            round_keys[round] = key;
            constant = constant == 0x80 ? 0x1b : 2 * constant;
        }
    }

    // Each block under its own key.
    template <uint32_t N>
    __device__ __forceinline__ void encrypt(uint4 (&states)[N], const uint4* (&round_keys)[N]) const {
#pragma unroll
        for (uint32_t i = 0; i < N; i++) states[i] = states[i] ^ __ldg(round_keys[i]);
#pragma unroll 3
        for (uint32_t round = 1; round < 10; round++) {
#pragma unroll
            for (uint32_t i = 0; i < N; i++) {
                const auto [a, b, c, d] = states[i];
                const uint4 state = {mixed(a, b, c, d), mixed(b, c, d, a), mixed(c, d, a, b), mixed(d, a, b, c)};
                states[i] = state ^ __ldg(round_keys[i] + round);
            }
        }
#pragma unroll
        for (uint32_t i = 0; i < N; i++) {
            const auto [a, b, c, d] = states[i];
            const uint4 state = {substituted(a, b, c, d), substituted(b, c, d, a), substituted(c, d, a, b),
                                 substituted(d, a, b, c)};
            states[i] = state ^ __ldg(round_keys[i] + 10);
        }
    }
};
