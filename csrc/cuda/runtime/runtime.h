// What the back end's host files share: starting CUDA, working on a device, and reporting failure.
#ifndef PGC_CUDA_RUNTIME_H
#define PGC_CUDA_RUNTIME_H

#include "cuda/enqueue.h"
#include "cuda/gpu.h"

enum { PGC_MAX_DEVICES = 64 };

// A thread's stay on one device. During it, the thread's calls cannot spoil a graph capture on a
// stream that they do not name.
typedef struct {
  int device, previous_device;
  enum cudaStreamCaptureMode previous_mode;
  pgc_launcher launcher;
} pgc_visit;

// Makes the queue's device current, and sets it up on first use. After success, the same thread
// must call pgc_leave.
pgc_status pgc_enter(pgc_queue queue, pgc_visit *visit, pgc_error *error);
void pgc_leave(pgc_visit *visit);

// As pgc_enter, for a thread of our own, which has no state worth restoring.
cudaError_t pgc_settle_on(int device);

// True in the child of a process that had started CUDA, where no CUDA call may be made.
bool pgc_cuda_is_lost(void);

// PGC_OK, or the status and sentence for a failure. `doing` completes "CUDA failed while ...".
pgc_status pgc_cuda_status(cudaError_t code, const char *doing, pgc_error *error);

// True if the GPU can copy to and from that host address by itself.
bool pgc_is_pinned(uintptr_t address);

#endif
