// From the dimensions of an array to the three lists of a job.
#ifndef PGC_CORE_LAYOUT_H
#define PGC_CORE_LAYOUT_H

#include "core/job.h"
#include "core/status.h"

enum { PGC_MAX_RANK = 64 };  // NumPy's limit

// Sets the job's `outer`, `along` and `inner`; the rest of it must be set already. Bit d of `axes`
// says that dims[d] is scanned or reduced. A dense array, in any order of its dimensions, becomes a
// dense (outer, n, inner). Dimensions that run backwards may be turned round, which moves the
// operands and the first position, and may toggle `reverse`.
pgc_status pgc_lay_out(pgc_job *job, const pgc_dim *dims, int rank, uint64_t axes,
                       pgc_error *error);

// A reduction's `along` follows memory. This puts it back in the order of the elements' positions,
// if it has any, so that they are evenly spaced from row to row, as they always are in a scan.
void pgc_order_by_position(pgc_job *job);

#endif
