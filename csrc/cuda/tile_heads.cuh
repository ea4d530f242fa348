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

// With offsets, the row of the tile at which each of its segments starts, and one more: -1 if that
// is before the tile, and rows + 1 if after. They follow the tile's rows, with which they share
// room.
__device__ __forceinline__ int16_t *segment_starts(const TileScan &job, const Tile &tile) {
  const int item_bytes = tile.rows * job.tile_columns * pgc_size_of(job.plan.type);
  return shared_at<int16_t>(job.memory.items + 16 + (item_bytes + 1) / 2 * 2);
}

__device__ __forceinline__ void mark_from_marks(const TileScan &job, const Tile &tile) {
  const int size = job.marks.vector_size, origin = first_boundary_bit(tile);
  prefetch_bytes(job.marks.data, job.marks.n * size, (tile.first_row + job.rows_ahead) * size,
                 tile.rows * size);
  auto *const halves = shared_at<uint16_t>(job.memory.boundaries);
#pragma unroll 1
  for (int half = static_cast<int>(threadIdx.x); half < 2 * boundary_words(job.tile_rows);
       half += THREADS) {
    const int row = 16 * half - origin;
    halves[half] = row > -16 && row <= tile.rows ? heads_from(job.marks, tile.first_row + row) : 0;
  }
}

__device__ __forceinline__ void mark_from_offsets(const TileScan &job, const Tile &tile) {
  constexpr int BATCH = 4;
  const int thread = static_cast<int>(threadIdx.x), origin = first_boundary_bit(tile);
  auto *const bitmap = shared_at<unsigned>(job.memory.boundaries);
  int16_t *const starts = segment_starts(job, tile);
  // The tile that is to be prefetched likely has as many segments as this one.
  const int size = job.offsets.wide ? 8 : 4;
  const int64_t ahead = tile.first_segment + int64_t{job.tiles_ahead} * tile.segments;
  prefetch_bytes(static_cast<const char *>(job.offsets.data), job.offsets.count.value * size,
                 ahead * size, tile.segments * size);
#pragma unroll 1
  for (int word = thread; word < boundary_words(job.tile_rows); word += THREADS) bitmap[word] = 0;
  __syncthreads();

#pragma unroll 1
  for (int first = warp_index() * 32 * BATCH; first <= tile.segments; first += THREADS * BATCH) {
    int64_t offset[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
      offset[k] =
          job.offsets[tile.first_segment + min(first + 32 * k + thread % 32, tile.segments)];
    }
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
      const int index = first + 32 * k + thread % 32;
      const int row =
          static_cast<int>(clamp<int64_t>(offset[k] - tile.first_row, -1, tile.rows + 1));
      if (index <= tile.segments) starts[index] = static_cast<int16_t>(row);
      // One lane speaks for a run of empty segments. Bits just outside the tile are never read.
      if (__shfl_up_sync(ALL_LANES, row, 1) != row || thread % 32 == 0) {
        const unsigned bit = origin + row;
        atomicOr(bitmap + bit / 32, 1U << bit % 32);
      }
    }
  }
}

// The whole block calls, and owes a barrier before heads_of_run().
__device__ __forceinline__ void mark_boundaries(const TileScan &job, const Tile &tile) {
  if (job.marks.data) mark_from_marks(job, tile);
  if (job.offsets.data) mark_from_offsets(job, tile);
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
  const int16_t *const starts = segment_starts(job, tile);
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
