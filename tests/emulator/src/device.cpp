// The emulated devices, their errors, and the schedule that tests choose.
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "grid.h"
#include "runtime.h"

namespace emulator {
namespace {

thread_local cudaError_t last_error;
uint64_t random_state;
unsigned resident;
auto &failure = *new std::string;  // the first that no test has taken
bool failure_is_new;               // no wait has reported it yet

int from_environment(const char *name, int otherwise) {
  const char *text = std::getenv(name);
  return text ? static_cast<int>(std::strtol(text, nullptr, 10)) : otherwise;
}

int device_count() { return from_environment("EMULATOR_DEVICES", 1); }
int multiprocessors() { return from_environment("EMULATOR_MULTIPROCESSORS", 2); }
int architecture() { return from_environment("EMULATOR_ARCHITECTURE", 90); }
int driver_version() { return from_environment("EMULATOR_DRIVER", CUDART_VERSION); }

}  // namespace

std::recursive_mutex &mutex() {
  static std::recursive_mutex only;
  return only;
}

std::string format(const char *pattern, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, pattern);
  (void)std::vsnprintf(text, sizeof text, pattern, arguments);
  va_end(arguments);
  return text;
}

// The high bits of a linear congruential generator: this runs at every switch of threads.
uint32_t random_below(uint32_t bound) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return (random_state >> 32) * bound >> 32;
}

unsigned resident_blocks() { return resident; }

cudaError_t check_device(int device) {
  return device >= 0 && device < device_count() ? cudaSuccess : cudaErrorInvalidDevice;
}

void report_failure(const std::string &what) {
  (void)std::fprintf(stderr, "emulator: %s\n", what.c_str());
  if (failure.empty()) failure = what;
  failure_is_new = true;
}

cudaError_t result_of_waiting() {
  return std::exchange(failure_is_new, false) ? cudaErrorLaunchFailure : cudaSuccess;
}

cudaError_t raise(cudaError_t error) {
  if (error != cudaSuccess) last_error = error;
  return error;
}

}  // namespace emulator

using namespace emulator;

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char *cudaGetErrorString(cudaError_t error) {
  static thread_local std::string text;
  const Lock lock(mutex());
  text = format("emulated error %d", error);
  if (error == cudaErrorMemoryAllocation) text = "out of memory";
  if (error == cudaErrorLaunchFailure) text = failure;
  return text.c_str();
}

cudaError_t cudaDriverGetVersion(int *version) {
  *version = driver_version();
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
  const auto start = [&] {
    if (driver_version() < CUDART_VERSION) return cudaErrorInsufficientDriver;
    *count = device_count();
    return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
  };
  return fallible_without_context(start, cudaErrorMemoryAllocation);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
  return fallible_without_context([&] {
    *properties = {"emulator", size_t{1} << 30, architecture() / 10, architecture() % 10};
    return check_device(device);
  });
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
  return fallible_without_context([&] {
    *value = attribute == cudaDevAttrMultiProcessorCount ? multiprocessors() : 1;
    if (attribute == cudaDevAttrMaxSharedMemoryPerMultiprocessor) *value = 228 * 1024;
    if (attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin) *value = SHARED_LIMIT;
    if (attribute == cudaDevAttrComputeCapabilityMajor) *value = architecture() / 10;
    if (attribute == cudaDevAttrComputeCapabilityMinor) *value = architecture() % 10;
    return check_device(device);
  });
}

// With `blocks` of 0, each launch has from one to five blocks resident.
EMULATOR_EXPORT void pgc_emulator_schedule(uint64_t seed, unsigned blocks) {
  const Lock lock(mutex());
  random_state = seed;
  resident = blocks;
}

// Finishes all work, then gives and forgets the first failure; "" if there was none.
EMULATOR_EXPORT const char *pgc_emulator_take_failure() {
  static thread_local std::string taken;
  const Lock lock(mutex());
  finish_all_streams();
  failure_is_new = false;
  taken = std::exchange(failure, "");
  return taken.c_str();
}
