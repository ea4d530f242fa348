// How kernels read and write array elements. An element E has
//   pgc_E_raw                 what lies in memory
//   pgc_E_clean(raw, mode)    a NaN replaced by the operator's identity, for ignore_nan
//   pgc_E_decode(raw, mode)   the value that a monoid lifts
//   pgc_E_encode(value, mode) the output, rounded once
//   pgc_E_start(bits, mode)   the value of an `initial` that was cast to the plan's start_type
// Flipping bits on the way in and out lets one kernel serve several operators: min is max with the
// order flipped, signed is unsigned with the top bit flipped, and `and` is `or` with all flipped.
#ifndef PGC_CORE_ELEMENTS_H
#define PGC_CORE_ELEMENTS_H

#include "core/cast.h"
#include "core/monoids.h"

typedef struct {
  uint64_t flip;
  double neutral;  // what an ignored NaN counts as
  bool ignore_nan;
} pgc_mode;

// For an element whose initial value is read as an element, and that never needs cleaning.
#define PGC_EXACT_ELEMENT(E)                                                   \
  PGC_INLINE pgc_##E##_raw pgc_##E##_clean(pgc_##E##_raw raw, pgc_mode mode) { \
    return (void)mode, raw;                                                    \
  }                                                                            \
  PGC_INLINE uint64_t pgc_##E##_start(pgc_bits bits, pgc_mode mode) {          \
    return pgc_##E##_decode((pgc_##E##_raw)bits.low, mode);                    \
  }

#define PGC_INTEGER_ELEMENT(E, type)                                \
  typedef type pgc_##E##_raw;                                       \
  PGC_INLINE uint64_t pgc_##E##_decode(type raw, pgc_mode mode) {   \
    return (type)(raw ^ mode.flip);                                 \
  }                                                                 \
  PGC_INLINE type pgc_##E##_encode(uint64_t value, pgc_mode mode) { \
    return (type)(value ^ mode.flip);                               \
  }                                                                 \
  PGC_EXACT_ELEMENT(E)
PGC_INTEGER_ELEMENT(u8, uint8_t)
PGC_INTEGER_ELEMENT(u16, uint16_t)
PGC_INTEGER_ELEMENT(u32, uint32_t)
PGC_INTEGER_ELEMENT(u64, uint64_t)

// Any byte but zero is true.
typedef uint8_t pgc_b8_raw;
PGC_INLINE uint64_t pgc_b8_decode(uint8_t raw, pgc_mode mode) {
  return (uint8_t)((raw != 0) ^ mode.flip);
}
PGC_INLINE uint8_t pgc_b8_encode(uint64_t value, pgc_mode mode) {
  return pgc_u8_encode(value, mode);
}
PGC_EXACT_ELEMENT(b8)

// Floats as unsigned integers of the same order, for min and max; `flip` is zero or all ones.
// A NaN is the largest key, or the smallest if it is ignored; both keys encode as a NaN.
#define PGC_ORDERED_ELEMENT(E, type, infinity)                                      \
  typedef type pgc_##E##_raw;                                                       \
  PGC_INLINE uint64_t pgc_##E##_decode(type raw, pgc_mode mode) {                   \
    const type ones = (type) - 1, low = ones >> 1;                                  \
    const type key = raw ^ (raw > low ? ones : (type)~low) ^ (type)mode.flip;       \
    const type nan = mode.ignore_nan ? 0 : ones;                                    \
    return (type)(raw & low) > (infinity) ? nan : key;                              \
  }                                                                                 \
  PGC_INLINE type pgc_##E##_encode(uint64_t value, pgc_mode mode) {                 \
    const type ones = (type) - 1, low = ones >> 1, key = (type)(value ^ mode.flip); \
    return key ^ (key > low ? (type)~low : ones);                                   \
  }                                                                                 \
  PGC_EXACT_ELEMENT(E)
PGC_ORDERED_ELEMENT(ordered_f16, uint16_t, 0x7c00)
PGC_ORDERED_ELEMENT(ordered_bf16, uint16_t, 0x7f80)
PGC_ORDERED_ELEMENT(ordered_f32, uint32_t, 0x7f800000)
PGC_ORDERED_ELEMENT(ordered_f64, uint64_t, UINT64_C(0x7ff0000000000000))

