// The module pygpucoll._core. Its functions take the public ones' arguments by position: see
// _core.pyi. PyArg_ParseTuple would take longer than a small scan.
#define PGC_IMPORTS_NUMPY
#include "python/arrays/torch.h"
#include "python/call.h"
#include "python/compiler.h"
#include "python/gradient.h"
#include "python/groups.h"
#include "python/listing.h"
#include "python/numbering.h"

#include "cpu/cpu.h"
#include "cuda/compile/compiler.h"
#include "cuda/gpu.h"
#include "xla/handlers.h"

struct pgc_objects pgc_objects;

// The parameters of a function, in order: each is an object or a truth value.
typedef struct {
  PyObject **object;
  bool *truth;
} parameter;

// clang-format off
#define OBJECT(field) {&v.field, NULL}
#define TRUTH(field) {NULL, &v.field}
#define SEGMENTS OBJECT(segments[PGC_OFFSETS]), OBJECT(segments[PGC_LENGTHS]), \
                 OBJECT(segments[PGC_FLAGS]), OBJECT(segments[PGC_KEYS])
#define COMMON OBJECT(initial), OBJECT(dtype), OBJECT(out), TRUTH(ignore_nan), OBJECT(device), \
               OBJECT(stream), OBJECT(where), OBJECT(ddof)
#define GROUPS OBJECT(segments[PGC_GROUPS]), OBJECT(num_segments)
#define CHUNK OBJECT(a), OBJECT(decay), OBJECT(where)
#define FOLD OBJECT(op), OBJECT(source), OBJECT(dtype), TRUTH(ignore_nan), OBJECT(device)
// clang-format on

// `parameters` point into `arguments`, and end with an empty one.
static PyObject *call_with(pgc_arguments *arguments, const parameter *parameters,
                           PyObject *const *values, Py_ssize_t count) {
  for (Py_ssize_t i = 0; i < count; i++) {
    if (parameters[i].object) {
      *parameters[i].object = values[i];
      continue;
    }
    if (!parameters[i].truth) return PyErr_Format(PyExc_TypeError, "too many arguments");
    const int truth = PyObject_IsTrue(values[i]);
    if (truth < 0) return NULL;
    *parameters[i].truth = truth;
  }
  if (arguments->source && arguments->decay == Py_None) arguments->decay = NULL;
  for (pgc_form form = PGC_OFFSETS; arguments->decay && form <= PGC_KEYS; form++)
    arguments->segmented = arguments->segmented || pgc_given(arguments->segments[form]);
  return arguments->a ? pgc_drive(arguments) : PyErr_Format(PyExc_TypeError, "too few arguments");
}

static PyObject *reduce(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t count) {
  pgc_arguments v = {.reduce = true};
  const parameter parameters[] = {OBJECT(a),       OBJECT(op), OBJECT(axis),
                                  TRUTH(keepdims), COMMON,     {0}};
  return call_with(&v, parameters, values, count);
}

static PyObject *inclusive_scan(PyObject *Py_UNUSED(module), PyObject *const *values,
                                Py_ssize_t count) {
  pgc_arguments v = {0};
  const parameter parameters[] = {
      OBJECT(a), OBJECT(op), OBJECT(axis), TRUTH(reverse), TRUTH(include_initial), COMMON, {0}};
  return call_with(&v, parameters, values, count);
}

static PyObject *exclusive_scan(PyObject *Py_UNUSED(module), PyObject *const *values,
                                Py_ssize_t count) {
  pgc_arguments v = {.exclusive = true};
  const parameter parameters[] = {OBJECT(a), OBJECT(op), OBJECT(axis), TRUTH(reverse), COMMON, {0}};
  return call_with(&v, parameters, values, count);
}

static PyObject *segmented_scan(PyObject *Py_UNUSED(module), PyObject *const *values,
                                Py_ssize_t count) {
  pgc_arguments v = {.segmented = true, .check = true};
  const parameter parameters[] = {
      OBJECT(a),      OBJECT(op),   SEGMENTS, OBJECT(axis), TRUTH(exclusive),
      TRUTH(reverse), TRUTH(check), COMMON,   GROUPS,       {0}};
  return call_with(&v, parameters, values, count);
}

