// The kernels of `Residues` in src/matrix/mod.rs. A residue is 16 signed bits, and lists of numbers are stored prime by
// prime, point by point. Every product of matrices runs on the integer tensor cores.
#include <cstdint>

#define KERNEL extern "C" __global__ __launch_bounds__(128) void

// `Prime` and `FRACTION_BITS` in src/matrix/basis.rs.
struct Prime {
    int32_t q, inverse, weight;
};
constexpr int FRACTION_BITS = 22;

// The structures below are their namesakes in src/cuda/matrix.rs.
struct Widening {
    const uint8_t* bytes;
    uint32_t present, numbers;  // the numbers after the present ones are zero
    uint32_t width, depth;
};

struct Product {
    const uint4 *a, *b;  // each a row after another, of `depth` residues, a multiple of eight
    const Prime* primes;
    uint32_t rows, columns, depth;
    uint32_t layers;  // products, of which each has a prime; or 1, and each row has a prime
};

struct Pairs {
    const int16_t *a, *b;
    const Prime* primes;
    uint32_t prime_count, points, a_count, b_count, count;
    uint32_t total, step, terms;
};

struct Digits {
    const int16_t* residues;
    const Prime* primes;
    uint32_t prime_count, numbers, depth;
};

__device__ __forceinline__ uint32_t thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ __forceinline__ int32_t centred(int32_t value, int32_t q) {
    const int32_t rest = value % q, half = q >> 1;
    return rest > half ? rest - q : rest < -half ? rest + q : rest;
}

// Each number's bytes as digits, the least significant first.
KERNEL widen(int16_t* digits, const __grid_constant__ Widening call) {
    const uint32_t number = thread() / call.depth, digit = thread() % call.depth;
    if (number >= call.numbers) return;
    const bool present = number < call.present && digit < call.width;
    digits[thread()] = present ? call.bytes[uint64_t{number} * call.width + call.width - 1 - digit] : 0;
}

// Eight residues, as their unsigned low bytes and their signed high ones.
struct Bytes {
    uint32_t low[2], high[2];

    __device__ __forceinline__ static Bytes of(const uint4* row, uint32_t index, bool present) {
        const uint4 x = present ? row[index] : uint4{};
        return {{__byte_perm(x.x, x.y, 0x6420), __byte_perm(x.z, x.w, 0x6420)},
                {__byte_perm(x.x, x.y, 0x7531), __byte_perm(x.z, x.w, 0x7531)}};
    }
};

// sum += a·b, for 16 rows, 8 columns and a depth of 32. `upper` has the rows 0 to 7, and `lower` the others.
#define MMA(TYPES, sum, upper, lower, b)                                       \
    asm("mma.sync.aligned.m16n8k32.row.col.s32." TYPES                         \
        ".s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+r"(sum[0]), "+r"(sum[1]), "+r"(sum[2]), "+r"(sum[3])               \
        : "r"(upper[0]), "r"(lower[0]), "r"(upper[1]), "r"(lower[1]), "r"(b[0]), "r"(b[1]))

