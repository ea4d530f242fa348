// Starts CUDA on first need, keeps each device's memory pool, and explains what goes wrong.
#include "cuda/runtime/runtime.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

// A pool hands unused memory past this back to the driver at the next synchronisation.
#define POOL_KEEPS_BYTES (UINT64_C(48) << 20)

typedef struct {
  cudaMemPool_t pool;
  int multiprocessors, shared_bytes;
  atomic_bool ready;  // the other members never change once it is set
} device_state;

static device_state devices[PGC_MAX_DEVICES];
static pthread_mutex_t setup_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int device_count;  // 0 until CUDA has started
static atomic_int starts;        // that are under way or have succeeded
static bool lost;                // written only by the one thread of a new child

int pgc_gpu_runtime_version(void) { return CUDART_VERSION; }

const char *pgc_gpu_architectures(void) { return PGC_ARCHITECTURES; }

bool pgc_cuda_is_lost(void) { return lost; }

pgc_status pgc_cuda_status(cudaError_t code, const char *doing, pgc_error *error) {
  if (code == cudaSuccess) return PGC_OK;
  (void)cudaGetLastError();  // or a later call could report it again
  if (code == cudaErrorMemoryAllocation)
    return pgc_fail(error, PGC_NO_MEMORY, "CUDA ran out of memory while %s", doing);
  return pgc_fail(error, PGC_DEVICE_FAILED, "CUDA failed while %s: %s (error %d)", doing,
                  cudaGetErrorString(code), (int)code);
}

static void note_fork(void) { lost = atomic_load(&starts) > 0; }

static void watch_forks(void) { (void)pthread_atfork(NULL, NULL, note_fork); }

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
  if (code == cudaErrorInitializationError)
    return pgc_fail(error, PGC_DEVICE_FAILED,
                    "CUDA could not start; if this process was forked from one that had used the "
                    "GPU, start it with multiprocessing's 'spawn' method instead");
  return status;
}

