// Whether two arrays may share a byte. Only addresses are compared, so it serves GPU arrays too.
#ifndef PGC_CORE_OVERLAP_H
#define PGC_CORE_OVERLAP_H

#include "core/job.h"

// Every element lies in [low, high), and starts a multiple of `period` bytes from `low`.
typedef struct {
  uintptr_t low, high;
  uint64_t period;  // 0 for a single element
  int element_size;
  bool empty;
} pgc_footprint;

// Start from the first element, then add each dimension.
pgc_footprint pgc_element_footprint(pgc_operand operand);
void pgc_extend_footprint(pgc_footprint *footprint, int64_t size, int64_t stride);

pgc_footprint pgc_operand_footprint(const pgc_job *job, pgc_role role);
pgc_footprint pgc_segments_footprint(const pgc_job *job);

// Never wrongly false. It tells apart interleaved arrays, such as two columns of a table.
bool pgc_may_overlap(pgc_footprint a, pgc_footprint b);

// A scan whose OUT is exactly its IN: the one overlap that the back ends take as it is.
bool pgc_is_in_place(const pgc_job *job);

#endif
