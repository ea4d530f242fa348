#include "cuda/kernels.cuh"

namespace pgc {

GeneralKernels any_integer_kernels(int size) {
  if (size == 1) return general_kernels<PGC_ANY_INTEGER(u8)>();
  if (size == 2) return general_kernels<PGC_ANY_INTEGER(u16)>();
  if (size == 4) return general_kernels<PGC_ANY_INTEGER(u32)>();
  return general_kernels<PGC_ANY_INTEGER(u64)>();
}

}  // namespace pgc
