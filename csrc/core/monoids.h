// The combine functions that both back ends use. A monoid M has
//   pgc_M_acc          what is accumulated, and carried between blocks, tiles and chunks
//   pgc_M_identity()   the accumulator that changes nothing
//   pgc_M_lift(value)  a decoded element (see elements.h) as an accumulator
//   pgc_M_combine(earlier, later)
//   pgc_M_lower(acc)   the value to encode as output
#ifndef PGC_CORE_MONOIDS_H
#define PGC_CORE_MONOIDS_H

#include <math.h>

#include "core/types.h"

// For a monoid that accumulates the values themselves. The identity's initializer comes last.
#define PGC_PLAIN_MONOID(M, type, ...)                         \
  typedef type pgc_##M##_acc;                                  \
  PGC_INLINE type pgc_##M##_identity(void) {                   \
    const type identity = {__VA_ARGS__};                       \
    return identity;                                           \
  }                                                            \
  PGC_INLINE type pgc_##M##_lift(type value) { return value; } \
  PGC_INLINE type pgc_##M##_lower(type acc) { return acc; }

// Integers. These serve every width: a kernel may keep just the element's own bits.
PGC_PLAIN_MONOID(add, uint64_t, 0)
PGC_PLAIN_MONOID(mul, uint64_t, 1)
PGC_PLAIN_MONOID(max, uint64_t, 0)
PGC_PLAIN_MONOID(ior, uint64_t, 0)
PGC_PLAIN_MONOID(eor, uint64_t, 0)
PGC_INLINE uint64_t pgc_add_combine(uint64_t a, uint64_t b) { return a + b; }
PGC_INLINE uint64_t pgc_mul_combine(uint64_t a, uint64_t b) { return a * b; }
PGC_INLINE uint64_t pgc_max_combine(uint64_t a, uint64_t b) { return a > b ? a : b; }
PGC_INLINE uint64_t pgc_ior_combine(uint64_t a, uint64_t b) { return a | b; }
PGC_INLINE uint64_t pgc_eor_combine(uint64_t a, uint64_t b) { return a ^ b; }

// Real sums. Only -0.0 leaves both zeros unchanged.
PGC_PLAIN_MONOID(fadd, double, -0.0)
PGC_INLINE double pgc_fadd_combine(double a, double b) { return a + b; }

// For exponents from -1022 to 1023.
PGC_INLINE double pgc_power_of_two(int exponent) {
  return pgc_as_double((uint64_t)((uint32_t)(1023 + exponent) << 20) << 32);
}

// Real products, as scaled * 2^(600 * scale). A block's product cannot overflow or underflow, so
// regrouping never makes a NaN of zero times a spurious infinity.
typedef struct {
  double scaled;  // zero, not finite, or within about 2^-500 to 2^500
  int64_t scale;
} pgc_fmul_acc;
PGC_INLINE pgc_fmul_acc pgc_fmul_rescale(double scaled, int64_t scale) {
  pgc_fmul_acc acc = {scaled, scale};
  if (__builtin_expect(fabs(scaled) > 0x1p500 || fabs(scaled) < 0x1p-500, 0)) {
    __asm__ volatile("");  // keeps this a branch, which on a GPU is quicker than selects
    acc.scaled *= fabs(scaled) < 1 ? 0x1p600 : 0x1p-600;
    acc.scale += fabs(scaled) < 1 ? -1 : 1;
  }
  return acc;
}
PGC_INLINE pgc_fmul_acc pgc_fmul_identity(void) { return pgc_fmul_rescale(1, 0); }
PGC_INLINE pgc_fmul_acc pgc_fmul_lift(double value) { return pgc_fmul_rescale(value, 0); }
PGC_INLINE pgc_fmul_acc pgc_fmul_combine(pgc_fmul_acc a, pgc_fmul_acc b) {
  return pgc_fmul_rescale(a.scaled * b.scaled, a.scale + b.scale);
}
PGC_INLINE double pgc_fmul_lower(pgc_fmul_acc acc) {
#ifndef __CUDA_ARCH__
  if (acc.scale == 0) return acc.scaled;  // a GPU is quicker without this
#endif
  // Three steps take any product out of range. Of the two halves, only the second rounds a result.
  const int steps = acc.scale < -3 ? -3 : acc.scale > 3 ? 3 : (int)acc.scale;
  const double half_way = pgc_power_of_two(300 * steps);
  return acc.scaled * half_way * half_way;
}

