// Reductions and scans across the threads of a block. T and op are as in warp.cuh.
//
// The block has exactly THREADS threads, in any shape: a multiple of 32, up to 1,024.
//
// Who must call: every thread of the block, with the same storage, since each function holds a
// __syncthreads() unless the block is one warp. Pad a tail with the identity; do not return early.
//
// Barrier owed: a __syncthreads() between a call and the next use of its storage. Calls on separate
// storage need none between them. The barrier inside such a call settles the debt too, so calls
// that alternate between two storages never need another.
#pragma once

#include "warp.cuh"

namespace pygpucoll {

// Room for one T for each warp. The caller puts it in shared memory, and need not initialise it.
template <class T, int THREADS>
struct BlockStorage {
  static_assert(THREADS >= 32 && THREADS <= 1024 && THREADS % 32 == 0,
                "a block has 1 to 32 whole warps");

  // Bytes, because shared memory cannot hold a T that has a constructor. Aligned for wide loads.
  alignas(alignof(T) > 16 ? alignof(T) : 16) unsigned char bytes[THREADS / 32 * sizeof(T)];
};

namespace detail {

template <class T>
struct WarpTotals {
  T before;  // of the warps before the caller's; meaningless in the first warp
  T all;
};

// Every thread folds a few totals by itself.
template <int WARPS, class T, class Op>
__device__ __forceinline__ WarpTotals<T> fold_totals(const T *totals, Op op) {
  WarpTotals<T> folded = {totals[0], totals[0]};
#pragma unroll
  for (unsigned warp = 1; warp < WARPS; warp++) {
    if (warp == thread_rank() / 32) folded.before = folded.all;
    folded.all = op(folded.all, totals[warp]);
  }
  return folded;
}

// Every warp scans many totals across its lanes. Spare lanes repeat the first total.
template <int WARPS, class T, class Op>
__device__ __forceinline__ WarpTotals<T> scan_totals(const T *totals, Op op) {
  LogicalWarp<WARPS <= 16 ? 16 : 32> lanes;
  lanes.mask = ~0U;  // both halves are here, and a constant mask needs no test for divergence
  const T scanned = lanes.scan(totals[lanes.rank < WARPS ? lanes.rank : 0], lanes.rank, op);
  const int warp = static_cast<int>(thread_rank() / 32);
  return {lanes.from(warp > 0 ? warp - 1 : 0, scanned), lanes.from(WARPS - 1, scanned)};
}

// Shares each warp's total, as its last lane holds it, and combines them in order.
template <class T, int THREADS, class Op>
__device__ __forceinline__ WarpTotals<T> combine_warps(T total, Op op,
                                                       BlockStorage<T, THREADS> &storage) {
  constexpr int WARPS = THREADS / 32;
  if constexpr (WARPS == 1) {
    __syncwarp();  // not needed for order, but ptxas then overlaps consecutive scans better
    return {total, shuffle(total, 31, ~0U)};
  } else {
    T *totals = reinterpret_cast<T *>(storage.bytes);
    if (thread_rank() % 32 == 31) totals[thread_rank() / 32] = total;
    __syncthreads();
    return WARPS <= 8 ? fold_totals<WARPS>(totals, op) : scan_totals<WARPS>(totals, op);
  }
}

// Combines the values of the threads before the caller; meaningless in the first thread.
template <class T, int THREADS, class Op>
__device__ __forceinline__ T block_prefix(T value, Op op, BlockStorage<T, THREADS> &storage,
                                          T *total) {
  const LogicalWarp<32> warp;
  const T inclusive = warp.scan(value, warp.rank, op);
  const T lanes_before = warp.from_below(1, inclusive);
  const WarpTotals<T> warps = combine_warps(inclusive, op, storage);
  if (total) *total = warps.all;
  if (THREADS == 32 || thread_rank() < 32) return lanes_before;
  if (warp.rank == 0) return warps.before;
  return op(warps.before, lanes_before);
}

}  // namespace detail

// Combines the values of all threads. Every thread gets the same bits.
template <class T, int THREADS, class Op>
__device__ __forceinline__ T block_reduce(typename detail::Given<T>::Type value, Op op,
                                          BlockStorage<T, THREADS> &storage) {
  return detail::combine_warps(warp_reduce(value, op), op, storage).all;
}

// Combines the values of this thread and those before it. In all the scans, `total` is a variable
// of the thread's own that gets the whole block's total.
template <class T, int THREADS, class Op>
__device__ __forceinline__ T block_inclusive_scan(typename detail::Given<T>::Type value, Op op,
                                                  BlockStorage<T, THREADS> &storage,
                                                  T *total = nullptr) {
  value = warp_inclusive_scan(value, op);
  const detail::WarpTotals<T> warps = detail::combine_warps(value, op, storage);
  if (total) *total = warps.all;
  if (THREADS > 32 && detail::thread_rank() >= 32) value = op(warps.before, value);
  return value;
}

// Combines the values of the threads before this one. The first thread gets `identity`.
template <class T, int THREADS, class Op>
__device__ __forceinline__ T block_exclusive_scan(typename detail::Given<T>::Type value,
                                                  typename detail::Given<T>::Type identity, Op op,
                                                  BlockStorage<T, THREADS> &storage,
                                                  T *total = nullptr) {
  const T prefix = detail::block_prefix(value, op, storage, total);
  return detail::thread_rank() == 0 ? identity : prefix;
}

// An inclusive scan that restarts at each thread whose `head` is set.
template <class T, int THREADS, class Op>
__device__ __forceinline__ T block_segmented_scan(typename detail::Given<T>::Type value, bool head,
                                                  Op op,
                                                  BlockStorage<Segmented<T>, THREADS> &storage) {
  return block_inclusive_scan(Segmented<T>{value, head}, SegmentedOp<Op>{op}, storage).value;
}

// The forms for several items in each thread. A thread's items are neighbours, and follow those of
// the thread before it. The scans work in place.

template <class T, int THREADS, int ITEMS, class Op>
__device__ __forceinline__ T block_reduce(const T (&items)[ITEMS], Op op,
                                          BlockStorage<T, THREADS> &storage) {
  return block_reduce(detail::fold(items, op), op, storage);
}

template <class T, int THREADS, int ITEMS, class Op>
__device__ __forceinline__ void block_inclusive_scan(T (&items)[ITEMS], Op op,
                                                     BlockStorage<T, THREADS> &storage,
                                                     T *total = nullptr) {
  const T prefix = detail::block_prefix(detail::fold(items, op), op, storage, total);
  detail::scan_items(items, prefix, detail::thread_rank() > 0, op);
}

template <class T, int THREADS, int ITEMS, class Op>
__device__ __forceinline__ void block_exclusive_scan(T (&items)[ITEMS],
                                                     typename detail::Given<T>::Type identity,
                                                     Op op, BlockStorage<T, THREADS> &storage,
                                                     T *total = nullptr) {
  const T prefix = block_exclusive_scan(detail::fold(items, op), identity, op, storage, total);
  detail::scan_items_exclusive(items, prefix, op);
}

}  // namespace pygpucoll
