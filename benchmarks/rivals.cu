// CUB's device-wide sums, for ctypes. All run on the default stream and take the same arguments.
// With no scratch, each only sets `bytes` to how much it needs. `hint` is as each call says.
#include <cstdint>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/version.cuh>

#define RIVAL(name, Value, Segment)                                              \
  extern "C" int name(void *scratch, size_t *bytes, const Value *in, Value *out, \
                      [[maybe_unused]] const Segment *segments, int count,       \
                      [[maybe_unused]] int hint)

#define SCAN(name, Value)                                                  \
  RIVAL(scan_##name, Value, void) {                                        \
    return cub::DeviceScan::InclusiveSum(scratch, *bytes, in, out, count); \
  }
SCAN(float32, float)
SCAN(float64, double)
SCAN(int32, int32_t)
SCAN(int64, int64_t)
SCAN(uint8, uint8_t)

#define REDUCE(name, Value)                                         \
  RIVAL(reduce_##name, Value, void) {                               \
    return cub::DeviceReduce::Sum(scratch, *bytes, in, out, count); \
  }
REDUCE(float32, float)
REDUCE(float64, double)
REDUCE(int32, int32_t)
REDUCE(int64, int64_t)

RIVAL(scan_by_key_int32, float, int32_t) {
  return cub::DeviceScan::InclusiveSumByKey(scratch, *bytes, segments, in, out, count);
}

// The linter sees this file with the toolkit's older CUB. The public calls pass fixed values for
// these hints, so the hinted ones go to the dispatch functions behind them.
#if CUB_VERSION >= 300600
#include <cub/device/device_segmented_scan.cuh>

// The hint is the length of every segment.
RIVAL(fixed_size_reduce, float, void) {
  return cub::DeviceSegmentedReduce::Sum(scratch, *bytes, in, out, count, hint);
}

// The hint is the length of the longest segment.
#define SEGMENTED_REDUCE(name, Offset)                                                            \
  RIVAL(segmented_reduce_##name, float, Offset) {                                                 \
    return cub::detail::segmented_reduce::dispatch(scratch, *bytes, in, out, count, segments,     \
                                                   segments + 1, cuda::std::plus<>{}, 0.0F, hint, \
                                                   nullptr);                                      \
  }
SEGMENTED_REDUCE(int32, int32_t)
SEGMENTED_REDUCE(int64, int64_t)

// The hint is how many segments a block takes.
#define SEGMENTED_SCAN(name, Offset)                                                         \
  RIVAL(segmented_scan_##name, float, Offset) {                                              \
    namespace scan = cub::detail::segmented_scan;                                            \
    return scan::dispatch(scratch, *bytes, in, out, count, segments, segments + 1, segments, \
                          cuda::std::plus<>{}, cub::NullType{}, hint, scan::worker::block,   \
                          nullptr);                                                          \
  }
SEGMENTED_SCAN(int32, int32_t)
SEGMENTED_SCAN(int64, int64_t)
#endif

extern "C" int cub_version() { return CUB_VERSION; }