// logsumexp, as top + log(1 + rest), so that no exponential is above one.
typedef struct {
  double top, rest;
} pgc_lse_acc;
PGC_INLINE pgc_lse_acc pgc_lse_identity(void) {
  const pgc_lse_acc identity = {-INFINITY, -1};
  return identity;
}
PGC_INLINE pgc_lse_acc pgc_lse_lift(double value) {
  const pgc_lse_acc acc = {value, 0};
  return acc;
}
PGC_INLINE pgc_lse_acc pgc_lse_combine(pgc_lse_acc a, pgc_lse_acc b) {
  pgc_lse_acc high = a.top < b.top ? b : a;
  const pgc_lse_acc low = a.top < b.top ? a : b;
  high.rest += (1 + low.rest) * exp(low.top == high.top ? 0 : low.top - high.top);
  return high;
}
PGC_INLINE double pgc_lse_lower(pgc_lse_acc acc) { return acc.top + log1p(acc.rest); }

// Complex sums, products and maxima.
PGC_PLAIN_MONOID(cadd, pgc_complex, -0.0, -0.0)
PGC_PLAIN_MONOID(cmul, pgc_complex, 1, 0)
PGC_INLINE pgc_complex pgc_cadd_combine(pgc_complex a, pgc_complex b) {
  const pgc_complex sum = {a.re + b.re, a.im + b.im};
  return sum;
}
// Exactly one is passed over, since multiplying by it would turn an infinite part into a NaN.
PGC_INLINE pgc_complex pgc_cmul_combine(pgc_complex a, pgc_complex b) {
  const pgc_complex product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  if (a.re == 1 && a.im == 0) return b;
  return b.re == 1 && b.im == 0 ? a : product;
}

// NumPy orders complex numbers by real part, then imaginary part, and keeps the first NaN.
typedef enum { PGC_RANK_NONE, PGC_RANK_IGNORED_NAN, PGC_RANK_NUMBER, PGC_RANK_NAN } pgc_rank;
typedef struct {
  pgc_complex value;
  uint64_t rank;
} pgc_ranked;
PGC_PLAIN_MONOID(cmax, pgc_ranked, {0, 0}, PGC_RANK_NONE)
PGC_INLINE pgc_ranked pgc_cmax_combine(pgc_ranked a, pgc_ranked b) {
  if (a.rank != b.rank || a.rank != PGC_RANK_NUMBER) return b.rank > a.rank ? b : a;
  return b.value.re > a.value.re || (b.value.re == a.value.re && b.value.im > a.value.im) ? b : a;
}

// Linear recurrences, as the map h -> decay * h + offset. An element is its own decay and x.
// lift() makes the constant map, which is what an initial value is.
typedef struct {
  double decay, offset;
} pgc_affine_acc;
PGC_INLINE pgc_affine_acc pgc_affine_element(double decay, double x) {
  const pgc_affine_acc acc = {decay, x};
  return acc;
}
PGC_INLINE pgc_affine_acc pgc_affine_identity(void) { return pgc_affine_element(1, -0.0); }
PGC_INLINE pgc_affine_acc pgc_affine_lift(double value) { return pgc_affine_element(0, value); }
PGC_INLINE double pgc_affine_lower(pgc_affine_acc acc) { return acc.offset; }
PGC_INLINE pgc_affine_acc pgc_affine_combine(pgc_affine_acc a, pgc_affine_acc b) {
  if (b.decay == 0) return b;
  // A block's product of decays may have overflowed; a state of zero stays zero under it.
  const bool stays_zero = a.offset == 0 && fabs(b.decay) == INFINITY;
  return pgc_affine_element(a.decay == 0 ? 0 : a.decay * b.decay,
                            stays_zero ? b.offset : b.decay * a.offset + b.offset);
}

typedef struct {
  pgc_complex decay, offset;
} pgc_caffine_acc;
PGC_INLINE bool pgc_is_zero(pgc_complex z) { return z.re == 0 && z.im == 0; }
PGC_INLINE pgc_caffine_acc pgc_caffine_element(pgc_complex decay, pgc_complex x) {
  const pgc_caffine_acc acc = {decay, x};
  return acc;
}
PGC_INLINE pgc_caffine_acc pgc_caffine_identity(void) {
  return pgc_caffine_element(pgc_cmul_identity(), pgc_cadd_identity());
}
PGC_INLINE pgc_caffine_acc pgc_caffine_lift(pgc_complex value) {
  const pgc_complex zero = {0, 0};
  return pgc_caffine_element(zero, value);
}
PGC_INLINE pgc_complex pgc_caffine_lower(pgc_caffine_acc acc) { return acc.offset; }
PGC_INLINE pgc_caffine_acc pgc_caffine_combine(pgc_caffine_acc a, pgc_caffine_acc b) {
  if (pgc_is_zero(b.decay)) return b;
  const pgc_complex kept = pgc_is_zero(a.offset) ? a.offset : pgc_cmul_combine(b.decay, a.offset);
  return pgc_caffine_element(pgc_is_zero(a.decay) ? a.decay : pgc_cmul_combine(a.decay, b.decay),
                             pgc_cadd_combine(kept, b.offset));
}

#endif
