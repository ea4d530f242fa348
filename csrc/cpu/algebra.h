// Joins a monoid and an element of core/ into an algebra A, which loops.h is written against:
//   A_in, A_out, A_acc            the types in memory, and the accumulator
//   A_read(in, decay, i, mode)    element i of a row as an accumulator
//   A_identity(), A_join(earlier, later), A_emit(acc, mode)
#ifndef PGC_CPU_ALGEBRA_H
#define PGC_CPU_ALGEBRA_H

#include "cpu/kernels.h"

// An integer monoid is exact in any grouping. Its accumulator keeps just the element's own bits,
// so that a vector holds as many accumulators as elements.
#define PGC_IS_EXACT(M) _Generic((pgc_##M##_acc){0}, uint64_t: true, default: false)
#define PGC_ACC(M, E)                          \
  __typeof__(_Generic((pgc_##M##_acc){0},      \
                 uint64_t: (pgc_##E##_raw){0}, \
                 default: (pgc_##M##_acc){0}))

// Compilers narrow the other monoids by themselves, but will not vectorize a maximum that passes
// through 64 bits.
#define pgc_max_combine(a, b) ((a) > (b) ? (a) : (b))

#define PGC_ALGEBRA_BASE(A, M, E, input)                                                   \
  typedef input A##_in;                                                                    \
  typedef pgc_##E##_raw A##_out;                                                           \
  typedef PGC_ACC(M, E) A##_acc;                                                           \
  PGC_INLINE A##_acc A##_identity(void) { return pgc_##M##_identity(); }                   \
  static inline A##_acc A##_join(A##_acc a, A##_acc b) { return pgc_##M##_combine(a, b); } \
  static inline A##_out A##_emit(A##_acc acc, pgc_mode mode) {                             \
    return pgc_##E##_encode(pgc_##M##_lower(acc), mode);                                   \
  }

// An element of a recurrence is its x and its decay; the other monoids have no use for a decay.
PGC_INLINE pgc_affine_acc pgc_with_real_decay(pgc_affine_acc x, const char *decay, int64_t i) {
  return pgc_affine_element(((const double *)decay)[i], x.offset);
}
PGC_INLINE pgc_caffine_acc pgc_with_complex_decay(pgc_caffine_acc x, const char *decay, int64_t i) {
  return pgc_caffine_element(((const pgc_complex *)decay)[i], x.offset);
}

#define PGC_DEFINE_ALGEBRA(M, E)                                                         \
  PGC_ALGEBRA_BASE(M##_##E, M, E, pgc_##E##_raw)                                         \
  PGC_INLINE M##_##E##_acc M##_##E##_without_decay(M##_##E##_acc x, const char *decay,   \
                                                   int64_t i) {                          \
    return (void)decay, (void)i, x;                                                      \
  }                                                                                      \
  static inline M##_##E##_acc M##_##E##_read(const pgc_##E##_raw *in, const char *decay, \
                                             int64_t i, pgc_mode mode) {                 \
    const M##_##E##_acc x = pgc_##M##_lift(pgc_##E##_decode(in[i], mode));               \
    return _Generic(x,                                                                   \
        pgc_affine_acc: pgc_with_real_decay,                                             \
        pgc_caffine_acc: pgc_with_complex_decay,                                         \
        default: M##_##E##_without_decay)(x, decay, i);                                  \
  }

#endif
