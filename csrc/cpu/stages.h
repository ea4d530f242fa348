// Some reductions over several axes are run as two jobs.
#ifndef PGC_CPU_STAGES_H
#define PGC_CPU_STAGES_H

#include "core/job.h"

// The memory that the first job would leave for the second. 0 if the job is better left whole.
int64_t pgc_bytes_between_stages(const pgc_job *job);

void pgc_split_in_stages(const pgc_job *job, char *between, pgc_job *first, pgc_job *second);

#endif
