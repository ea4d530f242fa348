// Scans and reduces very many short lanes, in registers: a thread walks whole lanes, a few at
// once so that it has loads in flight. Neighbouring threads take neighbouring lanes.
#pragma once

#include "cuda/view.cuh"

namespace pgc {

// Lanes of a few small elements go four to a thread, and are read in one batch.
constexpr int TINY_ROWS = 3, TINY_LANES = 4, USUAL_LANES = 2;
__host__ __device__ constexpr bool is_tiny(int n, int size) { return n <= TINY_ROWS && size == 4; }

struct ShortLanes {
  struct Operand {
    char *data;
    int64_t stride, lane_stride;
    int64_t jump;  // what each outer index adds beyond its lanes' strides
  } in, out;
  int64_t lanes;
  Divisor64 columns;
  int n;
  bool reduce, exclusive;
  pgc_plan plan;
  Source initial;  // a constant, if it is given
};

template <class A, int LANES, int ROWS>
__device__ __forceinline__ void walk_lanes(const ShortLanes &job) {
  using Raw = typename A::Raw;
  const A op(job.plan);
  const auto start = job.initial.given ? op.start(job.initial.constant) : op.identity();
  const int64_t first = int64_t{blockIdx.x} * LANES * THREADS + threadIdx.x;
  const int count = static_cast<int>(clamp<int64_t>(job.lanes - first, 0, LANES * THREADS));

  char *in[LANES], *out[LANES];
  typename A::Acc total[LANES];
  Raw last[LANES];
#pragma unroll
  for (int i = 0; i < LANES; i++) {
    const int64_t lane = first + i * THREADS;
    in[i] = job.in.data + lane * job.in.lane_stride;
    out[i] = job.out.data + lane * job.out.lane_stride;
    if (job.in.jump | job.out.jump) {
      const int64_t outer = job.columns.quotient(lane);
      in[i] += outer * job.in.jump;
      out[i] += outer * job.out.jump;
    }
    total[i] = start;
    last[i] = job.initial.given ? op.output(start) : from_bits<Raw>(job.plan.empty);
  }

#pragma unroll 1
  for (int row = 0; row < (LANES == TINY_LANES ? 1 : job.n); row += ROWS) {
    Raw item[ROWS][LANES] = {};
#pragma unroll
    for (int k = 0; k < ROWS; k++) {
#pragma unroll
      for (int i = 0; i < LANES; i++) {
        if (row + k < job.n && i * THREADS < count) {
          const auto *const from = reinterpret_cast<const Raw *>(in[i] + (row + k) * job.in.stride);
          item[k][i] = load_with_line(from);
        }
      }
    }
#pragma unroll
    for (int k = 0; k < ROWS; k++) {
      if (row + k >= job.n) break;
      const bool writes = !job.reduce || row + k == job.n - 1;
#pragma unroll
      for (int i = 0; i < LANES; i++) {
        total[i] = op.step(total[i], op.cleans() ? op.clean(item[k][i]) : item[k][i]);
        if (!writes || i * THREADS >= count) continue;
        const Raw inclusive = op.output(total[i]);
        *reinterpret_cast<Raw *>(out[i] + (row + k) * job.out.stride) =
            job.exclusive ? last[i] : inclusive;
        last[i] = inclusive;
      }
    }
  }
}

template <class A>
__global__ __launch_bounds__(THREADS, SHORT_BLOCKS) void short_lanes(
    const __grid_constant__ ShortLanes job) {
  constexpr int SIZE = sizeof(typename A::Raw);
  if (is_tiny(job.n, SIZE)) {
    walk_lanes<A, TINY_LANES, TINY_ROWS>(job);
  } else {
    walk_lanes<A, USUAL_LANES, 16 / SIZE>(job);
  }
}

}  // namespace pgc
