// The vector that octet.h builds on, in the compiler's own vector types: SSE2, NEON or scalars.
#ifndef PGC_CPU_SIMD_PORTABLE_H
#define PGC_CPU_SIMD_PORTABLE_H

enum { LANES = 2 };
#define EACH_LANE(F) F(0), F(1)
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

PGC_INLINE unsigned vector_less(vector a, vector b) {
  return (a[0] < b[0] ? 1U : 0) | (a[1] < b[1] ? 2U : 0);
}

PGC_INLINE double load_lane(const void *at, pgc_type type, int lane) {
  if (type == PGC_F64) return ((const double *)at)[lane];
  if (type == PGC_F32) return ((const float *)at)[lane];
  const uint16_t bits = ((const uint16_t *)at)[lane];
  return type == PGC_F16 ? pgc_half_to_float(bits) : pgc_bfloat_to_float(bits);
}

PGC_INLINE void store_lane(void *at, pgc_type type, int lane, double value) {
  if (type == PGC_F64)
    ((double *)at)[lane] = value;
  else if (type == PGC_F32)
    ((float *)at)[lane] = (float)value;
  else
    ((uint16_t *)at)[lane] =
        type == PGC_F16 ? pgc_double_to_half(value) : pgc_double_to_bfloat(value);
}

// Partial vectors and 16-bit floats take too much code to repeat in every loop.
__attribute__((noinline)) static vector load_lanes(const void *at, pgc_type type, unsigned lanes) {
  return (vector){lanes & 1 ? load_lane(at, type, 0) : 0, lanes & 2 ? load_lane(at, type, 1) : 0};
}

__attribute__((noinline)) static void store_lanes(void *at, pgc_type type, vector x,
                                                  unsigned lanes) {
  if (lanes & 1) store_lane(at, type, 0, x[0]);
  if (lanes & 2) store_lane(at, type, 1, x[1]);
}

PGC_INLINE vector vector_load(const void *at, pgc_type type, unsigned lanes) {
  if (whole(lanes) && pgc_size_of(type) > 2)
    return (vector){load_lane(at, type, 0), load_lane(at, type, 1)};
  return lanes ? load_lanes(at, type, lanes) : vector_splat(0);
}

PGC_INLINE void vector_store(void *at, pgc_type type, vector x, unsigned lanes) {
  if (whole(lanes) && pgc_size_of(type) > 2)
    store_lane(at, type, 0, x[0]), store_lane(at, type, 1, x[1]);
  else if (lanes)
    store_lanes(at, type, x, lanes);
}

#endif
