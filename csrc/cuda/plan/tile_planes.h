// Chooses how each operand of the tiled scan lies in shared memory and moves there, for strips of
// job.tile_columns.
#pragma once

#include "cuda/plan/operands.h"

namespace pgc {

// Sets the planes, and the `way` of each operand that has a value for each row.
void choose_planes(TileJob &job, Layout &layout);

// Whether the first output takes the place of the first input.
inline bool shares_plane(const Layout &layout) {
  return !layout.job.reduce && layout.in[0].size == layout.out[0].size;
}

}  // namespace pgc
