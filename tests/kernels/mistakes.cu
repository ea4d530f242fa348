// Kernels that are wrong on purpose, each beside its right twin. Only the emulator may run them.
// A block has 64 threads and 64 words of shared memory, unless it says that it is one warp.
#include "harness.cuh"

#define TWINS(name)                                        \
  KERNEL name##_wrong(Word *words) { name<false>(words); } \
  KERNEL name##_right(Word *words) { name<true>(words); }

// Sums the block into words[0].
template <bool RIGHT>
__device__ void unrolled_last_warp(Word *words) {
  volatile Word *sums = shared<Word>();
  const unsigned thread = threadIdx.x;
  sums[thread] = words[thread];
  __syncthreads();
  if (thread >= 32) return;
  for (unsigned distance = 32; distance > 0; distance /= 2) {
    const Word sum = sums[thread] + sums[thread + distance];
    if (RIGHT) __syncwarp();
    sums[thread] = sum;
    if (RIGHT) __syncwarp();
  }
  if (thread == 0) words[0] = sums[0];
}
TWINS(unrolled_last_warp)

// The first warp takes the second warp's words.
template <bool RIGHT>
__device__ void barrier_in_branch(Word *words) {
  shared<Word>()[threadIdx.x] = words[threadIdx.x];
  if (RIGHT) __syncthreads();
  if (threadIdx.x < 32) {
    if (!RIGHT) __syncthreads();
    words[threadIdx.x] = shared<Word>()[threadIdx.x + 32];
  }
}
TWINS(barrier_in_branch)

// Scans twice.
template <bool RIGHT>
__device__ void reused_storage(Word *words) {
  auto &storage = *shared<pygpucoll::BlockStorage<Word, 64>>();
  const Word once = pygpucoll::block_inclusive_scan(words[threadIdx.x], Add{}, storage);
  if (RIGHT) __syncthreads();
  words[threadIdx.x] = pygpucoll::block_inclusive_scan(once, Add{}, storage);
}
TWINS(reused_storage)

// The first 16 threads take the first word.
template <bool RIGHT>
__device__ void full_mask_in_branch(Word *words) {
  const Word word = words[threadIdx.x];
  if (threadIdx.x < 16) words[threadIdx.x] = __shfl_sync(RIGHT ? 0xffff : ~0U, word, 0);
}
TWINS(full_mask_in_branch)

// One warp reverses its words.
template <bool RIGHT>
__device__ void one_warp_exchange(Word *words) {
  shared<Word>()[threadIdx.x] = words[threadIdx.x];
  if (RIGHT) __syncwarp();
  words[threadIdx.x] = shared<Word>()[31 - threadIdx.x];
}
TWINS(one_warp_exchange)

// Each of the first 16 threads takes the next one's word; the last keeps its own.
template <bool RIGHT>
__device__ void source_outside_mask(Word *words) {
  if (threadIdx.x >= 16) return;
  words[threadIdx.x] = __shfl_down_sync(0xffff, words[threadIdx.x], 1, RIGHT ? 16 : 32);
}
TWINS(source_outside_mask)

// Block after block adds one to a count, each waiting for the one before. words[0] is the ticket.
template <bool RIGHT>
__device__ void wait_without_ticket(Word *words) {
  if (threadIdx.x != 0) return;
  const Word tile = RIGHT ? atomicAdd(&words[0], 1) : blockIdx.x;
  while (atomicAdd(&words[1], 0) != tile) {
  }
  atomicAdd(&words[1], 1);
}
TWINS(wait_without_ticket)

// Slips that need no twin. These two leave poison in their words.

KERNEL read_fresh_shared_memory(Word *words) { words[threadIdx.x] = shared<Word>()[threadIdx.x]; }

KERNEL read_unfinished_copy(Word *words) {
  pgc::start_copy<8>(&shared<Word>()[threadIdx.x], &words[threadIdx.x]);
  words[threadIdx.x] = shared<Word>()[threadIdx.x];
  pgc::finish_copies();
}

// These are stopped.

KERNEL write_past_shared_memory(Word *words) { shared<Word>()[threadIdx.x + 1] = words[0]; }
KERNEL read_past_the_array(Word *words) { shared<Word>()[threadIdx.x] = words[threadIdx.x + 1]; }
KERNEL load_misaligned(Word *words) { words[0] = reinterpret_cast<uint4 *>(words + 1)->x; }
