// The field of a curve: sppark's Montgomery arithmetic, with bytes, signs, roots and inverses.
#pragma once

#include <cstdint>
#include <ff/mont_t.cuh>
#include <type_traits>
#include <utility>

#include "called.cuh"
#include "number.cuh"
#include "windows.cuh"

enum class ByteOrder { BIG, LITTLE };

// How the products are compiled. The numbers are the same.
enum class Products { CALLED, INLINED };

// sppark takes its constants by address.
template <auto VALUE>
__device__ __constant__ const auto STORED = VALUE;

// The compiler must not know Montgomery's factor. Where that is 1, as for P-256 and P-384, a quotient digit would share
// a register with the limb that it comes from, and sppark's assembly overwrites that limb between a product's halves.
template <uint32_t VALUE>
__device__ __constant__ uint32_t HIDDEN = VALUE;

template <auto EXPONENT, int SHIFT>
__device__ __constant__ const auto SLIDES = slides(EXPONENT, SHIFT);

// The integers modulo P, where P is 3 modulo 4 or 5 modulo 8.
template <auto P, Products PRODUCTS>
struct Prime {
    using Integer = std::remove_const_t<decltype(P)>;
    static constexpr int BITS = P.bits(), LIMBS = sizeof(P) / 4, BYTES = sizeof(P);
    static constexpr Integer R = Integer{1}.times_r(P);

    using Inlined =
        mont_t<BITS, STORED<P>.limb, HIDDEN<P.negated_inverse()>, STORED<R.times_r(P)>.limb, STORED<R>.limb>;

    // x·R mod P, fully reduced. Where a comment says *plain*, it is x itself.
    using Element = std::conditional_t<PRODUCTS == Products::INLINED, Inlined, Called<Inlined>>;

    template <Integer VALUE>
    static constexpr Element CONSTANT = []<int... J>(std::integer_sequence<int, J...>) {
        static_assert(VALUE < P);
        constexpr Integer scaled = VALUE.times_r(P);
        return Element(scaled.limb[J]...);
    }(std::make_integer_sequence<int, LIMBS>());

    template <Integer VALUE>
    static __device__ __forceinline__ Element constant() {
        constexpr Element value = CONSTANT<VALUE>;
        return value;
    }

    static __device__ __forceinline__ Element zero() { return constant<Integer{0}>(); }
    static __device__ __forceinline__ Element one() { return constant<Integer{1}>(); }

    // A plain number that is no element.
    static __device__ __forceinline__ Element all_ones() {
        Element x;
#pragma unroll
        for (int j = 0; j < LIMBS; j++) x[j] = ~0u;
        return x;
    }

    static __device__ __forceinline__ bool equal(const Element& a, const Element& b) {
        uint32_t differences = 0;
#pragma unroll
        for (int j = 0; j < LIMBS; j++) differences |= a[j] ^ b[j];
        return differences == 0;
    }

    // Of plain numbers.
    static __device__ __forceinline__ bool less(const Element& a, const Element& b) {
        bool below = false;
#pragma unroll
        for (int j = 0; j < LIMBS; j++) below = a[j] == b[j] ? below : a[j] < b[j];
        return below;
    }

    // A plain number, which may be P or more.
    template <ByteOrder ORDER>
    static __device__ __forceinline__ Element from_bytes(const uint8_t* bytes) {
        Element x = zero();
#pragma unroll
        for (int i = 0; i < BYTES; i++) x[i / 4] |= uint32_t{bytes[place<ORDER>(i)]} << i % 4 * 8;
        return x;
    }

    template <ByteOrder ORDER>
    static __device__ __forceinline__ void to_bytes(uint8_t* bytes, const Element& plain) {
#pragma unroll
        for (int i = 0; i < BYTES; i++) bytes[place<ORDER>(i)] = plain[i / 4] >> i % 4 * 8;
    }

    // Scales a plain number, and says whether it was below P. Any other becomes zero.
    static __device__ __forceinline__ bool admit(Element& x) {
        const bool canonical = less(x, Element(STORED<P>.limb));
        x = Element(czero(x, !canonical)) * constant<R>();
        return canonical;
    }

    static __device__ __forceinline__ Element plain(const Element& x) {
        Element plain_one = zero();
        plain_one[0] = 1;
        return x * plain_one;
    }

    static __device__ __forceinline__ Element plain_or_ones(const Element& x, bool ones) {
        return Element::csel(all_ones(), plain(x), ones);
    }

    static __device__ __forceinline__ bool is_odd(const Element& x) { return plain(x)[0] & 1; }

    // x^((P − 3)/4) or x^((P − 5)/8), from which both roots and inverses follow.
    static __device__ __forceinline__ Element root_power(const Element& x) {
        const auto& way = SLIDES<P, ROOT_SHIFT>;
        const Element x2 = sqr(x), x3 = x2 * x, x5 = x2 * x3, x7 = x2 * x5;
        Element run = x7;
        if (way.slide[0].window == RUN_WINDOW) {
#pragma unroll 1
            for (int ones = 3; ones < RUN; ones *= 2) run = run * squares(run, ones);
        }
        const auto power = [&](uint32_t window) -> Element {
            const Element low = Element::csel(x, x3, window == 1), high = Element::csel(x5, x7, window == 5);
            return Element::csel(run, Element::csel(low, high, window < 5), window == RUN_WINDOW);
        };

        Element y = power(way.slide[0].window);
#pragma unroll 1
        for (int i = 1; i < way.count; i++) {
            y = squares(y, way.slide[i].squarings);
            y = y * power(way.slide[i].window);
        }
        return squares(y, way.last_squarings);
    }

    // x^(P − 2), which is zero for zero.
    static __device__ __forceinline__ Element inverse(const Element& x) {
        return squares(root_power(x), ROOT_SHIFT) * (ROOT_SHIFT == 2 ? x : sqr(x) * x);
    }

  private:
    static_assert(P.limb[0] % 4 == 3 || P.limb[0] % 8 == 5);
    static constexpr int ROOT_SHIFT = P.limb[0] % 4 == 3 ? 2 : 3;

    template <ByteOrder ORDER>
    static __device__ constexpr int place(int significance) {
        return ORDER == ByteOrder::BIG ? BYTES - 1 - significance : significance;
    }

    static __device__ __forceinline__ Element squares(Element x, int count) {
#pragma unroll 1
        for (int i = 0; i < count; i++) x = sqr(x);
        return x;
    }
};

template <class Field, auto VALUE>
__device__ __constant__ const typename Field::Element STORED_ELEMENT = Field::template CONSTANT<VALUE>;
