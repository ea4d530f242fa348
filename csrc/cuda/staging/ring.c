#include "cuda/staging/ring.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

// Two more than a call may take, so that a second call need not wait for a long one to end, nor a
// signal handler's call for the one that it interrupted.
enum { STOCK_SLOTS = PGC_RING_SLOTS + 2, HUGE_PAGE = 2 << 20 };
#define STOCK_BYTES ((size_t)STOCK_SLOTS * PGC_SLOT_BYTES)
#define MAPPED_BYTES (STOCK_BYTES + HUGE_PAGE)
#define WHOLE_STOCK ((UINT64_C(1) << STOCK_SLOTS) - 1)

typedef struct pgc_stock {
  bool ready;
  uint64_t borrowed;
  char *mapping, *host, *device;  // `host` lies in `mapping`
  cudaStream_t upload, compute, download;
  pgc_slot slot[STOCK_SLOTS];
} stock;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t returned = PTHREAD_COND_INITIALIZER;

// The pages are our own rather than cudaHostAlloc's, so that they can be huge.
static cudaError_t allocate_pinned(stock *self) {
  char *base = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) return cudaErrorMemoryAllocation;
  char *aligned = base + -(uintptr_t)base % HUGE_PAGE;
  (void)madvise(aligned, STOCK_BYTES, MADV_HUGEPAGE);
  (void)madvise(aligned, STOCK_BYTES, MADV_DONTFORK);  // a fork would have to copy pinned pages
  const cudaError_t code = cudaHostRegister(aligned, STOCK_BYTES, cudaHostRegisterDefault);
  if (code == cudaSuccess) {
    self->mapping = base;
    self->host = aligned;
  } else {
    (void)munmap(base, MAPPED_BYTES);
  }
  return code;
}

static cudaError_t allocate_device(char **memory) {
  void *made;
  const cudaError_t code = cudaMalloc(&made, STOCK_BYTES);
  if (code == cudaSuccess) *memory = made;
  return code;
}

static cudaError_t need_stream(cudaStream_t *stream) {
  if (*stream) return cudaSuccess;
  const cudaError_t code = cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
  if (code != cudaSuccess) *stream = NULL;
  return code;
}

static cudaError_t need_event(cudaEvent_t *event, unsigned flags) {
  if (*event) return cudaSuccess;
  const cudaError_t code = cudaEventCreateWithFlags(event, cudaEventDisableTiming | flags);
  if (code != cudaSuccess) *event = NULL;
  return code;
}

// What was made before a failure is kept, and the next call goes on from there.
static cudaError_t complete(stock *self) {
  cudaError_t code = self->device ? cudaSuccess : allocate_device(&self->device);
  if (code == cudaSuccess && !self->host) code = allocate_pinned(self);
  if (code == cudaSuccess) code = need_stream(&self->upload);
  if (code == cudaSuccess) code = need_stream(&self->compute);
  if (code == cudaSuccess) code = need_stream(&self->download);
  for (size_t i = 0; i < STOCK_SLOTS && code == cudaSuccess; i++) {
    pgc_slot *slot = &self->slot[i];
    slot->host = self->host + i * PGC_SLOT_BYTES;
    slot->device = self->device + i * PGC_SLOT_BYTES;
    code = need_event(&slot->uploaded, 0);
    if (code == cudaSuccess) code = need_event(&slot->computed, 0);
    // Threads wait for this one, and must sleep rather than spin.
    if (code == cudaSuccess) code = need_event(&slot->downloaded, cudaEventBlockingSync);
  }
  self->ready = code == cudaSuccess;
  return code;
}

// The end of a context frees its memory, streams and events, but only unpins our pages.
static void forget_stock(stock *self) {
  if (self->mapping) (void)munmap(self->mapping, MAPPED_BYTES);
  free(self);
}

static stock *stock_of(pgc_context *context) {
  pthread_mutex_lock(&lock);
  if (!context->stock) {
    context->stock = calloc(1, sizeof(stock));
    context->forget_stock = forget_stock;
  }
  stock *self = context->stock;
  pthread_mutex_unlock(&lock);
  return self;
}

static void take_slots(stock *self, int wanted, pgc_ring *ring) {
  for (int i = 0; i < STOCK_SLOTS && ring->count < wanted && ring->count < PGC_RING_SLOTS; i++) {
    if (self->borrowed >> i & 1) continue;
    ring->borrowed |= UINT64_C(1) << i;
    ring->slot[ring->count++] = &self->slot[i];
  }
  self->borrowed |= ring->borrowed;
  ring->upload = self->upload;
  ring->compute = self->compute;
  ring->download = self->download;
}

static void wait_briefly(void) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_nsec += 5000000;
  until.tv_sec += until.tv_nsec / 1000000000;
  until.tv_nsec %= 1000000000;
  (void)pthread_cond_timedwait(&returned, &lock, &until);
}

pgc_status pgc_borrow_ring(pgc_context *context, int wanted, const pgc_workers *workers,
                           pgc_ring *ring, pgc_error *error) {
  static const char doing[] = "setting up the buffers for host arrays";
  stock *self = stock_of(context);
  *ring = (pgc_ring){.stock = self};
  if (!self) return pgc_cuda_status(cudaErrorMemoryAllocation, doing, error);
  do {
    pthread_mutex_lock(&lock);
    const cudaError_t code = self->ready ? cudaSuccess : complete(self);
    if (self->borrowed == WHOLE_STOCK) wait_briefly();
    if (code == cudaSuccess) take_slots(self, wanted, ring);
    pthread_mutex_unlock(&lock);
    if (code != cudaSuccess || ring->count > 0) return pgc_cuda_status(code, doing, error);
  } while (!workers->interrupted(workers->context));
  return pgc_fail(error, PGC_INTERRUPTED, "interrupted");
}

void pgc_return_ring(const pgc_ring *ring) {
  pthread_mutex_lock(&lock);
  ring->stock->borrowed &= ~ring->borrowed;
  pthread_cond_broadcast(&returned);
  pthread_mutex_unlock(&lock);
}
