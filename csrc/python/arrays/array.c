#include "python/arrays/array.h"
#include "python/arrays/dtypes.h"

#include "cuda/gpu.h"

// Above anything real, and far enough below 2^63 that no count of bytes or of tiles overflows.
enum { LIMIT_BITS = 48 };
enum { COPY_PIECE = 1 << 22 };  // elements that are copied between two looks at the signals

bool pgc_check_size(const char *name, int rank, const int64_t *shape) {
  int64_t elements = 1;
  for (int d = 0; d < rank; d++) {
    if (shape[d] < 0) return pgc_raise(PyExc_ValueError, "%s has a negative size", name);
    if (__builtin_mul_overflow(elements, shape[d] ? shape[d] : 1, &elements) ||
        elements > INT64_C(1) << LIMIT_BITS) {
      return pgc_raise(PyExc_ValueError, "%s is too large: the limit is 2**%d elements", name,
                       LIMIT_BITS);
    }
  }
  return true;
}

bool pgc_set_shape(pgc_array *array, int64_t rank, const int64_t *shape, const int64_t *strides,
                   int unit) {
  if (rank < 0 || rank > PGC_MAX_RANK) {
    return pgc_raise(PyExc_ValueError, "%s has %lld dimensions; the limit is %d", array->name,
                     (long long)rank, PGC_MAX_RANK);
  }
  if (!pgc_check_size(array->name, (int)rank, shape)) return false;
  array->rank = (int)rank;
  array->size = 1;
  int64_t dense = pgc_size_of(array->operand.type);
  for (int d = array->rank - 1; d >= 0; d--) {
    array->shape[d] = shape[d];
    // Unsigned, because CuPy's DLPack strides are negative only once they are multiplied back.
    array->stride[d] = strides ? (int64_t)((uint64_t)strides[d] * (uint64_t)unit) : dense;
    dense *= shape[d] ? shape[d] : 1;
    array->size *= shape[d];
  }
  return true;
}

void pgc_release(pgc_array *array) {
  Py_CLEAR(array->owner);
  Py_CLEAR(array->library);
}

bool pgc_find_device(pgc_array *array) {
  pgc_error error;
  array->device = -1;
  return array->size == 0 ||
         pgc_succeeded(pgc_gpu_owner(array->operand.data, &array->device, &error), &error);
}

bool pgc_is_compact(const pgc_array *array) {
  int64_t dense = pgc_size_of(array->operand.type);
  for (int d = array->rank - 1; d >= 0; d--) {
    if (array->shape[d] == 1 || array->stride[d] == 0) continue;
    if (array->stride[d] != dense) return false;
    dense *= array->shape[d];
  }
  return !array->operand.swapped;
}

// A NumPy view of the array, in which every broadcast dimension has size 1.
static PyObject *view_distinct_elements(const pgc_array *array) {
  npy_intp shape[PGC_MAX_RANK];
  for (int d = 0; d < array->rank; d++) shape[d] = array->stride[d] ? array->shape[d] : 1;
  PyArray_Descr *descr = pgc_storage_descr_of(array->operand.type);
  if (array->operand.swapped) {
    PyArray_Descr *native = descr;
    descr = PyArray_DescrNewByteorder(native, NPY_SWAP);
    Py_DECREF(native);
    if (!descr) return NULL;
  }
  return PyArray_NewFromDescr(&PyArray_Type, descr, array->rank, shape, array->stride,
                              array->operand.data, 0, NULL);
}

static bool copy_in_pieces(PyObject *to, PyObject *from);

// Takes over both, which may be NULL.
static bool copy_part(PyObject *to, PyObject *from) {
  const bool copied = to && from && copy_in_pieces(to, from);
  Py_XDECREF(to);
  Py_XDECREF(from);
  return copied;
}

// NumPy does not look for Ctrl-C while it copies.
static bool copy_in_pieces(PyObject *to, PyObject *from) {
  if (PyArray_SIZE((PyArrayObject *)to) <= COPY_PIECE) {
    return PyArray_CopyInto((PyArrayObject *)to, (PyArrayObject *)from) == 0 &&
           PyErr_CheckSignals() == 0;
  }
  const npy_intp rows = PyArray_DIM((PyArrayObject *)to, 0), half = rows / 2;
  if (rows == 1) return copy_part(PySequence_GetItem(to, 0), PySequence_GetItem(from, 0));
  return copy_part(PySequence_GetSlice(to, 0, half), PySequence_GetSlice(from, 0, half)) &&
         copy_part(PySequence_GetSlice(to, half, rows), PySequence_GetSlice(from, half, rows));
}

bool pgc_replace_by_copy(pgc_array *array) {
  if (array->size == 0) return true;
  PyObject *view = view_distinct_elements(array);
  if (!view) return false;
  PyObject *copy = PyArray_NewLikeArray((PyArrayObject *)view, NPY_CORDER,
                                        pgc_storage_descr_of(array->operand.type), 0);
  if (copy && !copy_in_pieces(copy, view)) Py_CLEAR(copy);
  Py_DECREF(view);
  if (!copy) return false;
  Py_DECREF(array->owner);
  array->owner = copy;
  array->operand.data = PyArray_BYTES((PyArrayObject *)copy);
  array->operand.swapped = false;
  for (int d = 0; d < array->rank; d++) {
    if (array->stride[d]) array->stride[d] = PyArray_STRIDE((PyArrayObject *)copy, d);
  }
  return true;
}

bool pgc_view_as_accumulators(pgc_array *array) {
  const int64_t bytes = array->rank ? array->shape[array->rank - 1] : 0;
  if (array->operand.type != PGC_U8 || bytes < 1 || bytes > PGC_MAX_ACCUMULATOR_BYTES ||
      (array->size && bytes > 1 && array->stride[array->rank - 1] != 1)) {
    return pgc_raise(PyExc_ValueError, "%s does not hold the bytes of accumulators", array->name);
  }
  array->operand.type = PGC_ACCUMULATORS + (int)bytes;
  array->rank--;
  array->size /= bytes;
  return true;
}

pgc_footprint pgc_array_footprint(const pgc_array *array) {
  pgc_footprint footprint = pgc_element_footprint(array->operand);
  for (int d = 0; d < array->rank; d++) {
    pgc_extend_footprint(&footprint, array->shape[d], array->stride[d]);
  }
  return footprint;
}

PyObject *pgc_tuple_of(const int64_t *numbers, int count) {
  return PyArray_IntTupleFromIntp(count, numbers);
}
