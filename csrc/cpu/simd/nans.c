// Under ignore_nan, float sums read a copy of their input that has zeros for NaN, so that their own
// loops need not look.
#include "cpu/kernels.h"

static void clean_halves(void *to, const void *from, int64_t count, uint16_t infinity) {
  for (int64_t i = 0; i < count; i++) {
    const uint16_t bits = ((const uint16_t *)from)[i];
    ((uint16_t *)to)[i] = (bits & 0x7fff) > infinity ? 0 : bits;
  }
}

static void clean_f16(void *to, const void *from, int64_t count) {
  clean_halves(to, from, count, 0x7c00);
}

static void clean_bf16(void *to, const void *from, int64_t count) {
  clean_halves(to, from, count, 0x7f80);
}

static void clean_f32(void *to, const void *from, int64_t count) {
  const float *x = from;
  for (int64_t i = 0; i < count; i++) ((float *)to)[i] = isnan(x[i]) ? 0 : x[i];
}

static void clean_f64(void *to, const void *from, int64_t count) {
  const double *x = from;
  for (int64_t i = 0; i < count; i++) ((double *)to)[i] = isnan(x[i]) ? 0 : x[i];
}

static void clean_c64(void *to, const void *from, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    const pgc_complex64 z = ((const pgc_complex64 *)from)[i];
    const bool skipped = isunordered(z.re, z.im);
    ((pgc_complex64 *)to)[i] = (pgc_complex64){skipped ? 0 : z.re, skipped ? 0 : z.im};
  }
}

static void clean_c128(void *to, const void *from, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    const pgc_complex z = ((const pgc_complex *)from)[i];
    const bool skipped = isunordered(z.re, z.im);
    ((pgc_complex *)to)[i] = (pgc_complex){skipped ? 0 : z.re, skipped ? 0 : z.im};
  }
}

void PGC_ADD_KERNELS(nans, PGC_ISA)(void) {
  pgc_kernels_to_replace("sum", PGC_F16, PGC_THIS_ISA)->clean = clean_f16;
  pgc_kernels_to_replace("sum", PGC_BF16, PGC_THIS_ISA)->clean = clean_bf16;
  pgc_kernels_to_replace("sum", PGC_F32, PGC_THIS_ISA)->clean = clean_f32;
  pgc_kernels_to_replace("sum", PGC_F64, PGC_THIS_ISA)->clean = clean_f64;
  pgc_kernels_to_replace("sum", PGC_C64, PGC_THIS_ISA)->clean = clean_c64;
  pgc_kernels_to_replace("sum", PGC_C128, PGC_THIS_ISA)->clean = clean_c128;
}
