// Hands one word to the host. That is quicker than a copy, which would go to another engine and
// back.
#pragma once

#include "pygpucoll/device/basics.cuh"
#include "pygpucoll/kernels/segments.h"

namespace pgc {

template <class Op, class Word>
struct report {
  using Parameters = Report;
  static constexpr int BLOCKS = 1;

  static __device__ __forceinline__ void run(const Report &job) {
    if (threadIdx.x == 0) *job.host = *job.word;
  }
};

}  // namespace pgc