// A failure is not remembered, so that one that passes does not cost the process its GPU.
static pgc_status start(pgc_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  (void)pthread_once(&once, watch_forks);
  atomic_fetch_add(&starts, 1);
  int count = 0;
  cudaError_t code = cudaGetDeviceCount(&count);
  if (code == cudaSuccess && count == 0) code = cudaErrorNoDevice;
  if (code != cudaSuccess) {
    atomic_fetch_sub(&starts, 1);
    return explain_start(code, error);
  }
  atomic_store(&device_count, count < PGC_MAX_DEVICES ? count : PGC_MAX_DEVICES);
  return PGC_OK;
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

static pgc_status require_device(int device, pgc_error *error) {
  int count;
  const pgc_status status = pgc_gpu_count(&count, error);
  if (status != PGC_OK || (device >= 0 && device < count)) return status;
  (void)pgc_fail(error, PGC_DEVICE_FAILED, "there is no device cuda:%d; CUDA sees %d GPU%s", device,
                 count, count == 1 ? "" : "s");
  return PGC_DEVICE_FAILED;
}

pgc_status pgc_gpu_describe(int device, pgc_gpu_info *info, pgc_error *error) {
  const pgc_status status = require_device(device, error);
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
  const pgc_status status = require_device(0, error);
  if (status != PGC_OK) return status;
  return pgc_cuda_status(cudaGetDevice(device), "asking for the current device", error);
}

pgc_status pgc_gpu_owner(const void *address, int *device, pgc_error *error) {
  const pgc_status status = require_device(0, error);
  if (status != PGC_OK) return status;
  struct cudaPointerAttributes attributes;
  const cudaError_t code = cudaPointerGetAttributes(&attributes, address);
  if (code != cudaSuccess) return pgc_cuda_status(code, "looking up an array's GPU", error);
  if (attributes.type == cudaMemoryTypeUnregistered)
    return pgc_fail(error, PGC_BAD_VALUE, "no GPU owns the array's address %p", address);
  *device = attributes.device;
  return PGC_OK;
}

bool pgc_is_pinned(uintptr_t address) {
  struct cudaPointerAttributes attributes;
  if (cudaPointerGetAttributes(&attributes, (const void *)address) == cudaSuccess)
    return attributes.type == cudaMemoryTypeHost;
  (void)cudaGetLastError();
  return false;
}

static pgc_status probe_kernels(int device, pgc_error *error) {
  const cudaError_t code = pgc_probe_kernels();
  const pgc_status status = pgc_cuda_status(code, "loading the kernels", error);
  if (code == cudaErrorUnsupportedPtxVersion) return explain_driver(error);
  if (code != cudaErrorNoKernelImageForDevice && code != cudaErrorInvalidDeviceFunction)
    return status;
  pgc_gpu_info info;
  if (pgc_gpu_describe(device, &info, error) != PGC_OK) return status;
  return pgc_fail(error, PGC_DEVICE_FAILED,
                  "this build has kernels for %s, but cuda:%d (%s) is sm_%d%d; install pygpucoll "
                  "again with PYGPUCOLL_CUDA_ARCHS=%d%d",
                  PGC_ARCHITECTURES, device, info.name, info.major, info.minor, info.major,
                  info.minor);
}

// The pool is our own, so that its settings touch no other library's.
static cudaError_t create_pool(int device, cudaMemPool_t *pool) {
  const struct cudaMemPoolProps properties = {
      .allocType = cudaMemAllocationTypePinned,
      .location = {.type = cudaMemLocationTypeDevice, .id = device}};
  cudaError_t code = cudaMemPoolCreate(pool, &properties);
  if (code != cudaSuccess) return code;
  uint64_t keeps = POOL_KEEPS_BYTES;
  int ties_streams = 0;  // reusing memory must never make one caller's stream wait for another's
  code = cudaMemPoolSetAttribute(*pool, cudaMemPoolAttrReleaseThreshold, &keeps);
  if (code == cudaSuccess)
    code = cudaMemPoolSetAttribute(*pool, cudaMemPoolReuseAllowInternalDependencies, &ties_streams);
  if (code != cudaSuccess) (void)cudaMemPoolDestroy(*pool);
  return code;
}

static pgc_status set_up(int device, pgc_error *error) {
  device_state *state = &devices[device];
  const pgc_status status = probe_kernels(device, error);
  if (status != PGC_OK) return status;
  cudaError_t code =
      cudaDeviceGetAttribute(&state->multiprocessors, cudaDevAttrMultiProcessorCount, device);
  if (code == cudaSuccess)
    code = cudaDeviceGetAttribute(&state->shared_bytes, cudaDevAttrMaxSharedMemoryPerMultiprocessor,
                                  device);
  if (code == cudaSuccess) code = create_pool(device, &state->pool);
  atomic_store(&state->ready, code == cudaSuccess);
  return pgc_cuda_status(code, "setting up the GPU's memory pool", error);
}

static pgc_status set_up_once(int device, pgc_error *error) {
  if (atomic_load(&devices[device].ready)) return PGC_OK;
  pthread_mutex_lock(&setup_lock);
  const pgc_status status = atomic_load(&devices[device].ready) ? PGC_OK : set_up(device, error);
  pthread_mutex_unlock(&setup_lock);
  return status;
}

pgc_status pgc_enter(pgc_queue queue, pgc_visit *visit, pgc_error *error) {
  pgc_status status = require_device(queue.device, error);
  if (status != PGC_OK) return status;
  visit->device = queue.device;
  visit->previous_mode = cudaStreamCaptureModeRelaxed;
  cudaError_t code = cudaGetDevice(&visit->previous_device);
  if (code == cudaSuccess) code = cudaThreadExchangeStreamCaptureMode(&visit->previous_mode);
  if (code != cudaSuccess) return pgc_cuda_status(code, "selecting the GPU", error);
  if (visit->previous_device != queue.device)
    status = pgc_cuda_status(cudaSetDevice(queue.device), "selecting the GPU", error);
  if (status == PGC_OK) status = set_up_once(queue.device, error);
  if (status != PGC_OK) {
    pgc_leave(visit);
    return status;
  }
  const device_state *state = &devices[queue.device];
  visit->launcher = (pgc_launcher){(cudaStream_t)queue.stream, state->pool, state->multiprocessors,
                                   state->shared_bytes};
  return PGC_OK;
}

void pgc_leave(pgc_visit *visit) {
  if (visit->previous_device != visit->device) (void)cudaSetDevice(visit->previous_device);
  (void)cudaThreadExchangeStreamCaptureMode(&visit->previous_mode);
}

cudaError_t pgc_settle_on(int device) {
  enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  const cudaError_t code = cudaSetDevice(device);
  return code != cudaSuccess ? code : cudaThreadExchangeStreamCaptureMode(&mode);
}

pgc_status pgc_gpu_check(int device, pgc_error *error) {
  pgc_visit visit;
  const pgc_status status = pgc_enter((pgc_queue){.device = device}, &visit, error);
  if (status == PGC_OK) pgc_leave(&visit);
  return status;
}
