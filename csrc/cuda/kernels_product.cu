#include "cuda/kernels.cuh"

namespace pgc {
PGC_PRODUCT_ALGEBRAS(PGC_DEFINE_KERNELS)
}  // namespace pgc