// Real floats of every width are accumulated in float64.
#define PGC_REAL_ELEMENT(E, type, widen, narrow)                                                 \
  typedef type pgc_##E##_raw;                                                                    \
  PGC_INLINE type pgc_##E##_clean(type raw, pgc_mode mode) {                                     \
    return isnan(widen(raw)) ? narrow(mode.neutral) : raw;                                       \
  }                                                                                              \
  PGC_INLINE double pgc_##E##_decode(type raw, pgc_mode mode) { return (void)mode, widen(raw); } \
  PGC_INLINE type pgc_##E##_encode(double value, pgc_mode mode) {                                \
    return (void)mode, narrow(value);                                                            \
  }                                                                                              \
  PGC_INLINE double pgc_##E##_start(pgc_bits bits, pgc_mode mode) {                              \
    const double value = pgc_as_double(bits.low);                                                \
    return mode.ignore_nan && isnan(value) ? mode.neutral : value;                               \
  }
PGC_REAL_ELEMENT(f16, uint16_t, pgc_half_to_float, pgc_double_to_half)
PGC_REAL_ELEMENT(bf16, uint16_t, pgc_bfloat_to_float, pgc_double_to_bfloat)
PGC_REAL_ELEMENT(f32, float, (float), (float))
PGC_REAL_ELEMENT(f64, double, (double), (double))

// Complex floats, and the same ranked for min and max, where a non-zero `flip` negates.
#define PGC_COMPLEX_ELEMENT(E, type, part)                                                     \
  typedef type pgc_##E##_raw;                                                                  \
  PGC_INLINE type pgc_##E##_clean(type raw, pgc_mode mode) {                                   \
    const type neutral = {(part)mode.neutral, 0};                                              \
    return isnan(raw.re) || isnan(raw.im) ? neutral : raw;                                     \
  }                                                                                            \
  PGC_INLINE pgc_complex pgc_##E##_decode(type raw, pgc_mode mode) {                           \
    const pgc_complex value = {raw.re, raw.im};                                                \
    return (void)mode, value;                                                                  \
  }                                                                                            \
  PGC_INLINE type pgc_##E##_encode(pgc_complex value, pgc_mode mode) {                         \
    const type raw = {(part)value.re, (part)value.im};                                         \
    return (void)mode, raw;                                                                    \
  }                                                                                            \
  PGC_INLINE pgc_complex pgc_##E##_start(pgc_bits bits, pgc_mode mode) {                       \
    const pgc_complex value = pgc_complex_of(bits, PGC_C128);                                  \
    return mode.ignore_nan ? pgc_c128_clean(value, mode) : value;                              \
  }                                                                                            \
  typedef type pgc_ordered_##E##_raw;                                                          \
  PGC_INLINE type pgc_ordered_##E##_clean(type raw, pgc_mode mode) { return (void)mode, raw; } \
  PGC_INLINE pgc_ranked pgc_ordered_##E##_decode(type raw, pgc_mode mode) {                    \
    return pgc_rank_complex(pgc_##E##_decode(raw, mode), mode);                                \
  }                                                                                            \
  PGC_INLINE type pgc_ordered_##E##_encode(pgc_ranked ranked, pgc_mode mode) {                 \
    return pgc_##E##_encode(pgc_flip_complex(ranked.value, mode), mode);                       \
  }                                                                                            \
  PGC_INLINE pgc_ranked pgc_ordered_##E##_start(pgc_bits bits, pgc_mode mode) {                \
    type raw;                                                                                  \
    memcpy(&raw, &bits, sizeof raw);                                                           \
    return pgc_ordered_##E##_decode(raw, mode);                                                \
  }
PGC_INLINE pgc_complex pgc_flip_complex(pgc_complex value, pgc_mode mode) {
  const pgc_complex negated = {-value.re, -value.im};
  return mode.flip ? negated : value;
}
PGC_INLINE pgc_ranked pgc_rank_complex(pgc_complex value, pgc_mode mode) {
  pgc_ranked ranked = {pgc_flip_complex(value, mode), PGC_RANK_NUMBER};
  if (isnan(value.re) || isnan(value.im))
    ranked.rank = mode.ignore_nan ? PGC_RANK_IGNORED_NAN : PGC_RANK_NAN;
  return ranked;
}
PGC_COMPLEX_ELEMENT(c128, pgc_complex, double)
PGC_COMPLEX_ELEMENT(c64, pgc_complex64, float)

#endif
