// CUB's device-wide sums, for ctypes. All run on the default stream and take the same arguments.
// With no scratch, each only sets `bytes` to how much it needs.
#include <cstdint>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/version.cuh>

#define RIVAL(name, Value, Segment)                                              \
  extern "C" int name(void *scratch, size_t *bytes, const Value *in, Value *out, \
                      [[maybe_unused]] const Segment *segments, int count)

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

#define SEGMENTED_REDUCE(name, Offset)                                                \
  RIVAL(segmented_reduce_##name, float, Offset) {                                     \
    return cub::DeviceSegmentedReduce::Sum(scratch, *bytes, in, out, count, segments, \
                                           segments + 1);                             \
  }
SEGMENTED_REDUCE(int32, int32_t)
SEGMENTED_REDUCE(int64, int64_t)

RIVAL(scan_by_key_int32, float, int32_t) {
  return cub::DeviceScan::InclusiveSumByKey(scratch, *bytes, segments, in, out, count);
}

extern "C" int cub_version() { return CUB_VERSION; }
