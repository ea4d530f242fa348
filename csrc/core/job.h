// A call with its arguments checked: what both back ends take.
//
// A job is a matrix. Its rows are outer x along, in C order; its columns are inner. A lane is one
// outer index and one column, and is scanned or reduced along `along`. Each of the three is a list
// of coalesced dimensions; most jobs have at most one in each: (outer, n, inner).
#ifndef PGC_CORE_JOB_H
#define PGC_CORE_JOB_H

#include <stddef.h>

#include "core/table.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PGC_MAX_DIMS = 32 };  // of a job's three lists together, after coalescing

typedef enum { PGC_IN, PGC_OUT, PGC_DECAY, PGC_INITIAL, PGC_OPERANDS } pgc_role;

// An array of any type: it is cast on the way in, and OUT is cast from the result type. DECAY is
// read at the accumulator's precision if it is constant along the lanes, else as the result type.
typedef struct {
  char *data;  // NULL if there is none: DECAY and INITIAL are optional
  pgc_type type;
  bool swapped;  // not in native byte order; host arrays only
  bool on_gpu;
} pgc_operand;

// Strides are in bytes, and may be zero, negative or no multiple of the element's size.
// In `along`, INITIAL's are zero, and so are OUT's in a reduction.
typedef struct {
  int64_t size;
  int64_t stride[PGC_OPERANDS];
} pgc_dim;

// Slowest first. No dimension has size 1, so the list may be empty; then dim[0] is size 1, stride
// 0.
typedef struct {
  int count;
  int64_t size;  // the product; may be 0
  pgc_dim dim[PGC_MAX_DIMS];
} pgc_dims;

typedef enum { PGC_UNSEGMENTED, PGC_OFFSETS, PGC_LENGTHS, PGC_FLAGS, PGC_KEYS } pgc_form;

// Segments divide `along`, which then has at most one dimension, alike in every lane.
// Offsets and lengths are integers. Flags and keys have any type and are compared as numbers.
typedef struct {
  pgc_form form;
  pgc_operand values;
  int64_t stride;  // of `values`
  int64_t count;   // of segments; -1 for flags or keys where the job does not need it
  int64_t out_stride, initial_stride;     // from one segment to the next; out_stride in reductions
  const struct pgc_segment_index *index;  // for host segments: see segments.h
  void *heads;  // for flags or keys that were counted on the GPU: what that pass learned
} pgc_segments;

typedef struct {
  pgc_plan plan;
  bool reduce;  // one output for each lane or segment, `initial` or plan.empty if it is empty
  bool exclusive, reverse;  // scans only; a lane's or segment's first exclusive output is as above
  pgc_operand operand[PGC_OPERANDS];
  pgc_segments segments;
  pgc_dims outer, along, inner;
} pgc_job;

#ifdef __cplusplus
}
#endif
#endif
