// The instructions that read or set the carry flag.
//
// The compiler does not know of the flag, but it never touches it, and it keeps volatile statements in order.
#pragma once

#include <cstdint>

namespace carry {

// x += y, starting a chain.
__device__ __forceinline__ void add_first(uint32_t& x, uint32_t y) {
    asm volatile("add.cc.u32 %0, %0, %1;" : "+r"(x) : "r"(y));
}

// x += y + carry, continuing a chain.
__device__ __forceinline__ void add_next(uint32_t& x, uint32_t y) {
    asm volatile("addc.cc.u32 %0, %0, %1;" : "+r"(x) : "r"(y));
}

// x += carry, ending a chain.
__device__ __forceinline__ void add_last(uint32_t& x) { asm volatile("addc.u32 %0, %0, 0;" : "+r"(x)); }

// high:low += a·b, starting a chain or continuing one. ptxas fuses the pair into one IMAD.WIDE.
__device__ __forceinline__ void multiply_add(uint32_t& low, uint32_t& high, uint32_t a, uint32_t b, bool first) {
    if (first) {
        asm volatile("mad.lo.cc.u32 %0, %1, %2, %0;" : "+r"(low) : "r"(a), "r"(b));
    } else {
        asm volatile("madc.lo.cc.u32 %0, %1, %2, %0;" : "+r"(low) : "r"(a), "r"(b));
    }
    asm volatile("madc.hi.cc.u32 %0, %1, %2, %0;" : "+r"(high) : "r"(a), "r"(b));
}

}  // namespace carry
