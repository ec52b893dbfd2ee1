// Montgomery arithmetic modulo any odd p < R = 2^(32·LIMBS·LANES), with each number spread over a team of lanes.
//
// Below, B = 2^32 is the base of the limbs and W = B^LIMBS that of the lanes.
#pragma once

#include <cstdint>

#include "carry.cuh"
#include "step.cuh"
#include "team.cuh"

// `Modulus` in src/cuda/field.rs.
struct Modulus {
    const uint4* rows;  // p, R mod p and R² mod p
    uint32_t inverse;   // −1/p mod B
    uint32_t bytes;     // the width of an encoded element
};

template <int LIMBS, int LANES>
class Montgomery {
    static_assert(LIMBS % 4 == 0);

  public:
    using Parameters = Modulus;
    using Team = ::Team<LANES>;
    static constexpr uint32_t ROW_QUADS = LIMBS / 4 * LANES;

    // This lane's limbs of x·R mod p, lowest first. Always fully reduced.
    struct Element {
        uint32_t limb[LIMBS];
    };

    __device__ explicit Montgomery(const Modulus& modulus) : modulus(modulus), p(read(modulus.rows)) {}

    __device__ __forceinline__ Element identity() const { return read(identity_row()); }

    // No step is an inverse.
    __device__ __forceinline__ Element fetch(const Sources& sources, Step step) const {
        return read(step.present() ? sources[step.source()] + uint64_t{step.row()} * ROW_QUADS : identity_row());
    }

    __device__ __forceinline__ void multiply_by(Element& y, const Sources& sources, Step step) const {
        y = multiply(y, fetch(sources, step));
    }

    // A row holds the first 16 bytes of every lane, then the second, and so on, so that a team's accesses coalesce.
    static __device__ __forceinline__ Element read(const uint4* row) {
        Element x;
#pragma unroll
        for (int j = 0; j < LIMBS; j += 4) set_quad(x, j, __ldg(row + j / 4 * LANES + Team::lane()));
        return x;
    }

    static __device__ __forceinline__ void write(uint4* row, const Element& x) {
#pragma unroll
        for (int j = 0; j < LIMBS; j += 4) row[j / 4 * LANES + Team::lane()] = quad(x, j);
    }

    // Element `index` of an array of big-endian numbers.
    __device__ __forceinline__ Element decode(const uint8_t* encoded, uint32_t index) const {
        const uint8_t* bytes = encoded + uint64_t{index} * modulus.bytes;
        Element x = {};
#pragma unroll
        for (int j = 0; j < LIMBS; j += 4) {
            const int end = end_of_limb(j);
            if (modulus.bytes % 16 == 0) {
                if (end > 0) set_quad(x, j, reversed(*reinterpret_cast<const uint4*>(bytes + end - 16)));
                continue;
            }
#pragma unroll
            for (int i = 0; i < 16; i++) {
                if (i < end) x.limb[j + i / 4] |= uint32_t{bytes[end - 1 - i]} << i % 4 * 8;
            }
        }
        return multiply(x, read(modulus.rows + 2 * ROW_QUADS));
    }

    // The inverse of `decode`. A team that is only keeping its warp company passes `wanted = false`.
    __device__ __forceinline__ void encode(uint8_t* encoded, uint32_t index, const Element& element,
                                           bool wanted) const {
        const Element x = multiply(element, Element{{Team::lane() == 0}});
        if (!wanted) return;
        uint8_t* bytes = encoded + uint64_t{index} * modulus.bytes;
#pragma unroll
        for (int j = 0; j < LIMBS; j += 4) {
            const int end = end_of_limb(j);
            if (modulus.bytes % 16 == 0) {
                if (end > 0) *reinterpret_cast<uint4*>(bytes + end - 16) = reversed(quad(x, j));
                continue;
            }
#pragma unroll
            for (int i = 0; i < 16; i++) {
                if (i < end) bytes[end - 1 - i] = x.limb[j + i / 4] >> i % 4 * 8;
            }
        }
    }

