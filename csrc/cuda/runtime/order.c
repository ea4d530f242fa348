// Orders our work against other streams, and tells the host when it has ended.
#include "cuda/runtime/runtime.h"

static cudaError_t record_new_event(cudaStream_t stream, cudaEvent_t *event) {
  cudaError_t code = cudaEventCreateWithFlags(event, cudaEventDisableTiming);
  if (code != cudaSuccess) return code;
  code = cudaEventRecord(*event, stream);
  if (code != cudaSuccess) (void)cudaEventDestroy(*event);
  return code;
}

pgc_status pgc_gpu_order_after(pgc_queue queue, uintptr_t producer, pgc_error *error) {
  if (producer == queue.stream) return PGC_OK;
  pgc_visit visit;
  const pgc_status status = pgc_enter(queue, &visit, error);
  if (status != PGC_OK) return status;
  cudaEvent_t event;
  cudaError_t code = record_new_event((cudaStream_t)producer, &event);
  if (code == cudaSuccess) {
    code = cudaStreamWaitEvent(visit.launcher.stream, event, 0);
    (void)cudaEventDestroy(event);  // CUDA keeps it until it has passed
  }
  pgc_leave(&visit);
  return pgc_cuda_status(code, "ordering one stream after another", error);
}

pgc_status pgc_gpu_mark(pgc_queue queue, void **mark, pgc_error *error) {
  *mark = NULL;
  pgc_visit visit;
  const pgc_status status = pgc_enter(queue, &visit, error);
  if (status != PGC_OK) return status;
  enum cudaStreamCaptureStatus capture;
  cudaError_t code = cudaStreamIsCapturing(visit.launcher.stream, &capture);
  if (code == cudaSuccess && capture == cudaStreamCaptureStatusNone) {
    cudaEvent_t event;
    code = record_new_event(visit.launcher.stream, &event);
    if (code == cudaSuccess) *mark = event;
  }
  // With no mark to hold them, the arrays may be freed as soon as this returns.
  if (code != cudaSuccess) (void)cudaStreamSynchronize(visit.launcher.stream);
  pgc_leave(&visit);
  return pgc_cuda_status(code, "marking the end of the work", error);
}

bool pgc_gpu_passed(void *mark, bool wait) {
  if (!mark || pgc_cuda_is_lost()) return true;
  // In the default mode, asking about any event would spoil a graph capture that is under way.
  enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  const bool relaxed = cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess;
  const cudaError_t code = wait ? cudaEventSynchronize(mark) : cudaEventQuery(mark);
  if (code != cudaSuccess) (void)cudaGetLastError();
  if (code != cudaErrorNotReady) (void)cudaEventDestroy(mark);  // failed work has ended too
  if (relaxed) (void)cudaThreadExchangeStreamCaptureMode(&mode);
  return code != cudaErrorNotReady;
}
