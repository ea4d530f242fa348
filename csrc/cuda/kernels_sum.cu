#include "cuda/kernels.cuh"

namespace pgc {
PGC_SUM_ALGEBRAS(PGC_DEFINE_KERNELS)
}  // namespace pgc
