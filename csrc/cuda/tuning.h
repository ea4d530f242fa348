// The kernels' tuning. Shares are of a device copy's speed, on an H100 with 1 GiB of float32.
#pragma once

namespace pgc {

constexpr int THREADS = 256, WARPS = THREADS / 32;

// Blocks on a multiprocessor, which caps their registers. Complex recurrences gain 5 to 30 points
// from the registers and the larger tiles that come with fewer.
constexpr int flat_blocks(int accumulator_bytes) { return accumulator_bytes <= 16 ? 5 : 4; }
constexpr int FEWEST_TILE_BLOCKS = 2;
constexpr int tile_blocks(int accumulator_bytes) {
  return accumulator_bytes < 32 ? 4 : FEWEST_TILE_BLOCKS;
}
constexpr int REDUCE_BLOCKS = 4, SHORT_BLOCKS = 6, SEGMENT_BLOCKS = 5;

namespace tuning {

// Tiles are as large as those blocks allow, since small ones cannot hide the wait for earlier
// tiles. Columns lose 2 to 5 points with tiles of 48 KiB.
constexpr int FLAT_SHARED_BYTES = 45568;
constexpr int TILES_SHARED_BYTES = 228 * 1024;  // the most that a multiprocessor's tiles share

// A tile that shares its room with decays has half the rows, so fewer and larger ones are quicker:
// by 6 points down 64 columns.
constexpr int DECAY_TILE_BLOCKS = 3;

// A tile fetches into L2 the input of the tile this far ahead. That evens out the times at which
// tiles learn their totals, and every tile waits for the slowest before it. It gains a flat scan 4
// points, long rows 10, and a reduction of segments 2. Fetching keys as well loses 8.
constexpr int PREFETCH_TILES = 64;
constexpr int PREFETCH_COLUMN_TILES = 96;     // but not for the larger tiles that hold decays
constexpr int PREFETCH_WIDENING_TILES = 192;  // their inputs are small
constexpr int PREFETCH_KEYED_TILES = 32;
constexpr int PREFETCH_SEGMENT_TILES = 256;

// Small arrays get smaller tiles, down to this many for each multiprocessor. One block does a flat
// scan alone up to this many chunks for each thread.
constexpr int TILES_PER_MULTIPROCESSOR = 2;
constexpr int LONE_TILE_CHUNKS = 3;

// The least distance between the descriptors of neighbouring tiles, and how many tiles ahead they
// are prefetched: by then the data has pushed them out of L2. That gains columns 3 to 6 points.
constexpr int DESCRIPTOR_SPACING = 32;
constexpr int DESCRIPTORS_AHEAD = 128;
constexpr int TILE_DESCRIPTORS_AHEAD = 32;

// How many tiles, over all strips, a look-back should reach across. A reach of 4 runs at 25%, of 16
// at 75% and of 32 at 92%; more only adds polling. The least is for columns that are off the
// 32-byte grid, where narrower strips would cost more.
constexpr int FULL_REACH = 32;
constexpr int LEAST_REACH = 16;

// Lanes that span tiles are cut into strips this wide (but of 32 columns at most, since each column
// has descriptors), unless there are no more columns than this. The width doubles for rows that are
// off the 32-byte grid, and again for many columns. Either gains 3 points or more.
constexpr int STRIP_BYTES = 128;
constexpr int WIDEST_CONTIGUOUS = 128;
constexpr int MANY_COLUMNS = 8192;

// The loads that a thread has in flight as it widens a tile: half of a run of 8-byte results. That
// is up to 17 points quicker than 8 of them, and a whole run's loads are 30 points slower.
constexpr int WIDENING_BATCH = 14;

// Strips are scanned to the end this many at a time, so that their descriptors stay in L2.
constexpr int PANEL_STRIPS = 256;

// A thread walks whole lanes up to this long. A scan's stores need this many columns side by side.
// A reduction needs 32, or else so few elements in an outer index that L1 holds a warp's.
constexpr int SHORT_SCAN_ROWS = 15;
constexpr int SHORT_REDUCE_ROWS = 40;
constexpr int SHORT_SCAN_COLUMNS = 257;
constexpr int SHORT_REDUCE_SPAN = 8;

// Other lanes shorter than this are reduced in tiles; longer ones stream through registers.
constexpr int SHORTEST_STREAMED_LANE = 16;

// Lines shorter than this are read as vectors only if all lie on the same 16-byte grid.
constexpr int SHORTEST_RAGGED_VECTORS = 1 << 16;

// What a thread of a streaming reduction takes: vectors or elements of a line, or rows of a column.
constexpr int LEAST_VECTORS = 4;
constexpr int MOST_VECTORS = 64;
constexpr int LEAST_ROWS = 64;
constexpr int MOST_ROWS = 128;
constexpr int REDUCE_COLUMNS = 64;
constexpr int ACCUMULATOR_COLUMNS = 8;
constexpr int REDUCE_BLOCKS_PER_MULTIPROCESSOR = 16;

}  // namespace tuning
}  // namespace pgc
