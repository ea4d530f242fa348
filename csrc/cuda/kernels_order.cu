#include "cuda/kernels.cuh"

namespace pgc {
PGC_ORDER_ALGEBRAS(PGC_DEFINE_KERNELS)
}  // namespace pgc
