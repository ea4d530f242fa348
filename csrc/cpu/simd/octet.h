// Eight float64 values, in one, two or four of the instruction set's vectors. Kernels group their
// arithmetic by octets, so every instruction set gives the same bits. A set of lanes is a bit mask.
#ifndef PGC_CPU_SIMD_OCTET_H
#define PGC_CPU_SIMD_OCTET_H

#include "cpu/kernels.h"

#if defined(__AVX512F__)
#include "cpu/simd/avx512.h"
#elif defined(__AVX2__)
#include "cpu/simd/avx2.h"
#else
#include "cpu/simd/portable.h"
#endif

#define REAL_TYPES(X) X(f16, PGC_F16) X(bf16, PGC_BF16) X(f32, PGC_F32) X(f64, PGC_F64)

enum { PARTS = 8 / LANES, ALL_LANES = 0xff };
typedef struct {
  vector part[PARTS];
} octet;

// Unrolled early, so that an octet's parts stay in registers.
#define EACH_PART(p) _Pragma("GCC unroll 4") for (int p = 0; p < PARTS; p++)

PGC_INLINE unsigned first_lanes(int64_t count) { return (1U << count) - 1; }
PGC_INLINE unsigned part_of(unsigned lanes, int p) {
  return lanes >> p * LANES & first_lanes(LANES);
}

PGC_INLINE octet splat(double value) {
  octet result;
  EACH_PART(p) result.part[p] = vector_splat(value);
  return result;
}

PGC_INLINE octet add(octet a, octet b) {
  EACH_PART(p) a.part[p] += b.part[p];
  return a;
}

PGC_INLINE octet multiply(octet a, octet b) {
  EACH_PART(p) a.part[p] *= b.part[p];
  return a;
}

PGC_INLINE octet choose(unsigned lanes, octet inside, octet outside) {
  EACH_PART(p)
  outside.part[p] = vector_choose(part_of(lanes, p), inside.part[p], outside.part[p]);
  return outside;
}

// earlier + x in the given lanes, and x in the others.
PGC_INLINE octet add_in(unsigned lanes, octet earlier, octet x) {
  EACH_PART(p) x.part[p] = vector_add_in(part_of(lanes, p), earlier.part[p], x.part[p]);
  return x;
}

PGC_INLINE unsigned zero_lanes(octet x) {
  unsigned lanes = 0;
  EACH_PART(p) lanes |= vector_zeros(x.part[p]) << p * LANES;
  return lanes;
}

PGC_INLINE bool all_finite(octet x) { return zero_lanes(multiply(x, splat(0))) == ALL_LANES; }

PGC_INLINE double first_of(octet x) { return x.part[0][0]; }

PGC_INLINE octet splat_last(octet x) {
  EACH_PART(p) x.part[p] = vector_last(x.part[PARTS - 1]);
  return x;
}

// Sklansky's scan has three levels, on spans of 2, 4 and 8 lanes. At each, the right half of a span
// takes in the last value of the left half. Unlike other orders, it never makes a sum step down.
PGC_INLINE unsigned right_halves(int span) { return span == 2 ? 0xaa : span == 4 ? 0xcc : 0xf0; }

// That value, in the right halves. The other lanes hold anything.
PGC_INLINE octet from_left_half(octet x, int span) {
  const int half = span / 2 / LANES;  // in parts
  octet result = x;
  EACH_PART(p) {
    if (half == 0)
      result.part[p] = vector_from_left_half(x.part[p], span);
    else if (p & half)
      result.part[p] = vector_last(x.part[p / half * half - 1]);
  }
  return result;
}

// Loads `count` elements, from 0 to 8, and touches no others. The remaining lanes hold anything.
PGC_INLINE octet load_some(const char *at, pgc_type type, int64_t count) {
  octet x;
  const int64_t step = LANES * pgc_size_of(type);
  EACH_PART(p) x.part[p] = vector_load(at + p * step, type, part_of(first_lanes(count), p));
  return x;
}

PGC_INLINE void store_some(char *at, pgc_type type, octet x, int64_t count) {
  const int64_t step = LANES * pgc_size_of(type);
  EACH_PART(p) vector_store(at + p * step, type, x.part[p], part_of(first_lanes(count), p));
}

PGC_INLINE octet load(const char *at, pgc_type type) { return load_some(at, type, 8); }

PGC_INLINE octet load_padded(const char *at, pgc_type type, int64_t count, double padding) {
  return choose(first_lanes(count), load_some(at, type, count), splat(padding));
}

#endif
