// The entry points for numbers modulo p, and the multiply ceiling. No kernel is launched on zero rows.
#include <cstdint>

#include "carry.cuh"
#include "chains.cuh"
#include "conversion.cuh"
#include "montgomery.cuh"
#include "secret.cuh"

// `BLOCK_THREADS` and `RESIDENT_BLOCKS` in src/cuda/device.rs. They allow each thread 128 registers.
#define KERNEL extern "C" __global__ __launch_bounds__(128, 4) void

// A kernel takes the address of its output and one structure.
#define FIELD_KERNELS(NAME, Field)                                                                                  \
    KERNEL load_##NAME(uint4* column, const __grid_constant__ Conversion<Field> call) { load(column, call); }       \
    KERNEL store_##NAME(uint8_t* encoded, const __grid_constant__ Conversion<Field> call) { store(encoded, call); } \
    KERNEL secret_##NAME(uint4* column, const __grid_constant__ Product<Field> call) {                              \
        multiply_secrets(column, call);                                                                             \
    }                                                                                                               \
    KERNEL chains_##NAME(uint4* column, const __grid_constant__ ChainList<Field> call) {                            \
        evaluate_chains(column, call);                                                                              \
    }

// `SIZE_CLASSES` in src/cuda/field.rs.
using Modp512 = Montgomery<16, 1>;
using Modp1024 = Montgomery<16, 2>;
using Modp2048 = Montgomery<16, 4>;
using Modp3072 = Montgomery<12, 8>;
using Modp4096 = Montgomery<16, 8>;

FIELD_KERNELS(512, Modp512)
FIELD_KERNELS(1024, Modp1024)
FIELD_KERNELS(2048, Modp2048)
FIELD_KERNELS(3072, Modp3072)
FIELD_KERNELS(4096, Modp4096)

// Nothing but 32×32+64-bit multiply-adds, in carry chains like those of the product: each pair of words in turn gains
// a distant word times `multiplier`. `expected` in src/cuda/ceiling.rs is the same recurrence.
KERNEL multiply_ceiling(uint32_t* results, uint2 call) {
    const auto [multiplier, rounds] = call;
    constexpr int WORDS = 32, HALF = WORDS / 2, PASSES = 8;
    uint32_t words[WORDS];
#pragma unroll
    for (int j = 0; j < WORDS; j++) words[j] = threadIdx.x % WARP_LANES * WORDS + j + 1;
#pragma unroll 1
    for (uint32_t round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < PASSES * WORDS; i += 2) {
            const int j = i % WORDS;
            carry::multiply_add(words[j], words[j + 1], words[(j + HALF + 2) % WORDS], multiplier, j % HALF == 0);
        }
    }
    uint32_t result = 0;
#pragma unroll
    for (int j = 0; j < WORDS; j++) result ^= words[j];
    results[blockIdx.x * blockDim.x + threadIdx.x] = result;
}
