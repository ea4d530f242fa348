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

enum class Decay { CONSTANT, BY_LANE, BY_ELEMENT };

// Where things lie in shared memory, in bytes. A TileHeader comes first.
struct TileMemory {
  int runs, squads, before, boundaries, decay, items;
};

struct TileScan {
  int64_t rows, columns, segments;  // of the whole job
  int tile_rows, tile_columns;
  int run_rows, runs;     // a column of a tile is `runs` runs of `run_rows`, one for each thread
  Divisor32 strips;       // of columns
  Divisor32 run_columns;  // tile_columns
  int tiles_ahead, rows_ahead, columns_ahead;  // how far to prefetch
  bool reduce, exclusive, reverse;
  bool chained;         // lanes span tiles
  bool runs_are_whole;  // each run starts with a head, so threads have nothing to tell each other
  bool by_segment;      // `initial` or the decay changes at heads
  Decay decay_kind;
  bool decay_is_raw;  // it is not by element, but has the elements' type and alignment

  TileMemory memory;
  pgc_plan plan;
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

struct Tile {
  int64_t first_row, first_column;
  int rows, columns;
  // The segments that end in the tile. Known with offsets, and in reductions.
  int64_t first_segment;
  int segments;
  unsigned position;
  bool continues;  // with offsets: the first segment began before the tile
  bool refused;    // the segments failed their check
};

struct alignas(16) TileHeader {
  char run_heads[THREADS], squad_heads[THREADS / SQUAD];
  Tile tile;  // kept here rather than in every thread's registers
};

// One thread calls. Neighbouring tickets take neighbouring strips. In reverse, the first position
// takes the last rows.
__device__ __forceinline__ Tile locate_tile(const TileScan &job) {
  Tile tile = {};
  tile.refused = job.verdict && *job.verdict != PGC_SEGMENTS_GOOD;
  const unsigned ticket = next_ticket(job.chain);
  const auto [position, strip] = job.strips.divide(static_cast<int>(ticket));
  tile.position = position;
  tile.first_column = int64_t{strip} * job.tile_columns;
  tile.columns =
      static_cast<int>(clamp<int64_t>(job.columns - tile.first_column, 0, job.tile_columns));

  const int64_t index = job.reverse ? job.chain.positions - 1 - tile.position : tile.position;
  Cut from = {index * job.tile_rows, 0, false};
  Cut to = {clamp<int64_t>(from.row + job.tile_rows, 0, job.rows), 0, false};
  if (job.cuts) {
    from = job.cuts[index];
    to = job.cuts[index + 1];
  } else if (job.rows == 0) {
    to.segment = clamp<int64_t>(from.row + job.tile_rows, 0, job.segments);
    from = {0, from.row, false};
  } else if (job.reduce) {
    from.segment = job.offsets.n.quotient(from.row);
    to.segment = job.offsets.n.quotient(to.row);
  }
  // Unchecked offsets may have put the cuts out of order.
  tile.first_row = from.row;
  tile.rows = static_cast<int>(clamp<int64_t>(to.row - from.row, 0, job.tile_rows));
  tile.first_segment = from.segment;
  tile.continues = from.inside;
  const int room =
      job.cuts ? (job.tile_rows - tile.rows) / job.segment_weight + 2 : job.tile_rows + 1;
  tile.segments = static_cast<int>(clamp<int64_t>(to.segment - from.segment, 0, room));
  return tile;
}

template <class T>
__device__ __forceinline__ T *shared_at(int offset) {
  return reinterpret_cast<T *>(shared_memory() + offset);
}

__device__ __forceinline__ TileHeader &tile_header() { return *shared_at<TileHeader>(0); }

}  // namespace pgc
