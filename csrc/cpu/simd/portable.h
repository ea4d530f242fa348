// The vector that octet.h builds on, in the compiler's own vector types: SSE2, NEON or scalars.
#ifndef PGC_CPU_SIMD_PORTABLE_H
#define PGC_CPU_SIMD_PORTABLE_H

enum { LANES = 2 };
typedef double vector __attribute__((vector_size(16)));

#include "cpu/simd/lanes.h"

PGC_INLINE vector vector_splat(double value) { return (vector){value, value}; }

PGC_INLINE vector vector_choose(unsigned lanes, vector inside, vector outside) {
  static const vector_bits masks[] = {{0, 0}, {~0ULL, 0}, {0, ~0ULL}, {~0ULL, ~0ULL}};
  if (known_to_be(lanes, 2)) return (vector){outside[0], inside[1]};
  return (vector)(((vector_bits)inside & masks[lanes]) | ((vector_bits)outside & ~masks[lanes]));
}

PGC_INLINE vector vector_add_in(unsigned lanes, vector earlier, vector x) {
  return vector_choose(lanes, earlier + x, x);
}

PGC_INLINE unsigned vector_zeros(vector x) { return (x[0] == 0 ? 1U : 0) | (x[1] == 0 ? 2U : 0); }

PGC_INLINE vector vector_last(vector x) { return vector_splat(x[1]); }

PGC_INLINE vector vector_from_left_half(vector x, int span) {
  return (void)span, vector_splat(x[0]);
}

// The 16-bit conversions are too long to repeat for every lane of every loop.
__attribute__((noinline, unused)) static double widen(uint16_t bits, pgc_type type) {
  return type == PGC_F16 ? pgc_half_to_float(bits) : pgc_bfloat_to_float(bits);
}
__attribute__((noinline, unused)) static uint16_t narrow(double value, pgc_type type) {
  return type == PGC_F16 ? pgc_double_to_half(value) : pgc_double_to_bfloat(value);
}

PGC_INLINE double load_lane(const void *at, pgc_type type, int lane) {
  if (type == PGC_F64) return ((const double *)at)[lane];
  return type == PGC_F32 ? ((const float *)at)[lane] : widen(((const uint16_t *)at)[lane], type);
}

PGC_INLINE void store_lane(void *at, pgc_type type, int lane, double value) {
  if (type == PGC_F64)
    ((double *)at)[lane] = value;
  else if (type == PGC_F32)
    ((float *)at)[lane] = (float)value;
  else
    ((uint16_t *)at)[lane] = narrow(value, type);
}

PGC_INLINE vector vector_load(const void *at, pgc_type type, unsigned lanes) {
  return (vector){lanes & 1 ? load_lane(at, type, 0) : 0, lanes & 2 ? load_lane(at, type, 1) : 0};
}

PGC_INLINE void vector_store(void *at, pgc_type type, vector x, unsigned lanes) {
  if (lanes & 1) store_lane(at, type, 0, x[0]);
  if (lanes & 2) store_lane(at, type, 1, x[1]);
}

#endif
