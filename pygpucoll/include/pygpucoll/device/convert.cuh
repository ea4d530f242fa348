// Conversions between types that the compiler knows. They give what pgc_cast does, in a GPU's own
// instructions.
#pragma once

#include "pygpucoll/common/cast.h"
#include "pygpucoll/device/basics.cuh"

namespace pgc {

// The names that keys use.
#define PGC_SHORT_NAME(constant, name, kind, log_size) constexpr pgc_type constant = PGC_##constant;
PGC_TYPES(PGC_SHORT_NAME)

template <int BYTES>
constexpr pgc_type ACCUMULATORS = accumulators(BYTES);

template <int BYTES>
using Unsigned = Nth<BYTES / 2 - BYTES / 8, uint8_t, uint16_t, uint32_t, uint64_t>;

// An accumulator's bytes.
template <int BYTES>
struct Opaque {
  static constexpr int WORD = clamp(alignment_of(BYTES), 1, 8);
  Unsigned<WORD> word[BYTES / WORD];
};

// An element as it lies in memory.
template <pgc_type TYPE>
using Stored =
    Nth<clamp<int>(TYPE, 0, PGC_TYPE_COUNT), uint8_t, int8_t, int16_t, int32_t, int64_t, uint8_t,
        uint16_t, uint32_t, uint64_t, uint16_t, uint16_t, float, double, pgc_complex64, pgc_complex,
        If<(pgc_size_of(TYPE) < 4), Unsigned<pgc_size_of(TYPE) == 1 ? 1 : 2>,
           Opaque<pgc_size_of(TYPE)>>>;

// The element as arithmetic sees it.
template <pgc_type TYPE>
__device__ __forceinline__ auto decode(Stored<TYPE> stored) {
  if constexpr (TYPE == BOOL) {
    return static_cast<uint8_t>(stored != 0);
  } else if constexpr (TYPE == F16) {
    return half_to_float(stored);
  } else if constexpr (TYPE == BF16) {
    return pgc_bfloat_to_float(stored);
  } else if constexpr (TYPE == C64) {
    return pgc_complex{stored.re, stored.im};
  } else {
    return stored;
  }
}

template <pgc_type TYPE, class Number>
__device__ __forceinline__ Stored<TYPE> encode(Number number) {
  constexpr pgc_type PART = TYPE == C64 ? F32 : F64;
  constexpr pgc_kind KIND = pgc_kind_of(TYPE);
  using Real = If<SAME<Number, float>, float, double>;
  if constexpr (SAME<Number, pgc_complex> && KIND == PGC_COMPLEX) {
    return {encode<PART>(number.re), encode<PART>(number.im)};
  } else if constexpr (SAME<Number, pgc_complex>) {
    return TYPE == BOOL ? encode<TYPE>(number.re != 0 || number.im != 0) : encode<TYPE>(number.re);
  } else if constexpr (KIND == PGC_COMPLEX) {
    return {encode<PART>(number), 0};
  } else if constexpr (TYPE == BOOL) {
    return number != 0;
  } else if constexpr (TYPE == F16) {
    return to_half(static_cast<Real>(number));
  } else if constexpr (TYPE == BF16) {
    return to_bfloat(static_cast<Real>(number));
  } else if constexpr (KIND != PGC_REAL && SAME<Number, Real>) {
    return static_cast<Stored<TYPE>>(pgc_truncate(number));
  } else {
    return static_cast<Stored<TYPE>>(number);
  }
}

template <pgc_type FROM, pgc_type TO>
__device__ __forceinline__ Stored<TO> cast(Stored<FROM> stored) {
  if constexpr (FROM == TO) {
    return stored;
  } else {
    return encode<TO>(decode<FROM>(stored));
  }
}

template <pgc_type TYPE>
__device__ __forceinline__ bool is_nan(Stored<TYPE> stored) {
  if constexpr (pgc_kind_of(TYPE) == PGC_COMPLEX) {
    return isnan(stored.re) || isnan(stored.im);
  } else if constexpr (pgc_kind_of(TYPE) == PGC_REAL) {
    return isnan(decode<TYPE>(stored));
  } else {
    return false;
  }
}

}  // namespace pgc
