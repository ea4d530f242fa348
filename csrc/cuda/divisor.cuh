// Division by a number that the host knows, as a multiplication and a shift.
#pragma once

#include <type_traits>

#include "cuda/primitives.cuh"

namespace pgc {

// T is int32_t or int64_t. Exact for every dividend that is not negative.
template <class T>
struct Divisor {
  using Unsigned = std::make_unsigned_t<T>;
  T value;
  Unsigned multiplier;
  int shift;

  static Divisor of(int64_t value) {
    if (value <= 1) return {static_cast<T>(value), (Unsigned{1} << (8 * sizeof(T) - 1)) + 1, 0};
    const int shift = 64 - __builtin_clzll(value - 1);
    const auto power = static_cast<unsigned __int128>(1) << (8 * sizeof(T) - 1 + shift);
    return {static_cast<T>(value), static_cast<Unsigned>(power / value + 1), shift};
  }

  __device__ T quotient(T dividend) const {
    const Unsigned doubled = static_cast<Unsigned>(dividend) * 2;
    if constexpr (sizeof(T) == 4) {
      return static_cast<T>(__umulhi(doubled, multiplier) >> shift);
    } else {
      return static_cast<T>(__umul64hi(doubled, multiplier) >> shift);
    }
  }

  struct Parts {
    T quotient, remainder;
  };
  __device__ Parts divide(T dividend) const {
    const T whole = quotient(dividend);
    return {whole, dividend - whole * value};
  }
};

using Divisor32 = Divisor<int32_t>;
using Divisor64 = Divisor<int64_t>;

}  // namespace pgc
