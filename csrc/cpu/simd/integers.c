// The exact algebras, which include min and max of floats: plain loops that the compiler vectorizes
// for each instruction set.
#include "cpu/loops.h"

#define DEFINE_LOOPS(A)             \
  PGC_DEFINE_ROW_OF_ACCUMULATORS(A) \
  PGC_DEFINE_ROW_STEPS(A)           \
  PGC_DEFINE_SERIAL_FOLD(A)         \
  PGC_DEFINE_ROW_FOLDS(A)           \
  PGC_DEFINE_WINDOWED_SCAN(A)       \
  PGC_DEFINE_COLUMN_LOOPS(A)        \
  PGC_DEFINE_WIDENED_COLUMN_FOLD(A)

#define DEFINE(M, E) PGC_DEFINE_ALGEBRA(M, E) DEFINE_LOOPS(M##_##E)
PGC_ALGEBRAS(DEFINE)

#define NARROW_INTEGERS(X) \
  X(BOOL, uint8_t)         \
  X(I8, int8_t) X(I16, int16_t) X(I32, int32_t) X(U8, uint8_t) X(U16, uint16_t) X(U32, uint32_t)

#define DEFINE_WIDENING(T, type)                                                                   \
  PGC_ALGEBRA_BASE(widen_##T, add, u64, type)                                                      \
  PGC_INLINE uint64_t widen_##T##_read(const type *in, const char *decay, int64_t i,               \
                                       pgc_mode mode) {                                            \
    return (void)decay, (void)mode, (uint64_t)(PGC_##T == PGC_BOOL ? in[i] != 0 : (int64_t)in[i]); \
  }                                                                                                \
  DEFINE_LOOPS(widen_##T)                                                                          \
  PGC_DEFINE_SEGMENT_SCAN(widen_##T)
NARROW_INTEGERS(DEFINE_WIDENING)

#define ADD(M, E)                                                               \
  if (PGC_IS_EXACT(M)) {                                                        \
    PGC_SET_ROW_OF_ACCUMULATORS(&set->algebra[PGC_ALGEBRA_##M##_##E], M##_##E); \
    PGC_SET_LOOPS(&set->algebra[PGC_ALGEBRA_##M##_##E], M##_##E);               \
  }

#define ADD_WIDENING(T, type)                                 \
  set->widening[PGC_##T] = set->algebra[PGC_ALGEBRA_add_u64]; \
  PGC_SET_LOOPS(&set->widening[PGC_##T], widen_##T);          \
  set->widening[PGC_##T].row.scan_segments = widen_##T##_scan_row_segments;

void PGC_ADD_KERNELS(integers, PGC_ISA)(pgc_kernel_set *set) {
  PGC_ALGEBRAS(ADD)
  NARROW_INTEGERS(ADD_WIDENING)
}
