// Starts CUDA on first need, describes its devices, and explains what goes wrong.
#include "cuda/runtime/runtime.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int device_count;  // 0 until CUDA has started
static atomic_int starts;        // that are under way or have succeeded
static bool lost;                // written only by the one thread of a new child

int pgc_gpu_runtime_version(void) { return CUDART_VERSION; }

const char *pgc_gpu_architectures(void) { return PGC_ARCHITECTURES; }

bool pgc_cuda_is_lost(void) { return lost; }

pgc_status pgc_cuda_status(cudaError_t code, const char *doing, pgc_error *error) {
  if (code == cudaSuccess) return PGC_OK;
  (void)cudaGetLastError();  // or a later call could report it again
  if (code == PGC_EXPLAINED) return PGC_DEVICE_FAILED;
  if (code == PGC_TOO_LARGE)
    return pgc_fail(error, PGC_BAD_VALUE,
                    "the array is too large for this call on a GPU: it would take 2**31 blocks of "
                    "threads or more");
  if (code == cudaErrorMemoryAllocation)
    return pgc_fail(error, PGC_NO_MEMORY, "CUDA ran out of memory while %s", doing);
  return pgc_fail(error, PGC_DEVICE_FAILED, "CUDA failed while %s: %s (error %d)", doing,
                  cudaGetErrorString(code), (int)code);
}

static void note_fork(void) { lost = atomic_load(&starts) > 0; }

// At load, since a fork that is under way does not run a handler that is registered meanwhile.
__attribute__((constructor)) static void watch_forks(void) {
  (void)pthread_atfork(NULL, NULL, note_fork);
}

static pgc_status explain_driver(pgc_error *error) {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
    return pgc_fail(error, PGC_DEVICE_FAILED,
                    "no NVIDIA driver was found; to use a GPU, install a driver for CUDA %d or "
                    "later (in a container, pass the GPU through)",
                    CUDART_VERSION / 1000);
  return pgc_fail(error, PGC_DEVICE_FAILED,
                  "the NVIDIA driver supports CUDA %d.%d, too old for this build's CUDA %d.%d; "
                  "update the driver, or install pygpucoll again with an older toolkit",
                  driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000,
                  CUDART_VERSION % 1000 / 10);
}

static pgc_status explain_start(cudaError_t code, pgc_error *error) {
  const pgc_status status = pgc_cuda_status(code, "starting", error);
  if (code == cudaErrorInsufficientDriver) return explain_driver(error);
  if (code == cudaErrorNoDevice)
    return pgc_fail(error, PGC_DEVICE_FAILED,
                    "the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  if (code == cudaErrorMemoryAllocation)
    return pgc_fail(error, PGC_DEVICE_FAILED,
                    "CUDA ran out of memory while starting; it reserves many GiB of address "
                    "space, so raise any limit on that (ulimit -v)");
  if (code == cudaErrorInitializationError)
    return pgc_fail(error, PGC_DEVICE_FAILED,
                    "CUDA could not start; if this process was forked from one that had used the "
                    "GPU, start it with multiprocessing's 'spawn' method instead");
  return status;
}

static cudaError_t find_devices(void) {
  int count = 0;
  cudaError_t code = cudaGetDeviceCount(&count);
  if (code == cudaSuccess) code = count ? pgc_load_driver() : cudaErrorNoDevice;
  if (code == cudaSuccess)
    atomic_store(&device_count, count < PGC_MAX_DEVICES ? count : PGC_MAX_DEVICES);
  return code;
}

// A failure is not remembered, so that one that passes does not cost the process its GPU.
static pgc_status start(pgc_error *error) {
  atomic_fetch_add(&starts, 1);  // first, so that a child that inherits the lock is lost
  pthread_mutex_lock(&start_lock);
  const cudaError_t code = atomic_load(&device_count) ? cudaSuccess : find_devices();
  pthread_mutex_unlock(&start_lock);
  if (code == cudaSuccess) return PGC_OK;
  atomic_fetch_sub(&starts, 1);
  return explain_start(code, error);
}

pgc_status pgc_gpu_count(int *count, pgc_error *error) {
  *count = 0;
  if (lost)
    return pgc_fail(error, PGC_DEVICE_FAILED,
                    "this process was forked from one that had used the GPU, and CUDA does not "
                    "survive a fork; start it with multiprocessing's 'spawn' method instead");
  const pgc_status status = atomic_load(&device_count) ? PGC_OK : start(error);
  *count = atomic_load(&device_count);
  return status;
}

pgc_status pgc_require_device(int device, pgc_error *error) {
  int count;
  const pgc_status status = pgc_gpu_count(&count, error);
  if (status != PGC_OK || (device >= 0 && device < count)) return status;
  (void)pgc_fail(error, PGC_DEVICE_FAILED, "there is no device cuda:%d; CUDA sees %d GPU%s", device,
                 count, count == 1 ? "" : "s");
  return PGC_DEVICE_FAILED;
}

pgc_status pgc_gpu_describe(int device, pgc_gpu_info *info, pgc_error *error) {
  const pgc_status status = pgc_require_device(device, error);
  if (status != PGC_OK) return status;
  struct cudaDeviceProp properties;
  const cudaError_t code = cudaGetDeviceProperties(&properties, device);
  if (code != cudaSuccess) return pgc_cuda_status(code, "describing the GPU", error);
  *info = (pgc_gpu_info){
      .major = properties.major, .minor = properties.minor, .memory = properties.totalGlobalMem};
  (void)snprintf(info->name, sizeof info->name, "%s", properties.name);
  return PGC_OK;
}

pgc_status pgc_gpu_current(int *device, pgc_error *error) {
  const pgc_status status = pgc_require_device(0, error);
  if (status != PGC_OK) return status;
  *device = 0;
  CUcontext context;
  cudaError_t code = PGC_DRIVER(current_context, &context);
  if (code == cudaSuccess && context) code = cudaGetDevice(device);
  return pgc_cuda_status(code, "asking for the current device", error);
}

pgc_status pgc_gpu_owner(const void *address, int *device, pgc_error *error) {
  const pgc_status status = pgc_require_device(0, error);
  if (status != PGC_OK) return status;
  pgc_memory memory;
  const cudaError_t code = pgc_look_up(address, &memory);
  if (code != cudaSuccess) return pgc_cuda_status(code, "looking up an array's GPU", error);
  if (!memory.type)
    return pgc_fail(error, PGC_BAD_VALUE, "no GPU owns the array's address %p", address);
  *device = memory.device;
  return PGC_OK;
}

pgc_status pgc_require_kernels(int device, pgc_error *error) {
  pgc_gpu_info info = {0};
  const pgc_status status = pgc_gpu_describe(device, &info, error);
  if (status != PGC_OK || 10 * info.major + info.minor >= PGC_OLDEST_ARCHITECTURE) return status;
  return pgc_fail(error, PGC_DEVICE_FAILED,
                  "cuda:%d (%s) has compute capability %d.%d, and pygpucoll needs %d.%d or later",
                  device, info.name, info.major, info.minor, PGC_OLDEST_ARCHITECTURE / 10,
                  PGC_OLDEST_ARCHITECTURE % 10);
}