static PyObject *segmented_reduce(PyObject *Py_UNUSED(module), PyObject *const *values,
                                  Py_ssize_t count) {
  pgc_arguments v = {.reduce = true, .segmented = true, .check = true};
  const parameter parameters[] = {OBJECT(a),    OBJECT(op), SEGMENTS, OBJECT(axis),
                                  TRUTH(check), COMMON,     GROUPS,   {0}};
  return call_with(&v, parameters, values, count);
}

static PyObject *linear_recurrence(PyObject *Py_UNUSED(module), PyObject *const *values,
                                   Py_ssize_t count) {
  pgc_arguments v = {0};
  const parameter parameters[] = {OBJECT(decay),
                                  OBJECT(a),
                                  OBJECT(axis),
                                  TRUTH(reverse),
                                  OBJECT(initial),
                                  OBJECT(dtype),
                                  OBJECT(out),
                                  OBJECT(device),
                                  OBJECT(stream),
                                  TRUTH(ignore_nan),
                                  SEGMENTS,
                                  TRUTH(check),
                                  {0}};
  return call_with(&v, parameters, values, count);
}

static PyObject *sum_products(PyObject *Py_UNUSED(module), PyObject *const *values,
                              Py_ssize_t count) {
  pgc_arguments v = {.reduce = true, .keepdims = true, .multiplies = true};
  const parameter parameters[] = {OBJECT(decay), OBJECT(a),      OBJECT(axis),   OBJECT(dtype),
                                  OBJECT(out),   OBJECT(device), OBJECT(stream), {0}};
  return call_with(&v, parameters, values, count);
}

static PyObject *summarize_chunk(PyObject *Py_UNUSED(module), PyObject *const *values,
                                 Py_ssize_t count) {
  pgc_arguments v = {.reduce = true, .gives_summary = true};
  const parameter parameters[] = {FOLD, OBJECT(axis), TRUTH(reverse), OBJECT(offset), CHUNK, {0}};
  return call_with(&v, parameters, values, count);
}

static PyObject *summarize_groups(PyObject *Py_UNUSED(module), PyObject *const *values,
                                  Py_ssize_t count) {
  pgc_arguments v = {.reduce = true, .segmented = true, .gives_summary = true};
  const parameter parameters[] = {FOLD,  OBJECT(axis), OBJECT(offset), GROUPS, TRUTH(check),
                                  CHUNK, {0}};
  return call_with(&v, parameters, values, count);
}

static PyObject *merge_summaries(PyObject *Py_UNUSED(module), PyObject *const *values,
                                 Py_ssize_t count) {
  pgc_arguments v = {.reduce = true, .takes_summaries = true};
  const parameter parameters[] = {FOLD,      OBJECT(axis), OBJECT(initial), TRUTH(gives_summary),
                                  OBJECT(a), {0}};
  return call_with(&v, parameters, values, count);
}

static PyObject *scan_chunk(PyObject *Py_UNUSED(module), PyObject *const *values,
                            Py_ssize_t count) {
  pgc_arguments v = {0};
  const parameter parameters[] = {FOLD,
                                  OBJECT(axis),
                                  TRUTH(reverse),
                                  OBJECT(offset),
                                  TRUTH(exclusive),
                                  TRUTH(include_initial),
                                  OBJECT(initial),
                                  OBJECT(carry),
                                  OBJECT(out),
                                  CHUNK,
                                  {0}};
  return call_with(&v, parameters, values, count);
}

static PyObject *scan_chunk_segments(PyObject *Py_UNUSED(module), PyObject *const *values,
                                     Py_ssize_t count) {
  pgc_arguments v = {.segmented = true};
  const parameter parameters[] = {FOLD,
                                  OBJECT(axis),
                                  TRUTH(reverse),
                                  OBJECT(offset),
                                  TRUTH(exclusive),
                                  OBJECT(initial),
                                  OBJECT(segments[PGC_FLAGS]),
                                  OBJECT(segments[PGC_KEYS]),
                                  OBJECT(out),
                                  CHUNK,
                                  {0}};
  return call_with(&v, parameters, values, count);
}

static PyObject *describe_build(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
  int threads;
  if (!pgc_count_threads(INT64_MAX, &threads)) return NULL;
  return Py_BuildValue("siis", pgc_cpu_instruction_set(), threads, pgc_gpu_runtime_version(),
                       pgc_gpu_architectures());
}

