// What each instruction set's header shares. Such a header defines `vector`, of LANES float64
// values, before it includes this one, and then the vector_ functions that octet.h calls.
#ifndef PGC_CPU_SIMD_LANES_H
#define PGC_CPU_SIMD_LANES_H

typedef uint64_t vector_bits __attribute__((vector_size(sizeof(vector))));

// True only where the compiler knows it, so that this never becomes a branch.
PGC_INLINE bool known_to_be(unsigned lanes, unsigned value) {
  return __builtin_constant_p(lanes) && lanes == value;
}
PGC_INLINE bool whole(unsigned lanes) { return known_to_be(lanes, (1U << LANES) - 1); }

// Drops the bits that float32 lacks and sets the last one left if any was set. Rounding that on to
// a still narrower type gives what rounding the original would.
PGC_INLINE vector round_to_odd(vector x) {
  const uint64_t dropped = (UINT64_C(1) << 29) - 1;
  const vector_bits bits = (vector_bits)x;
  return (vector)((bits | ((bits & dropped) + dropped)) & ~dropped);
}

// Adding and taking off a number whose last place is bfloat16's lets the hardware round, subnormals
// included. The result is exactly a bfloat16, or too large for a float32.
PGC_INLINE vector round_to_bfloat(vector x, vector exponent) {
  const vector_bits sign = (vector_bits)x & (UINT64_C(1) << 63);
  const vector shift = exponent * 0x1.8p45;
  return (vector)((vector_bits)(x + shift - shift) | sign);
}
PGC_INLINE vector power_of_two_in(vector x) {
  return (vector)((vector_bits)x & (UINT64_C(0x7ff) << 52));
}

#endif
