// One call of a public function, on its way from arguments to a job. driver.c takes the steps.
#ifndef PGC_PYTHON_CALL_H
#define PGC_PYTHON_CALL_H

#include "python/arrays/array.h"

#include "core/workers.h"

// As they were passed. An object that was left out is NULL or None.
typedef struct {
  PyObject *a, *op, *decay, *where, *ddof, *axis, *initial, *dtype, *out, *device, *stream;
  PyObject *segments[PGC_GROUPS + 1], *num_segments;  // by pgc_form
  pgc_stream inherited;                               // by a call that another one makes
  bool reduce, segmented;
  bool multiplies;  // `decay` is the other factor in a sum of products
  bool keepdims, exclusive, reverse, include_initial, ignore_nan, check;

  // For Dask, whose tasks each have a chunk of an array: see _core.pyi.
  PyObject *source, *offset, *carry;
  bool takes_summaries, gives_summary;
} pgc_arguments;

static inline bool pgc_given(PyObject *argument) { return argument && argument != Py_None; }

typedef struct {
  int rank;
  int64_t size[PGC_MAX_RANK];
  int axis[PGC_MAX_RANK];  // the axis of the input that each one stands for
} pgc_shape;

// While the GIL is released.
typedef struct {
  PyThreadState *thread;
  int64_t next_check;  // of signals, in milliseconds
  bool raised;         // by a signal handler
} pgc_absence;

enum { PGC_DECAY = PGC_IN + 1, PGC_SEGMENTS_ARRAY = PGC_OPERANDS, PGC_ARRAYS };

typedef struct {
  const pgc_arguments *arguments;
  bool custom;  // `op` is a user's Operator, so `a` and `out` may be tuples
  int inputs;   // of the operator, as they were passed. A mask follows them.
  // The first input decides the device and the result's library and layout. So in a tuple, the
  // array at this index has changed places with the first.
  int leader;
  PyObject *like;                     // the first input, as it was passed
  bool broadcast;                     // it has grown to match the others
  int outputs;                        // until the plan is made, those of `out`
  bool gives_tuple;                   // even of one
  pgc_type type[PGC_MAX_OUTPUTS];     // of each result
  PyObject *result[PGC_MAX_OUTPUTS];  // strong references, unless there is an `out`
  PyObject *custom_code;              // a strong reference that keeps the plan's operator alive
  uint64_t axes;                      // bit d: the input's axis d is scanned or reduced
  int axis;        // the only one, or -1 if the input is flattened or several are reduced
  int64_t offset;  // how many elements of each lane lie in earlier chunks

  int device;     // -1 for the CPU
  bool unforced;  // we chose that GPU for a host array, and the CPU takes over if it fails
  pgc_stream stream;
  pgc_workers workers;
  pgc_absence absence;

  int open_count;
  pgc_array *open[PGC_ARRAYS];  // the arrays that this call may use. The others hold garbage.
  pgc_array array[PGC_ARRAYS];  // by pgc_role, and then the segments
  pgc_job job;
  pgc_job first;                                    // fills the extra slice of include_initial
  pgc_dim dims[PGC_MAX_RANK], lanes[PGC_MAX_RANK];  // what those two are laid out from
} pgc_call;

PyObject *pgc_drive(const pgc_arguments *arguments);
// The same with steps of the caller's own, between the start of a call and its release.
PyObject *pgc_drive_by(const pgc_arguments *arguments, bool (*steps)(pgc_call *call));
bool pgc_copy_awkward_operands(pgc_call *call);

// The first input and output, `initial` and the segments are always open.
static inline pgc_array *pgc_open_array(pgc_call *call, int role, const char *name) {
  pgc_array *array = call->open[call->open_count++] = &call->array[role];
  memset(array, 0, offsetof(pgc_array, shape));
  array->name = name;
  return array;
}

static inline int pgc_role_of(const pgc_call *call, const pgc_array *array) {
  return (int)(array - call->array);
}

// inputs.c
bool pgc_borrow_inputs(pgc_call *call);
// Once the plan is made.
bool pgc_borrow_mask(pgc_call *call);

// custom/
bool pgc_is_custom(PyObject *op);
// Sets the plan, `outputs`, `gives_tuple` and each `type`.
bool pgc_plan_custom(pgc_call *call);
// Borrows `initial`, which was given.
bool pgc_start_custom(pgc_call *call);
// Once the device is chosen.
bool pgc_ready_custom(pgc_call *call);

// operators/
PyObject *pgc_make_operator_table(void);
PyObject *pgc_describe_operator(PyObject *module, PyObject *op);
bool pgc_choose_plan(pgc_call *call);
bool pgc_borrow_initial(pgc_call *call);

// shapes.c
bool pgc_read_axes(pgc_call *call);
bool pgc_broadcast_inputs(pgc_call *call);
bool pgc_broadcast_mask(const pgc_call *call, pgc_array *mask);
// The shape of the reduction that matches a call, which `initial` broadcasts to.
void pgc_reduced_shape(const pgc_call *call, pgc_shape *shape);
void pgc_result_shape(const pgc_call *call, pgc_shape *shape);
// Along dimension d of `rank`, of an array that is lined up with the last of them.
int64_t pgc_broadcast_stride(const pgc_array *array, int rank, int d);
bool pgc_check_shapes(const pgc_call *call, const pgc_shape *result);

// segments.c
bool pgc_borrow_segments(pgc_call *call);
// Checks them and counts them, as far as this call needs.
bool pgc_prepare_segments(pgc_call *call);

// result.c
bool pgc_borrow_out(pgc_call *call);
bool pgc_overlaps_out(const pgc_call *call, const pgc_array *array);
bool pgc_allocate_results(pgc_call *call, const pgc_shape *shape);
// What the function returns, as a new reference.
PyObject *pgc_returned(const pgc_call *call);

// jobs.c
bool pgc_make_jobs(pgc_call *call);

// devices.c
bool pgc_choose_device(pgc_call *call);

// host.c
bool pgc_count_threads(int64_t elements, int *threads);
// Between these two, `workers` is ready for work on that many elements, and Python is off limits.
bool pgc_release_gil(pgc_call *call, int64_t elements);
bool pgc_retake_gil(pgc_call *call, pgc_status status, const pgc_error *error);
bool pgc_run_on_host(pgc_call *call);

// streams.c
bool pgc_join_streams(pgc_call *call);
bool pgc_run_on_gpu(pgc_call *call);

#endif
