// The kernels' tuning. Points and shares are of a device copy's speed, on an H100.
#pragma once

namespace pgc::tuning {

// Blocks on a multiprocessor, which caps their registers and their shared memory. Tiles are as
// large as that allows, since small ones cannot hide the wait for earlier tiles.
constexpr int SHARED_BYTES = 228 * 1024;  // the most that a multiprocessor's tiles share
constexpr int FLAT_BLOCKS = 5;
constexpr int ROOMY_FLAT_BLOCKS = 3;  // for several inputs or a large accumulator: 4 to 8 points
constexpr int TILE_BLOCKS = 4;
constexpr int ZIPPED_TILE_BLOCKS = 3;  // a tile that shares its room among inputs has few rows
constexpr int WIDE_TILE_BLOCKS = 2;    // large accumulators need the registers

// A scan's tile fetches into L2 the input of the tile this far ahead. That evens out the times at
// which tiles learn their totals, and every tile waits for the slowest before it. It gains 3
// points.
constexpr int PREFETCH_TILES = 64;
constexpr int PREFETCH_COLUMN_TILES = 96;     // but not for the larger tiles of several inputs
constexpr int PREFETCH_WIDENING_TILES = 192;  // their inputs are small

// This share of the first wave of tiles is fetched while the kernel ahead ends. It gains half a
// point.
constexpr int EARLY_PERCENT = 50;

// The first wave of tiles begin this many cycles apart, about as fast as memory can serve them.
// Begun at once, they would load, work and store in step for several waves. It gains 3 points.
constexpr int TILE_STAGGER = 24;
constexpr int FLAT_STAGGER = 19;

// The most tiles that a block of a reduction takes. Looking back after each costs up to 10 points,
// and with many more the blocks end unevenly.
constexpr int LONGEST_STRETCH = 4;

// The last tiles, this share of a wave of stretches, are taken one by one. It gains 2 points.
constexpr int SINGLE_PERCENT = 50;

// What a tile of a reduction by flags or keys keeps for more segments than the average.
constexpr int SPARE_LIST_BYTES = 4096;

// Small arrays get smaller tiles, down to this many for each multiprocessor. One block does a scan
// alone up to this many packs, or in the tiled scan rows, for each thread.
constexpr int TILES_PER_MULTIPROCESSOR = 2;
constexpr int LONE_TILE_PACKS = 3;
constexpr int LONE_TILE_ROWS = 63;

// A flat scan keeps to so few tiles that each can read the totals of all, up to this many packs.
// Past that, one that fits the GPU at once has this many tiles on a multiprocessor.
constexpr int FEW_TILES = 256;
constexpr int FEW_TILE_PACKS = 5;
constexpr int LONE_WAVE_BLOCKS = 4;

// The least distance between the descriptors of neighbouring tiles, and how many tiles ahead they
// are prefetched: by then the data has pushed them out of L2.
constexpr int DESCRIPTOR_SPACING = 32;
constexpr int DESCRIPTORS_AHEAD = 128;
constexpr int TILE_DESCRIPTORS_AHEAD = 32;

// How many tiles, over all strips, a look-back should reach across. With less, tiles queue behind
// one another; more only adds polling. The least is for rows that are off the 32-byte grid, where
// narrower strips would cost more.
constexpr int FULL_REACH = 32;
constexpr int LEAST_REACH = 16;

// With several strips, where threads allow. It gains up to 30 points, but costs accumulators of
// more than 8 bytes about 10.
constexpr int STRIPS_REACH = 64;

// Lanes that span tiles are cut into strips this wide, unless there are no more columns than this.
// Both double for rows that are off the 32-byte grid, and the width again for many columns.
constexpr int STRIP_BYTES = 128;
constexpr int WIDEST_CONTIGUOUS = 64;
constexpr int MANY_COLUMNS = 8192;

// Strips are scanned to the end this many at a time, so that their descriptors stay in L2.
constexpr int BATCH_STRIPS = 256;

// Rows off the 16-byte grid move as vectors from this length.
constexpr int SHORTEST_RAGGED_ROW_BYTES = 32;

// One column of narrow elements that lies along several axes moves a line at a time, if the fastest
// is this long.
constexpr int SHORTEST_LINE = 512;

// Vectors bypass L1, so blocks that all read the same few lines queue for them in L2, at as little
// as 7% of copy speed. Up to so many bytes, if they are repeated to fill so many, move as elements.
constexpr int MOST_HOT_BYTES = 4096;
constexpr int LEAST_REPEATED_BYTES = 1 << 20;

// A thread walks whole lanes up to this long. A scan's stores need this many columns side by side,
// or fewer if they move in packs. A reduction needs a line of them, or else so few bytes in an
// outer index that L1 holds a warp's.
constexpr int SHORT_SCAN_ROWS = 15;
constexpr int SHORT_PACKED_ROWS = 64;  // or four times that, in packs of 16 bytes
constexpr int SHORT_REDUCE_ROWS = 40;
constexpr int SHORT_SCAN_COLUMNS = 257;
constexpr int SHORT_ROW_BYTES = 128;
constexpr int SHORT_REDUCE_SPAN_BYTES = 32;
constexpr int SHORT_BYTES_IN_FLIGHT = 64;  // for each thread

// A flattened array of at least this many elements is transposed before its scan, if a warp would
// read this many times the sectors that it needs.
constexpr int LEAST_TRANSPOSED = 1 << 14;
constexpr int MOST_SECTOR_WASTE = 4;
constexpr int TRANSPOSED_TILE_BYTES = 16384;
constexpr int LONGEST_TRANSPOSED_SIDE = 1024;

// Several axes are reduced one at a time if the longest has this many times the bytes of the
// accumulator that it leaves. If not, a thread walks them, up to this many elements.
constexpr int LEAST_SHRINKAGE = 4;
constexpr int SHORT_SCATTERED_ROWS = 1024;
constexpr int MOST_BROADCAST_BYTES = 32 << 20;  // of those accumulators, if the input is broadcast

// Other lanes shorter than this are reduced in tiles; longer ones stream through registers.
constexpr int SHORTEST_STREAMED_LANE = 16;

// Lanes shorter than this are read as vectors only if all lie on the same 16-byte grid.
constexpr int SHORTEST_RAGGED_VECTORS = 1 << 16;

// What a thread of a streaming reduction takes: vectors of a contiguous lane, or rows of a column.
constexpr int LEAST_VECTORS = 4;
constexpr int MOST_VECTORS = 64;
constexpr int MOST_BULKY_VECTORS = 256;  // large accumulators are slow to join
constexpr int LEAST_ROWS = 64;
constexpr int MOST_ROWS = 128;

// Joining a team costs as much as several vectors, so its members take this many each, unless that
// leaves it so few that they read less than two sectors together.
constexpr int TEAM_VECTORS = 16;
constexpr int LEAST_MEMBERS = 4;

constexpr int REDUCE_COLUMNS = 64;
constexpr int REDUCE_BLOCKS_PER_MULTIPROCESSOR = 16;

// The accumulators that parts leave are few, so their reduction is bound by latency. It has narrow
// strips, and threads that each take only this many.
constexpr int PARTS_COLUMNS = 8;
constexpr int LEAST_PARTS = 4;
constexpr int MOST_PARTS = 16;

// A spread numbers a tile's rows before it writes any, which a small tile would not repay.
constexpr int SPREAD_PACKS_PER_THREAD = 32, LARGEST_SPREAD_TILE = 6144;
constexpr int SPREAD_TILES_PER_MULTIPROCESSOR = 12;

}  // namespace pgc::tuning
