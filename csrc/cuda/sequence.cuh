// The stream operations of one job. After the first error the rest do nothing, so that the code
// that plans launches reads straight through. Scratch memory is freed, in stream order, at the end.
#pragma once

#include <algorithm>
#include <climits>

#include "cuda/enqueue.h"
#include "cuda/look_back.cuh"
#include "cuda/tuning.h"

namespace pgc {

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

// What a block may have without asking for more, and what each of `blocks` tiles may have.
constexpr int DEFAULT_SHARED_BYTES = 48 * 1024;
inline int tile_shared_bytes(const pgc_launcher &launcher, int blocks) {
  const int share = std::min(launcher.shared_bytes, tuning::TILES_SHARED_BYTES) / blocks;
  return std::max(share - 1024, DEFAULT_SHARED_BYTES);  // CUDA keeps 1 KiB of each block's
}

class Sequence {
 public:
  explicit Sequence(const pgc_launcher &launcher) : launcher_(launcher) {}

  const pgc_launcher &launcher() const { return launcher_; }
  int multiprocessors() const { return launcher_.multiprocessors; }

  template <class T>
  T *scratch(int64_t count) {
    void *memory = nullptr;
    if (held_count_ == MOST_HELD || count > INT64_MAX / static_cast<int64_t>(sizeof(T))) {
      note(cudaErrorMemoryAllocation);
    }
    if (!error_) {
      note(cudaMallocFromPoolAsync(&memory, count * sizeof(T), launcher_.pool, launcher_.stream));
    }
    if (error_) return nullptr;
    held_[held_count_++] = memory;
    return static_cast<T *>(memory);
  }

  // Leaves it to the caller to free some scratch memory.
  void keep(const void *memory) {
    held_count_ = static_cast<int>(std::remove(held_, held_ + held_count_, memory) - held_);
  }

  template <class T>
  void fill(T *memory, int64_t count, int byte) {
    if (!error_) note(cudaMemsetAsync(memory, byte, count * sizeof(T), launcher_.stream));
  }

  template <class T>
  T *filled_scratch(int64_t count, int byte) {
    T *const memory = scratch<T>(count);
    fill(memory, count, byte);
    return memory;
  }

  // The descriptors for `positions` tiles in each of `columns` columns, good for one launch.
  // They are prefetched `ahead` positions ahead.
  Chain chain(int64_t positions, int64_t columns, int accumulator_bytes, int log_width,
              int64_t ahead = tuning::DESCRIPTORS_AHEAD);

  template <class Parameters>
  void launch(void (*kernel)(Parameters), int64_t blocks, int shared_bytes, const Parameters &job) {
    if (blocks > INT_MAX) note(cudaErrorInvalidValue);
    if (shared_bytes > DEFAULT_SHARED_BYTES) {
      // Every thread sets the same limit, so none can lower it under another's launch.
      note(cudaFuncSetAttribute(reinterpret_cast<const void *>(kernel),
                                cudaFuncAttributeMaxDynamicSharedMemorySize,
                                tile_shared_bytes(launcher_, FEWEST_TILE_BLOCKS)));
    }
    if (error_) return;
    note(pgc::launch(kernel, static_cast<unsigned>(blocks), THREADS, shared_bytes, launcher_.stream,
                     job));
  }

  void record(cudaEvent_t event) {
    if (!error_) note(cudaEventRecord(event, launcher_.stream));
  }

  // Must be called. Returns the first error.
  cudaError_t finish() {
    while (held_count_) note(cudaFreeAsync(held_[--held_count_], launcher_.stream));
    return error_;
  }

 private:
  static constexpr int MOST_HELD = 16;

  uint64_t *kept_descriptors(unsigned &epoch);

  void note(cudaError_t error) {
    if (!error_) error_ = error;
  }

  const pgc_launcher &launcher_;
  cudaError_t error_ = cudaSuccess;
  void *held_[MOST_HELD] = {};
  int held_count_ = 0;
};

}  // namespace pgc
