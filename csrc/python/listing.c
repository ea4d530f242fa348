#include "python/listing.h"

#include "core/roles.h"
#include "cuda/compile/compiler.h"

enum { GPU_ALIGNMENT = 256 };  // of every allocation

static _Thread_local PyObject *keys;  // NULL unless the thread is listing

PyObject *pgc_list_kernels_of(PyObject *Py_UNUSED(module), PyObject *function) {
  PyObject *outer = keys, *list = PyList_New(0);
  if (!list) return NULL;
  keys = list;
  PyObject *result = PyObject_CallNoArgs(function);
  keys = outer;
  if (!result) Py_CLEAR(list);
  Py_XDECREF(result);
  return list;
}

bool pgc_is_listing(void) { return keys != NULL; }

static void add_key(const char *key, void *list) {
  PyObject *text = PyErr_Occurred() ? NULL : PyUnicode_FromString(key);
  if (text) (void)PyList_Append(list, text);
  Py_XDECREF(text);
}

// A key may depend on alignment, so a view keeps its place in its base, which moves onto the grid.
static void stand_in(const pgc_array *array, pgc_operand *operand) {
  PyObject *base = array->owner;
  if (!base || !PyArray_Check(base)) return;
  PyObject *under = PyArray_BASE((PyArrayObject *)base);  // NumPy skips views of views
  if (under && PyArray_Check(under)) base = under;
  const uintptr_t excess = (uintptr_t)PyArray_DATA((PyArrayObject *)base) % GPU_ALIGNMENT;
  operand->data = (char *)((uintptr_t)operand->data - excess);
  operand->on_gpu = true;
}

static void list_job(const pgc_call *call, pgc_job *job) {
  for (int i = 0; i < call->open_count; i++) {
    const int role = pgc_role_of(call, call->open[i]);
    const pgc_footprint footprint = pgc_array_footprint(call->open[i]);
    const bool is_number =
        role != PGC_IN && !pgc_is_output(role) && !footprint.empty && !footprint.period;
    if (role < PGC_OPERANDS && !is_number) stand_in(call->open[i], &job->operand[role]);
  }
  stand_in(&call->array[PGC_SEGMENTS_ARRAY], &job->segments.values);
  pgc_gpu_list_kernels(job, add_key, keys);
}

bool pgc_list_call(pgc_call *call) {
  list_job(call, &call->job);
  if (call->arguments->include_initial) list_job(call, &call->first);
  return !PyErr_Occurred();
}
