// An argument's memory, whichever library it belongs to.
#ifndef PGC_PYTHON_ARRAY_H
#define PGC_PYTHON_ARRAY_H

#include "python/api.h"

#include "core/layout.h"
#include "core/overlap.h"

// A CUDA stream, or none.
typedef struct {
  bool known;
  uintptr_t handle;  // 0 for the legacy default stream
} pgc_stream;

static inline pgc_stream pgc_stream_with(uintptr_t handle) {
  enum { LEGACY_STREAM = 1 };  // cudaStreamLegacy, another name for stream 0
  return (pgc_stream){true, handle == LEGACY_STREAM ? 0 : handle};
}

typedef struct {
  const char *name;  // of the argument, for errors
  // Strong references. `owner` keeps the memory alive, and is NULL if the argument was not given.
  // `library` is a Library of _library.py, or NULL for NumPy.
  PyObject *owner, *library;
  pgc_operand operand;
  bool read_only;

  int device;         // of a GPU array; -1 if it is empty and does not say
  pgc_stream stream;  // where its library is working on it
  bool pooled;        // that is the library's current stream, which also orders its allocator

  int rank;
  int64_t size;
  int64_t shape[PGC_MAX_RANK], stride[PGC_MAX_RANK];  // strides in bytes
} pgc_array;

void pgc_release(pgc_array *array);

// Holds every argument and result to the one limit on elements. An empty dimension counts as 1.
bool pgc_check_size(const char *name, int rank, const int64_t *shape);

// Sets `rank`, `shape`, `size` and `stride`, from strides in `unit`s, or in C order if NULL.
bool pgc_set_shape(pgc_array *array, int64_t rank, const int64_t *shape, const int64_t *strides,
                   int unit);

// Replaces a host array by a C-ordered copy in native byte order. What was broadcast stays so.
bool pgc_replace_by_copy(pgc_array *array);
// Takes the bytes along the last dimension of an array of uint8 as one accumulator.
bool pgc_view_as_accumulators(pgc_array *array);
// Sets `device` from the array's address.
bool pgc_find_device(pgc_array *array);
bool pgc_is_compact(const pgc_array *array);

pgc_footprint pgc_array_footprint(const pgc_array *array);
PyObject *pgc_tuple_of(const int64_t *numbers, int count);

#endif
