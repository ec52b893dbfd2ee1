// The kernels of src/expansion: `schedule` then `streams`, or `schedule` then `trees`.
#include <cstdint>

#include "aes.cuh"
#include "blake3.cuh"
#include "team.cuh"

#define KERNEL extern "C" __global__ __launch_bounds__(128) void

// `STRIP` in src/cuda/expansion.rs.
constexpr uint32_t STRIP = 4;

// `Key` in src/cuda/expansion.rs. The places count blocks of `material`.
struct __align__(16) Key {
    uint32_t first_row, rows;
    uint32_t first_seed;  // among the call's seeds and bits
    uint32_t word;        // for a tree, the corrections follow it, and then the check
};

// `Pass` in src/cuda/expansion.rs.
struct Pass {
    const uint4* before;  // the table
    const Key* keys;
    const uint4* seeds;  // of all keys; for trees, then each key's two fixed keys
    const uint8_t* bits;
    const uint4* material;
    const uint4* round_keys;
    uint4* sums;
    uint32_t key_count, first_row, rows;
    uint32_t word_blocks, depth, checked;
    uint32_t first_scheduled, scheduled;  // the seeds that are AES keys
};

__device__ __forceinline__ uint4 times(uint32_t bit, uint4 x) {
    const uint32_t mask = 0 - bit;
    return {x.x & mask, x.y & mask, x.z & mask, x.w & mask};
}

KERNEL schedule(uint4* round_keys, const __grid_constant__ Pass call) {
    __shared__ Aes::Lines lines;
    const Aes aes(lines);
    const uint32_t index = Team<1>::index();
    if (index < call.scheduled) aes.schedule(call.seeds[call.first_scheduled + index], round_keys + index * 11ull);
}

// A thread has one column of a strip of rows, which stays in its registers while all the keys pass.
KERNEL streams(uint4* table, const __grid_constant__ Pass call) {
    __shared__ Aes::Lines lines;
    const Aes aes(lines);
    const uint32_t column = Team<1>::index() % call.word_blocks, top = Team<1>::index() / call.word_blocks * STRIP;
    if (top >= call.rows) return;
    uint4 added[STRIP] = {};
#pragma unroll 1
    for (uint32_t index = 0; index < call.key_count; index++) {
        const Key key = call.keys[index];
        uint4 states[STRIP], sum = {};
        const uint4* round_keys[STRIP];
        uint32_t seeds[STRIP], present = 0;
#pragma unroll
        for (uint32_t i = 0; i < STRIP; i++) {
            const uint32_t row = call.first_row + top + i - key.first_row;
            present |= (row < key.rows) << i;
            seeds[i] = row < key.rows ? key.first_seed + row : 0;
            round_keys[i] = call.round_keys + seeds[i] * 11ull;
            states[i] = {0, 0, 0, __byte_perm(column, 0, 0x0123)};
        }
        if (present == 0) continue;
        aes.encrypt(states, round_keys);
        const uint4 word = call.material[key.word + column];
#pragma unroll
        for (uint32_t i = 0; i < STRIP; i++) {
            const uint4 value = times(present >> i & 1, states[i] ^ times(call.bits[seeds[i]], word));
            added[i] = added[i] ^ value;
            sum = sum ^ value;
        }
        auto* total = reinterpret_cast<uint32_t*>(call.sums + uint64_t{index} * call.word_blocks + column);
        atomicXor(total, sum.x), atomicXor(total + 1, sum.y), atomicXor(total + 2, sum.z), atomicXor(total + 3, sum.w);
    }
#pragma unroll
    for (uint32_t i = 0; i < STRIP; i++) {
        const uint64_t place = uint64_t{top + i} * call.word_blocks + column;
        if (top + i < call.rows) table[place] = call.before[place] ^ added[i];
    }
}

// Block `index` of the fixed-key stream.
__device__ __forceinline__ uint4 fixed_key(const Aes& aes, const uint4* key, uint4 seed, uint32_t index) {
    const uint4 input = {seed.z, seed.w, seed.z ^ seed.x ^ index, seed.w ^ seed.y};
    uint4 states[] = {input};
    const uint4* round_keys[] = {key};
    aes.encrypt(states, round_keys);
    return states[0] ^ input;
}

// `LeafCheck` in src/expansion/leaf_check.rs, which `check` holds in order. All the lanes of a warp come here.
__device__ __forceinline__ void check_leaf(const uint4* check, uint4 packed, uint32_t leaf, bool present, uint4* sum) {
    uint4 input[4] = {packed};
    blake3::compress(check, input, leaf, 16);
#pragma unroll
    for (uint32_t i = 0; i < 4; i++) input[i] = input[i] ^ times(packed.x & 1, check[2 + i]);
    blake3::compress(check + 6, input, leaf, 64);
    const uint32_t words[] = {input[0].x, input[0].y, input[0].z, input[0].w,
                              input[1].x, input[1].y, input[1].z, input[1].w};
#pragma unroll
    for (uint32_t i = 0; i < 8; i++) {
        const uint32_t word = __reduce_xor_sync(WHOLE_WARP, present ? words[i] : 0);
        if (threadIdx.x % WARP_LANES == 0) atomicXor(reinterpret_cast<uint32_t*>(sum) + i, word);
    }
}

// A thread has one leaf, and walks down to it from its row's node.
KERNEL trees(uint4* table, const __grid_constant__ Pass call) {
    __shared__ Aes::Lines lines;
    const Aes aes(lines);
    const uint32_t cell = Team<1>::index(), leaf = (call.first_row << call.depth) + cell;
    const uint64_t start = uint64_t{cell} * call.word_blocks;
    if (cell >> call.depth < call.rows) {
        for (uint32_t i = 0; i < call.word_blocks; i++) table[start + i] = call.before[start + i];
    }
#pragma unroll 1
    for (uint32_t index = 0; index < call.key_count; index++) {
        const Key key = call.keys[index];
        const uint32_t row = call.first_row + (cell >> call.depth) - key.first_row;
        const bool present = row < key.rows;
        if (!__any_sync(WHOLE_WARP, present)) continue;
        const uint4 *word = call.material + key.word, *corrections = word + call.word_blocks;
        const uint4 *extend = call.round_keys + index * 22ull, *convert = extend + 11;
        uint4 seed = {}, packed = {};
        if (present) {
            seed = call.seeds[key.first_seed + row];
            uint32_t bit = call.bits[key.first_seed + row];
#pragma unroll 1
            for (uint32_t level = 0; level < call.depth; level++) {
                const uint32_t side = cell >> (call.depth - 1 - level) & 1;
                seed = packed = fixed_key(aes, extend, seed, side) ^ times(bit, corrections[2 * level + side]);
                bit = packed.x & 1;
                seed.x ^= bit;
            }
#pragma unroll 1
            for (uint32_t i = 0; i < call.word_blocks; i++) {
                table[start + i] = table[start + i] ^ fixed_key(aes, convert, seed, i) ^ times(bit, word[i]);
            }
        }
        if (call.checked) check_leaf(corrections + 2 * call.depth, packed, leaf, present, call.sums + 2 * index);
    }
}
