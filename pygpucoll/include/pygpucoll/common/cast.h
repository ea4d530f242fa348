// One value from any type to any other, as `ndarray.astype` converts it.
#ifndef PGC_COMMON_CAST_H
#define PGC_COMMON_CAST_H

#include "pygpucoll/common/types.h"

// The value of a bool or an integer, extended to 64 bits.
PGC_INLINE uint64_t pgc_integer_of(uint64_t bits, pgc_type type) {
  if (type == PGC_BOOL) return bits != 0;
  const uint64_t sign = UINT64_C(1) << (8 * pgc_size_of(type) - 1);
  return pgc_kind_of(type) == PGC_SIGNED ? (bits ^ sign) - sign : bits;
}

PGC_INLINE pgc_complex pgc_complex_of(pgc_bits bits, pgc_type type) {
  pgc_complex value = {0, 0};
  switch (type) {
    case PGC_F16:
      value.re = pgc_half_to_float((uint16_t)bits.low);
      break;
    case PGC_BF16:
      value.re = pgc_bfloat_to_float((uint16_t)bits.low);
      break;
    case PGC_F32:
    case PGC_C64:
      value.re = pgc_as_float((uint32_t)bits.low);
      value.im = pgc_as_float((uint32_t)(bits.low >> 32));
      break;
    case PGC_F64:
    case PGC_C128:
      value.re = pgc_as_double(bits.low);
      value.im = pgc_as_double(bits.high);
      break;
    case PGC_U64:
      value.re = (double)bits.low;
      break;
    default:
      value.re = (double)(int64_t)pgc_integer_of(bits.low, type);
  }
  return value;
}

// NumPy leaves a float that no 64-bit integer holds to the platform; here it is x86's result.
PGC_INLINE uint64_t pgc_truncate(double value) {
  if (value >= -0x1p63 && value < 0x1p63) return (uint64_t)(int64_t)value;
  return value > 0 && value < 0x1p64 ? (uint64_t)value : UINT64_C(1) << 63;
}

// Straight to float32, because going through float64 would round a 64-bit integer twice.
PGC_INLINE float pgc_float_of(pgc_bits bits, pgc_type type, double real) {
  if (type == PGC_U64) return (float)bits.low;
  return type == PGC_I64 ? (float)(int64_t)bits.low : (float)real;
}

PGC_INLINE pgc_bits pgc_cast(pgc_bits bits, pgc_type from, pgc_type to) {
  if (from == to) return bits;
  const uint64_t used = to == PGC_C128 ? UINT64_MAX : UINT64_MAX >> (64 - 8 * pgc_size_of(to));
  pgc_bits result = {0, 0};
  if (pgc_kind_of(from) < PGC_REAL && pgc_kind_of(to) < PGC_REAL) {
    result.low = to == PGC_BOOL ? bits.low != 0 : pgc_integer_of(bits.low, from) & used;
    return result;
  }
  const pgc_complex value = pgc_complex_of(bits, from);
  switch (to) {
    case PGC_BOOL:
      result.low = value.re != 0 || value.im != 0;
      break;
    case PGC_F16:
      result.low = pgc_double_to_half(value.re);
      break;
    case PGC_BF16:
      result.low = pgc_double_to_bfloat(value.re);
      break;
    case PGC_F32:
    case PGC_C64:
      result.low = (pgc_float_bits(pgc_float_of(bits, from, value.re)) |
                    (uint64_t)pgc_float_bits((float)value.im) << 32) &
                   used;
      break;
    case PGC_F64:
    case PGC_C128:
      result.low = pgc_double_bits(value.re);
      result.high = to == PGC_C128 ? pgc_double_bits(value.im) : 0;
      break;
    default:
      result.low = pgc_truncate(value.re) & used;
  }
  return result;
}

#endif
