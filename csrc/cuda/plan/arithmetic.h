// Integer arithmetic for planning.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "pygpucoll/device/parameters.h"

namespace pgc {

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }
constexpr bool is_power_of_two(int64_t number) { return (number & (number - 1)) == 0; }

// The largest that is at most `most`, or else 1.
constexpr int power_of_two_to(int64_t most) {
  int power = 1;
  while (2 * int64_t{power} <= most) power *= 2;
  return power;
}

template <class T, class Unsigned>
Divisor<T, Unsigned> divisor(int64_t value) {
  constexpr int TOP = 8 * sizeof(T) - 1;
  if (value <= 1) return {static_cast<T>(value), (Unsigned{1} << TOP) + 1, 0};
  const int shift = 64 - __builtin_clzll(value - 1);
  const auto power = static_cast<unsigned __int128>(1) << (TOP + shift);
  return {static_cast<T>(value), static_cast<Unsigned>(power / value + 1), shift};
}

inline Divisor32 divisor32(int64_t value) { return divisor<int32_t, uint32_t>(value); }
inline Divisor64 divisor64(int64_t value) { return divisor<int64_t, uint64_t>(value); }

}  // namespace pgc
