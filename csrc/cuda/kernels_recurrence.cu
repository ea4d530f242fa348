#include "cuda/kernels.cuh"

namespace pgc {
PGC_RECURRENCE_ALGEBRAS(PGC_DEFINE_KERNELS)
}  // namespace pgc
