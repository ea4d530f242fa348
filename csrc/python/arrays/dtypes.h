// Between NumPy's data types and ours.
#ifndef PGC_PYTHON_DTYPES_H
#define PGC_PYTHON_DTYPES_H

#include "python/api.h"

// Raises nothing. PGC_TYPE_COUNT if we do not have such a type.
pgc_type pgc_type_with(pgc_kind kind, int64_t size);
pgc_type pgc_type_of_descr(PyArray_Descr *descr);

// Reads a dtype of NumPy or PyTorch, or the name of one. `what` names it in the error.
bool pgc_parse_type(PyObject *dtype, const char *what, pgc_type *type);
bool pgc_unsupported_type(const char *what, PyObject *dtype);

// Both are new references. The second moves bfloat16 as uint16, so it needs no ml_dtypes.
PyArray_Descr *pgc_descr_of(pgc_type type);
PyArray_Descr *pgc_storage_descr_of(pgc_type type);

// As numpy.promote_types.
bool pgc_promote(pgc_type a, pgc_type b, pgc_type *result);

#endif
