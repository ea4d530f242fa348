// The tiled scan's job, and how it is cut into tiles of rows by columns.
#pragma once

#include "cuda/boundaries.cuh"
#include "cuda/enqueue.h"
#include "cuda/look_back.cuh"

namespace pgc {

// A thread's heads are the bits of one word.
constexpr int MOST_RUN_ROWS = 63;
// The runs of a column are folded in squads of this many, and then the squads.
constexpr int SQUAD = 16;

// How many groups a lane of the look-back can watch.
__host__ __device__ constexpr int groups_per_lane(int accumulator_bytes) {
  return accumulator_bytes <= 8 ? 2 : 1;
}

// A strip's descriptors fill whole 128-byte lines, unless it has only a few.
__host__ __device__ constexpr int descriptor_columns(int columns) {
  return columns < 8 ? columns : (columns + 7) & ~7;
}

enum class Decay { CONSTANT, BY_LANE, BY_ELEMENT };

// Where things lie in shared memory, in bytes. A TileHeader comes first.
struct TileMemory {
  int runs, squads, before, boundaries, decay, items;
};

struct TileScan {
  int64_t rows, columns, segments;  // of the whole job
  int tile_rows, tile_columns;
  // Neighbouring strips both scan this many columns, or none, so that each can write whole sectors.
  int overlap;
  int run_rows, runs;  // a column of a tile is `runs` runs of `run_rows`, one for each thread
  Divisor32 panel_strips, positions;  // tickets count through strips, positions, then panels
  Divisor32 run_columns;              // tile_columns
  int tickets_ahead;                  // how far to prefetch

  bool reduce, exclusive, reverse;
  bool chained;         // lanes span tiles
  bool runs_are_whole;  // each run starts with a head, so threads have nothing to tell each other
  bool on_one_grid;     // the output's vectors are aligned in shared memory too
  bool by_segment;      // `initial` or the decay changes at heads
  bool widens;          // the input is aligned, and one of the algebra's NarrowerInputs
  Decay decay_kind;
  bool decay_is_raw;  // it is not by element, but has the elements' type and alignment

  TileMemory memory;
  pgc_plan plan;
  Widening widening;
  pgc_carry carry;
  Chain chain;

  // Heads come from `marks` if there are any, else from `offsets` if there are any, else every
  // offsets.n rows, as in the bits of `regular_heads`.
  Marks marks;
  Offsets offsets;
  uint64_t regular_heads;
  int segment_weight;
  const Cut *cuts;          // with offsets: one more than there are positions
  const uint64_t *verdict;  // of their check, if there is one

  View in, out, decay;
  View initial;  // has a row for each segment, as `out` does in a reduction
};

// The part of the job that one ticket stands for.
struct Patch {
  int64_t first_row, first_column;
  int rows, columns;
  // The segments that end in it. Known with offsets, and in reductions.
  int64_t first_segment;
  int segments;
  unsigned position, strip;
  bool continues;  // with offsets: the first segment began before it
};

struct Tile : Patch {
  Patch later;   // what to prefetch
  bool refused;  // the segments failed their check, or the last panel has no such strip
};

struct alignas(16) TileHeader {
  char run_heads[THREADS], squad_heads[THREADS / SQUAD];
  Tile tile;  // kept here rather than in every thread's registers
};

// Where the tiles at an index begin.
__device__ __forceinline__ Cut cut_at(const TileScan &job, int64_t index) {
  if (job.cuts) return job.cuts[index];
  if (job.rows == 0) return {0, clamp<int64_t>(index * job.tile_rows, 0, job.segments), false};
  const int64_t row = clamp<int64_t>(index * job.tile_rows, 0, job.rows);
  return {row, job.reduce ? job.offsets.n.quotient(row) : 0, false};
}

// Neighbouring tickets take neighbouring strips. In reverse, the first position takes the last
// rows. Past the last strip, a patch has no columns.
__device__ __forceinline__ Patch patch_of(const TileScan &job, unsigned ticket) {
  const auto [step, strip] = job.panel_strips.divide(static_cast<int>(ticket));
  const auto [panel, position] = job.positions.divide(step);
  Patch patch = {};
  patch.position = position;
  patch.strip = panel * job.panel_strips.value + strip;
  patch.first_column = int64_t{patch.strip} * (job.tile_columns - job.overlap);
  patch.columns =
      static_cast<int>(clamp<int64_t>(job.columns - patch.first_column, 0, job.tile_columns));

  const int64_t index = job.reverse ? job.positions.value - 1 - position : position;
  const Cut from = cut_at(job, index), to = cut_at(job, index + 1);
  // Unchecked offsets may have put the cuts out of order.
  patch.first_row = from.row;
  patch.rows = static_cast<int>(clamp<int64_t>(to.row - from.row, 0, job.tile_rows));
  patch.first_segment = from.segment;
  patch.continues = from.inside != 0;
  const int room =
      job.cuts ? (job.tile_rows - patch.rows) / job.segment_weight + 2 : job.tile_rows + 1;
  // A scan has no use for a stretch of nothing but empty segments.
  if (patch.rows > 0 || job.reduce)
    patch.segments = static_cast<int>(clamp<int64_t>(to.segment - from.segment, 0, room));
  return patch;
}

// The whole first warp calls. Lane 0 finds the block's own patch, and lane 1 a later one.
__device__ __forceinline__ void locate_tile(const TileScan &job, Tile &tile) {
  const bool refused = job.verdict && *job.verdict != PGC_SEGMENTS_GOOD, own = threadIdx.x == 0;
  const unsigned ticket = __shfl_sync(ALL_LANES, own ? next_ticket(job.chain) : 0, 0);
  const Patch patch = patch_of(job, own ? ticket : min(ticket + job.tickets_ahead, gridDim.x - 1));
  if (threadIdx.x < 2) (own ? tile : tile.later) = patch;
  if (own) tile.refused = refused || patch.columns <= job.overlap;
}

template <class T>
__device__ __forceinline__ T *shared_at(int offset) {
  return reinterpret_cast<T *>(shared_memory() + offset);
}

__device__ __forceinline__ TileHeader &tile_header() { return *shared_at<TileHeader>(0); }

}  // namespace pgc
