// Makes a chosen CUDA call or host allocation fail, and counts what is still allocated. The linker
// sends the product's calls of malloc and its kin here; the emulator's own use operator new.
#include <pthread.h>

#include <cerrno>
#include <set>

#include "runtime.h"

namespace emulator {
namespace {

int64_t calls_until_fault;  // 0 if none is due
auto &host_blocks = *new std::set<void *>;

template <class Allocate>
void *allocate_on_host(Allocate allocate) {
  const Lock lock(mutex());
  if (fault_is_due()) {
    errno = ENOMEM;
    return nullptr;
  }
  void *block = allocate();
  if (block) host_blocks.insert(block);
  return block;
}

}  // namespace

bool fault_is_due() {
  if (calls_until_fault == 0) return false;
  return --calls_until_fault == 0;
}

}  // namespace emulator

using namespace emulator;

extern "C" {

void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_aligned_alloc(size_t alignment, size_t bytes);
void __real_free(void *block);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument);

void *__wrap_malloc(size_t bytes) {
  return allocate_on_host([&] { return __real_malloc(bytes); });
}

void *__wrap_calloc(size_t count, size_t bytes) {
  return allocate_on_host([&] { return __real_calloc(count, bytes); });
}

void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
  return allocate_on_host([&] { return __real_aligned_alloc(alignment, bytes); });
}

void __wrap_free(void *block) {
  const Lock lock(mutex());
  host_blocks.erase(block);
  __real_free(block);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument) {
  const Lock lock(mutex());
  return fault_is_due() ? EAGAIN : __real_pthread_create(thread, attributes, start, argument);
}
}

// Makes the n-th call from now fail, or none if n is 0. Gives what was left of the last count.
EMULATOR_EXPORT int64_t pgc_emulator_fail_call(int64_t n) {
  const Lock lock(mutex());
  const int64_t left = calls_until_fault;
  calls_until_fault = n;
  return left;
}

// Finishes all work, then counts host blocks, GPU and pinned blocks, pools, streams and events.
EMULATOR_EXPORT size_t pgc_emulator_live_resources() {
  const Lock lock(mutex());
  finish_all_streams();
  return host_blocks.size() + live_allocations() + live_streams_and_events();
}
