// Device and pinned memory. It is poisoned when fresh, and copies check it when they run.
#include <algorithm>
#include <cstring>
#include <map>
#include <new>

#include "grid.h"
#include "runtime.h"

struct CUmemPoolHandle_st {
  int device;
};

namespace emulator {
namespace {

constexpr std::align_val_t ALIGNMENT{256};
constexpr size_t LARGEST_ALLOCATION = size_t{1} << 30;

auto &allocations = *new std::map<const void *, Allocation>;
size_t pools;
unsigned long long last_id;

cudaError_t allocate(void **address, size_t bytes, cudaMemoryType type) {
  *address = nullptr;
  if (bytes > LARGEST_ALLOCATION) return cudaErrorMemoryAllocation;
  char *start = static_cast<char *>(operator new(bytes, ALIGNMENT));
  std::memset(start, POISON, bytes);
  std::vector<uint8_t> written(type == cudaMemoryTypeDevice ? bytes : 0);
  const CUctx_st &context = current_context();
  allocations[start] = {start,      bytes,    type, context.device, true, true, std::move(written),
                        context.id, ++last_id};
  *address = start;
  return cudaSuccess;
}

cudaError_t release(void *address, cudaMemoryType type, bool owned) {
  if (!address) return cudaSuccess;
  const auto found = allocations.find(address);
  if (found == allocations.end() || found->second.type != type || found->second.owned != owned) {
    report_failure(format("%p is freed twice, or by the wrong call", address));
    return cudaErrorInvalidValue;
  }
  allocations.erase(found);
  if (owned) operator delete(address, ALIGNMENT);
  return cudaSuccess;
}

cudaError_t wait_and_release(void *address, cudaMemoryType type, bool owned) {
  const Lock lock(mutex());
  current_context();
  finish_all_streams();
  return raise(release(address, type, owned));
}

// Whether a range that the GPU is about to touch is there for it.
bool is_live(const void *address, size_t bytes) {
  const Allocation *allocation = find_allocation(address, bytes);
  if (allocation && allocation->usable) return true;
  report_failure(format("out of bounds: a copy or fill of %zu bytes at %p", bytes, address));
  return false;
}

void copy_to_gpu(void *to, const void *from, size_t bytes) {
  if (!is_live(to, bytes)) return;
  std::memmove(to, from, bytes);
  find_allocation(to, bytes)->mark_written(to, bytes);
}

bool is_on_device(const void *address) {
  const Allocation *allocation = find_allocation(address, 1);
  return allocation && allocation->type == cudaMemoryTypeDevice;
}

bool fits_direction(const void *to, const void *from, cudaMemcpyKind kind) {
  return kind == cudaMemcpyDefault || (is_on_device(to) == (kind != cudaMemcpyDeviceToHost) &&
                                       is_on_device(from) == (kind != cudaMemcpyHostToDevice));
}

}  // namespace

void Allocation::mark_written(const void *address, size_t size) {
  if (written.empty()) return;
  std::fill_n(written.begin() + (static_cast<const char *>(address) - start), size, 1);
}

bool Allocation::any_written(const void *address, size_t size) const {
  if (written.empty()) return true;
  const uint8_t *first = written.data() + (static_cast<const char *>(address) - start);
  return *first != 0 || std::memchr(first, 1, size) != nullptr;
}

Allocation *find_allocation(const void *address, size_t bytes) {
  const auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  Allocation &candidate = std::prev(after)->second;
  return candidate.holds(address, bytes) ? &candidate : nullptr;
}

size_t live_allocations() { return allocations.size() + pools; }

void free_allocations(unsigned long long context) {
  for (auto entry = allocations.begin(); entry != allocations.end();) {
    const Allocation &allocation = (entry++)->second;
    if (allocation.context == context) release(allocation.start, allocation.type, allocation.owned);
  }
}

}  // namespace emulator

using namespace emulator;

cudaError_t cudaMalloc(void **address, size_t bytes) {
  return fallible([&] { return allocate(address, bytes, cudaMemoryTypeDevice); },
                  cudaErrorMemoryAllocation);
}

cudaError_t cudaHostAlloc(void **address, size_t bytes, unsigned /*flags*/) {
  return fallible([&] { return allocate(address, bytes, cudaMemoryTypeHost); },
                  cudaErrorMemoryAllocation);
}

cudaError_t cudaHostRegister(void *address, size_t bytes, unsigned /*flags*/) {
  const auto pin = [&] {
    if (find_allocation(address, 1)) return cudaErrorInvalidValue;
    const CUctx_st &context = current_context();
    allocations[address] = {static_cast<char *>(address),
                            bytes,
                            cudaMemoryTypeHost,
                            context.device,
                            false,
                            true,
                            {},
                            context.id,
                            ++last_id};
    return cudaSuccess;
  };
  return fallible(pin, cudaErrorMemoryAllocation);
}

