#include "python/api.h"

bool pgc_raise(PyObject *kind, const char *format, ...) {
  va_list values;
  va_start(values, format);
  PyErr_FormatV(kind, format, values);
  va_end(values);
  return false;
}

bool pgc_succeeded(pgc_status status, const pgc_error *error) {
  if (status == PGC_OK) return true;
  if (status == PGC_INTERRUPTED) return false;  // the signal handler has raised
  PyObject *kind = status == PGC_BAD_VALUE   ? PyExc_ValueError
                   : status == PGC_NO_MEMORY ? PyExc_MemoryError
                                             : PyExc_RuntimeError;
  return pgc_raise(kind, "%s", error->detail);
}

bool pgc_wrong_type(const char *expected, PyObject *object) {
  PyObject *name = PyType_GetName(Py_TYPE(object));
  if (name) pgc_raise(PyExc_TypeError, "%s, not %U", expected, name);
  Py_XDECREF(name);
  return false;
}
