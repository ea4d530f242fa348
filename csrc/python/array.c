#include "python/array.h"
#include "python/dtypes.h"

bool pgc_set_shape(pgc_array *array, int64_t rank, const int64_t *shape, const int64_t *strides,
                   int unit) {
  if (rank < 0 || rank > PGC_MAX_RANK) {
    return pgc_raise(PyExc_ValueError, "%s has %lld dimensions; the limit is %d", array->name,
                     (long long)rank, PGC_MAX_RANK);
  }
  array->rank = (int)rank;
  array->size = 1;
  int64_t dense = pgc_size_of(array->operand.type);
  for (int d = array->rank - 1; d >= 0; d--) {
    array->shape[d] = shape[d];
    // Unsigned, because CuPy's DLPack strides are negative only once they are multiplied back.
    array->stride[d] = strides ? (int64_t)((uint64_t)strides[d] * (uint64_t)unit) : dense;
    if (shape[d] < 0 || __builtin_mul_overflow(dense, shape[d] ? shape[d] : 1, &dense)) {
      return pgc_raise(PyExc_ValueError, "%s has a negative or impossibly large size", array->name);
    }
    array->size *= shape[d];
  }
  return true;
}

void pgc_release(pgc_array *array) {
  Py_CLEAR(array->owner);
  Py_CLEAR(array->library);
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

bool pgc_replace_by_copy(pgc_array *array) {
  if (array->size == 0) return true;
  PyObject *view = view_distinct_elements(array);
  if (!view) return false;
  PyObject *copy =
      PyArray_CastToType((PyArrayObject *)view, pgc_storage_descr_of(array->operand.type), 0);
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
