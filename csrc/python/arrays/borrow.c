#include "python/arrays/borrow.h"
#include "python/arrays/dlpack.h"
#include "python/arrays/dtypes.h"
#include "python/arrays/torch.h"
#include "python/streams.h"

static bool read_numpy(PyArrayObject *source, pgc_array *array) {
  PyArray_Descr *descr = PyArray_DESCR(source);
  array->operand = (pgc_operand){.data = PyArray_BYTES(source),
                                 .type = pgc_type_of_descr(descr),
                                 .swapped = PyArray_ISBYTESWAPPED(source)};
  array->read_only = !PyArray_ISWRITEABLE(source);
  if (array->operand.type == PGC_TYPE_COUNT) {
    return pgc_unsupported_type(array->name, (PyObject *)descr);
  }
  return pgc_set_shape(array, PyArray_NDIM(source), PyArray_SHAPE(source), PyArray_STRIDES(source),
                       1);
}

static bool read_integers(PyObject *tuple, int64_t numbers[PGC_MAX_RANK]) {
  for (Py_ssize_t d = 0; d < PyTuple_Size(tuple) && d < PGC_MAX_RANK; d++) {
    numbers[d] = PyLong_AsLongLong(PyTuple_GetItem(tuple, d));
    if (PyErr_Occurred()) return false;
  }
  return !PyErr_Occurred();
}

static bool read_description(PyObject *source, pgc_array *array) {
  unsigned long long address;
  int read_only;
  PyObject *owner, *dtype, *shape, *strides;
  int64_t sizes[PGC_MAX_RANK], steps[PGC_MAX_RANK];
  if (!PyArg_ParseTuple(source, "OKpOOO", &owner, &address, &read_only, &dtype, &shape, &strides)) {
    return false;
  }
  array->operand = (pgc_operand){.data = (char *)(uintptr_t)address, .on_gpu = true};
  array->read_only = read_only;
  return pgc_parse_type(dtype, array->name, &array->operand.type) && read_integers(shape, sizes) &&
         (strides == Py_None || read_integers(strides, steps)) &&
         pgc_set_shape(array, PyTuple_Size(shape), sizes, strides == Py_None ? NULL : steps, 1) &&
         pgc_find_device(array);
}

bool pgc_read_source(PyObject *source, pgc_array *array) {
  array->owner = Py_NewRef(source);
  if (PyArray_Check(source)) return read_numpy((PyArrayObject *)source, array);
  if (PyTuple_Check(source)) return read_description(source, array);
  return pgc_read_capsule(source, array);
}

// DLPack has only codes. The array's own library, if it can, gives the better error.
static void name_unsupported_type(PyObject *object, const pgc_array *array) {
  PyObject *kind, *value, *traceback;
  PyErr_Fetch(&kind, &value, &traceback);
  PyObject *dtype = PyObject_GetAttrString(object, "dtype");
  PyErr_Restore(kind, value, traceback);
  if (dtype) pgc_unsupported_type(array->name, dtype);
  Py_XDECREF(dtype);
}

static bool borrow_from_library(PyObject *object, pgc_stream work, bool to_write,
                                pgc_array *array) {
  PyObject *stream = pgc_stream_object(work);
  if (!stream) return false;
  PyObject *loan = PyObject_CallMethodObjArgs(array->library, pgc_objects.lend, object, stream,
                                              to_write ? Py_True : Py_False, NULL);
  Py_DECREF(stream);
  if (!loan) return false;
  array->pooled = PyTuple_GetItem(loan, 2) == Py_True;
  const bool read = pgc_parse_stream(PyTuple_GetItem(loan, 1), &array->stream) &&
                    pgc_read_source(PyTuple_GetItem(loan, 0), array);
  if (!read && PyCapsule_CheckExact(PyTuple_GetItem(loan, 0)) &&
      array->operand.type == PGC_TYPE_COUNT) {
    name_unsupported_type(object, array);
  }
  Py_DECREF(loan);
  return read;
}

bool pgc_borrow(PyObject *object, pgc_stream work, bool to_write, pgc_array *array) {
  if (PyArray_CheckExact(object)) return pgc_read_source(object, array);
  if (pgc_borrow_plain_tensor(object, to_write, array)) return true;
  if (PyErr_Occurred()) return false;
  array->library =
      PyObject_CallMethodObjArgs(pgc_objects.interchange, pgc_objects.library_of, object, NULL);
  if (!array->library) return false;
  if (array->library != Py_None) return borrow_from_library(object, work, to_write, array);
  Py_CLEAR(array->library);
  if (to_write && !PyArray_Check(object)) return pgc_wrong_type("out must be an array", object);
  PyObject *converted = PyArray_FROM_O(object);
  const bool read = converted && pgc_read_source(converted, array);
  Py_XDECREF(converted);
  return read;
}
