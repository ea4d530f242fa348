// What the planner tells every kernel: where the operands lie, and the scratch memory for looking
// back. Plain structs, which the host compiles too.
#pragma once

#include "pygpucoll/common/traits.h"
#include "pygpucoll/common/types.h"

namespace pgc {

constexpr int THREADS = 256, WARPS = THREADS / 32;

PGC_CONSTANT pgc_type accumulators(int bytes) {
  return static_cast<pgc_type>(PGC_ACCUMULATORS + bytes);
}

// The widest access that suits any multiple of that many bytes.
PGC_CONSTANT int alignment_of(int bytes) { return bytes % 16 ? bytes & -bytes : 16; }

// Division by a number that the host knows, as a multiplication and a shift. See quotient().
template <class T, class Unsigned>
struct Divisor {
  T value;
  Unsigned multiplier;
  int shift;
};

using Divisor32 = Divisor<int32_t, uint32_t>;
using Divisor64 = Divisor<int64_t, uint64_t>;

// Turns an index that counts through some strided axes into an offset in bytes. With up to three
// axes that is a sum: the index times step[0], its quotient by size[0] times step[1], and that
// one's quotient by size[1] times step[2]. More axes, or indices past 31 bits, need DEEP.
constexpr int SHALLOW = 3, DEEP = 0;

struct Axes {
  int64_t step[SHALLOW];
  Divisor32 size[SHALLOW - 1];
  int count,
      distance;  // DEEP: how many an Axis each, and how many bytes after this struct they lie
};

struct Axis {
  int64_t size, stride;
};

// A kernel's parameters, followed by the DEEP axes. Other kernels take the parameters alone.
constexpr int MOST_DEEP_AXES = 128;

template <class Parameters>
struct WithAxes : Parameters {
  Axis axes[MOST_DEEP_AXES];
};

struct Source {
  char *data;
  pgc_bits constant;  // stands for every element if there is no `data`, and was cast already
  bool given;
  bool skipped;  // the constant was a NaN that is ignored
};

// An operand as a matrix.
struct View : Source {
  Axes rows, columns;
};

// `position` has offsets but no memory, and its constant is the position at which they are zero.
struct Operands {
  View in[PGC_MAX_INPUTS], out[PGC_MAX_OUTPUTS], initial, position;
};

// How a kernel gets at an operand.
enum Way {
  DENSE,       // whatever it moves at once is contiguous
  ROWS,        // each row of a tile is
  ELEMENTS,    // one at a time
  BY_LANE,     // it has a row for each lane, not for each element
  BY_SEGMENT,  // or for each segment
  CONSTANT,    // it is among the parameters
};

enum Mode { INCLUSIVE, EXCLUSIVE, REDUCE };

// Accumulators that chain the pieces of a staged lane, one for each column. Either may be null.
struct Carry {
  const void *in;
  void *out;
};

// Scratch memory for look_back.cuh, which is absent if there is only one position. The ticket
// starts at zero and ends there, and no descriptor starts with this epoch.
struct Chain {
  unsigned *ticket;
  uint64_t *tiles, *groups;  // descriptors
  int64_t pitch;             // in words, from one position or group to the next
  unsigned ahead;            // how many positions ahead to prefetch descriptors
  unsigned positions, epoch;
  int log_width;  // at most 5
  int watched;    // how many groups back a tile looks for a prefix
};

// The nearest prefix is seldom more than a few groups back.
constexpr int MOST_WATCHED = 8;

PGC_CONSTANT int descriptor_words(int accumulator_bytes) { return (accumulator_bytes + 7) / 8 * 2; }

// Offsets have passed their check if the first bad position is this.
constexpr uint64_t NONE_BAD = UINT64_MAX;

}  // namespace pgc
