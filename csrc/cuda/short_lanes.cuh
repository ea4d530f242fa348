// Scans and reduces very many short lanes, in registers: a thread walks whole lanes, two at
// once so that it has loads in flight. Neighbouring threads take neighbouring lanes.
#pragma once

#include "cuda/view.cuh"

namespace pgc {

constexpr int LANES_PER_THREAD = 2;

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

template <class A>
__global__ __launch_bounds__(THREADS, SHORT_BLOCKS) void short_lanes(
    const __grid_constant__ ShortLanes job) {
  using Raw = typename A::Raw;
  constexpr int LANES = LANES_PER_THREAD, ROWS = 16 / sizeof(Raw);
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
  for (int row = 0; row < job.n; row += ROWS) {
    Raw item[ROWS][LANES] = {};
#pragma unroll
    for (int k = 0; k < ROWS; k++) {
#pragma unroll
      for (int i = 0; i < LANES; i++) {
        if (row + k < job.n && i * THREADS < count) {
          item[k][i] = *reinterpret_cast<const Raw *>(in[i] + (row + k) * job.in.stride);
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

}  // namespace pgc
