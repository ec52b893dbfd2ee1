// Points of y² = x³ + A·x + B, where A is 0 or −3 and no point has order 2, and their encodings.
//
// The names of formulas are those of the Explicit-Formulas Database. Only `add` branches on a point.
#pragma once

#include <cstdint>
#include <ec/xyzz_t.hpp>

#include "prime.cuh"

template <auto P, int A, auto B, Products PRODUCTS>
struct Weierstrass {
    static_assert(A == 0 || A == -3);
    using Field = Prime<P, PRODUCTS>;
    using F = typename Field::Element;

    // (x/zz, y/zzz) with zz³ = zzz², laid out as sppark's `xyzz_t`. The identity has zz = zzz = 0.
    struct Point {
        F x, y, zzz, zz;
    };

    // The identity is (0, 0), which is not on the curve.
    struct Affine {
        F x, y;
    };

    static __device__ __forceinline__ Affine affine_identity() { return {Field::zero(), Field::zero()}; }

    static __device__ __forceinline__ Point lift(const Affine& a) {
        const F z = czero(Field::one(), a.y.is_zero());
        return {a.x, a.y, z, z};
    }

    static __device__ __forceinline__ Point identity() { return lift(affine_identity()); }

    template <class Either>
    static __device__ __forceinline__ void negate_if(Either& a, bool negative) {
        a.y.cneg(negative);
    }

    // dbl-2008-s-1: 6M + 3S, and 7M + 2S where A = −3. The identity stays the identity.
    static __device__ __forceinline__ Point twice(const Point& a) {
        const F u = a.y + a.y, v = sqr(u), w = u * v, zzz = w * a.zzz, s = a.x * v;
        const F third = A == 0 ? sqr(a.x) : (a.x - a.zz) * (a.x + a.zz), zz = v * a.zz;
        const F m = third + third + third, x = sqr(m) - s - s;
        return {x, cross(m, s - x, w, a.y), zzz, zz};
    }

    // madd-2008-s: 8M + 2S, for any two points. It differs from sppark's in `cross`.
    static __device__ __forceinline__ void add(Point& a, const Affine& b) {
        if (b.y.is_zero()) return;
        if (a.zz.is_zero()) {
            a = lift(b);
            return;
        }
        const F p = b.x * a.zz - a.x, r = b.y * a.zzz - a.y;
        if (p.is_zero(r)) {
            a = twice(a);
            return;
        }
        // For opposite points p is zero, and so the sum is the identity. In this order BLS12-381 fits 168 registers.
        const F pp = sqr(p);
        a.zz *= pp;
        const F ppp = p * pp, q = a.x * pp;
        a.x = sqr(r) - ppp - q - q;
        a.y = cross(r, q - a.x, a.y, ppp);
        a.zzz *= ppp;
    }

    // add-2008-s: 12M + 2S, for any two points.
    static __device__ __forceinline__ void add(Point& a, const Point& b) {
        using Xyzz = xyzz_t<F, F, A == 0 ? nullptr : &STORED_ELEMENT<Field, MINUS_THREE>>;
        Xyzz sum = __builtin_bit_cast(Xyzz, a);
        sum.add(__builtin_bit_cast(Xyzz, b));
        a = __builtin_bit_cast(Point, sum);
    }

    // The same without a branch, at 13M + 2S. Once both points have one denominator, the tangent's rise and run stand
    // in for the chord's if the points are equal. Opposite points have a run of zero, which gives the identity.
    static __device__ __forceinline__ void add_secret(Point& a, const Point& b) {
        const bool empty = a.zz.is_zero(), idle = b.zz.is_zero();
        const F u = a.x * b.zz, dx = b.x * a.zz - u, s = a.y * b.zzz, dy = b.y * a.zzz - s;
        const F zz = a.zz * b.zz, zzz = a.zzz * b.zzz;
        a = {F::csel(b.x, a.x, empty), F::csel(b.y, a.y, empty), F::csel(b.zzz, a.zzz, empty),
             F::csel(b.zz, a.zz, empty)};
        const bool equal = dx.is_zero(dy), settled = empty | idle;
        const F third = A == 0 ? sqr(u) : (u - zz) * (u + zz);
        const F p = F::csel(s + s, dx, equal), r = F::csel(third + third + third, dy, equal);
        const F pp = sqr(p), ppp = p * pp, q = u * pp;
        a.zz = F::csel(a.zz, zz * pp, settled);
        a.zzz = F::csel(a.zzz, zzz * ppp, settled);
        const F x = sqr(r) - F(czero(ppp, equal)) - q - q;
        a.x = F::csel(a.x, x, settled);
        a.y = F::csel(a.y, cross(r, q - x, s, ppp), settled);
    }

    static __device__ __forceinline__ F right_side(const F& x) {
        return sqr(x) * x - (A == 0 ? Field::zero() : x + x + x) + Field::template constant<B>();
    }

    // The point with this plain x and either y, if there is one.
    static __device__ __forceinline__ bool solve(Affine& a, F x) {
        const bool canonical = Field::admit(x);
        const F square = right_side(x);
        a = {x, square * Field::root_power(square)};
        return canonical & Field::equal(sqr(a.y), square);
    }

