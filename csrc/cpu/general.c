// Kernels for every algebra in the table, compiled once. A new operator needs nothing here.
#include "cpu/loops.h"

#define DEFINE_ELEMENT_LOOPS(A, M, E)                                                            \
  PGC_LOOP void A##_start(void *acc, const char *initial, int64_t count, const pgc_plan *plan) { \
    const pgc_type type = plan->start_type;                                                      \
    for (int64_t i = 0; i < count; i++) {                                                        \
      const pgc_bits bits = pgc_load_bits(initial + pgc_opaque(i) * pgc_size_of(type), type);    \
      ((A##_acc *)acc)[i] = pgc_##M##_lift(pgc_##E##_start(bits, plan->mode));                   \
    }                                                                                            \
  }                                                                                              \
  PGC_LOOP void A##_clean(void *to, const void *from, int64_t count, pgc_mode mode) {            \
    PGC_INDEPENDENT for (int64_t i = 0; i < count; i++)((A##_out *)to)[i] =                      \
        pgc_##E##_clean(((const A##_out *)from)[i], mode);                                       \
  }

#define DEFINE_LOOPS(A)             \
  PGC_DEFINE_ROW_OF_ACCUMULATORS(A) \
  PGC_DEFINE_ROW_STEPS(A)           \
  PGC_DEFINE_PAIRWISE_FOLD(A)       \
  PGC_DEFINE_ROW_FOLDS(A)           \
  PGC_DEFINE_SERIAL_SCAN(A)         \
  PGC_DEFINE_SEGMENT_SCAN(A)        \
  PGC_DEFINE_COLUMN_LOOPS(A)        \
  PGC_DEFINE_BLOCKED_COLUMN_FOLD(A)

#define DEFINE(M, E) \
  PGC_DEFINE_ALGEBRA(M, E) DEFINE_LOOPS(M##_##E) DEFINE_ELEMENT_LOOPS(M##_##E, M, E)
PGC_ALGEBRAS(DEFINE)

// The loops of exact algebras and of float sums come from simd/, so they are not compiled here too.
#define IS_FLOAT_SUM(M) (__builtin_strcmp(#M, "fadd") == 0 || __builtin_strcmp(#M, "cadd") == 0)
#define ADD(M, E)                                                                 \
  kernels = &set->algebra[PGC_ALGEBRA_##M##_##E];                                 \
  kernels->acc_size = sizeof(M##_##E##_acc);                                      \
  kernels->scan_matches_total = PGC_IS_EXACT(M);                                  \
  kernels->start = M##_##E##_start;                                               \
  kernels->clean = PGC_IS_EXACT(M) ? NULL : M##_##E##_clean;                      \
  if (!PGC_IS_EXACT(M)) PGC_SET_ROW_OF_ACCUMULATORS(kernels, M##_##E);            \
  if (!IS_FLOAT_SUM(M)) kernels->row.scan_segments = M##_##E##_scan_row_segments; \
  if (!IS_FLOAT_SUM(M) && !PGC_IS_EXACT(M)) PGC_SET_LOOPS(kernels, M##_##E);

void pgc_add_general_kernels(pgc_kernel_set *set) {
  pgc_kernels *kernels = NULL;
  PGC_ALGEBRAS(ADD)
}
