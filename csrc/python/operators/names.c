// From `op`, which is a name or a ufunc, to an operator of the table.
#include "python/operators/operators.h"

// What a ufunc means beyond its operator.
enum { OPERATOR_BITS = 0xff, LOGICAL = 0x100, SKIPS_NAN = 0x200 };

static const struct {
  const char *name, *op;
  int meaning;
} ufuncs[] = {
    {"add", "sum", 0},
    {"multiply", "prod", 0},
    {"minimum", "min", 0},
    {"maximum", "max", 0},
    {"fmin", "min", SKIPS_NAN},
    {"fmax", "max", SKIPS_NAN},
    {"bitwise_and", "and", 0},
    {"bitwise_or", "or", 0},
    {"bitwise_xor", "xor", 0},
    {"logical_and", "and", LOGICAL},
    {"logical_or", "or", LOGICAL},
    {"logical_xor", "xor", LOGICAL},
    {"logaddexp", "logsumexp", 0},
};

// The numbers of the operators that calls use without naming them. Set with the table.
static int sum_number, reproducible_sum_number, recurrence_number, products_number;

// Takes over `key`, which may be NULL.
static bool add_meaning(PyObject *table, PyObject *key, int meaning) {
  PyObject *value = key ? PyLong_FromLong(meaning) : NULL;
  const bool added = value && PyDict_SetItem(table, key, value) == 0;
  Py_XDECREF(key);
  Py_XDECREF(value);
  return added;
}

// A dict from each name and ufunc to its meaning.
PyObject *pgc_make_operator_table(void) {
  PyObject *numpy = PyImport_ImportModule("numpy");
  PyObject *table = numpy ? PyDict_New() : NULL;
  for (int number = 0; table && number < pgc_operator_count(); number++) {
    const pgc_operator *op = pgc_nearest_operator(number, PGC_BOOL);
    if (op->traits & PGC_UNNAMED) continue;
    if (!add_meaning(table, PyUnicode_InternFromString(op->name), number)) Py_CLEAR(table);
  }
  for (size_t i = 0; table && i < Py_ARRAY_LENGTH(ufuncs); i++) {
    PyObject *ufunc = PyObject_GetAttrString(numpy, ufuncs[i].name);
    const int meaning = pgc_operator_number(ufuncs[i].op) | ufuncs[i].meaning;
    if (!add_meaning(table, ufunc, meaning)) Py_CLEAR(table);
  }
  sum_number = pgc_operator_number("sum");
  reproducible_sum_number = pgc_operator_number("reproducible_sum");
  recurrence_number = pgc_operator_number("linear_recurrence");
  products_number = pgc_operator_number("products");
  Py_XDECREF(numpy);
  return table;
}

static bool unknown_operator(PyObject *given) {
  PyObject *names = PyUnicode_FromString("");
  for (int number = 0; names && number < pgc_operator_count(); number++) {
    const pgc_operator *op = pgc_nearest_operator(number, PGC_BOOL);
    if (op->traits & PGC_UNNAMED) continue;
    PyObject *longer = PyUnicode_FromFormat("%U'%s', ", names, op->name);
    Py_DECREF(names);
    names = longer;
  }
  if (names) {
    pgc_raise(PyUnicode_Check(given) ? PyExc_ValueError : PyExc_TypeError,
              "op must be %Uthe matching NumPy ufunc or an Operator, not %R", names, given);
  }
  Py_XDECREF(names);
  return false;
}

bool pgc_read_operator(const pgc_arguments *arguments, pgc_meaning *meaning) {
  PyObject *op = arguments->op;
  const bool recurrent = arguments->decay || (arguments->source && op == Py_None);
  int bits = arguments->multiplies ? products_number : recurrent ? recurrence_number : sum_number;
  if (op && !recurrent) {
    PyObject *found = PyDict_GetItem(pgc_objects.operators, op);
    if (!found) return unknown_operator(op);
    bits = (int)PyLong_AsLong(found);
  }
  const int number = bits & OPERATOR_BITS;
  *meaning = (pgc_meaning){.number = number,
                           .on_integers = number == reproducible_sum_number ? sum_number : number,
                           .is_logical = bits & LOGICAL,
                           .skips_nan = bits & SKIPS_NAN};
  return true;
}

PyObject *pgc_describe_operator(PyObject *Py_UNUSED(module), PyObject *op) {
  pgc_meaning meaning;
  if (!pgc_read_operator(&(pgc_arguments){.op = op}, &meaning)) return NULL;
  const unsigned traits = pgc_nearest_operator(meaning.number, PGC_BOOL)->traits;
  return Py_BuildValue("NN", PyBool_FromLong(traits & PGC_COMMUTATIVE),
                       PyBool_FromLong(traits & PGC_POSITIONAL));
}
