// NIST P-384.
#include "kernels.cuh"
#include "weierstrass.cuh"

constexpr auto P =
    hex("fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffeffffffff0000000000000000ffffffff");
constexpr auto B =
    hex("b3312fa7e23ee7e4988e056be3f82d19181d9c6efe8141120314088f5013875ac656398d8a2ed19d2a85c8edd3ec2aef");

template <Products PRODUCTS>
using Curve = Weierstrass<P, -3, B, PRODUCTS>;

CURVE_KERNELS(Curve, 2, 2)
ENCODING_KERNELS(sec1, Sec1<Curve<Products::CALLED>>, 2)
ENCODING_KERNELS(xy, Xy<Curve<Products::CALLED>>, 2)
