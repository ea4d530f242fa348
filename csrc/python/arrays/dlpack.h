// The consumer's side of DLPack.
#ifndef PGC_PYTHON_DLPACK_H
#define PGC_PYTHON_DLPACK_H

#include "python/arrays/array.h"

// Uses up the capsule. The array's `owner`, which must be set, is replaced.
bool pgc_read_capsule(PyObject *capsule, pgc_array *array);

// A type's table of C functions, which are several times quicker than a capsule. NULL, with no
// exception, if it has none.
const struct pgc_dlpack_table *pgc_find_dlpack_table(PyTypeObject *type);

// Also reads the library's current stream. Leaves `owner` to the caller.
bool pgc_read_through_table(const struct pgc_dlpack_table *table, PyObject *object,
                            pgc_array *array);

#endif
