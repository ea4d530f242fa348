// What the parts of the emulated CUDA runtime share. All of it is used under one lock.
// Their containers are never destroyed, since a daemon thread may be in a call at exit.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#define EMULATOR_EXPORT extern "C" [[gnu::visibility("default")]]

struct CUctx_st {
  int device;
  bool primary;
  unsigned long long id = 0;  // 0 once it is reset or destroyed
  bool failed = false;
};

namespace emulator {

using Lock = std::lock_guard<std::recursive_mutex>;
std::recursive_mutex &mutex();

[[gnu::format(printf, 1, 2)]] std::string format(const char *pattern, ...);

// The seeded source of every choice of order.
uint32_t random_below(uint32_t bound);
// The number of blocks that tests ask to be resident, or 0 for a few.
unsigned resident_blocks();
cudaError_t check_device(int device);

// As the runtime finds it: a thread with none is given GPU 0's, and one that was reset is revived.
CUctx_st &current_context();
// What a call that needs that context fails with, if anything.
cudaError_t check_context();

// Notes misuse of the GPU. The next wait reports it, and so does the test's teardown.
void report_failure(const std::string &what);
// The result of a call that waited.
cudaError_t result_of_waiting();
// Keeps an error for cudaGetLastError, and returns it.
cudaError_t raise(cudaError_t error);
// Counts a call that can fail. True if a test has asked for this one to.
bool fault_is_due();

// Runs the body of a call that can fail, unless this is the call that must.
template <class Body>
cudaError_t fallible_without_context(Body body, cudaError_t injected = cudaErrorUnknown) {
  const Lock lock(mutex());
  return raise(fault_is_due() ? injected : body());
}

template <class Body>
cudaError_t fallible(Body body, cudaError_t injected = cudaErrorUnknown) {
  const Lock lock(mutex());
  const cudaError_t state = check_context();
  return state != cudaSuccess ? raise(state) : fallible_without_context(body, injected);
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
cudaError_t finish_stream(cudaStream_t stream);
void finish_all_streams();
size_t live_streams_and_events();
void destroy_streams_and_events(unsigned long long context);

struct Allocation {
  char *start;
  size_t bytes;
  cudaMemoryType type;
  int device;
  bool owned;                    // false for registered memory
  bool usable;                   // false until a stream has reached its allocation
  std::vector<uint8_t> written;  // by byte; empty for host memory
  unsigned long long context;    // that it ends with; 0 for a pool's memory
  unsigned long long id;

  bool holds(const void *address, size_t size) const {
    const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start);
    return offset < bytes && size <= bytes - offset;
  }
  void mark_written(const void *address, size_t size);
  bool any_written(const void *address, size_t size) const;
};
// The device or pinned memory that holds all of a range, or null.
Allocation *find_allocation(const void *address, size_t bytes);
size_t live_allocations();
void free_allocations(unsigned long long context);

}  // namespace emulator
