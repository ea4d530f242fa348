// What several layers ask of a job, or do to it.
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

static inline void pgc_copy_dims(pgc_dims *to, const pgc_dims *from) {
  const size_t used = from->count ? (size_t)from->count : 1;
  memcpy(to, from, offsetof(pgc_dims, dim) + used * sizeof(pgc_dim));
}

// Most of a job is dimensions that are not in use, and copying them would slow a small call.
static inline void pgc_copy_job(pgc_job *to, const pgc_job *from) {
  memcpy(to, from, offsetof(pgc_job, outer));
  pgc_copy_dims(&to->outer, &from->outer);
  pgc_copy_dims(&to->along, &from->along);
  pgc_copy_dims(&to->inner, &from->inner);
}

#endif
