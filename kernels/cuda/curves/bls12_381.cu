// The curve of BLS12-381 that holds G1.
#include "kernels.cuh"
#include "weierstrass.cuh"

constexpr auto P =
    hex("1a0111ea397fe69a4b1ba7b6434bacd764774b84f38512bf6730d2a0f6b0f6241eabfffeb153ffffb9feffffffffaaab");
constexpr auto B = Number<12>{4};

template <Products PRODUCTS>
using Curve = Weierstrass<P, 0, B, PRODUCTS>;

CURVE_KERNELS(Curve, 2, 3)
ENCODING_KERNELS(zcash, Zcash<Curve<Products::CALLED>>, 3)
