#include "cuda/kernels.cuh"

namespace pgc {
PGC_BITWISE_ALGEBRAS(PGC_DEFINE_KERNELS)
}  // namespace pgc
