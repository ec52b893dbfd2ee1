// Points of −x² + y² = 1 + D·x²·y² modulo 2^255 − 19, and their encodings. Nothing here branches on a point.
//
// D is not a square, so the formulas have no exceptions. Their names are those of the Explicit-Formulas Database.
#pragma once

#include <cstdint>

#include "prime.cuh"

template <Products PRODUCTS>
struct Edwards {
    static constexpr auto P = hex("7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffed");
    static constexpr auto D = hex("52036cee2b6ffe738cc740797779e89800700a4d4141d8ab75eb4dca135978a3");
    static constexpr auto TWO_D = D - (P - D);
    static constexpr auto SQRT_M1 = hex("2b8324804fc1df0b2b4d00993dfbd7a72f431806ad2fe478c4ee1b274a0ea0b0");
    using Field = Prime<P, PRODUCTS>;
    using F = typename Field::Element;

    // (x/z, y/z), with t = x·y/z.
    struct Point {
        F x, y, z, t;
    };

    // y + x, y − x and 2·D·x·y.
    struct Affine {
        F sum, difference, product;
    };

    static __device__ __forceinline__ Affine affine(const F& x, const F& y) {
        return {y + x, y - x, x * y * Field::template constant<TWO_D>()};
    }

    static __device__ __forceinline__ Affine affine_identity() { return {Field::one(), Field::one(), Field::zero()}; }

    static __device__ __forceinline__ Point identity() {
        return {Field::zero(), Field::one(), Field::one(), Field::zero()};
    }

    // The result has z = 1.
    static __device__ __forceinline__ Point lift(const Affine& a) {
        const F x = (a.sum - a.difference) >> 1, y = a.sum - x;
        return {x, y, Field::one(), x * y};
    }

    static __device__ __forceinline__ void negate_if(Point& a, bool negative) {
        a.x.cneg(negative);
        a.t.cneg(negative);
    }

    static __device__ __forceinline__ void negate_if(Affine& a, bool negative) {
        a = {F::csel(a.difference, a.sum, negative), F::csel(a.sum, a.difference, negative),
             F::cneg(a.product, negative)};
    }

    // dbl-2008-hwcd with every coordinate negated: 4M + 4S.
    static __device__ __forceinline__ Point twice(const Point& a) {
        const F xx = sqr(a.x), yy = sqr(a.y), zz = sqr(a.z), h = xx + yy, g = xx - yy;
        return complete(h - sqr(a.x + a.y), zz + zz + g, g, h);
    }

    // madd-2008-hwcd-3: 7M.
    static __device__ __forceinline__ void add(Point& a, const Affine& b) { add(a, b, a.z); }

    // add-2008-hwcd-3: 9M.
    static __device__ __forceinline__ void add(Point& a, const Point& b) {
        add(a, {b.y + b.x, b.y - b.x, b.t * Field::template constant<TWO_D>()}, a.z * b.z);
    }

    static __device__ __forceinline__ void add_secret(Point& a, const Point& b) { add(a, b); }

    // Whether u/v has a root, and if so one of them. For v = 0 it is zero, and counts as a root only if u = 0.
    static __device__ __forceinline__ bool root_of_ratio(F& root, const F& u, const F& v) {
        const F v3 = sqr(v) * v;
        root = u * v3 * Field::root_power(u * sqr(v3) * v);
        const F check = v * sqr(root);
        const bool flipped = Field::equal(check, -u);
        root = F::csel(root * Field::template constant<SQRT_M1>(), root, flipped);
        return flipped | Field::equal(check, u);
    }

  private:
    static __device__ __forceinline__ void add(Point& a, const Affine& b, const F& zz) {
        const F minus = (a.y - a.x) * b.difference, plus = (a.y + a.x) * b.sum, c = a.t * b.product, d = zz + zz;
        a = complete(plus - minus, d - c, d + c, plus + minus);
    }

