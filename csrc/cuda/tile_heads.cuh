// Which rows of a tile start a lane or a segment, in the direction of the scan.
//
// Segments are marked in a bitmap in shared memory: a bit for the boundary before each row, and one
// after the last. It starts at a multiple of 16 rows, with a margin of 64 bits on either side.
#pragma once

#include "cuda/tile.cuh"
#include "cuda/transfer.cuh"

namespace pgc {

__host__ __device__ constexpr int boundary_words(int tile_rows) {
  return (tile_rows + 16) / 32 + 6;
}

__device__ __forceinline__ int first_boundary_bit(const Tile &tile) {
  return 64 + static_cast<int>(tile.first_row & 15);
}

// With offsets, where each of the tile's segments starts, and one more. They follow the tile's
// rows, with which they share room, and keep the low 32 bits of the row.
struct Starts {
  unsigned *const low;
  const unsigned origin;
  const bool continues;

  __device__ Starts(const TileScan &job, const Tile &tile)
      : low(shared_at<unsigned>(job.memory.items + 16) +
            (tile.rows * job.tile_columns * pgc_size_of(job.plan.type) + 3) / 4),
        origin(static_cast<unsigned>(tile.first_row)),
        continues(tile.continues) {}

  // As a row of the tile; -1 if it is before the tile. Unchecked offsets may give anything.
  __device__ int operator[](int i) const {
    return i == 0 && continues ? -1 : static_cast<int>(low[i] - origin);
  }
};

__device__ __forceinline__ void set_boundaries(const TileScan &job, unsigned bit, unsigned heads) {
  atomicOr(shared_at<unsigned>(job.memory.boundaries) + bit / 32, heads << bit % 32);
}

__device__ __forceinline__ void mark_from_marks(const TileScan &job, const Tile &tile) {
  constexpr int BATCH = 4;
  const Marks &marks = job.marks;
  const int size = marks.vector_size, thread = static_cast<int>(threadIdx.x);
  const int64_t first = tile.first_row & ~int64_t{15};
  const int rows = (first_boundary_bit(tile) - 64 + tile.rows + 16) & ~15;
  if (!size || first == 0 || first + rows > marks.n) {
#pragma unroll 1
    for (int row = 16 * thread; row < rows; row += 16 * THREADS)
      set_boundaries(job, 64 + row, heads_one_by_one(marks, first + row));
    return;
  }
  prefetch_bytes(marks.data, marks.n * size, (first + job.rows_ahead) * size, rows * size);
  const int bytes = rows * size, log_size = 31 - __clz(size);
#pragma unroll 1
  for (int at = 16 * thread; at < bytes; at += BATCH * 16 * THREADS) {
    MarkVector vectors[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; k++)
      vectors[k].load(marks, marks.data + first * size + min(at + k * 16 * THREADS, bytes - 16));
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
      const unsigned heads = vectors[k].heads(marks);
      if (heads)
        set_boundaries(job, 64 + (min(at + k * 16 * THREADS, bytes - 16) >> log_size), heads);
    }
  }
}

// The block owes a finish_copies() and a barrier before it reads them.
__device__ __forceinline__ void load_starts(const TileScan &job, const Tile &tile) {
  unsigned *const low = Starts(job, tile).low;
  const int size = job.offsets.wide ? 8 : 4, count = tile.segments;
  const auto *const data = static_cast<const char *>(job.offsets.data);
  const int64_t first = tile.first_segment;
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.x); i <= count; i += THREADS) {
    if (job.offsets.repeats) {
      low[i] = static_cast<unsigned>(job.offsets[first + i]);
    } else {
      start_copy<4>(low + i, data + (first + i) * size);
    }
  }
  // The tile that is to be prefetched likely has as many segments as this one.
  prefetch_bytes(data, job.offsets.count.value * size,
                 (first + int64_t{job.tiles_ahead} * count) * size, count * size);
}

__device__ __forceinline__ void mark_from_starts(const TileScan &job, const Tile &tile) {
  const Starts starts(job, tile);
  const unsigned origin = first_boundary_bit(tile), rows = tile.rows;
  const int count = tile.segments;
#pragma unroll 2
  for (int i = static_cast<int>(threadIdx.x); i <= count; i += THREADS) {
    // The last of a run of empty segments speaks for all.
    const unsigned row = starts[i];
    if (row <= rows && (i == count || starts.low[i + 1] - starts.origin != row))
      set_boundaries(job, origin + row, 1);
  }
}

// The whole block calls, and owes a barrier before the bitmap is marked.
__device__ __forceinline__ void clear_boundaries(const TileScan &job) {
  if (!job.offsets.data && !job.marks.data) return;
#pragma unroll 1
  for (int word = static_cast<int>(threadIdx.x); word < boundary_words(job.tile_rows);
       word += THREADS) {
    shared_at<unsigned>(job.memory.boundaries)[word] = 0;
  }
}

__device__ __forceinline__ uint64_t bits_from(const unsigned *bitmap, int bit) {
  const unsigned *const word = bitmap + bit / 32;
  return uint64_t{__funnelshift_r(word[1], word[2], bit)} << 32 |
         __funnelshift_r(word[0], word[1], bit);
}

// A bit for each of `count` rows that come after `skipped` others of the tile, in scan order.
__device__ __forceinline__ uint64_t heads_of_run(const TileScan &job, const Tile &tile, int skipped,
                                                 int count) {
  if (count == 0) return 0;
  const int64_t rows_before =
      skipped + (job.reverse ? job.rows - tile.first_row - tile.rows : tile.first_row);
  uint64_t heads = 0;
  if (job.marks.data || job.offsets.data) {
    const auto *const bitmap = shared_at<unsigned>(job.memory.boundaries);
    const int origin = first_boundary_bit(tile);
    heads = job.reverse ? __brevll(bits_from(bitmap, origin + tile.rows - skipped - 63))
                        : bits_from(bitmap, origin + skipped);
  } else {
    const int64_t phase = job.offsets.n.divide(rows_before).remainder;
    const int64_t wait = phase ? job.offsets.n.value - phase : 0;
    heads = wait < 64 ? job.regular_heads << wait : 0;
  }
  if (rows_before == 0) heads = job.carry.in ? heads & ~uint64_t{1} : heads | 1;
  return heads & ((uint64_t{1} << count) - 1);
}

// The segment that holds a row of the tile. With marks only the lane is known, and counts as one.
__device__ __forceinline__ int64_t segment_of(const TileScan &job, const Tile &tile, int row) {
  if (!job.offsets.data) return job.offsets.n.quotient(tile.first_row + row);
  const Starts starts(job, tile);
  int first = 0;
#pragma unroll 1
  for (int last = tile.segments; first < last;) {
    const int middle = (first + last + 1) / 2;
    if (starts[middle] <= row) {
      first = middle;
    } else {
      last = middle - 1;
    }
  }
  return clamp<int64_t>(tile.first_segment + first, 0, job.segments - 1);
}

}  // namespace pgc
