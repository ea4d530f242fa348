// Orders our work against other streams, and tells the host when it has ended.
#include <stdlib.h>

#include "cuda/runtime/visit.h"

// It may outlive its context, and what we keep for that.
typedef struct {
  cudaEvent_t event;
  CUcontext context;
  pgc_witness witness;
} work_mark;

static cudaError_t record_new_event(cudaStream_t stream, cudaEvent_t *event) {
  cudaError_t code = cudaEventCreateWithFlags(event, cudaEventDisableTiming);
  if (code != cudaSuccess) return code;
  code = cudaEventRecord(*event, stream);
  if (code != cudaSuccess) (void)cudaEventDestroy(*event);
  return code;
}

static cudaError_t wait_for_event(const pgc_launcher *waiter, cudaEvent_t event) {
  pgc_visit visit;
  cudaError_t code = pgc_join(waiter->context->handle, &visit);
  if (code != cudaSuccess) return code;
  code = cudaStreamWaitEvent(waiter->stream, event, 0);
  pgc_leave(&visit);
  return code;
}

// The streams may be of two contexts, and an event is recorded only in its own. The visits do not
// nest, since the first would change what a default stream means to the second.
pgc_status pgc_gpu_order_after(pgc_queue queue, uintptr_t producer, pgc_error *error) {
  if (producer == queue.stream) return PGC_OK;
  pgc_visit visit;
  pgc_status status = pgc_enter(queue, &visit, error);
  if (status != PGC_OK) return status;
  const pgc_launcher waiter = visit.launcher;
  pgc_leave(&visit);
  status = pgc_enter((pgc_queue){queue.device, producer}, &visit, error);
  if (status != PGC_OK) return status;
  cudaEvent_t event;
  cudaError_t code = record_new_event(visit.launcher.stream, &event);
  if (code == cudaSuccess) {
    code = wait_for_event(&waiter, event);
    (void)cudaEventDestroy(event);  // CUDA keeps it until it has passed
  }
  pgc_leave(&visit);
  return pgc_cuda_status(code, "ordering one stream after another", error);
}

static cudaError_t make_mark(const pgc_launcher *launcher, void **made) {
  work_mark *mark = malloc(sizeof *mark);
  if (!mark) return cudaErrorMemoryAllocation;
  *mark = (work_mark){.context = launcher->context->handle, .witness = launcher->context->witness};
  const cudaError_t code = record_new_event(launcher->stream, &mark->event);
  if (code == cudaSuccess) {
    *made = mark;
  } else {
    free(mark);
  }
  return code;
}

pgc_status pgc_gpu_mark(pgc_queue queue, void **mark, pgc_error *error) {
  *mark = NULL;
  pgc_visit visit;
  const pgc_status status = pgc_enter(queue, &visit, error);
  if (status != PGC_OK) return status;
  enum cudaStreamCaptureStatus capture;
  cudaError_t code = cudaStreamIsCapturing(visit.launcher.stream, &capture);
  if (code == cudaSuccess && capture == cudaStreamCaptureStatusNone)
    code = make_mark(&visit.launcher, mark);
  // With no mark to hold them, the arrays may be freed as soon as this returns.
  if (code != cudaSuccess) (void)cudaStreamSynchronize(visit.launcher.stream);
  pgc_leave(&visit);
  return pgc_cuda_status(code, "marking the end of the work", error);
}

// Work that failed has ended too, and so has that of a context that has gone.
static bool has_ended(const work_mark *mark, bool wait) {
  const pgc_fate fate = pgc_fate_of(mark->witness);
  if (fate == PGC_UNKNOWN && !wait) return false;
  pgc_visit visit;
  if (fate == PGC_GONE || pgc_join(mark->context, &visit) != cudaSuccess) return true;
  const cudaError_t code = wait ? cudaEventSynchronize(mark->event) : cudaEventQuery(mark->event);
  if (code != cudaSuccess) (void)cudaGetLastError();
  if (code != cudaErrorNotReady) (void)cudaEventDestroy(mark->event);
  pgc_leave(&visit);
  return code != cudaErrorNotReady;
}

bool pgc_gpu_passed(void *mark, bool wait) {
  const bool ended = !mark || pgc_cuda_is_lost() || has_ended(mark, wait);
  if (ended) free(mark);
  return ended;
}
