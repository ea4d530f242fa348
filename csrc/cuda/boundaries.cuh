// Where segments begin, as kernels read it. Whatever the arrays hold, results stay within range.
#pragma once

#include "cuda/view.cuh"

namespace pgc {

// The segments of all outer indices, numbered in one sequence, over rows numbered likewise.
// A lane with no segments counts as one.
struct Offsets {
  const void *data;  // int32 or int64, contiguous; null if there are no segments
  bool wide;
  bool repeats;     // there is more than one outer index
  Divisor64 count;  // of segments in a lane
  Divisor64 n;      // rows in a lane

  __device__ int64_t stored(int64_t i) const {
    return wide ? static_cast<const int64_t *>(data)[i] : static_cast<const int32_t *>(data)[i];
  }

  // The first row of a segment, or of the one past the last. Needs `data`.
  __device__ int64_t operator[](int64_t segment) const {
    if (!repeats) return clamp<int64_t>(stored(segment), 0, n.value);
    const auto [lane, index] = count.divide(segment);
    return lane * n.value + clamp<int64_t>(stored(index), 0, n.value);
  }
};

// Flags or keys.
struct Marks {
  const char *data;
  int64_t stride, n;
  Divisor64 period;  // n
  pgc_type type;
  bool keys;
  bool repeats;     // there is more than one outer index
  int vector_size;  // of an element, if heads_in_vectors() can read them; else 0
};

static __device__ __noinline__ unsigned heads_one_by_one(const Marks &marks, int64_t row) {
  const bool floating = pgc_kind_of(marks.type) >= PGC_REAL;
  const auto read = [&](int64_t i) {
    const pgc_bits bits = load_bits(marks.data + i * marks.stride, pgc_size_of(marks.type));
    return floating ? cast_bits(bits, marks.type, PGC_C128) : bits;
  };
  int64_t i = marks.repeats ? marks.period.divide(row).remainder : row;
  pgc_bits other = marks.keys && i > 0 && i < marks.n ? read(i - 1) : pgc_bits{0, 0};
  unsigned heads = 0;
#pragma unroll 1
  for (int bit = 0; bit < 16 && i < marks.n; bit++) {
    const pgc_bits value = read(i);
    const bool differs = floating ? pgc_as_double(value.low) != pgc_as_double(other.low) ||
                                        pgc_as_double(value.high) != pgc_as_double(other.high)
                                  : value.low != other.low;
    heads |= static_cast<unsigned>(differs || i == 0) << bit;
    if (marks.keys) other = value;
    if (++i == marks.n && marks.repeats) i = 0;
  }
  return heads;
}

__device__ __forceinline__ unsigned heads_of_flags(const char *flags) {
  const auto words = *reinterpret_cast<const Vector<unsigned, 4> *>(flags);
  unsigned heads = 0;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    // The top bit of each byte that is not zero; the product gathers the four.
    const unsigned tops =
        (((words.item[i] & 0x7f7f7f7f) + 0x7f7f7f7f) | words.item[i]) & 0x80808080;
    heads |= tops * 0x00204081 >> 28 << 4 * i;
  }
  return heads;
}

template <class Key>
__device__ __forceinline__ unsigned heads_of_keys(const Key *keys) {
  constexpr int V = 16 / sizeof(Key);
  Key previous = keys[-1];
  unsigned heads = 0;
#pragma unroll 4
  for (int first = 0; first < 16; first += V) {
    const auto vector = *reinterpret_cast<const Vector<Key, V> *>(keys + first);
#pragma unroll
    for (int i = 0; i < V; i++) {
      heads |= static_cast<unsigned>(vector.item[i] != previous) << (first + i);
      previous = vector.item[i];
    }
  }
  return heads;
}

// A bit for each of the 16 rows from `row`, a multiple of 16: whether a segment starts there.
__device__ __forceinline__ unsigned heads_from(const Marks &marks, int64_t row) {
  if (!marks.vector_size || row == 0 || row + 16 > marks.n) return heads_one_by_one(marks, row);
  if (marks.vector_size == 1) return heads_of_flags(marks.data + row);
  if (marks.vector_size == 4)
    return heads_of_keys(reinterpret_cast<const uint32_t *>(marks.data) + row);
  return heads_of_keys(reinterpret_cast<const uint64_t *>(marks.data) + row);
}

__device__ __forceinline__ int lowest_bit(uint64_t bits) {
  return __ffsll(static_cast<long long>(bits)) - 1;
}

// Where a tile begins when rows and segments are shared out together.
struct Cut {
  int64_t row, segment;
};

}  // namespace pgc
