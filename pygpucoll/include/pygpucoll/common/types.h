// The types that arrays hold, and their bit patterns. Compiles as C11 and as CUDA.
#ifndef PGC_COMMON_TYPES_H
#define PGC_COMMON_TYPES_H

#include "pygpucoll/common/standard.h"

typedef enum { PGC_BOOLEAN, PGC_SIGNED, PGC_UNSIGNED, PGC_REAL, PGC_COMPLEX, PGC_OPAQUE } pgc_kind;

// X(constant, name, kind, log2 of the size in bytes)
#define PGC_TYPES(X)              \
  X(BOOL, "bool", BOOLEAN, 0)     \
  X(I8, "int8", SIGNED, 0)        \
  X(I16, "int16", SIGNED, 1)      \
  X(I32, "int32", SIGNED, 2)      \
  X(I64, "int64", SIGNED, 3)      \
  X(U8, "uint8", UNSIGNED, 0)     \
  X(U16, "uint16", UNSIGNED, 1)   \
  X(U32, "uint32", UNSIGNED, 2)   \
  X(U64, "uint64", UNSIGNED, 3)   \
  X(F16, "float16", REAL, 1)      \
  X(BF16, "bfloat16", REAL, 1)    \
  X(F32, "float32", REAL, 2)      \
  X(F64, "float64", REAL, 3)      \
  X(C64, "complex64", COMPLEX, 3) \
  X(C128, "complex128", COMPLEX, 4)

#define PGC_TYPE_CONSTANT(constant, name, kind, log_size) PGC_##constant,

// PGC_ACCUMULATORS + n is an operator's accumulator of n bytes, which is moved but never cast.
enum { PGC_MAX_ACCUMULATOR_BYTES = 128 };
typedef enum {
  PGC_TYPES(PGC_TYPE_CONSTANT) PGC_TYPE_COUNT,
  PGC_ACCUMULATORS = 256,
  PGC_LARGEST_ACCUMULATORS = PGC_ACCUMULATORS + PGC_MAX_ACCUMULATOR_BYTES
} pgc_type;

// The kinds and sizes are packed four bits a type, so that kernels need no table in memory.
#define PGC_KIND_BITS(constant, name, kind, log_size) | (uint64_t)PGC_##kind << 4 * PGC_##constant
#define PGC_SIZE_BITS(constant, name, kind, log_size) | (uint64_t)(log_size) << 4 * PGC_##constant
PGC_CONSTANT bool pgc_is_accumulator(pgc_type type) { return type >= PGC_ACCUMULATORS; }

PGC_CONSTANT pgc_kind pgc_kind_of(pgc_type type) {
  if (pgc_is_accumulator(type)) return PGC_OPAQUE;
  return (pgc_kind)((0 PGC_TYPES(PGC_KIND_BITS)) >> 4 * type & 15);
}
PGC_CONSTANT int pgc_size_of(pgc_type type) {
  if (pgc_is_accumulator(type)) return (int)type - PGC_ACCUMULATORS;
  return 1 << ((0 PGC_TYPES(PGC_SIZE_BITS)) >> 4 * type & 15);
}

typedef struct {
  float re, im;
} pgc_complex64;
typedef struct {
  double re, im;
} pgc_complex;

// For each type T: pgc_T_value is what arithmetic sees of an element, pgc_T_word is an unsigned
// integer as wide as that (or as a complex number's part), and PGC_T_FAMILY serves #if.
#define PGC_VALUE_TYPE(T, value, word) \
  typedef value pgc_##T##_value;       \
  typedef word pgc_##T##_word;
PGC_VALUE_TYPE(BOOL, uint8_t, uint8_t)  // 0 or 1
PGC_VALUE_TYPE(I8, int8_t, uint8_t)
PGC_VALUE_TYPE(I16, int16_t, uint16_t)
PGC_VALUE_TYPE(I32, int32_t, uint32_t)
PGC_VALUE_TYPE(I64, int64_t, uint64_t)
PGC_VALUE_TYPE(U8, uint8_t, uint8_t)
PGC_VALUE_TYPE(U16, uint16_t, uint16_t)
PGC_VALUE_TYPE(U32, uint32_t, uint32_t)
PGC_VALUE_TYPE(U64, uint64_t, uint64_t)
PGC_VALUE_TYPE(F16, float, uint32_t)
PGC_VALUE_TYPE(BF16, float, uint32_t)
PGC_VALUE_TYPE(F32, float, uint32_t)
PGC_VALUE_TYPE(F64, double, uint64_t)
PGC_VALUE_TYPE(C64, pgc_complex, uint64_t)
PGC_VALUE_TYPE(C128, pgc_complex, uint64_t)

