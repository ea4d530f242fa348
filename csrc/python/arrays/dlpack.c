// The structs declare the layouts that DLPack's specification fixes.
#include "python/arrays/dlpack.h"
#include "python/arrays/dtypes.h"

enum { DEVICE_CPU = 1, DEVICE_CUDA = 2, DEVICE_PINNED = 3, DEVICE_MANAGED = 13 };
enum { CODE_INT = 0, CODE_UINT = 1, CODE_FLOAT = 2, CODE_BFLOAT = 4, CODE_COMPLEX, CODE_BOOL };
enum { FLAG_READ_ONLY = 1, FLAG_COPIED = 2 };
enum { MAJOR_VERSION = 1 };

typedef struct {
  char *data;
  int32_t device_type, device, rank;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;  // strides count elements, and are NULL for C order
  uint64_t byte_offset;
} tensor;

typedef struct legacy_tensor {
  tensor tensor;
  void *context;
  void (*deleter)(struct legacy_tensor *);
} legacy_tensor;

typedef struct versioned_tensor {
  uint32_t major, minor;
  void *context;
  void (*deleter)(struct versioned_tensor *);
  uint64_t flags;
  tensor tensor;
} versioned_tensor;

typedef struct pgc_dlpack_table {
  uint32_t major, minor;
  void *older_table, *functions_we_do_not_call[3];
  int (*describe)(void *object, tensor *description);  // optional
  int (*current_stream)(int32_t device_type, int32_t device, void **stream);
} exchange_table;

static pgc_type type_of(const tensor *source) {
  if (source->lanes != 1 || source->bits % 8) return PGC_TYPE_COUNT;
  const int size = source->bits / 8;
  switch (source->code) {
    case CODE_INT:
      return pgc_type_with(PGC_SIGNED, size);
    case CODE_UINT:
      return pgc_type_with(PGC_UNSIGNED, size);
    case CODE_FLOAT:
      return pgc_type_with(PGC_REAL, size);
    case CODE_COMPLEX:
      return pgc_type_with(PGC_COMPLEX, size);
    case CODE_BOOL:
      return pgc_type_with(PGC_BOOLEAN, size);
    default:
      return source->code == CODE_BFLOAT && size == 2 ? PGC_BF16 : PGC_TYPE_COUNT;
  }
}

static bool read_tensor(const tensor *source, pgc_array *array) {
  const pgc_type type = array->operand.type = type_of(source);
  const bool on_gpu = source->device_type == DEVICE_CUDA || source->device_type == DEVICE_MANAGED;
  if (type == PGC_TYPE_COUNT) {
    return pgc_raise(PyExc_TypeError,
                     "%s: the type with DLPack code %d, %d bits and %d lanes is not supported",
                     array->name, source->code, source->bits, source->lanes);
  }
  if (!on_gpu && source->device_type != DEVICE_CPU && source->device_type != DEVICE_PINNED) {
    return pgc_raise(PyExc_TypeError,
                     "%s is on a device that is neither the CPU nor a CUDA GPU (DLPack's type %d)",
                     array->name, source->device_type);
  }
  char *data = source->data ? source->data + source->byte_offset : NULL;
  array->operand = (pgc_operand){.data = data, .type = type, .on_gpu = on_gpu};
  array->device = source->device;
  const bool managed = source->device_type == DEVICE_MANAGED;  // DLPack numbers all of it 0
  return pgc_set_shape(array, source->rank, source->shape, source->strides, pgc_size_of(type)) &&
         (data || array->size == 0 ||
          pgc_raise(PyExc_ValueError, "%s has elements but no memory", array->name)) &&
         (!managed || pgc_find_device(array));
}

static const char legacy_owner[] = "pygpucoll.dltensor", versioned_owner[] = "pygpucoll.dltensor_v";

// A deleter may run Python code, which must not see an exception that is on its way out.
static void give_back(PyObject *owner) {
  PyObject *kind, *value, *traceback;
  PyErr_Fetch(&kind, &value, &traceback);
  if (PyCapsule_IsValid(owner, legacy_owner)) {
    legacy_tensor *managed = PyCapsule_GetPointer(owner, legacy_owner);
    if (managed->deleter) managed->deleter(managed);
  } else {
    versioned_tensor *managed = PyCapsule_GetPointer(owner, versioned_owner);
    if (managed->deleter) managed->deleter(managed);
  }
  PyErr_Restore(kind, value, traceback);
}

bool pgc_read_capsule(PyObject *capsule, pgc_array *array) {
  const bool legacy = PyCapsule_IsValid(capsule, "dltensor");
  if (!legacy && !PyCapsule_IsValid(capsule, "dltensor_versioned")) {
    return pgc_raise(PyExc_ValueError, "%s gave a capsule that is not DLPack's, or is used up",
                     array->name);
  }
  void *managed = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
  PyObject *owner = PyCapsule_New(managed, legacy ? legacy_owner : versioned_owner, give_back);
  if (!owner) return false;
  PyCapsule_SetName(capsule, legacy ? "used_dltensor" : "used_dltensor_versioned");
  Py_DECREF(array->owner);
  array->owner = owner;
  if (legacy) return read_tensor(&((legacy_tensor *)managed)->tensor, array);

  const versioned_tensor *versioned = managed;
  if (versioned->major != MAJOR_VERSION) {
    return pgc_raise(PyExc_TypeError, "%s uses DLPack %u, and only version %d is supported",
                     array->name, versioned->major, MAJOR_VERSION);
  }
  // What is written to a copy would be lost.
  array->read_only = versioned->flags & (FLAG_READ_ONLY | FLAG_COPIED);
  return read_tensor(&versioned->tensor, array);
}

const exchange_table *pgc_find_dlpack_table(PyTypeObject *type) {
  PyObject *capsule = PyObject_GetAttr((PyObject *)type, pgc_objects.__dlpack_c_exchange_api__);
  const exchange_table *table =
      capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
  Py_XDECREF(capsule);
  while (table && table->major > MAJOR_VERSION) table = table->older_table;
  if (table && table->describe) return table;
  PyErr_Clear();
  return NULL;
}

bool pgc_read_through_table(const exchange_table *table, PyObject *object, pgc_array *array) {
  tensor description;
  if (table->describe(object, &description) != 0 || !read_tensor(&description, array)) return false;
  if (!array->operand.on_gpu) return true;
  void *stream;
  if (table->current_stream(DEVICE_CUDA, array->device, &stream) != 0) return false;
  array->stream = pgc_stream_with((uintptr_t)stream);
  return true;
}
