// NIST P-256.
#include "kernels.cuh"
#include "weierstrass.cuh"

constexpr auto P = hex("ffffffff00000001000000000000000000000000ffffffffffffffffffffffff");
constexpr auto B = hex("5ac635d8aa3a93e7b3ebbd55769886bc651d06b0cc53b0f63bce3c3e27d2604b");

template <Products PRODUCTS>
using Curve = Weierstrass<P, -3, B, PRODUCTS>;

CURVE_KERNELS(Curve, 3, 3)
ENCODING_KERNELS(sec1, Sec1<Curve<Products::CALLED>>, 4)
ENCODING_KERNELS(xy, Xy<Curve<Products::CALLED>>, 4)
