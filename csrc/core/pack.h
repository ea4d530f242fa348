// Moves a rectangle of a job's matrix between a host operand and a dense, row-major buffer.
//
// For inputs and a scan's outputs, the rows are outer x along. INITIAL and a reduction's outputs
// have a row for each result: outer x segments, or just outer if the job has no segments.
#ifndef PGC_CORE_PACK_H
#define PGC_CORE_PACK_H

#include "core/convert.h"
#include "core/job.h"

typedef struct {
  int64_t row, rows, column, columns;
} pgc_rect;

// Fills `dense` with rows x columns elements of `type`, in native byte order.
void pgc_gather(const pgc_job *job, pgc_role role, pgc_rect rect, pgc_type type, void *dense);

// Writes such a buffer to an output.
void pgc_scatter(const pgc_job *job, pgc_role role, pgc_rect rect, pgc_type type,
                 const void *dense);

// The rectangle's address if the operand already holds it as pgc_gather would write it, aligned to
// its element; else NULL.
char *pgc_find_dense(const pgc_job *job, pgc_role role, pgc_rect rect, pgc_type type);

// The same, but the rows may be any equal distance apart, which is left in `pitch`.
char *pgc_find_rows(const pgc_job *job, pgc_role role, pgc_rect rect, pgc_type type,
                    int64_t *pitch);

#endif
