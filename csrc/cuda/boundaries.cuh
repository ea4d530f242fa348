// Where segments begin, as kernels read it. Whatever the arrays hold, results stay within range.
#pragma once

#include "cuda/chunks.cuh"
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
  int vector_size;  // of an element, if they can be read as vectors; else 0
};

static __device__ __noinline__ unsigned heads_one_by_one(const Marks &marks, int64_t row) {
  const bool floating = pgc_kind_of(marks.type) >= PGC_REAL;
  const auto read = [&](int64_t i) {
    const pgc_bits bits = load_bits(marks.data + i * marks.stride, pgc_size_of(marks.type));
    if (marks.type == PGC_BOOL) return pgc_bits{bits.low != 0, 0};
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

// A bit for each of 16 bytes that is not zero.
__device__ __forceinline__ unsigned heads_of_flags(Chunk flags) {
  unsigned heads = 0;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    // The top bit of each byte that is not zero; the product gathers the four.
    const unsigned tops =
        (((flags.item[i] & 0x7f7f7f7f) + 0x7f7f7f7f) | flags.item[i]) & 0x80808080;
    heads |= tops * 0x00204081 >> 28 << 4 * i;
  }
  return heads;
}

// A bit for each mark in 16 bytes of marks that have a vector_size: whether a segment starts there.
// Keys need the eight bytes before.
__device__ __forceinline__ unsigned heads_of_vector(Chunk marks, uint2 before, int size) {
  const auto [a, b, c, d] = marks.item;
  if (size == 1) return heads_of_flags(marks);
  if (size == 4) return (a != before.y) | (b != a) << 1 | (c != b) << 2 | (d != c) << 3;
  return (a != before.x || b != before.y) | (c != a || d != b) << 1;
}

// A bit for each of the 16 rows from `row`, a multiple of 16: whether a segment starts there.
__device__ __forceinline__ unsigned heads_from(const Marks &marks, int64_t row) {
  const int size = marks.vector_size;
  if (!size || row == 0 || row + 16 > marks.n) return heads_one_by_one(marks, row);
  unsigned heads = 0;
#pragma unroll 1
  for (int i = 0, bit = 0; i < size; i++, bit += size == 4 ? 4 : 2) {
    const char *const vector = marks.data + row * size + 16 * i;
    heads |= heads_of_vector(*reinterpret_cast<const Chunk *>(vector),
                             reinterpret_cast<const uint2 *>(vector)[-1], size)
             << bit;
  }
  return heads;
}

__device__ __forceinline__ int lowest_bit(uint64_t bits) {
  return __ffsll(static_cast<long long>(bits)) - 1;
}

// The position after the highest bit; 0 if there is none.
__device__ __forceinline__ int bit_width(uint64_t bits) {
  return 64 - __clzll(static_cast<long long>(bits));
}

// The 64 bits from `bit`. It reads three words.
__device__ __forceinline__ uint64_t bits_from(const unsigned *bitmap, int bit) {
  const unsigned *const word = bitmap + bit / 32;
  return uint64_t{__funnelshift_r(word[1], word[2], bit)} << 32 |
         __funnelshift_r(word[0], word[1], bit);
}

// Flags or keys, packed so that segments can be numbered from any page. There is a bit for each row
// but the first at which a segment starts, and one for row n. At least a page of zeros follows.
constexpr int PAGE_ROWS = 512;
struct HeadIndex {
  const unsigned *bits;
  const int64_t *ranks;  // how many are set before each page
};

// Where a part begins when rows and segments are shared out together.
struct Cut {
  int64_t row, segment;
  // 1 if it is within that segment, 0 if at its start. A bool would be read with unwritten padding.
  int64_t inside;
};

// Asks for `parts` + 1 cuts, `part_size` apart, where the end of a segment counts as `weight` rows.
struct Cutting {
  int64_t rows, segments, parts;
  int part_size, weight;
};

}  // namespace pgc
