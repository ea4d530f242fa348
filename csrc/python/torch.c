#include "python/dlpack.h"
#include "python/torch.h"

// The references are kept for good.
static struct {
  PyTypeObject *type;  // NULL until a tensor has been seen, and if it has no table
  const struct pgc_dlpack_table *table;
  PyObject *library, *empty_like, *increment_version;
} torch;

PyObject *pgc_meet_torch(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyTypeObject *type;
  if (!PyArg_ParseTuple(arguments, "O!OOO", &PyType_Type, &type, &torch.library, &torch.empty_like,
                        &torch.increment_version)) {
    torch.type = NULL;
    return NULL;
  }
  Py_INCREF(arguments);
  torch.table = pgc_find_dlpack_table(type);
  torch.type = torch.table ? type : NULL;
  return Py_NewRef(Py_None);  // later Pythons' Py_RETURN_NONE would be wrong on 3.11
}

// Takes over `answer`, which may be NULL.
static bool is_exactly(PyObject *answer, PyObject *wanted) {
  Py_XDECREF(answer);
  return answer == wanted;
}

static bool says_no(PyObject *tensor, PyObject *method) {
  return is_exactly(PyObject_CallMethodObjArgs(tensor, method, NULL), Py_False);
}

bool pgc_borrow_plain_tensor(PyObject *object, bool to_write, pgc_array *array) {
  if (Py_TYPE(object) != torch.type) return false;
  const bool plain =
      is_exactly(PyObject_GetAttr(object, pgc_objects.requires_grad), Py_False) &&
      pgc_read_through_table(torch.table, object, array) && says_no(object, pgc_objects.is_neg) &&
      (pgc_kind_of(array->operand.type) != PGC_COMPLEX || says_no(object, pgc_objects.is_conj)) &&
      (!to_write ||
       is_exactly(PyObject_CallFunctionObjArgs(torch.increment_version, object, NULL), Py_None));
  if (!plain) {
    // The long way finds a fault again, and explains it. It would not find a KeyboardInterrupt.
    if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception)) PyErr_Clear();
    return false;
  }
  array->owner = Py_NewRef(object);
  array->library = Py_NewRef(torch.library);
  array->pooled = array->operand.on_gpu;
  return true;
}

bool pgc_is_plain_tensor(const pgc_array *array) { return Py_TYPE(array->owner) == torch.type; }

PyObject *pgc_allocate_like_tensor(const pgc_array *like, pgc_array *array) {
  array->owner = PyObject_CallFunctionObjArgs(torch.empty_like, like->owner, NULL);
  const bool made = array->owner && pgc_read_through_table(torch.table, array->owner, array);
  return made ? Py_NewRef(array->owner) : NULL;
}
