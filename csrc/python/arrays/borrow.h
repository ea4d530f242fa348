// From a Python object to its memory, by whichever route suits its library.
#ifndef PGC_PYTHON_BORROW_H
#define PGC_PYTHON_BORROW_H

#include "python/arrays/array.h"

// `work` is the stream that the call will use, if that is known yet. Whether or not this succeeds,
// the array must be released.
bool pgc_borrow(PyObject *object, pgc_stream work, bool to_write, pgc_array *array);

// Reads what a Library handed over: see Source in _library.py.
bool pgc_read_source(PyObject *source, pgc_array *array);

#endif
