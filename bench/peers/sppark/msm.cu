// Times sppark's own sum of BLS12-381 G1 points, as the yardstick for ours. `make sppark-peer` builds it.
//
// Each argument is the log2 of a number of points. The output is one JSON object, with the best of a few runs for each
// size: `seconds` with the points already on the device, as ours are, and `seconds_with_points` with copying them too.
// The scalars are random, and always come from the host. Every sum is checked.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ec/jacobian_t.hpp>
#include <ec/xyzz_t.hpp>
#include <ff/bls12-381.hpp>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

// sppark instantiates its kernels for these names.
using point_t = jacobian_t<bls12_381::fp_t>;
using bucket_t = xyzz_t<bls12_381::fp_t>;
using affine_t = bucket_t::affine_t;
using scalar_t = bls12_381::fr_t;

#include <msm/pippenger.cuh>

// The fields have other members on the device, so its pass must not see the host's code.
#ifndef __CUDA_ARCH__

constexpr int TIMED_RUNS = 5;
constexpr size_t DISTINCT_POINTS = 1 << 16;

// Four limbs, lowest first, as they are: not in Montgomery form. Below 2^254, and so below the group's order.
scalar_t random_scalar(std::mt19937_64& random) {
    const vec256 limbs = {random(), random(), random(), random() >> 2};
    return scalar_t(bls12_381::fr_mont(limbs));
}

point_t generator_times(const scalar_t& scalar) {
    const bls12_381::fp_mont x(
        "17f1d3a73197d7942695638c4fa9ac0fc3688c4f9774b905a14e3a3f171bac586c55e83ff97a1aeffb3af00adb22c6bb");
    const bls12_381::fp_mont y(
        "08b3f481e3aaa0f1a09e30ed741d8ae4fcf5e095d5d00af600db18cb2c04b3edd03cc744a2888ae40caa232946c5e7e1");
    vec256 limbs;
    scalar.store(limbs);
    point_t product;
    product.inf();
    for (int bit = 255; bit >= 0; bit--) {
        product.dbl();
        if (limbs[bit / 64] >> bit % 64 & 1) product.add(affine_t(x, y));
    }
    return product;
}

struct Problem {
    std::vector<affine_t> points;
    std::vector<scalar_t> scalars;
    point_t sum;

    // The points repeat, since making them takes longer than summing them. Their logarithms give the sum.
    explicit Problem(size_t count) {
        std::mt19937_64 random(count);
        const scalar_t first = random_scalar(random), step = random_scalar(random);
        const point_t stride = generator_times(step);
        point_t point = generator_times(first);
        scalar_t logarithm, total;
        total.zero();
        for (size_t i = 0; i < count; i++) {
            points.push_back(i < DISTINCT_POINTS ? affine_t(point) : points[i - DISTINCT_POINTS]);
            if (i < DISTINCT_POINTS) point.add(stride);
            logarithm = i % DISTINCT_POINTS == 0 ? first : scalar_t(logarithm + step);
            scalars.push_back(random_scalar(random));
            total += logarithm * scalars.back();
        }
        // Each of those Montgomery products lost a factor of R.
        sum = generator_times(total.to());
    }
};

// The first run, which loads the kernels and wakes the GPU, does not count.
template <class Run>
double best_seconds(const Problem& problem, Run run) {
    std::vector<double> times;
    for (int i = 0; i <= TIMED_RUNS; i++) {
        point_t sum;
        const auto start = std::chrono::steady_clock::now();
        const RustError error = run(sum);
        times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
        if (error.code != 0) throw std::runtime_error(error.message ? error.message : "the sum failed");
        if (sum != problem.sum) throw std::runtime_error("the sum is wrong");
    }
    return *std::min_element(times.begin() + 1, times.end());
}

std::string measure(size_t count) {
    const Problem problem(count);
    msm_t<bucket_t, point_t, affine_t, scalar_t> msm(problem.points.data(), count);
    const affine_t* const resident = nullptr;
    const auto time = [&](const affine_t* points) {
        const auto run = [&](point_t& sum) { return msm.invoke(sum, points, count, problem.scalars.data(), false); };
        return std::to_string(best_seconds(problem, run));
    };
    const std::string seconds = time(resident), with_points = time(problem.points.data());
    return "{\"points\": " + std::to_string(count) + ", \"seconds\": " + seconds +
           ", \"seconds_with_points\": " + with_points + "}";
}

int main(int argc, char** argv) try {
    std::vector<size_t> counts;
    for (int i = 1; i < argc; i++) {
        char* end;
        const long bits = std::strtol(argv[i], &end, 10);
        if (*end == 0 && 10 <= bits && bits <= 26) counts.push_back(size_t{1} << bits);
    }
    if (counts.empty() || counts.size() != size_t(argc - 1)) {
        std::fprintf(stderr, "usage: %s LOG2_POINTS..., each from 10 to 26\n", argv[0]);
        return 2;
    }
    if (ngpus() == 0) throw std::runtime_error("there is no usable GPU");
    std::string sums;
    for (const size_t count : counts) sums += (sums.empty() ? "" : ", ") + measure(count);
    std::printf("{\"peer\": \"sppark\", \"gpu\": \"%s\", \"sums\": [%s]}\n", select_gpu(0).props().name, sums.c_str());
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 1;
}

#endif
