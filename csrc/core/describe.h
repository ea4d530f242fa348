// An operator's entry in the table. Include it after pygpucoll/common/operator.h, in the one unit
// that is to hold the entry.
#ifndef PGC_CORE_DESCRIBE_H
#define PGC_CORE_DESCRIBE_H

#include "core/table.h"

_Static_assert(sizeof(accumulator) <= PGC_MAX_ACCUMULATOR_BYTES, "the accumulator is too large");

#define PGC_COUNT_ONE(...) +1  // NOLINT(bugprone-macro-parentheses)
#define PGC_INPUT_TYPE(index, type) [index] = PGC_PASTE(PGC_, type, ),
#define PGC_OUTPUT_TYPE(index, type, lowering) PGC_INPUT_TYPE(index, type)

// The members of a pgc_operator's initializer.
#define PGC_DESCRIPTION                                                                         \
  .file = PGC_QUOTE(PGC_OPERATOR), .name = OP_NAME, .type = PGC_THIS_TYPE, .traits = OP_TRAITS, \
  .accumulator_bytes = sizeof(accumulator), .inputs = OP_INPUTS(PGC_COUNT_ONE),                 \
  .outputs = OP_OUTPUTS(PGC_COUNT_ONE), .input_type = {OP_INPUTS(PGC_INPUT_TYPE)},              \
  .output_type = {OP_OUTPUTS(PGC_OUTPUT_TYPE)}, .start_type = PGC_PASTE(PGC_, OP_START_TYPE, )

#endif