#define PGC_BOOLS 1
#define PGC_INTEGERS 2
#define PGC_REALS 4
#define PGC_COMPLEXES 8
#define PGC_BOOL_FAMILY PGC_BOOLS
#define PGC_I8_FAMILY PGC_INTEGERS
#define PGC_I16_FAMILY PGC_INTEGERS
#define PGC_I32_FAMILY PGC_INTEGERS
#define PGC_I64_FAMILY PGC_INTEGERS
#define PGC_U8_FAMILY PGC_INTEGERS
#define PGC_U16_FAMILY PGC_INTEGERS
#define PGC_U32_FAMILY PGC_INTEGERS
#define PGC_U64_FAMILY PGC_INTEGERS
#define PGC_F16_FAMILY PGC_REALS
#define PGC_BF16_FAMILY PGC_REALS
#define PGC_F32_FAMILY PGC_REALS
#define PGC_F64_FAMILY PGC_REALS
#define PGC_C64_FAMILY PGC_COMPLEXES
#define PGC_C128_FAMILY PGC_COMPLEXES

// One value of any type, as it lies in little-endian memory, padded with zeros.
typedef struct {
  uint64_t low, high;
} pgc_bits;

PGC_INLINE uint32_t pgc_float_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}
PGC_INLINE uint64_t pgc_double_bits(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}
PGC_INLINE float pgc_as_float(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}
PGC_INLINE double pgc_as_double(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// For exponents from -1022 to 1023.
PGC_INLINE double pgc_power_of_two(int exponent) {
  return pgc_as_double((uint64_t)((1023U + (uint32_t)exponent) << 20) << 32);
}

// Fused on a GPU. A CPU may lack the instruction, and all its instruction sets are to round alike.
PGC_INLINE double pgc_multiply_add(double a, double b, double c) {
#ifdef __CUDACC__
  return fma(a, b, c);
#else
  return a * b + c;
#endif
}

PGC_INLINE uint16_t pgc_infinity_in_16_bits(pgc_type type) {
  return type == PGC_F16 ? 0x7c00 : 0x7f80;
}
PGC_INLINE bool pgc_is_nan_in_16_bits(uint16_t bits, pgc_type type) {
  return (int16_t)(bits & 0x7fff) > (int16_t)pgc_infinity_in_16_bits(type);
}

PGC_INLINE float pgc_bfloat_to_float(uint16_t bits) { return pgc_as_float((uint32_t)bits << 16); }

PGC_INLINE float pgc_half_to_float(uint16_t bits) {
  const uint32_t sign = (uint32_t)(bits & 0x8000) << 16, rest = (uint32_t)(bits & 0x7fff) << 13;
  // A subnormal is read with the smallest normal exponent, and the implied one is taken off.
  const uint32_t subnormal = pgc_float_bits(pgc_as_float(rest + (113U << 23)) - 0x1p-14F);
  const uint32_t normal = rest + ((rest >= 31U << 23 ? 224U : 112U) << 23);
  return pgc_as_float(sign | (rest < 1U << 23 ? subnormal : normal));
}

// Rounds once, to nearest even, to a 16-bit float with `fraction` bits after the point.
PGC_INLINE uint16_t pgc_round_to_16_bits(double value, int fraction) {
  const uint64_t bias = (1U << (14 - fraction)) - 1, infinity = (2 * bias + 1) << fraction;
  const uint64_t bits = pgc_double_bits(value), magnitude = bits & INT64_MAX;
  const int dropped = 52 - fraction;
  // Adding a number whose last place is the smallest subnormal lets the hardware round.
  const uint64_t magic = (1024 - bias + (uint64_t)dropped) << 52;
  const uint64_t subnormal =
      pgc_double_bits(pgc_as_double(magnitude) + pgc_as_double(magic)) - magic;
  const uint64_t half_up = (UINT64_C(1) << (dropped - 1)) - 1 + (magnitude >> dropped & 1);
  const uint64_t normal = (magnitude - ((1023 - bias) << 52) + half_up) >> dropped;
  uint64_t result = magnitude < (1024 - bias) << 52 ? subnormal : normal;
  result = result > infinity ? infinity : result;
  result = magnitude > UINT64_C(0x7ff) << 52 ? infinity | 1U << (fraction - 1) : result;
  return (uint16_t)((bits >> 48 & 0x8000) | result);
}
PGC_INLINE uint16_t pgc_double_to_half(double value) { return pgc_round_to_16_bits(value, 10); }
PGC_INLINE uint16_t pgc_double_to_bfloat(double value) { return pgc_round_to_16_bits(value, 7); }

#endif
