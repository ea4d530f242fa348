// Loads a tile from an input that is narrower than its result, as in the usual sum of int32 or
// bool. The general conversion in load_tile waits for each element in turn, and runs at half the
// speed.
#pragma once

#include "cuda/tile_transfer.cuh"

namespace pgc {

template <class In, class Raw>
__device__ __forceinline__ void widen_stretch(const TileScan &job, Raw *top, Stretch &stretch) {
#pragma unroll 1
  while (stretch.row < stretch.stop) {
    In batch[tuning::WIDENING_BATCH] = {};
#pragma unroll
    for (int i = 0; i < tuning::WIDENING_BATCH; i++, stretch.address += stretch.step) {
      if (stretch.row + i * stretch.down < stretch.stop)
        batch[i] = load_with_line(reinterpret_cast<const In *>(stretch.address));
    }
#pragma unroll
    for (const In item : batch) {
      if (stretch.row >= stretch.stop) break;
      top[stretch.row * job.tile_columns] = job.widening.apply<Raw>(item);
      stretch.row += stretch.down;
    }
  }
}

// False, having done nothing, unless the input is one of the types `In`. The whole block calls, and
// owes a barrier.
template <class Raw, class... In>
__device__ __forceinline__ bool load_widened(const TileScan &job, const Tile &tile,
                                             Types<In...> /*narrower*/) {
  if (sizeof...(In) == 0 || !job.widens) return false;
  const View &view = job.in;
  const int size = pgc_size_of(view.type);
  if (job.columns == 1 && !view.rows.slower_count && view.rows.fastest.stride == size) {
    prefetch_bytes(view.data, job.rows * size, tile.later.first_row * size, tile.later.rows * size);
  } else {
    prefetch_strip(job, view, tile.later);
  }
  walk(view, tile, tile.first_row, tile.rows, tile.columns, 1, [&](Stretch &stretch) {
    [[maybe_unused]] Raw *const top = shared_at<Raw>(job.memory.items) + stretch.column;
    ((size == sizeof(In) ? widen_stretch<In>(job, top, stretch) : void()), ...);
  });
  return true;
}

}  // namespace pgc