cudaError_t cudaFree(void *address) {
  if (!address) return fallible([] { return cudaSuccess; });
  return wait_and_release(address, cudaMemoryTypeDevice, true);
}
cudaError_t cudaFreeHost(void *address) {
  return wait_and_release(address, cudaMemoryTypeHost, true);
}
cudaError_t cudaHostUnregister(void *address) {
  return wait_and_release(address, cudaMemoryTypeHost, false);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *properties) {
  return fallible([&] {
    *pool = new CUmemPoolHandle_st{properties->location.id};
    pools++;
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr /*attribute*/,
                                    void *value) {
  return fallible([&] { return pool && value ? cudaSuccess : cudaErrorInvalidValue; });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  const Lock lock(mutex());
  if (!pool) return raise(cudaErrorInvalidValue);
  delete pool;
  pools--;
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void **address, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  const auto take = [&] {
    if (!pool || pool->device != current_context().device) return cudaErrorInvalidValue;
    cudaError_t result = allocate(address, bytes, cudaMemoryTypeDevice);
    if (result != cudaSuccess) return result;
    allocations[*address].usable = false;
    allocations[*address].context = 0;
    result = enqueue(stream, [start = *address] {
      if (Allocation *allocation = find_allocation(start, 1)) allocation->usable = true;
    });
    if (result != cudaSuccess) release(*address, cudaMemoryTypeDevice, true);
    return result;
  };
  return fallible(take, cudaErrorMemoryAllocation);
}

cudaError_t cudaFreeAsync(void *address, cudaStream_t stream) {
  const Lock lock(mutex());
  return raise(enqueue(stream, [=] { release(address, cudaMemoryTypeDevice, true); }));
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *names, void **values,
                                CUdeviceptr address) {
  const Lock lock(mutex());
  if (fault_is_due()) return CUDA_ERROR_UNKNOWN;
  const Allocation *found = find_allocation(reinterpret_cast<const void *>(address), 1);
  for (unsigned i = 0; i < count; i++) {
    if (names[i] == CU_POINTER_ATTRIBUTE_BUFFER_ID) {
      *static_cast<unsigned long long *>(values[i]) = found ? found->id : 0;
    } else if (names[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
      *static_cast<int *>(values[i]) = found ? found->device : -2;
    } else {  // the driver numbers the host and the device as the runtime does
      *static_cast<unsigned *>(values[i]) = found ? found->type : 0;
    }
  }
  return CUDA_SUCCESS;
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream) {
  return fallible([&] {
    if (bytes == 0) return cudaSuccess;
    return enqueue(stream, [=] {
      copy_to_gpu(to, std::vector<char>(bytes, static_cast<char>(byte)).data(), bytes);
    });
  });
}

// CUDA does not promise to have read even pageable memory when the call returns.
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return fallible([&] {
    if (bytes == 0) return cudaSuccess;
    if (!fits_direction(to, from, kind)) return cudaErrorInvalidValue;
    for (const void *end : {static_cast<const void *>(to), from}) {
      if (find_allocation(end, 1) && !find_allocation(end, bytes)) return cudaErrorInvalidValue;
    }
    if (!find_allocation(to, 1)) {
      const cudaError_t result = finish_stream(stream);
      if (result == cudaSuccess && is_live(from, bytes)) std::memcpy(to, from, bytes);
      return result;
    }
    if (!find_allocation(from, 1)) return enqueue(stream, [=] { copy_to_gpu(to, from, bytes); });
    return enqueue(stream, [=] {
      if (is_live(from, bytes)) copy_to_gpu(to, from, bytes);
    });
  });
}

// For tests, which own arrays on the emulated GPU. No fault is injected into these.

EMULATOR_EXPORT void *pgc_emulator_allocate(size_t bytes) {
  const Lock lock(mutex());
  void *address = nullptr;
  allocate(&address, bytes, cudaMemoryTypeDevice);
  return address;
}

EMULATOR_EXPORT void pgc_emulator_free(void *address) { cudaFree(address); }

EMULATOR_EXPORT void pgc_emulator_copy(void *to, const void *from, size_t bytes) {
  const Lock lock(mutex());
  finish_all_streams();
  if (bytes == 0) return;
  std::memmove(to, from, bytes);
  if (Allocation *allocation = find_allocation(to, bytes)) allocation->mark_written(to, bytes);
}
