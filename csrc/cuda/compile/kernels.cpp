// The kernels that this process has loaded. They belong to no context, so they outlive a reset, and
// are never unloaded: a captured graph may hold one for ever.
#include "cuda/compile/kernels.h"

#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>

#include "cuda/compile/compiler.h"
#include "cuda/compile/prebuilt.h"

namespace {

// One key on one device. Entries are only ever added, so readers need no lock.
struct Entry {
  Entry *next;
  size_t hash;
  int device;
  std::atomic<const void *> kernel;  // null until it is loaded
  pthread_mutex_t loading;           // only those that want this very kernel wait for it
  char key[PGC_MAX_KEY_BYTES];
};

constexpr size_t BUCKETS = 1024;
std::atomic<Entry *> buckets[BUCKETS];
pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
pgc_compiler *compile;
std::atomic<bool> ignoring_prebuilt;

Entry *find_entry(const char *key, size_t hash, int device) {
  Entry *entry = buckets[hash % BUCKETS].load(std::memory_order_acquire);
  while (entry && (entry->hash != hash || entry->device != device || strcmp(entry->key, key) != 0))
    entry = entry->next;
  return entry;
}

Entry *add_entry(const char *key, size_t hash, int device) {
  pthread_mutex_lock(&adding);
  Entry *entry = find_entry(key, hash, device);
  if (void *const memory = entry ? nullptr : malloc(sizeof(Entry))) {
    std::atomic<Entry *> &bucket = buckets[hash % BUCKETS];
    entry = new (memory) Entry{bucket.load(), hash, device, {}, PTHREAD_MUTEX_INITIALIZER, {}};
    (void)snprintf(entry->key, sizeof entry->key, "%s", key);
    bucket.store(entry, std::memory_order_release);
  }
  pthread_mutex_unlock(&adding);
  return entry;
}

cudaError_t architecture_of(int device, int *architecture) {
  int major = 0, minor = 0;
  cudaError_t code = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
  if (!code) code = cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
  *architecture = 10 * major + minor;
  return code;
}

// Machine code also runs on later GPUs of its major version.
const void *find_prebuilt(const char *key, int architecture) {
  if (ignoring_prebuilt) return nullptr;
  for (const pgc_prebuilt_kernel *kernel = pgc_prebuilt_kernels; kernel->key; kernel++) {
    if (kernel->architecture / 10 == architecture / 10 && kernel->architecture <= architecture &&
        strcmp(kernel->key, key) == 0)
      return kernel->code;
  }
  return nullptr;
}

cudaError_t load_code(const void *code, const pgc_launcher &launcher, Entry &entry) {
  char name[PGC_MAX_KEY_BYTES];
  (void)snprintf(name, sizeof name, "pygpucoll_%.*s", static_cast<int>(strcspn(entry.key, " ")),
                 entry.key);
  cudaLibrary_t library;
  cudaError_t error = cudaLibraryLoadData(&library, code, nullptr, nullptr, 0, nullptr, nullptr, 0);
  if (error) return error;
  cudaKernel_t kernel;
  error = cudaLibraryGetKernel(&kernel, library, name);
  if (!error) {
    error = cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                            launcher.most_shared_bytes, launcher.device);
  }
  if (error) {
    (void)cudaLibraryUnload(library);
  } else {
    entry.kernel.store(kernel, std::memory_order_release);
  }
  return error;
}

cudaError_t load(const pgc_launcher &launcher, Entry &entry) {
  int architecture;
  if (const cudaError_t error = architecture_of(launcher.device, &architecture)) return error;
  if (const void *const code = find_prebuilt(entry.key, architecture))
    return load_code(code, launcher, entry);
  void *code = nullptr;
  const pgc_status status = compile(entry.key, architecture, &code, launcher.error);
  if (status != PGC_OK) return status == PGC_NO_MEMORY ? cudaErrorMemoryAllocation : PGC_EXPLAINED;
  const cudaError_t error = load_code(code, launcher, entry);
  free(code);  // CUDA has its own copy
  return error;
}

}  // namespace

void pgc_gpu_use_compiler(pgc_compiler *compiler) { compile = compiler; }

void pgc_gpu_list_kernels(const pgc_job *job, void (*found)(const char *key, void *context),
                          void *context) {
  pgc_list_kernels(job, found, context);
}

void pgc_gpu_ignore_prebuilt(void) { ignoring_prebuilt = true; }

cudaError_t pgc_find_kernel(const char *key, const pgc_launcher *launcher, const void **kernel) {
  const std::string_view text(key);
  const size_t hash = std::hash<std::string_view>()(text);
  Entry *entry = find_entry(key, hash, launcher->device);
  *kernel = entry ? entry->kernel.load(std::memory_order_acquire) : nullptr;
  if (*kernel) return cudaSuccess;

  if (text.size() >= PGC_MAX_KEY_BYTES) return cudaErrorInvalidValue;
  if (!entry) entry = add_entry(key, hash, launcher->device);
  if (!entry) return cudaErrorMemoryAllocation;
  // A failure is not remembered, so that one that passes does not cost the process a kernel.
  pthread_mutex_lock(&entry->loading);
  const cudaError_t error = entry->kernel.load() ? cudaSuccess : load(*launcher, *entry);
  pthread_mutex_unlock(&entry->loading);
  *kernel = entry->kernel.load();
  return error;
}
