// Questions about a job's operands that several layers ask.
#ifndef PGC_CORE_ROLES_H
#define PGC_CORE_ROLES_H

#include "core/job.h"

static inline bool pgc_is_output(int role) { return role >= PGC_OUT && role < PGC_INITIAL; }

// True if it has a value for each lane or segment, and false if for each element.
static inline bool pgc_is_per_result(const pgc_job *job, int role) {
  return role == PGC_INITIAL || (job->reduce && pgc_is_output(role));
}

static inline bool pgc_varies_in(const pgc_dims *dims, int role) {
  for (int d = 0; d < dims->count; d++)
    if (dims->dim[d].stride[role]) return true;
  return false;
}

// Makes one role run through a dimension from its other end.
static inline void pgc_turn_role(pgc_job *job, pgc_dim *dim, int role) {
  const int64_t span = (dim->size - 1) * dim->stride[role];
  if (role == PGC_POSITION) {
    job->first_position += span;
  } else if (span) {
    job->operand[role].data += span;
  }
  dim->stride[role] = -dim->stride[role];
}

#endif
