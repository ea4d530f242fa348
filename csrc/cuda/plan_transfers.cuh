// Chooses how tiles move between each operand and shared memory.
#pragma once

#include <cstdlib>

#include "cuda/sequence.cuh"
#include "cuda/tile.cuh"

namespace pgc {

// Has a bit set wherever the distance between two rows may have one, but for `pitch` for each row.
inline int64_t row_misfit(const View &view, int64_t pitch = 0) {
  int64_t misfit = view.rows.fastest.stride - pitch;
  for (int i = 0; i < view.rows.slower_count; i++) misfit |= view.slower[i].stride | pitch;
  return misfit;
}

inline int64_t address_bits(const View &view) { return reinterpret_cast<intptr_t>(view.data); }

// Whether all of the tile's rows can lie on the same 16-byte grid in shared memory as in the view.
inline bool keeps_grid(const TileScan &job, const View &view) {
  return row_misfit(view, int64_t{job.tile_columns} * pgc_size_of(view.type)) % 16 == 0;
}

// Rows that are not whole vectors need a thread for each element that may be left at their ends.
inline bool has_vectors(const TileScan &job, const View &view) {
  const int size = pgc_size_of(view.type), bytes = job.tile_columns * size;
  const bool whole = (address_bits(view) | row_misfit(view) | job.columns * size | bytes) % 16 == 0;
  return view.plain && view.columns.slower_count == 0 && view.columns.fastest.stride == size &&
         (whole || (size >= 4 && bytes > 96));
}

inline bool is_contiguous(const TileScan &job, const View &view) {
  const int size = pgc_size_of(view.type);
  return job.columns == job.tile_columns &&
         view.rows.slower_count + view.columns.slower_count == 0 &&
         (job.columns == 1 || view.columns.fastest.stride == size) &&
         view.rows.fastest.stride == job.columns * size;
}

// Sets the widest transfer that the operand and the caller allow, and the threads' grid for it.
inline void choose_transfer(const TileScan &job, View &view, bool bytes, bool vectors) {
  const int64_t down = std::abs(view.rows.fastest.stride);
  // If so, a thread's rows are a multiple of eight apart, and start at one place in a sector.
  const bool skewed = down % (job.overlap ? 32 : 16) != 0;
  view.transposed = down != 0 && down < std::abs(view.columns.fastest.stride);
  view.across = std::min(job.tile_columns, view.transposed ? 32 : THREADS);
  if (view.plain && bytes && is_contiguous(job, view)) {
    view.transfer = Transfer::BYTES;
  } else if (vectors && has_vectors(job, view)) {
    view.transfer = Transfer::VECTORS;
    view.across = static_cast<int>(std::min<int64_t>(
        divide_up(int64_t{job.tile_columns} * pgc_size_of(view.type), 16), THREADS));
    if (skewed) view.across = std::min(view.across, 32);
  }
  view.down = THREADS / view.across;
  if (view.transfer == Transfer::VECTORS && skewed) view.down -= view.down % 8;
  view.neighbours = Divisor32::of(view.transposed ? view.down : view.across);
}

inline void choose_transfers(TileScan &scan) {
  choose_transfer(scan, scan.in, true, keeps_grid(scan, scan.in));
  if (scan.decay_kind == Decay::BY_ELEMENT)
    choose_transfer(scan, scan.decay, true, keeps_grid(scan, scan.decay));
  const int size = pgc_size_of(scan.plan.type);
  const int64_t pitch = int64_t{scan.tile_columns} * size;
  // A tile lies in shared memory as its input does, or else on the grid.
  const int64_t shift = scan.in.transfer == Transfer::ELEMENTS ? pitch : 0;
  const int64_t origin = scan.in.transfer == Transfer::ELEMENTS ? 0 : address_bits(scan.in);
  const int64_t skew = (address_bits(scan.out) - origin) | row_misfit(scan.out, pitch) | shift;
  scan.on_one_grid = skew % 16 == 0;
  choose_transfer(scan, scan.out, !scan.reduce,
                  !scan.reduce && (scan.on_one_grid || (size >= 4 && scan.overlap)));
}

// Whether strips would share sectors of the output, and are free to read each other's input.
// Sectors that two blocks write cost up to 18 points.
inline bool overlap_helps(const TileScan &scan) {
  return !scan.carry.out && scan.out.data != scan.in.data && has_vectors(scan, scan.out) &&
         (address_bits(scan.out) | row_misfit(scan.out)) % 32 != 0;
}

}  // namespace pgc