    // a·b/R mod p, one limb of b at a time: t ← (t + a·b_i + p·q)/B.
    __device__ __forceinline__ Element multiply(const Element& a, const Element& b) const {
        Sum t = {};
#pragma unroll 1
        for (int from = 0; from < LANES; from++) {
#pragma unroll
            for (int k = 0; k < LIMBS; k++) {
                add_multiple(t, a, Team::read(b.limb[k], from), 0);
                reduce_limb(t, 0);
            }
        }
        return finish(t);
    }

    // Nothing here branches on a number.
    __device__ __forceinline__ Element multiply_secret(const Element& a, const Element& b) const {
        return multiply(a, b);
    }

    // a²/R mod p, in three quarters of the multiplications.
    //
    // Limb k of one lane and limb j of another meet twice in a product, once with each as the multiplier. Here they
    // meet once, doubled, with the smaller of j and k as the multiplier; for j = k nothing changes. So limb k of every
    // lane multiplies only a_k·B^k + 2·Σ_(j>k) a_j·B^j, the same triangle in each lane. A term of column c still
    // arrives by step c, which is all that the reduction needs.
    __device__ __forceinline__ Element square(const Element& a) const {
        Element twice = {};
#pragma unroll
        for (int j = 1; j < LIMBS; j++) twice.limb[j] = __funnelshift_l(a.limb[j - 1], a.limb[j], 1);
        const uint32_t top_bit_mask = static_cast<int32_t>(a.limb[LIMBS - 1]) >> 31;

        Sum t = {};
#pragma unroll 1
        for (int from = 0; from < LANES; from++) {
#pragma unroll
            for (int k = 0; k < LIMBS; k++) {
                const bool doubles = k + 1 < LIMBS;
                const uint32_t multiplier = Team::read(a.limb[k], from);
                Element x = twice;
                x.limb[k] = a.limb[k];
                if (doubles) x.limb[k + 1] &= ~1u;
                add_multiple(t, x, multiplier, k);
                // Doubling pushes the lane's top bit out to weight W.
                reduce_limb(t, doubles ? multiplier & top_bit_mask : 0);
            }
        }
        return finish(t);
    }

  private:
    __device__ const uint4* identity_row() const { return modulus.rows + ROW_QUADS; }

    // A lane's share of the running sum: low + Σ even_j·B^j + Σ odd_j·B^(j+1), which is below 4·W between steps.
    //
    // The product with an even limb lands on an aligned pair of `even`, that with an odd limb on one of `odd`, so each
    // takes a single instruction. The last two words of `even` are zero between steps, and catch all the carries.
    struct Sum {
        uint32_t low, even[LIMBS + 2], odd[LIMBS];
    };

    // t += y·Σ x_j·B^j over j = first, first + 2, …
    static __device__ __forceinline__ void add_alternate(Sum& t, const Element& x, uint32_t y, int first,
                                                         bool carry_in) {
        if (first >= LIMBS) return;
#pragma unroll
        for (int j = 0; j < LIMBS; j++) {
            if (j < first || j % 2 != first % 2) continue;
            uint32_t* pair = j % 2 == 0 ? &t.even[j] : &t.odd[j - 1];
            carry::multiply_add(pair[0], pair[1], x.limb[j], y, j == first && !carry_in);
        }
        carry::add_last(t.even[LIMBS + first % 2]);
    }

    // t += y·Σ x_j·B^j over j ≥ first.
    static __device__ __forceinline__ void add_multiple(Sum& t, const Element& x, uint32_t y, int first) {
        add_alternate(t, x, y, first, false);
        add_alternate(t, x, y, first + 1, false);
    }

    // t ← (t + top·W + p·q)/B, with the q that makes the division exact.
    __device__ __forceinline__ void reduce_limb(Sum& t, uint32_t top) const {
        carry::add_first(t.even[0], t.low);
        const uint32_t q = Team::read(t.even[0] * modulus.inverse, 0);
        add_alternate(t, p, q, 1, true);
        add_alternate(t, p, q, 0, false);

        // Each lane's lowest limb moves to the lane below. The top lane gets that of lane 0, which is now zero.
        // Whole limbs join the last two words only here, since `add_alternate` counts on their being small.
        const uint32_t from_above = Team::read(t.even[0], Team::lane() + 1);
        uint64_t high = uint64_t{t.even[LIMBS + 1]} << 32 | t.even[LIMBS];
        high += uint64_t{from_above} + top;

        Sum shifted = {t.even[1]};
#pragma unroll
        for (int j = 0; j < LIMBS; j++) {
            shifted.even[j] = t.odd[j];
            shifted.odd[j] = t.even[j + 2];
        }
        shifted.odd[LIMBS - 2] = high;
        shifted.odd[LIMBS - 1] = high >> 32;
        t = shifted;
    }

