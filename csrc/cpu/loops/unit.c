// The CPU's kernels for one operator on one type. buildlib/host.py compiles this file for each,
// with these macros:
//
//   PGC_OPERATOR, PGC_TYPE   as pygpucoll/common/operator.h describes them
//   PGC_READS                the type in memory of a lone input: PGC_TYPE, or a narrower integer
//   PGC_ISA                  portable, and again avx2 or avx512 where wider vectors help
//   PGC_HOLDS_ENTRY          defined in the one of those builds that has the entry in the table
//   PGC_VALUES_ARE_BITS      defined in extra builds that take 16-bit floats as they lie
//   PGC_LOOPS_ARE_ELSEWHERE  defined for float sums, whose loops over blocks are all in simd/
#include "cpu/kernels.h"
#include "cpu/loops/values.h"
#include "cpu/tuning.h"
#include "pygpucoll/common/cast.h"

// The rest is written against the operator.
#include "pygpucoll/common/operator.h"
// clang-format off
#include "core/describe.h"
#include "cpu/loops/columns.h"
#include "cpu/loops/rows.h"
// clang-format on

#ifdef PGC_HOLDS_ENTRY
static pgc_kernels all_kernels[PGC_KERNELS_PER_OPERATOR];
const pgc_operator PGC_ENTRY_OF(PGC_OPERATOR, PGC_TYPE) = {PGC_DESCRIPTION, .kernels = all_kernels};
#endif

// No compiler vectorizes these, so the portable ones serve every instruction set.
PGC_INLINE void set_scalar_loops(pgc_kernels *kernels) {
  kernels->acc_size = sizeof(accumulator);
  kernels->scan_matches_total = HAS_TRAIT(PGC_EXACT);
  kernels->start = start_all;
  kernels->lift = lift_all;
  kernels->stand_in = find_stand_in;
  kernels->empty = empty_all;
#ifdef OP_NEUTRAL
  kernels->clean = clean_all;
#endif
#ifndef PGC_LOOPS_ARE_ELSEWHERE
  if (!SCANS_BY_WINDOWS) kernels->row.scan = scan_serially;
  if (PGC_THIS_TYPE == PGC_BOOL && VECTORIZES) kernels->is_settled = is_settled;
  kernels->vectorizes = VECTORIZES;
  kernels->columns = pgc_column_loops;
  kernels->row.fold_segments = fold_row_segments;
  kernels->scan_strided = scan_serially;
  kernels->row.scan_segments = scan_row_segments;
  kernels->row.scan_lanes = scan_row_lanes;
  kernels->row.scans_any_pitch = !SCANS_BY_WINDOWS;
#endif
}

void PGC_SET_LOOPS(PGC_OPERATOR, PGC_TYPE, PGC_READS, PGC_ISA)(pgc_kernels *kernels) {
  if (PGC_THIS_ISA == PGC_portable) set_scalar_loops(kernels);
  kernels->clear = clear_all;
  kernels->combine = combine_all;
  kernels->finish = finish_all;
#ifndef PGC_LOOPS_ARE_ELSEWHERE
  if (SCANS_BY_WINDOWS) kernels->row.scan = scan_by_windows;
  kernels->row.fold = kernels->row.total = fold_row;
  if (HAS_TRAIT(PGC_EXACT)) kernels->fold_range = fold_serially;
  kernels->extend = walk_columns;
  kernels->sweep = sweep_columns;
#endif
}