static PyObject *count_gpus(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
  int count;
  pgc_error error;
  return pgc_succeeded(pgc_gpu_count(&count, &error), &error) ? PyLong_FromLong(count) : NULL;
}

static PyObject *describe_gpu(PyObject *Py_UNUSED(module), PyObject *number) {
  int device;
  pgc_gpu_info info;
  pgc_error error;
  if (!PyArg_Parse(number, "i", &device) ||
      !pgc_succeeded(pgc_gpu_describe(device, &info, &error), &error)) {
    return NULL;
  }
  const bool usable = pgc_gpu_check(device, &error) == PGC_OK;
  return Py_BuildValue("siiKz", info.name, info.major, info.minor, (unsigned long long)info.memory,
                       usable ? NULL : error.detail);
}

static PyObject *use_instruction_set(PyObject *Py_UNUSED(module), PyObject *text) {
  const char *name;
  return PyArg_Parse(text, "s", &name) ? PyBool_FromLong(pgc_cpu_use_instruction_set(name)) : NULL;
}

static PyObject *ignore_prebuilt(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
  pgc_gpu_ignore_prebuilt();
  Py_RETURN_NONE;
}

#define OPERATION(name) {#name, (PyCFunction)(void (*)(void))name, METH_FASTCALL, NULL}
static PyMethodDef functions[] = {
    OPERATION(reduce),
    OPERATION(inclusive_scan),
    OPERATION(exclusive_scan),
    OPERATION(segmented_scan),
    OPERATION(segmented_reduce),
    OPERATION(linear_recurrence),
    OPERATION(sum_products),
    OPERATION(summarize_chunk),
    OPERATION(summarize_groups),
    OPERATION(merge_summaries),
    OPERATION(scan_chunk),
    OPERATION(scan_chunk_segments),
    {"recurrence_gradient", pgc_recurrence_gradient, METH_VARARGS, NULL},
    {"describe_operator", pgc_describe_operator, METH_O, NULL},
    {"describe_build", describe_build, METH_NOARGS, NULL},
    {"count_gpus", count_gpus, METH_NOARGS, NULL},
    {"describe_gpu", describe_gpu, METH_O, NULL},
    {"list_kernels", pgc_list_kernels_of, METH_O, NULL},
    {"number_keys", pgc_number_keys, METH_O, NULL},
    {"sort_keys", pgc_sort_keys_of, METH_VARARGS, NULL},
    {"meet_torch", pgc_meet_torch, METH_VARARGS, NULL},
    {"xla_handlers", pgc_xla_handlers, METH_O, NULL},
    {"use_instruction_set", use_instruction_set, METH_O, NULL},
    {"ignore_prebuilt", ignore_prebuilt, METH_NOARGS, NULL},
    {0},
};

static bool make_objects(void) {
  struct pgc_objects *objects = &pgc_objects;
  objects->types = PyDict_New();
  for (pgc_type type = 0; objects->types && type < PGC_TYPE_COUNT; type++) {
    PyObject *name = objects->type_names[type] = PyUnicode_InternFromString(pgc_type_name(type));
    PyObject *number = name ? PyLong_FromLong(type) : NULL;
    const bool added = number && PyDict_SetItem(objects->types, name, number) == 0;
    Py_XDECREF(number);
    if (!added) return false;
  }
#define INTERN(name) objects->name = PyUnicode_InternFromString(#name);
  PGC_NAMES(INTERN)
  if (PyErr_Occurred()) return false;
  objects->operators = pgc_make_operator_table();
  objects->interchange =
      objects->operators ? PyImport_ImportModule("pygpucoll._interchange") : NULL;
  objects->lifetime = objects->interchange ? PyImport_ImportModule("pygpucoll._lifetime") : NULL;
  return objects->lifetime != NULL;
}

PyMODINIT_FUNC PyInit__core(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "pygpucoll._core", .m_size = -1,
                                   .m_methods = functions};
  if (PyArray_ImportNumPyAPI() < 0 || !make_objects() || !pgc_offer_compiler()) return NULL;
  PyObject *module = PyModule_Create(&definition);
  if (module && PyModule_AddIntConstant(module, "CUDA_RUNTIME", pgc_gpu_runtime_version()) < 0)
    Py_CLEAR(module);
  return module;
}
