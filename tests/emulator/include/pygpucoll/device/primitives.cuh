// Stands in for the shipped device/primitives.cuh, and takes every liberty that its comments allow.
#pragma once

#include <cuda_runtime.h>

#include "pygpucoll/common/types.h"

namespace pgc {

using emulator::finish_copies;
using emulator::shared_memory;

// Emulated kernels of one stream never overlap.
inline void follow_earlier_kernel(bool /*releases_next*/ = true) {}
inline void release_next_kernel() {}

inline void pause_for(unsigned /*cycles*/) {}

template <int BYTES, bool THROUGH_L1 = (BYTES < 16)>
void start_copy(void *to, const void *from) {
  static_assert(BYTES == 16 || (THROUGH_L1 && (BYTES == 4 || BYTES == 8)));
  emulator::start_copy(to, from, BYTES);
}

inline void prefetch(const void *address) { emulator::check_mapped(address); }

template <class T>
T load_with_line(const T *address) {
  return *address;
}

// The words of a pair are accessed in either order, and other threads run in between.
inline void store_pair(uint64_t *to, uint64_t first, uint64_t second) {
  emulator::check_aligned(to, 16);
  const int start = emulator::flip_coin();
  for (int i = 0; i < 2; i++) {
    emulator::atomic(to + (i ^ start), [=](uint64_t) { return i == start ? first : second; });
  }
}
inline void load_pair(const uint64_t *from, uint64_t &first, uint64_t &second) {
  emulator::check_aligned(from, 16);
  const int start = emulator::flip_coin();
  for (int i = 0; i < 2; i++) {
    (i == start ? first : second) = emulator::atomic(const_cast<uint64_t *>(from) + (i ^ start),
                                                     [](uint64_t old) { return old; });
  }
}

inline float half_to_float(uint16_t bits) { return pgc_half_to_float(bits); }
inline uint16_t to_half(double value) { return pgc_double_to_half(value); }
inline uint16_t to_bfloat(double value) { return pgc_double_to_bfloat(value); }

}  // namespace pgc
