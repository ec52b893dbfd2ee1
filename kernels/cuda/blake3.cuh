// BLAKE3's compression function, for the only block of a keyed hash.
#pragma once

#include <cstdint>

#include "aes.cuh"

namespace blake3 {

__device__ __forceinline__ void mix(uint32_t& a, uint32_t& b, uint32_t& c, uint32_t& d, uint32_t x, uint32_t y) {
    const auto rotated = [](uint32_t word, uint32_t bits) { return __funnelshift_r(word, word, bits); };
    a += b + x, d = rotated(d ^ a, 16), c += d, b = rotated(b ^ c, 12);
    a += b + y, d = rotated(d ^ a, 8), c += d, b = rotated(b ^ c, 7);
}

// Replaces the `length` bytes of `m`, which zeros follow, with block `counter` of the output.
__device__ __forceinline__ void compress(const uint4* key, uint4 (&m)[4], uint32_t counter, uint32_t length) {
    constexpr uint32_t FLAGS = 1 | 2 | 8 | 16;  // CHUNK_START, CHUNK_END, ROOT and KEYED_HASH
    uint4 a = key[0], b = key[1], c = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a}, d = {counter, 0, length, FLAGS};
#pragma unroll
    for (uint32_t round = 0; round < 7; round++) {
        const auto [p, q, r, s] = m;
        mix(a.x, b.x, c.x, d.x, p.x, p.y), mix(a.y, b.y, c.y, d.y, p.z, p.w);
        mix(a.z, b.z, c.z, d.z, q.x, q.y), mix(a.w, b.w, c.w, d.w, q.z, q.w);
        mix(a.x, b.y, c.z, d.w, r.x, r.y), mix(a.y, b.z, c.w, d.x, r.z, r.w);
        mix(a.z, b.w, c.x, d.y, s.x, s.y), mix(a.w, b.x, c.y, d.z, s.z, s.w);
        m[0] = {p.z, q.z, p.w, r.z}, m[1] = {q.w, p.x, q.x, s.y}, m[2] = {p.y, r.w, s.x, q.y};
        m[3] = {r.y, s.z, s.w, r.x};
    }
    m[0] = a ^ c, m[1] = b ^ d, m[2] = c ^ key[0], m[3] = d ^ key[1];
}

}  // namespace blake3
