// The back end's way to pygpucoll._kernels, which caches and compiles kernels.
#ifndef PGC_PYTHON_COMPILER_H
#define PGC_PYTHON_COMPILER_H

#include "python/api.h"

// Called once, when the module is imported.
bool pgc_offer_compiler(void);

#endif
