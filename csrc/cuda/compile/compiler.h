// Where the back end gets the code of a kernel that is not prebuilt. Needs no CUDA header.
#ifndef PGC_CUDA_COMPILE_COMPILER_H
#define PGC_CUDA_COMPILE_COMPILER_H

#include "core/job.h"
#include "core/status.h"

#ifdef __cplusplus
extern "C" {
#endif

// Sets `code` to machine code or PTX for an architecture such as 90, in memory from malloc. It may
// take seconds. Any thread may call it, but none that holds the GIL or a lock of the back end's.
typedef pgc_status pgc_compiler(const char *key, int architecture, void **code, pgc_error *error);

// Called once, before any job.
void pgc_gpu_use_compiler(pgc_compiler *compiler);

// Calls `found` with the key of each kernel that a job would launch on a GPU like an H100. It
// touches neither CUDA nor the job's arrays.
void pgc_gpu_list_kernels(const pgc_job *job, void (*found)(const char *key, void *context),
                          void *context);

// For tests: kernels that are loaded from now on come from the compiler, even if they are prebuilt.
void pgc_gpu_ignore_prebuilt(void);

#ifdef __cplusplus
}
#endif
#endif