    // The point (e/g, h/f).
    static __device__ __forceinline__ Point complete(const F& e, const F& f, const F& g, const F& h) {
        return {e * f, g * h, f * g, e * h};
    }
};

// RFC 8032 sections 5.1.2 and 5.1.3: y, with the parity of x above it.
struct Ed25519 {
    using Curve = Edwards<Products::CALLED>;
    using Field = Curve::Field;
    using F = Curve::F;
    static constexpr int BYTES = 32;

    static __device__ __forceinline__ bool decode(Curve::Affine& a, const uint8_t* bytes) {
        F x, y = Field::from_bytes<ByteOrder::LITTLE>(bytes);
        const bool odd = y[7] >> 31;
        y[7] &= ~0u >> 1;
        const bool canonical = Field::admit(y);
        const F yy = sqr(y), u = yy - Field::one(), v = yy * Field::constant<Curve::D>() + Field::one();
        const bool on_curve = Curve::root_of_ratio(x, u, v);
        a = Curve::affine(x.cneg(Field::is_odd(x) != odd), y);
        return canonical & on_curve & !(odd & x.is_zero());
    }

    static __device__ __forceinline__ void encode(uint8_t* bytes, const Curve::Point& a, bool lifted) {
        const F scale = lifted ? Field::one() : Field::inverse(a.z);
        F y = Field::plain(a.y * scale);
        y[7] |= uint32_t{Field::is_odd(a.x * scale)} << 31;
        Field::to_bytes<ByteOrder::LITTLE>(bytes, y);
    }
};

// RFC 9496 sections 4.3.1 and 4.3.2, with their names. The sign of each inverse root cancels.
struct Ristretto255 {
    using Curve = Edwards<Products::CALLED>;
    using Field = Curve::Field;
    using F = Curve::F;
    static constexpr int BYTES = 32;
    static constexpr auto INVSQRT_A_MINUS_D = hex("786c8905cfaffca216c27b91fe01d8409d2f16175a4172be99c8fdaa805d40ea");

    static __device__ __forceinline__ bool decode(Curve::Affine& a, const uint8_t* bytes) {
        F invsqrt, s = Field::from_bytes<ByteOrder::LITTLE>(bytes);
        const bool negative = s[0] & 1, canonical = Field::admit(s);
        const F ss = sqr(s), u1 = Field::one() - ss, u2 = Field::one() + ss, u2_sqr = sqr(u2);
        const F v = -(Field::constant<Curve::D>() * sqr(u1)) - u2_sqr;
        const bool was_square = Curve::root_of_ratio(invsqrt, Field::one(), v * u2_sqr);
        const F den_x = invsqrt * u2, den_y = invsqrt * den_x * v;
        const F x = absolute((s + s) * den_x), y = u1 * den_y;
        a = Curve::affine(x, y);
        return canonical & !negative & was_square & !Field::is_odd(x * y) & !y.is_zero();
    }

    static __device__ __forceinline__ void encode(uint8_t* bytes, const Curve::Point& a, bool) {
        const F u1 = (a.z + a.y) * (a.z - a.y), u2 = a.x * a.y, i = Field::constant<Curve::SQRT_M1>();
        F invsqrt;
        Curve::root_of_ratio(invsqrt, Field::one(), u1 * sqr(u2));
        const F den1 = invsqrt * u1, den2 = invsqrt * u2, z_inv = den1 * den2 * a.t;
        const bool rotate = Field::is_odd(a.t * z_inv);
        const F x = F::csel(a.y * i, a.x, rotate), y = F::csel(a.x * i, a.y, rotate);
        const F den_inv = F::csel(den1 * Field::constant<INVSQRT_A_MINUS_D>(), den2, rotate);
        const F s = absolute(den_inv * (a.z - F::cneg(y, Field::is_odd(x * z_inv))));
        Field::to_bytes<ByteOrder::LITTLE>(bytes, Field::plain(s));
    }

  private:
    static __device__ __forceinline__ F absolute(const F& x) { return F::cneg(x, Field::is_odd(x)); }
};
