#include "cuda/runtime/driver.h"

struct pgc_driver pgc_driver;

static cudaError_t find(const char *symbol, unsigned version, void **function) {
  const cudaError_t code =
      cudaGetDriverEntryPointByVersion(symbol, function, version, cudaEnableLegacyStream, NULL);
  return code == cudaSuccess && !*function ? cudaErrorSymbolNotFound : code;
}

cudaError_t pgc_load_driver(void) {
  cudaError_t code = cudaSuccess;
  void *function = NULL;
#define LOAD(name, symbol, version, parameters)                     \
  if (code == cudaSuccess) code = find(symbol, version, &function); \
  if (code == cudaSuccess) pgc_driver.name = (CUresult(*) parameters)function;
  PGC_DRIVER_FUNCTIONS(LOAD)
  return code;
}

cudaError_t pgc_look_up(const void *address, pgc_memory *memory) {
  *memory = (pgc_memory){0};
  CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                 CU_POINTER_ATTRIBUTE_BUFFER_ID};
  void *values[] = {&memory->type, &memory->device, &memory->buffer};
  return PGC_DRIVER(pointer_attributes, 3, names, values, (uintptr_t)address);
}

bool pgc_is_pinned(uintptr_t address) {
  pgc_memory memory;
  return pgc_look_up((const void *)address, &memory) == cudaSuccess &&
         memory.type == CU_MEMORYTYPE_HOST;
}

// It is on the host, since a full GPU can still run a job that needs no scratch memory.
cudaError_t pgc_make_witness(pgc_witness *witness) {
  cudaError_t code = cudaHostAlloc(&witness->address, 1, cudaHostAllocDefault);
  if (code != cudaSuccess) return code;
  pgc_memory memory;
  code = pgc_look_up(witness->address, &memory);
  witness->buffer = memory.buffer;
  if (code != cudaSuccess) (void)cudaFreeHost(witness->address);
  return code;
}

pgc_fate pgc_fate_of(pgc_witness witness) {
  pgc_memory memory;
  if (pgc_look_up(witness.address, &memory) != cudaSuccess) return PGC_UNKNOWN;
  return memory.type && memory.buffer == witness.buffer ? PGC_ALIVE : PGC_GONE;
}
