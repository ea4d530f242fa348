// The kernels' tuning, measured on an H100.
#pragma once

#include <stdint.h>

namespace pgc {

constexpr int THREADS = 256, WARPS = THREADS / 32;

// Blocks on a multiprocessor, which caps their registers, and the shared memory that each can then
// have. Tiles are as large as that allows: small ones cannot hide the wait for earlier tiles.
constexpr int flat_blocks(int accumulator_bytes) { return accumulator_bytes <= 16 ? 5 : 4; }
constexpr int TILE_BLOCKS = 4, REDUCE_BLOCKS = 4;

namespace tuning {

constexpr int FLAT_SHARED_BYTES = 45568;
constexpr int TILE_SHARED_BYTES = 57344;
constexpr int NARROWEST = 1;

constexpr int WIDEST_CONTIGUOUS = 128;
constexpr int SHORTEST_STREAMED_SEGMENT = 3;
constexpr int SEGMENT_WEIGHT = 2;

constexpr int DESCRIPTORS_AHEAD = 128;

constexpr int SEGMENT_RANGE = 8192;

// A tile fetches into L2 the input of the tile this far ahead. That evens out the times at which
// tiles learn their totals, and every tile waits for the slowest before it.
constexpr int PREFETCH_TILES = 64;

// Small arrays get smaller tiles, down to this many for each multiprocessor.
constexpr int TILES_PER_MULTIPROCESSOR = 2;

// The least distance between the descriptors of neighbouring tiles.
constexpr int DESCRIPTOR_SPACING = 32;

// How many tiles, over all strips of columns, a look-back should reach across: at the least, and
// where the block has the threads to spare.
constexpr int LEAST_REACH = 16;
constexpr int FULL_REACH = 32;

// The width of a strip of columns whose lanes span tiles.
constexpr int STRIP_BYTES = 256;

// The largest flat scan that one block does alone, in chunks for each thread.
constexpr int LONE_TILE_CHUNKS = 3;

// A thread walks whole lanes up to this long. A scan's stores need this many columns side by side.
// A reduction needs eight, or else few enough elements in each outer index that L1 holds a warp's.
constexpr int SHORT_SCAN_ROWS = 32;
constexpr int SHORT_SCAN_COLUMNS = 257;
constexpr int SHORT_REDUCE_ROWS = 15;
constexpr int SHORT_REDUCE_SPAN = 8;

// Other lanes shorter than this are reduced in tiles; longer ones stream through registers.
constexpr int SHORTEST_STREAMED_LINE = 16;
constexpr int SHORTEST_STREAMED_COLUMN = 16;

// Lines shorter than this are read as vectors only if all lie on the same 16-byte grid.
constexpr int SHORTEST_RAGGED_VECTORS = 1 << 16;

// What a thread of a streaming reduction takes: 16-byte vectors of a line, or rows of a column.
constexpr int LEAST_VECTORS = 4;
constexpr int MOST_VECTORS = 64;
constexpr int LEAST_LINE_ELEMENTS = 32;
constexpr int LEAST_ROWS = 32;
constexpr int MOST_ROWS = 128;
constexpr int REDUCE_COLUMNS = 64;
constexpr int REDUCE_BLOCKS_PER_MULTIPROCESSOR = 16;

}  // namespace tuning
}  // namespace pgc
