// What only CUDA's driver can do: name contexts, and look up an address with no context current.
// The runtime's own ways to do either may create a context on a GPU that the call does not use.
#ifndef PGC_CUDA_DRIVER_H
#define PGC_CUDA_DRIVER_H

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

// Each function: our name, CUDA's, the version that has this signature, and its parameters.
#define PGC_DRIVER_FUNCTIONS(X)                                                       \
  X(device, "cuDeviceGet", 2000, (CUdevice *, int))                                   \
  X(primary_state, "cuDevicePrimaryCtxGetState", 7000, (CUdevice, unsigned *, int *)) \
  X(retain_primary, "cuDevicePrimaryCtxRetain", 7000, (CUcontext *, CUdevice))        \
  X(create_context, "cuCtxCreate", 3020, (CUcontext *, unsigned, CUdevice))           \
  X(destroy_context, "cuCtxDestroy", 4000, (CUcontext))                               \
  X(current_context, "cuCtxGetCurrent", 4000, (CUcontext *))                          \
  X(push_context, "cuCtxPushCurrent", 4000, (CUcontext))                              \
  X(pop_context, "cuCtxPopCurrent", 4000, (CUcontext *))                              \
  X(context_id, "cuCtxGetId", 12000, (CUcontext, unsigned long long *))               \
  X(stream_context, "cuStreamGetCtx", 9020, (CUstream, CUcontext *))                  \
  X(pointer_attributes, "cuPointerGetAttributes", 7000,                               \
    (unsigned, CUpointer_attribute *, void **, CUdeviceptr))

// The runtime numbers its errors as the driver does.
#define PGC_DRIVER(name, ...) ((cudaError_t)pgc_driver.name(__VA_ARGS__))

#define PGC_DECLARE_DRIVER_FUNCTION(name, symbol, version, parameters) CUresult(*name) parameters;
extern struct pgc_driver {
  PGC_DRIVER_FUNCTIONS(PGC_DECLARE_DRIVER_FUNCTION)
} pgc_driver;

// Fills in pgc_driver. One thread at a time may call it, until it has succeeded.
cudaError_t pgc_load_driver(void);

typedef struct {
  unsigned type;              // a CUmemorytype, or 0 if CUDA does not know the address
  int device;                 // that it was allocated for
  unsigned long long buffer;  // names the allocation, and is never reused
} pgc_memory;

cudaError_t pgc_look_up(const void *address, pgc_memory *memory);

// True if the GPU can copy to and from that host address by itself.
bool pgc_is_pinned(uintptr_t address);

// Nobody is told when a context is reset or destroyed, and its handle may not be used to ask. But
// any address may be looked up, so a small allocation that ends with the context can tell.
typedef struct {
  void *address;
  unsigned long long buffer;
} pgc_witness;

// For the current context.
cudaError_t pgc_make_witness(pgc_witness *witness);

typedef enum { PGC_ALIVE, PGC_GONE, PGC_UNKNOWN } pgc_fate;
pgc_fate pgc_fate_of(pgc_witness witness);

#endif