    // t mod p, for t < 2·p.
    __device__ __forceinline__ Element finish(Sum& t) const {
        Element x;
        carry::add_first(t.even[0], t.low);
#pragma unroll
        for (int j = 1; j < LIMBS; j++) carry::add_next(t.even[j], t.odd[j - 1]);
        carry::add_last(t.odd[LIMBS - 1]);
#pragma unroll
        for (int j = 0; j < LIMBS; j++) x.limb[j] = t.even[j];

        // What a lane has beyond W belongs to the lane above. Lane 0 gets the top lane's, which is of weight R.
        const bool lowest = Team::lane() == 0;
        const uint32_t from_below = Team::read(t.odd[LIMBS - 1], Team::lane() - 1);
        bool reached_p = Team::ballot(lowest && from_below != 0);
        reached_p |= ripple(x, add_word(x, lowest ? 0 : from_below));

        // x + (R − p) reaches R exactly if x ≥ p. As p is odd, R − p is the complement of p with its lowest bit set.
        Element difference = x;
        uint32_t carried = 0;
        carry::add_first(difference.limb[0], ~p.limb[0] | lowest);
#pragma unroll
        for (int j = 1; j < LIMBS; j++) carry::add_next(difference.limb[j], ~p.limb[j]);
        carry::add_last(carried);
        reached_p |= ripple(difference, carried);
#pragma unroll
        for (int j = 0; j < LIMBS; j++) x.limb[j] = reached_p ? difference.limb[j] : x.limb[j];
        return x;
    }

    // x += word within this lane. Returns the carry.
    static __device__ __forceinline__ bool add_word(Element& x, uint32_t word) {
        uint32_t carried = 0;
        carry::add_first(x.limb[0], word);
#pragma unroll
        for (int j = 1; j < LIMBS; j++) carry::add_next(x.limb[j], 0);
        carry::add_last(carried);
        return carried;
    }

    // Hands each lane's carry to the lane above, and returns that of the top lane.
    //
    // A lane of all ones passes a carry on, just as a one bit does in an addition; no such lane has `carried`, because
    // the sum of two lanes is at most 2·W − 2. So one addition of ballots finds every lane that receives a carry.
    static __device__ __forceinline__ bool ripple(Element& x, bool carried) {
        uint32_t ones = ~0u;
#pragma unroll
        for (int j = 0; j < LIMBS; j++) ones &= x.limb[j];
        const uint32_t passing = Team::ballot(ones == ~0u);
        const uint32_t receiving = ((Team::ballot(carried) << 1) + passing) ^ passing;
        add_word(x, receiving >> Team::lane() & 1);
        return receiving >> LANES;
    }

    // Where this lane's limb j ends in an encoding. Zero or less if the encoding is too short to have it.
    __device__ __forceinline__ int end_of_limb(int j) const { return modulus.bytes - 4 * (Team::lane() * LIMBS + j); }

    static __device__ __forceinline__ uint4 quad(const Element& x, int j) {
        return {x.limb[j], x.limb[j + 1], x.limb[j + 2], x.limb[j + 3]};
    }

    static __device__ __forceinline__ void set_quad(Element& x, int j, uint4 quad) {
        x.limb[j] = quad.x, x.limb[j + 1] = quad.y, x.limb[j + 2] = quad.z, x.limb[j + 3] = quad.w;
    }

    // The 16 bytes in the opposite order.
    static __device__ __forceinline__ uint4 reversed(uint4 quad) {
        const auto swap = [](uint32_t word) { return __byte_perm(word, 0, 0x0123); };
        return {swap(quad.w), swap(quad.z), swap(quad.y), swap(quad.x)};
    }

    const Modulus modulus;
    const Element p;
};
