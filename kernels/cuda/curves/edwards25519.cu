// The curve of Ed25519 and ristretto255.
#include "edwards.cuh"
#include "kernels.cuh"

CURVE_KERNELS(Edwards, 4, 4)
ENCODING_KERNELS(rfc8032, Ed25519, 3)
ENCODING_KERNELS(rfc9496, Ristretto255, 3)
