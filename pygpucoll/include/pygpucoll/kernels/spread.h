// The parameters of spread.cuh.
#pragma once

#include "pygpucoll/kernels/segments.h"

namespace pgc {

// The output's rows are the job's, and those of `initial` count the segments of all outer indices.
struct Spread : Operands<Spread> {
  int64_t segments, packs;  // of the job, and of a row
  int tile_size;            // rows and segments together
  int down;                 // threads form a grid of `across` packs by `down` rows
  Divisor32 across, strips;
  Offsets offsets;
  const Cut *cuts;
  Guard guard;
};

}  // namespace pgc
