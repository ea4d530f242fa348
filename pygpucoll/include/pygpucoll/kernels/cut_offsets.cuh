// Checks offsets, and cuts them into tiles.
//
// Rows and the ends of segments are merged into one sequence, which is cut evenly (a merge path).
// So no tile has much more work than another, however many segments are empty. The first blocks cut
// and the rest check, so that the check's streaming hides the searches' waits.
#pragma once

#include "pygpucoll/device/basics.cuh"
#include "pygpucoll/kernels/segments.h"
#include "pygpucoll/warp.cuh"

namespace pgc {

// Of a segment, or of the one past the last.
template <class Offset>
__device__ __forceinline__ int64_t first_row_of(const Offsets &offsets, int64_t segment) {
  const auto [lane, index] =
      offsets.repeats ? divide(segment, offsets.count) : Division<int64_t>{0, segment};
  const int64_t stored = reinterpret_cast<const Offset *>(offsets.data)[index];
  return lane * offsets.n.value + clamp<int64_t>(stored, 0, offsets.n.value);
}

template <class Op, class Offset>
struct cut_offsets {
  using Parameters = CutOffsets;
  static constexpr int BLOCKS = 4;

  // Sums of lengths may have wrapped, but not before the first bad one: up to there they are at
  // most n, so the next is below its predecessor or above n just if that length is bad.
  static __device__ __forceinline__ uint64_t first_bad_in(const CutOffsets &job, int64_t chunk) {
    const auto *const offsets = reinterpret_cast<const Offset *>(job.offsets.data);
    const int64_t n = job.offsets.n.value, count = job.offsets.count.value;
    uint64_t first_bad = NONE_BAD;
    const auto note = [&](bool bad, uint64_t position) {
      if (bad && position < first_bad) first_bad = position;
    };
    const int64_t first = chunk * THREADS * CHECKED_PER_THREAD + threadIdx.x;
    Offset begin[CHECKED_PER_THREAD], end[CHECKED_PER_THREAD];
#pragma unroll
    for (int k = 0; k < CHECKED_PER_THREAD; k++) {
      const int64_t i = first + k * THREADS;
      begin[k] = i < count ? offsets[i] : 0;
      end[k] = i < count ? offsets[i + 1] : 0;
    }
#pragma unroll
    for (int k = 0; k < CHECKED_PER_THREAD; k++)
      note((end[k] < begin[k]) | (end[k] > n), first + k * THREADS + !job.from_lengths);
    if (first == 0) {
      note(offsets[0] != 0, 0);
      note(offsets[count] != n, count);
    }
    return first_bad;
  }

  // It goes backwards, and so leaves in L2 the offsets that the job reads first. The block that
  // ends last tells the job and the host.
  static __device__ __forceinline__ void check(const CutOffsets &job) {
    const unsigned blocks = gridDim.x - job.cutting_blocks;
    const uint64_t first_bad = first_bad_in(job, gridDim.x - 1 - blockIdx.x);
    if (first_bad != NONE_BAD) {
      atomicMax(job.worst, ~first_bad);
      __threadfence();
    }
    __syncthreads();
    if (threadIdx.x != 0 || atomicInc(job.ticket, blocks - 1) != blocks - 1) return;
    __threadfence();
    *job.first_bad_on_host = *job.first_bad = ~atomicMin(job.worst, 0);
  }

  static __device__ __forceinline__ int64_t units_before(const Cutting &job, int64_t tile) {
    return clamp<int64_t>(tile * job.tile_size, 0, job.rows + job.segments * job.weight);
  }

  // How many segments end within the first `units`. It is quick if that is near `guess`.
  static __device__ __forceinline__ int64_t segments_ended(const CutOffsets &job, int64_t units,
                                                           int64_t guess) {
    int64_t ended = clamp<int64_t>((units - job.rows) / job.weight, 0, job.segments);
    int64_t most = clamp<int64_t>(units / job.weight, 0, job.segments);
    // Several probes are in flight at once, since the search is bound by latency.
    constexpr int PROBES = 6;
    int64_t middle[PROBES] = {guess - 512, guess - 32, guess - 2,
                              guess + 2,   guess + 32, guess + 512};
    while (ended < most) {
      bool within[PROBES];
#pragma unroll
      for (int i = 0; i < PROBES; i++) {
        middle[i] = clamp(middle[i], ended + 1, most);
        within[i] = first_row_of<Offset>(job.offsets, middle[i]) + middle[i] * job.weight <= units;
      }
#pragma unroll
      for (int i = 0; i < PROBES; i++) {
        if (middle[i] > most) break;
        if (middle[i] > ended) (within[i] ? ended : most) = middle[i] - !within[i];
      }
#pragma unroll
      for (int i = 0; i < PROBES; i++)
        middle[i] =
            ended + 1 + (most - ended) / (PROBES + 1) * (i + 1) + (most - ended <= PROBES ? i : 0);
    }
    return ended;
  }

  // There is a thread for each cut. A warp finds the two ends of its cuts first, and guesses the
  // rest from those: scattered searches of all the offsets would take a quarter as long as the job.
  static __device__ __forceinline__ void cut(const CutOffsets &job) {
    const int lane = static_cast<int>(threadIdx.x % 32);
    const int64_t tile = int64_t{blockIdx.x} * THREADS + threadIdx.x;
    const int64_t edge_units = units_before(job, tile - lane + lane % 2 * 32);
    const int64_t edge = segments_ended(
        job, edge_units, static_cast<int64_t>(static_cast<double>(edge_units) * job.density));
    const int64_t low = pygpucoll::shuffle(edge, 0, ALL_LANES),
                  high = pygpucoll::shuffle(edge, 1, ALL_LANES);
    if (tile > job.tiles) return;
    const int64_t units = units_before(job, tile);
    int64_t ended = segments_ended(job, units, low + (high - low) * lane / 32);
    const int64_t end =
        ended < job.segments ? first_row_of<Offset>(job.offsets, ended + 1) : job.rows;
    const int64_t row = clamp<int64_t>(units - ended * job.weight, 0, end);
    // A segment's end stays with its last row.
    if (ended < job.segments && row == end && first_row_of<Offset>(job.offsets, ended) < row)
      ended++;
    job.cuts[tile] = {row, ended, first_row_of<Offset>(job.offsets, ended) < row};
  }

  static __device__ __forceinline__ void run(const CutOffsets &job) {
    if (blockIdx.x < job.cutting_blocks) {
      cut(job);
    } else {
      check(job);
    }
  }
};

}  // namespace pgc
