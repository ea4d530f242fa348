// CPython's limited API and NumPy's C API, which every file here includes first.
//
// In this folder a function that returns false or NULL has set a Python exception.
#ifndef PGC_PYTHON_API_H
#define PGC_PYTHON_API_H

// A free-threaded Python has no stable ABI. It turns its GIL on when it imports this module.
#include <pyconfig.h>
#ifndef Py_GIL_DISABLED
#define Py_LIMITED_API 0x030B0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

// The limited API leaves these out.
#include <stdio.h>
#include <stdlib.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL pgc_numpy_api
#ifndef PGC_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "core/status.h"
#include "pygpucoll/common/types.h"

// X(name): attributes that are looked up on every call with a GPU array.
#define PGC_NAMES(X) \
  X(library_of)      \
  X(lend)            \
  X(allocate)        \
  X(stream_handle)   \
  X(__dlpack_c_exchange_api__) X(requires_grad) X(is_conj) X(is_neg) X(storage_offset)

// Set when the module is imported, and constant from then on.
extern struct pgc_objects {
  PyObject *interchange, *lifetime;  // the modules pygpucoll._interchange and _lifetime
  PyObject *operators;               // see pgc_make_operator_table
  PyObject *type_names[PGC_TYPE_COUNT];
  PyObject *types;  // a dict from those names to their pgc_type
#define PGC_NAME_FIELD(name) PyObject *name;
  PGC_NAMES(PGC_NAME_FIELD)
} pgc_objects;

// Sets an exception, as PyErr_Format does, and returns false.
bool pgc_raise(PyObject *kind, const char *format, ...);

// True for PGC_OK. Any other status becomes its exception.
bool pgc_succeeded(pgc_status status, const pgc_error *error);

// Raises TypeError("<expected>, not <the type of object>").
bool pgc_wrong_type(const char *expected, PyObject *object);

#endif
