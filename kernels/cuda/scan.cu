// Choosing a table's entry by reading all of them, in any group.
#include <cstdint>

// `Scan` in src/cuda/secret.rs. Entry e of block b is row e·blocks + b of the table.
struct Scan {
    const uint4* table;
    const uint16_t* digits;
    uint32_t rows, quads;  // of the result, and of a row
    uint32_t entries, blocks;
    uint32_t first, run;  // row i wants block first + ⌊i/run⌋
};

// A thread finds 16 bytes of one row. The rows of a run read the same addresses together.
extern "C" __global__ __launch_bounds__(128) void scan(uint4* column, const __grid_constant__ Scan call) {
    const uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x, row = thread / call.quads;
    if (row >= call.rows) return;
    const uint32_t digit = call.digits[row];
    const uint4* place = call.table + uint64_t{call.first + row / call.run} * call.quads + (thread - row * call.quads);
    uint4 found = {};
#pragma unroll 4
    for (uint32_t entry = 0; entry < call.entries; entry++, place += uint64_t{call.blocks} * call.quads) {
        // The compiler must not see that this is a choice, or it would skip the other loads.
        uint32_t difference = (digit ^ entry) - 1;
        asm volatile("" : "+r"(difference));
        const uint32_t mask = static_cast<int32_t>(difference) >> 31;
        const uint4 quad = __ldg(place);
        found.x |= quad.x & mask, found.y |= quad.y & mask, found.z |= quad.z & mask, found.w |= quad.w & mask;
    }
    column[thread] = found;
}
