// A curve as a group whose elements are the rows of columns. One lane holds a point.
#pragma once

#include <cstdint>

#include "../step.cuh"
#include "../team.cuh"

// `Curve` is a `Weierstrass` or an `Edwards`. A decoded column holds its `Affine` rows, and any other its `Point` rows.
template <class Curve>
class CurveGroup {
  public:
    // Bit i is set if source i is affine.
    using Parameters = uint32_t;
    using Team = ::Team<1>;
    using Element = typename Curve::Point;
    using Affine = typename Curve::Affine;
    static constexpr uint32_t ROW_QUADS = sizeof(Element) / 16, AFFINE_QUADS = sizeof(Affine) / 16;

    __device__ explicit CurveGroup(uint32_t affine_sources) : affine_sources(affine_sources) {}

    template <class Row = Element>
    static __device__ __forceinline__ Row read(const uint4* row) {
        Quads<Row> quads;
#pragma unroll
        for (int j = 0; j < sizeof(Row) / 16; j++) quads.quad[j] = row[j];
        return __builtin_bit_cast(Row, quads);
    }

    template <class Row>
    static __device__ __forceinline__ void write(uint4* row, const Row& value) {
        const auto quads = __builtin_bit_cast(Quads<Row>, value);
#pragma unroll
        for (int j = 0; j < sizeof(Row) / 16; j++) row[j] = quads.quad[j];
    }

    static __device__ __forceinline__ Element identity() { return Curve::identity(); }

    static __device__ __forceinline__ Element square(const Element& y) { return Curve::twice(y); }

    static __device__ __forceinline__ Element multiply(Element y, const Element& x) {
        Curve::add(y, x);
        return y;
    }

    // The same in constant time, which `square` and `fetch` take in any case.
    static __device__ __forceinline__ Element multiply_secret(Element y, const Element& x) {
        Curve::add_secret(y, x);
        return y;
    }

    // The step is present.
    __device__ __forceinline__ Element fetch(const Sources& sources, Step step) const {
        return is_affine(step) ? Curve::lift(fetch_as<Affine>(sources, step)) : fetch_as<Element>(sources, step);
    }

    // Lanes that are in step take the mixed addition only if all of them can, or else they would wait for both.
    __device__ __forceinline__ void multiply_by(Element& y, const Sources& sources, Step step) const {
        if (!step.present()) return;
        if (__all_sync(__activemask(), is_affine(step))) {
            Curve::add(y, fetch_as<Affine>(sources, step));
        } else {
            Curve::add(y, fetch(sources, step));
        }
    }

  protected:
    template <class Row>
    static __device__ __forceinline__ Row fetch_as(const Sources& sources, Step step) {
        Row x = read<Row>(sources[step.source()] + uint64_t{step.row()} * (sizeof(Row) / 16));
        Curve::negate_if(x, step.is_inverse());
        return x;
    }

  private:
    template <class Row>
    struct Quads {
        uint4 quad[sizeof(Row) / 16];
    };

    __device__ __forceinline__ bool is_affine(Step step) const { return affine_sources >> step.source() & 1; }

    const uint32_t affine_sources;
};

// The same where every step is present and affine, which leaves out the code and the registers of the full addition.
template <class Curve>
struct AffineSourceGroup : CurveGroup<Curve> {
    using CurveGroup<Curve>::CurveGroup;

    __device__ __forceinline__ void multiply_by(typename Curve::Point& y, const Sources& sources, Step step) const {
        Curve::add(y, this->template fetch_as<typename Curve::Affine>(sources, step));
    }
};
