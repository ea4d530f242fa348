// Starting CUDA, and reporting its failures.
#ifndef PGC_CUDA_RUNTIME_H
#define PGC_CUDA_RUNTIME_H

#include "cuda/enqueue.h"
#include "cuda/gpu.h"
#include "cuda/runtime/driver.h"

enum { PGC_MAX_DEVICES = 64 };

// Starts CUDA if need be, which creates no context. Fails unless there is such a device.
pgc_status pgc_require_device(int device, pgc_error *error);

// Fails, saying why, if the device is too old for our kernels.
pgc_status pgc_require_kernels(int device, pgc_error *error);

// True in the child of a process that had started CUDA, where no CUDA call may be made.
bool pgc_cuda_is_lost(void);

// PGC_OK, or the status and sentence for a failure. `doing` completes "CUDA failed while ...".
pgc_status pgc_cuda_status(cudaError_t code, const char *doing, pgc_error *error);

#endif
