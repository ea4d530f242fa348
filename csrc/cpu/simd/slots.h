// What each instruction set's header shares. Such a header defines `native`, of SLOTS float64
// values, before it includes this one, and then the native_ functions that f64x8.h calls.
#ifndef PGC_CPU_SIMD_SLOTS_H
#define PGC_CPU_SIMD_SLOTS_H

typedef uint64_t native_bits __attribute__((vector_size(sizeof(native))));

// True only where the compiler knows it, so that this never becomes a branch.
PGC_INLINE bool known_to_be(unsigned slots, unsigned value) {
  return __builtin_constant_p(slots) && slots == value;
}
PGC_INLINE bool whole(unsigned slots) { return known_to_be(slots, (1U << SLOTS) - 1); }

// Drops the bits that float32 lacks and sets the last one left if any was set. Rounding that on to
// a still narrower type gives what rounding the original would.
PGC_INLINE native round_to_odd(native x) {
  const uint64_t dropped = (UINT64_C(1) << 29) - 1;
  const native_bits bits = (native_bits)x;
  return (native)((bits | ((bits & dropped) + dropped)) & ~dropped);
}

// Adding and taking off a number whose last place is bfloat16's lets the hardware round, subnormals
// included. The result is exactly a bfloat16, or too large for a float32.
PGC_INLINE native round_to_bfloat(native x, native exponent) {
  const native_bits sign = (native_bits)x & (UINT64_C(1) << 63);
  const native shift = exponent * 0x1.8p45;
  return (native)((native_bits)(x + shift - shift) | sign);
}
PGC_INLINE native power_of_two_in(native x) {
  return (native)((native_bits)x & (UINT64_C(0x7ff) << 52));
}

#endif
