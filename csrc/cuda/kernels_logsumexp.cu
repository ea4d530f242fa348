#include "cuda/kernels.cuh"

namespace pgc {
PGC_LOGSUMEXP_ALGEBRAS(PGC_DEFINE_KERNELS)
}  // namespace pgc
