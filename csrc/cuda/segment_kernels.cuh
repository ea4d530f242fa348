// The small kernels that check segments and put them in the form that the tiled scan reads.
#pragma once

#include "cuda/boundaries.cuh"
#include "cuda/look_back.cuh"
#include "pygpucoll/block.cuh"

namespace pgc {

// Calls visit(i) for the thread's share of 0 to count - 1.
template <int UNROLL, class Visit>
__device__ __forceinline__ void each_index(int64_t count, Visit visit) {
  const int64_t threads = int64_t{gridDim.x} * THREADS;
#pragma unroll UNROLL
  for (int64_t i = int64_t{blockIdx.x} * THREADS + threadIdx.x; i < count; i += threads) visit(i);
}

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
  each_index<1>(job.count, [&](int64_t i) { job.to[i] = job.from[i]; });
}

struct Check {
  Offsets offsets;
  bool from_lengths;
  uint64_t *verdict;
};

// Sums of lengths may have wrapped, but not before the first bad one: up to there they are at most
// n, so the next is below its predecessor or above n just if that length is bad.
template <class Offset>
static __global__ void check_offsets(const __grid_constant__ Check job) {
  const auto *const offsets = static_cast<const Offset *>(job.offsets.data);
  const int64_t n = job.offsets.n.value, count = job.offsets.count.value;
  uint64_t first_bad = PGC_SEGMENTS_GOOD;
  const auto note = [&](bool bad, uint64_t position) {
    if (bad && position < first_bad) first_bad = position;
  };
  each_index<8>(count, [&](int64_t i) {
    const Offset begin = offsets[i], end = offsets[i + 1];
    note((end < begin) | (end > n), job.from_lengths ? i : i + 1);
  });
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    note(offsets[0] != 0, 0);
    note(offsets[count] != n, count);
  }
  if (first_bad != PGC_SEGMENTS_GOOD) {
    atomicMin(reinterpret_cast<unsigned long long *>(job.verdict), first_bad);
  }
}

__device__ __forceinline__ int64_t units_before(const Cutting &job, int64_t part) {
  return clamp<int64_t>(part * job.part_size, 0, job.rows + job.segments * job.weight);
}

// How many segments end within the first `units`. It is quick if that is near `guess`.
__device__ __forceinline__ int64_t segments_ended(const Cutting &job, int64_t units,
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
static __global__ void find_cuts(const __grid_constant__ Cutting job) {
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

constexpr int MARKS_PER_THREAD = 64;

struct HeadSearch {
  Marks marks;
  uint64_t *total;  // for count_marked
  void *offsets;    // for list_marked: count + 1 of them, int64 if `wide`, else int32
  bool wide;
  int64_t count;
  Chain chain;
};

struct Report {
  const uint64_t *word;
  uint64_t *host;  // pinned
};

// Quicker than a copy, which would go to another engine and back.
static __global__ void report(const __grid_constant__ Report job) {
  if (threadIdx.x == 0) *job.host = *job.word;
}

struct HeadMemory {
  pygpucoll::BlockStorage<uint64_t, THREADS> storage;
  uint64_t before;
  unsigned position;
};

struct ListMemory : HeadMemory {
  uint16_t rows[THREADS * MARKS_PER_THREAD];  // of the heads, so that they are written side by side
};

using Add = Algebra<PGC_ALGEBRA_add_u64>;

static __global__ void count_marked(const __grid_constant__ HeadSearch job) {
  uint64_t count = 0;
  each_index<2>((job.marks.n + 15) / 16,
                [&](int64_t i) { count += __popc(heads_from(job.marks, 16 * i)); });
  count = pygpucoll::block_reduce(count, Add(pgc_plan{}),
                                  reinterpret_cast<HeadMemory *>(shared_memory())->storage);
  if (threadIdx.x == 0) atomicAdd(reinterpret_cast<unsigned long long *>(job.total), count);
}

// Turns flags or keys into offsets, by a scan of the number of heads.
static __global__ void list_marked(const __grid_constant__ HeadSearch job) {
  auto &shared = *reinterpret_cast<ListMemory *>(shared_memory());
  const unsigned position = take_ticket(job.chain, shared.position);
  const int64_t origin = int64_t{position} * THREADS * MARKS_PER_THREAD;
  const int64_t first = origin + threadIdx.x * MARKS_PER_THREAD;
  uint64_t heads = 0, count = 0, total = 0;
#pragma unroll
  for (int row = 0; row < MARKS_PER_THREAD; row += 16) {
    const unsigned some = first + row < job.marks.n ? heads_from(job.marks, first + row) : 0;
    heads |= uint64_t{some} << row;
    count += __popc(some);
  }
  const Add add(pgc_plan{});
  uint64_t index = pygpucoll::block_exclusive_scan(count, 0, add, shared.storage, &total);
  for (; heads; heads &= heads - 1)
    shared.rows[index++] = static_cast<uint16_t>(first - origin + lowest_bit(heads));
  if (warp_index() == 0) {
    const auto before = LookBack<Add>{job.chain, add, 5, position, 0, true}.run(
        total, false, 0, __any_sync(ALL_LANES, total > 0));
    if (threadIdx.x == 0) shared.before = before.group + before.tile;
  }
  __syncthreads();
  const auto store = [&](int64_t segment, int64_t row) {
    if (job.wide) {
      static_cast<int64_t *>(job.offsets)[segment] = row;
    } else {
      static_cast<int32_t *>(job.offsets)[segment] = static_cast<int32_t>(row);
    }
  };
  const auto before = static_cast<int64_t>(shared.before);
  const int64_t stored = clamp<int64_t>(job.count - before, 0, static_cast<int64_t>(total));
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.x); i < stored; i += THREADS)
    store(before + i, origin + shared.rows[i]);
  if (first == 0) store(job.count, job.marks.n);
}

}  // namespace pgc