    static __device__ __forceinline__ void clear_if(Affine& a, bool is_identity) {
        a = {czero(a.x, is_identity), czero(a.y, is_identity)};
    }

    // A point whose zz is 1 or 0 needs no inverse. The identity becomes (0, 0).
    static __device__ __forceinline__ Affine normalise(const Point& a, bool lifted) {
        if (lifted) return {a.x, a.y};
        const F inverse_zzz = Field::inverse(a.zzz);
        return {a.x * sqr(a.zz * inverse_zzz), a.y * inverse_zzz};
    }

  private:
    static constexpr auto MINUS_THREE = P - typename Field::Integer{3};

    // a·b − c·d. Where P leaves two bits free, the products share one reduction.
    static __device__ __forceinline__ F cross(const F& a, const F& b, const F& c, const F& d) {
        return Field::BITS % 32 == 0 ? a * b - c * d : F::dot_product(a, b, -c, d);
    }
};

// SEC 1 section 2.3.3, compressed. The identity is all bytes 0xff.
template <class Points>
struct Sec1 {
    using Curve = Points;
    using Field = typename Curve::Field;
    static constexpr int BYTES = 1 + Field::BYTES;

    static __device__ __forceinline__ bool decode(typename Curve::Affine& a, const uint8_t* bytes) {
        const auto x = Field::template from_bytes<ByteOrder::BIG>(bytes + 1);
        const bool is_identity = (bytes[0] == 0xff) & Field::equal(x, Field::all_ones());
        const bool on_curve = Curve::solve(a, x);
        a.y.cneg(Field::is_odd(a.y) != (bytes[0] == 3));
        Curve::clear_if(a, is_identity);
        return is_identity | (on_curve & (bytes[0] >> 1 == 1));
    }

    static __device__ __forceinline__ void encode(uint8_t* bytes, const typename Curve::Point& point, bool lifted) {
        const auto [x, y] = Curve::normalise(point, lifted);
        bytes[0] = 2 | Field::is_odd(y) | -uint32_t{y.is_zero()};
        Field::template to_bytes<ByteOrder::BIG>(bytes + 1, Field::plain_or_ones(x, y.is_zero()));
    }
};

// x, then y. The identity is all bytes 0xff.
template <class Points>
struct Xy {
    using Curve = Points;
    using Field = typename Curve::Field;
    static constexpr int BYTES = 2 * Field::BYTES;

    static __device__ __forceinline__ bool decode(typename Curve::Affine& a, const uint8_t* bytes) {
        a.x = Field::template from_bytes<ByteOrder::BIG>(bytes);
        a.y = Field::template from_bytes<ByteOrder::BIG>(bytes + Field::BYTES);
        const bool is_identity = Field::equal(a.x, Field::all_ones()) & Field::equal(a.y, Field::all_ones());
        // Both become zero if they were all ones, and (0, 0) is the identity.
        const bool canonical = Field::admit(a.x) & Field::admit(a.y);
        return is_identity | (canonical & Field::equal(sqr(a.y), Curve::right_side(a.x)));
    }

    static __device__ __forceinline__ void encode(uint8_t* bytes, const typename Curve::Point& point, bool lifted) {
        const auto [x, y] = Curve::normalise(point, lifted);
        Field::template to_bytes<ByteOrder::BIG>(bytes, Field::plain_or_ones(x, y.is_zero()));
        Field::template to_bytes<ByteOrder::BIG>(bytes + Field::BYTES, Field::plain_or_ones(y, y.is_zero()));
    }
};

// Zcash's compressed form: x with three flags above it.
template <class Points>
struct Zcash {
    using Curve = Points;
    using Field = typename Curve::Field;
    static constexpr int BYTES = Field::BYTES;

    static __device__ __forceinline__ bool decode(typename Curve::Affine& a, const uint8_t* bytes) {
        auto x = Field::template from_bytes<ByteOrder::BIG>(bytes);
        const uint32_t flags = x[TOP] & (COMPRESSED | INFINITE | LARGER);
        x[TOP] ^= flags;
        const bool is_identity = (flags == (COMPRESSED | INFINITE)) & x.is_zero();
        const bool on_curve = Curve::solve(a, x);
        a.y.cneg(is_larger(a.y) != bool(flags & LARGER));
        Curve::clear_if(a, is_identity);
        return is_identity | (on_curve & ((flags & ~LARGER) == COMPRESSED));
    }

    static __device__ __forceinline__ void encode(uint8_t* bytes, const typename Curve::Point& point, bool lifted) {
        const auto a = Curve::normalise(point, lifted);
        auto x = Field::plain(a.x);
        x[TOP] |= COMPRESSED | (a.y.is_zero() ? INFINITE : 0) | (is_larger(a.y) ? LARGER : 0);
        Field::template to_bytes<ByteOrder::BIG>(bytes, x);
    }

  private:
    static constexpr int TOP = Field::LIMBS - 1;
    static constexpr uint32_t COMPRESSED = 1u << 31, INFINITE = 1u << 30, LARGER = 1u << 29;

    // Whether y > −y as integers.
    static __device__ __forceinline__ bool is_larger(const typename Field::Element& y) {
        const auto plain = Field::plain(y);
        return Field::less(-plain, plain);
    }
};
