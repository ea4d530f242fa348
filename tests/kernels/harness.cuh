// Lets one file of test kernels run under the emulator, nvcc and NVRTC. Each kernel takes one array
// of words and works in place.
#pragma once

#include <pygpucoll/block.cuh>

using Word = unsigned long long;

#ifdef __CUDACC_RTC__
#define KERNEL extern "C" __global__ __launch_bounds__(1024) void

__device__ inline char *shared_memory() {
  extern __shared__ __align__(16) char memory[];
  return memory;
}
#else
#include "pygpucoll/device/primitives.cuh"

#define EXPORT extern "C" __attribute__((visibility("default")))
#define KERNEL EXPORT __global__ __launch_bounds__(1024) void

using pgc::shared_memory;

// Runs a kernel on a copy of `words` and brings the copy back. `shape` is the block's.
EXPORT cudaError_t run_kernel(void (*kernel)(Word *), unsigned blocks, const unsigned shape[3],
                              size_t shared_bytes, Word *words, size_t bytes) {
  void *memory = nullptr;
  cudaError_t error = cudaMalloc(&memory, bytes);
  if (!error) error = cudaMemcpyAsync(memory, words, bytes, cudaMemcpyHostToDevice, nullptr);
  void *arguments[] = {static_cast<void *>(&memory)};
  const dim3 threads(shape[0], shape[1], shape[2]);
  if (!error) error = cudaLaunchKernel(kernel, blocks, threads, arguments, shared_bytes, nullptr);
  if (!error) error = cudaMemcpyAsync(words, memory, bytes, cudaMemcpyDeviceToHost, nullptr);
  if (!error) error = cudaStreamSynchronize(nullptr);
  cudaFree(memory);
  return error;
}
#endif

template <class T>
__device__ T *shared() {
  return reinterpret_cast<T *>(shared_memory());
}

struct Add {
  template <class T>
  __device__ T operator()(T earlier, T later) const {
    return earlier + later;
  }
};
