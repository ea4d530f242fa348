// The small kernels that check offsets and cut them into tiles.
#pragma once

#include "cuda/boundaries.cuh"
#include "cuda/look_back.cuh"

namespace pgc {

// Integers of any type and layout. A uint64 that no int64 holds reads as negative.
struct Integers {
  const char *data;
  int64_t stride;
  pgc_type type;

  __device__ int64_t operator[](int64_t i) const {
    return static_cast<int64_t>(
        pgc_integer_of(load_bits(data + i * stride, pgc_size_of(type)).low, type));
  }
};

struct Widen {
  Integers from;
  int64_t *to;
  int64_t count;
};

static __global__ void widen_integers(const __grid_constant__ Widen job) {
  const int64_t i = int64_t{blockIdx.x} * THREADS + threadIdx.x;
  if (i < job.count) job.to[i] = job.from[i];
}

constexpr int CHECKED_PER_THREAD = 8;

struct Check {
  Offsets offsets;
  bool from_lengths;
  uint64_t *verdict;
};

// Sums of lengths may have wrapped, but not before the first bad one: up to there they are at most
// n, so the next is below its predecessor or above n just if that length is bad.
template <class Offset>
__device__ __forceinline__ void check_offsets(const Check &job, int64_t block) {
  const auto *const offsets = static_cast<const Offset *>(job.offsets.data);
  const int64_t n = job.offsets.n.value, count = job.offsets.count.value;
  uint64_t first_bad = PGC_SEGMENTS_GOOD;
  const auto note = [&](bool bad, uint64_t position) {
    if (bad && position < first_bad) first_bad = position;
  };
  const int64_t first = block * THREADS * CHECKED_PER_THREAD + threadIdx.x;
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
  if (first_bad != PGC_SEGMENTS_GOOD) {
    atomicMin(reinterpret_cast<unsigned long long *>(job.verdict), first_bad);
  }
}

struct CutSearch : Cutting {
  Offsets offsets;
  Cut *cuts;
  double density;  // segments for each unit
};

__device__ __forceinline__ int64_t units_before(const Cutting &job, int64_t part) {
  return clamp<int64_t>(part * job.part_size, 0, job.rows + job.segments * job.weight);
}

// How many segments end within the first `units`. It is quick if that is near `guess`.
__device__ __forceinline__ int64_t segments_ended(const CutSearch &job, int64_t units,
                                                  int64_t guess) {
  int64_t ended = clamp<int64_t>((units - job.rows) / job.weight, 0, job.segments);
  int64_t most = clamp<int64_t>(units / job.weight, 0, job.segments);
  const auto probe = [&](int64_t middle) {
    if (middle <= ended || middle > most) return;
    if (job.offsets[middle] + middle * job.weight <= units) {
      ended = middle;
    } else {
      most = middle - 1;
    }
  };
#pragma unroll 1
  for (int distance = 2; distance <= 512; distance *= 16) {
    probe(guess - distance);
    probe(guess + distance);
  }
  while (ended < most) probe(most - (most - ended) / 2);
  return ended;
}

// Rows and the ends of segments are merged into one sequence, which is cut evenly. So no part has
// much more work than another, however many segments are empty. There is a thread for each cut.
__device__ __forceinline__ void find_cuts(const CutSearch &job) {
  // A warp finds the two ends of its cuts first, and guesses the rest from those: scattered
  // searches of all the offsets would take a quarter as long as the job itself.
  const int lane = static_cast<int>(threadIdx.x % 32);
  const int64_t part = int64_t{blockIdx.x} * THREADS + threadIdx.x;
  const int64_t edge_units = units_before(job, part - lane + lane % 2 * 32);
  const int64_t edge = segments_ended(
      job, edge_units, static_cast<int64_t>(static_cast<double>(edge_units) * job.density));
  const int64_t low = pygpucoll::shuffle(edge, 0, ALL_LANES),
                high = pygpucoll::shuffle(edge, 1, ALL_LANES);
  if (part > job.parts) return;

  const int64_t units = units_before(job, part);
  int64_t ended = segments_ended(job, units, low + (high - low) * lane / 32);
  const int64_t end = ended < job.segments ? job.offsets[ended + 1] : job.rows;
  const int64_t row = clamp<int64_t>(units - ended * job.weight, 0, end);
  // A segment's end stays with its last row.
  if (ended < job.segments && row == end && job.offsets[ended] < row) ended++;
  job.cuts[part] = {row, ended, job.offsets[ended] < row};
}

struct Survey {
  CutSearch search;
  unsigned search_blocks;
  Check check;
};

// The first blocks cut and the rest check, so that the check's streaming hides the searches' waits.
// It goes backwards, and so leaves in L2 the offsets that the job reads first.
template <class Offset>
static __global__ void survey(const __grid_constant__ Survey job) {
  if (blockIdx.x < job.search_blocks) {
    find_cuts(job.search);
  } else {
    check_offsets<Offset>(job.check, gridDim.x - 1 - blockIdx.x);
  }
}

struct Report {
  const uint64_t *word;
  uint64_t *host;  // pinned
};

// Quicker than a copy, which would go to another engine and back.
static __global__ void report(const __grid_constant__ Report job) {
  if (threadIdx.x == 0) *job.host = *job.word;
}

}  // namespace pgc
