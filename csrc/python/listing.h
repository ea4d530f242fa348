// Lists the kernels that calls would launch on a GPU, with NumPy arrays standing in for its arrays.
#ifndef PGC_PYTHON_LISTING_H
#define PGC_PYTHON_LISTING_H

#include "python/call.h"

// _core.list_kernels: see _core.pyi.
PyObject *pgc_list_kernels_of(PyObject *module, PyObject *function);

// True while this thread is inside that function.
bool pgc_is_listing(void);

// Takes the place of running a call's jobs.
bool pgc_list_call(pgc_call *call);

#endif