// result[layer][row][column] = Σ a[layer][row][·]·b[layer][column][·] mod q. A block has 64 rows by 64 columns, and a
// warp a quarter of that. The order within a sum is free, so a lane's share of it is eight neighbours, which is one
// load. At a depth of 1024, no sum of bytes' products reaches 2^27.
KERNEL multiply(int16_t* result, const __grid_constant__ Product call) {
    const uint32_t down = (call.rows + 63) / 64, across = (call.columns + 63) / 64, warp = threadIdx.x / 32;
    const uint32_t layer = blockIdx.x / (down * across), place = blockIdx.x % (down * across);
    const uint32_t top = place % down * 64 + warp % 2 * 32, left = place / down * 64 + warp / 2 * 32;
    if (top >= call.rows || left >= call.columns) return;
    const uint32_t line = threadIdx.x % 32 / 4, part = threadIdx.x % 4, loads = call.depth / 8;
    const uint4* a = call.a + (uint64_t{layer} * call.rows + top + line) * loads;
    const uint4* b = call.b + (uint64_t{layer} * call.columns + left + line) * loads;

    // By the power of 256 that they carry.
    int32_t sums[2][4][3][4] = {};
#pragma unroll 1
    for (uint32_t first = 0; first < loads; first += 4) {
        const uint32_t index = first + part;
        Bytes x[4], y[4];
#pragma unroll
        for (uint32_t i = 0; i < 4; i++) {
            x[i] = Bytes::of(a, 8 * i * loads + index, index < loads && top + line + 8 * i < call.rows);
            y[i] = Bytes::of(b, 8 * i * loads + index, index < loads && left + line + 8 * i < call.columns);
        }
#pragma unroll
        for (int i = 0; i < 2; i++) {
#pragma unroll
            for (int j = 0; j < 4; j++) {
                const Bytes &upper = x[2 * i], &lower = x[2 * i + 1];
                MMA("u8.u8", sums[i][j][0], upper.low, lower.low, y[j].low);
                MMA("u8.s8", sums[i][j][1], upper.low, lower.low, y[j].high);
                MMA("s8.u8", sums[i][j][1], upper.high, lower.high, y[j].low);
                MMA("s8.s8", sums[i][j][2], upper.high, lower.high, y[j].high);
            }
        }
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const uint32_t row = top + 8 * i + line;
        if (row >= call.rows) continue;
        const int32_t q = call.primes[call.layers > 1 ? layer : row].q;
#pragma unroll
        for (int j = 0; j < 8; j++) {
            const uint32_t column = left + j / 2 * 8 + 2 * part + j % 2;
            const auto& sum = sums[i / 2][j / 2];
            const int entry = i % 2 * 2 + j % 2;
            // A high byte is within ±22, so the high sum is below 2^19.
            const int32_t value = centred((sum[2][entry] * 256 + sum[1][entry]) % q * 256 + sum[0][entry], q);
            if (column < call.columns) result[(uint64_t{layer} * call.rows + row) * call.columns + column] = value;
        }
    }
}

// A thread for each residue of the results.
KERNEL pair(int16_t* result, const __grid_constant__ Pairs call) {
    const uint32_t list = thread() / call.count, first = thread() % call.count * call.terms;
    if (list >= call.prime_count * call.points) return;
    const int16_t *a = call.a + uint64_t{list} * call.a_count, *b = call.b + uint64_t{list} * call.b_count;
    int32_t sum = 0;
#pragma unroll 1
    for (uint32_t term = first; term < min(first + call.terms, call.total); term++) {
        sum += a[term / call.step] * b[term % call.b_count];
    }
    result[thread()] = centred(sum, call.primes[list / call.points].q);
}

// A thread for each number. It writes the digits t_k, then α, then zeros.
KERNEL find_digits(uint4* digits, const __grid_constant__ Digits call) {
    const uint32_t number = thread();
    if (number >= call.numbers) return;
    int32_t alpha = 1 << (FRACTION_BITS - 1);
#pragma unroll 1
    for (uint32_t first = 0; first < call.depth; first += 8) {
        uint32_t words[4] = {};
#pragma unroll
        for (uint32_t i = 0; i < 8; i++) {
            const uint32_t k = first + i;
            int32_t digit = k == call.prime_count ? alpha >> FRACTION_BITS : 0;
            if (k < call.prime_count) {
                const auto [q, inverse, weight] = call.primes[k];
                digit = centred(call.residues[uint64_t{k} * call.numbers + number] * inverse, q);
                alpha += digit * weight;
            }
            words[i / 2] |= (static_cast<uint32_t>(digit) & 0xffff) << i % 2 * 16;
        }
        digits[(uint64_t{number} * call.depth + first) / 8] = {words[0], words[1], words[2], words[3]};
    }
}
