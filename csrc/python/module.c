// The module pygpucoll._core. Its functions take the public ones' arguments, by position or name.
#define PGC_IMPORTS_NUMPY
#include "python/call.h"

#include "cpu/cpu.h"
#include "cuda/gpu.h"

struct pgc_objects pgc_objects;

// The arguments that every operator shares: their names, their format, and where they go.
#define COMMON_NAMES "initial", "dtype", "out", "ignore_nan", "device", "stream", NULL
#define COMMON_FORMAT "OOOpOO"
#define COMMON_FIELDS(v) \
  &(v).initial, &(v).dtype, &(v).out, &(v).ignore_nan, &(v).device, &(v).stream
#define SEGMENT_NAMES "offsets", "lengths", "flags", "keys"
#define SEGMENT_FIELDS(v)                                                           \
  &(v).segments[PGC_OFFSETS], &(v).segments[PGC_LENGTHS], &(v).segments[PGC_FLAGS], \
      &(v).segments[PGC_KEYS]

static PyObject *reduce(PyObject *Py_UNUSED(module), PyObject *list, PyObject *keywords) {
  static char *names[] = {"a", "op", "axis", "keepdims", COMMON_NAMES};
  pgc_arguments v = {.reduce = true};
  const bool parsed =
      PyArg_ParseTupleAndKeywords(list, keywords, "O|OOp" COMMON_FORMAT, names, &v.a, &v.op,
                                  &v.axis, &v.keepdims, COMMON_FIELDS(v));
  return parsed ? pgc_drive(&v) : NULL;
}

static PyObject *inclusive_scan(PyObject *Py_UNUSED(module), PyObject *list, PyObject *keywords) {
  static char *names[] = {"a", "op", "axis", "reverse", "include_initial", COMMON_NAMES};
  pgc_arguments v = {0};
  const bool parsed =
      PyArg_ParseTupleAndKeywords(list, keywords, "O|OOpp" COMMON_FORMAT, names, &v.a, &v.op,
                                  &v.axis, &v.reverse, &v.include_initial, COMMON_FIELDS(v));
  return parsed ? pgc_drive(&v) : NULL;
}

static PyObject *exclusive_scan(PyObject *Py_UNUSED(module), PyObject *list, PyObject *keywords) {
  static char *names[] = {"a", "op", "axis", "reverse", COMMON_NAMES};
  pgc_arguments v = {.exclusive = true};
  const bool parsed =
      PyArg_ParseTupleAndKeywords(list, keywords, "O|OOp" COMMON_FORMAT, names, &v.a, &v.op,
                                  &v.axis, &v.reverse, COMMON_FIELDS(v));
  return parsed ? pgc_drive(&v) : NULL;
}

static PyObject *segmented_scan(PyObject *Py_UNUSED(module), PyObject *list, PyObject *keywords) {
  static char *names[] = {"a",         "op",      SEGMENT_NAMES, "axis",
                          "exclusive", "reverse", "check",       COMMON_NAMES};
  pgc_arguments v = {.segmented = true, .check = true};
  const bool parsed = PyArg_ParseTupleAndKeywords(
      list, keywords, "O|OOOOOOppp" COMMON_FORMAT, names, &v.a, &v.op, SEGMENT_FIELDS(v), &v.axis,
      &v.exclusive, &v.reverse, &v.check, COMMON_FIELDS(v));
  return parsed ? pgc_drive(&v) : NULL;
}

static PyObject *segmented_reduce(PyObject *Py_UNUSED(module), PyObject *list, PyObject *keywords) {
  static char *names[] = {"a", "op", SEGMENT_NAMES, "axis", "check", COMMON_NAMES};
  pgc_arguments v = {.reduce = true, .segmented = true, .check = true};
  const bool parsed =
      PyArg_ParseTupleAndKeywords(list, keywords, "O|OOOOOOp" COMMON_FORMAT, names, &v.a, &v.op,
                                  SEGMENT_FIELDS(v), &v.axis, &v.check, COMMON_FIELDS(v));
  return parsed ? pgc_drive(&v) : NULL;
}

static PyObject *linear_recurrence(PyObject *Py_UNUSED(module), PyObject *list,
                                   PyObject *keywords) {
  static char *names[] = {"decay", "x",   "axis",   "reverse", "initial",
                          "dtype", "out", "device", "stream",  NULL};
  pgc_arguments v = {0};
  const bool parsed =
      PyArg_ParseTupleAndKeywords(list, keywords, "OO|OpOOOOO", names, &v.decay, &v.a, &v.axis,
                                  &v.reverse, &v.initial, &v.dtype, &v.out, &v.device, &v.stream);
  return parsed ? pgc_drive(&v) : NULL;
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

#define OPERATION(name) \
  {#name, (PyCFunction)(void (*)(void))name, METH_VARARGS | METH_KEYWORDS, NULL}
static PyMethodDef functions[] = {
    OPERATION(reduce),
    OPERATION(inclusive_scan),
    OPERATION(exclusive_scan),
    OPERATION(segmented_scan),
    OPERATION(segmented_reduce),
    OPERATION(linear_recurrence),
    {"describe_build", describe_build, METH_NOARGS, NULL},
    {"count_gpus", count_gpus, METH_NOARGS, NULL},
    {"describe_gpu", describe_gpu, METH_O, NULL},
    {"use_instruction_set", use_instruction_set, METH_O, NULL},
    {0},
};

static bool make_objects(void) {
  struct pgc_objects *objects = &pgc_objects;
  for (pgc_type type = 0; type < PGC_TYPE_COUNT; type++) {
    objects->type_names[type] = PyUnicode_InternFromString(pgc_type_name(type));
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
  return PyArray_ImportNumPyAPI() == 0 && make_objects() ? PyModule_Create(&definition) : NULL;
}
