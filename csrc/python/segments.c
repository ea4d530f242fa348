// From `offsets`, `lengths`, `flags` or `keys` to a job's segments.
#include "python/arrays/borrow.h"
#include "python/arrays/dtypes.h"
#include "python/call.h"

#include "core/segments.h"

#include "cuda/gpu.h"

static const char *const form_names[] = {[PGC_OFFSETS] = "offsets",
                                         [PGC_LENGTHS] = "lengths",
                                         [PGC_FLAGS] = "flags",
                                         [PGC_KEYS] = "keys"};

static bool find_form(const pgc_arguments *arguments, pgc_form *found) {
  int given = 0;
  for (pgc_form form = PGC_OFFSETS; form <= PGC_KEYS; form++) {
    if (!pgc_given(arguments->segments[form])) continue;
    *found = form;
    given++;
  }
  return given == 1 ||
         pgc_raise(PyExc_ValueError,
                   "exactly one of offsets, lengths, flags and keys is required, not %d", given);
}

static bool check_shape(const pgc_call *call, int rank, const int64_t *shape) {
  const char *name = call->array[PGC_SEGMENTS_ARRAY].name;
  const int64_t n = call->array[PGC_IN].shape[call->axis];
  if (rank != 1) {
    return pgc_raise(PyExc_ValueError, "%s must have one dimension, not %d", name, rank);
  }
  return call->job.segments.form < PGC_FLAGS || shape[0] == n ||
         pgc_raise(PyExc_ValueError, "%s has %lld values, but axis %d has the length %lld", name,
                   (long long)shape[0], call->axis, (long long)n);
}

// Takes over `keys`.
static PyObject *compare_with_numpy(pgc_call *call, PyArrayObject *keys) {
  const bool fit = pgc_check_size("keys", PyArray_NDIM(keys), PyArray_SHAPE(keys)) &&
                   check_shape(call, PyArray_NDIM(keys), PyArray_SHAPE(keys));
  PyObject *flags =
      fit ? PyObject_CallMethod(pgc_objects.interchange, "flags_from_keys", "(O)", keys) : NULL;
  Py_DECREF(keys);
  call->job.segments.form = PGC_FLAGS;
  return flags;
}

// Host keys of a type that we do not have, such as strings, are compared by NumPy.
static bool borrow_keys(pgc_call *call, PyObject *keys) {
  pgc_array *array = &call->array[PGC_SEGMENTS_ARRAY];
  PyObject *plain = PyArray_CheckExact(keys)
                        ? Py_NewRef(keys)
                        : PyObject_CallMethod(pgc_objects.interchange, "plain_keys", "(O)", keys);
  if (plain && PyArray_Check(plain) &&
      pgc_type_of_descr(PyArray_DESCR((PyArrayObject *)plain)) == PGC_TYPE_COUNT) {
    plain = compare_with_numpy(call, (PyArrayObject *)plain);
  }
  const bool borrowed = plain && pgc_borrow(plain, call->stream, false, array);
  Py_XDECREF(plain);
  return borrowed;
}

bool pgc_borrow_segments(pgc_call *call) {
  pgc_array *array = &call->array[PGC_SEGMENTS_ARRAY];
  pgc_form form = PGC_UNSEGMENTED;
  if (!find_form(call->arguments, &form)) return false;
  PyObject *values = call->arguments->segments[form];
  call->job.segments.form = form;
  array->name = form_names[form];
  if (!(form == PGC_KEYS ? borrow_keys(call, values)
                         : pgc_borrow(values, call->stream, false, array))) {
    return false;
  }
  if (!check_shape(call, array->rank, array->shape)) return false;
  if (form >= PGC_FLAGS) return true;
  if (array->size == 0) array->operand.type = PGC_I64;  // NumPy makes floats of an empty list
  const pgc_kind kind = pgc_kind_of(array->operand.type);
  if (kind != PGC_SIGNED && kind != PGC_UNSIGNED) {
    return pgc_raise(PyExc_TypeError, "%s must be integers, not %s", array->name,
                     pgc_type_name(array->operand.type));
  }
  return form == PGC_LENGTHS || array->size > 0 ||
         pgc_raise(PyExc_ValueError, "offsets is empty, but must start with 0");
}

// Counting flags or keys takes a pass over them, and on a GPU a wait.
static bool needs_count(const pgc_call *call) {
  const pgc_array *in = &call->array[PGC_IN], *initial = &call->array[PGC_INITIAL];
  const int initial_axis = call->axis - (in->rank - initial->rank);
  const bool staged = !in->operand.on_gpu && call->device >= 0;
  return call->arguments->reduce || staged ||
         (initial->owner && initial_axis >= 0 && initial->shape[initial_axis] != 1);
}

bool pgc_prepare_segments(pgc_call *call) {
  const pgc_array *array = &call->array[PGC_SEGMENTS_ARRAY];
  pgc_segments *segments = &call->job.segments;
  const int64_t n = call->array[PGC_IN].shape[call->axis];
  const bool listed = segments->form < PGC_FLAGS;
  segments->values = array->operand;
  segments->stride = array->stride[0];
  segments->count = listed ? array->size - (segments->form == PGC_OFFSETS) : -1;
  if (listed ? array->operand.on_gpu : !needs_count(call)) return true;

  pgc_error error;
  if (!listed) segments->count = 0;
  if (!pgc_release_gil(call, array->size)) return false;
  const pgc_queue queue = {call->device, call->stream.handle};
  const pgc_status status = array->operand.on_gpu
                                ? pgc_gpu_count_segments(segments, n, queue, &error)
                                : pgc_index_segments(segments, n, &call->workers, &error);
  return pgc_retake_gil(call, status, &error);
}
