// The steps of every call, on host and GPU arrays alike. Nothing is written until the last.
#include "python/arrays/borrow.h"
#include "python/call.h"
#include "python/listing.h"
#include "python/streams.h"

#include "core/segments.h"
#include "cuda/gpu.h"

// The input comes first, because the others are lent for its stream.
static bool borrow_input(pgc_call *call) {
  pgc_array *in = &call->array[PGC_IN];
  if (!pgc_parse_stream(call->arguments->stream, &call->stream) ||
      !pgc_borrow(call->arguments->a, call->stream, false, in)) {
    return false;
  }
  if (!call->stream.known) call->stream = (pgc_stream){in->operand.on_gpu, in->stream.handle};
  return true;
}

static bool borrow_decay(pgc_call *call) {
  return pgc_borrow(call->arguments->decay, call->stream, false, &call->array[PGC_DECAY]) &&
         pgc_broadcast_decay(call);
}

static bool read_chunk(pgc_call *call) {
  const pgc_arguments *arguments = call->arguments;
  if (arguments->offset) {
    call->offset = PyLong_AsLongLong(arguments->offset);
    if (PyErr_Occurred()) return false;
    if (call->offset < 0 || call->offset > INT64_MAX / 2)
      return pgc_raise(PyExc_ValueError, "a chunk cannot start at %R", arguments->offset);
  }
  return !arguments->takes_summaries || pgc_view_as_accumulators(&call->array[PGC_IN]);
}

static bool read_arguments(pgc_call *call) {
  const pgc_arguments *arguments = call->arguments;
  return borrow_input(call) && (!arguments->source || read_chunk(call)) &&
         (!arguments->decay || borrow_decay(call)) && pgc_read_axes(call) &&
         (!pgc_given(arguments->out) || pgc_borrow_out(call)) && pgc_choose_plan(call) &&
         pgc_borrow_initial(call) && (!arguments->segmented || pgc_borrow_segments(call)) &&
         pgc_choose_device(call);
}

static bool overlaps_out(const pgc_call *call, const pgc_array *array) {
  return pgc_given(call->arguments->out) &&
         pgc_may_overlap(pgc_array_footprint(array), pgc_array_footprint(&call->array[PGC_OUT]));
}

// The GPU takes host arrays in one piece, and sees to overlap itself.
static bool copy_awkward_operands(pgc_call *call) {
  const bool for_gpu = call->array[PGC_IN].operand.on_gpu;
  for (pgc_array *array = &call->array[PGC_DECAY]; array < call->array + PGC_ARRAYS; array++) {
    if (!array->owner || array->operand.on_gpu || array == &call->array[PGC_OUT]) continue;
    const bool awkward = for_gpu ? !pgc_is_compact(array) : overlaps_out(call, array);
    if (awkward && !pgc_replace_by_copy(array)) return false;
  }
  return true;
}

static bool find_room_for_result(pgc_call *call) {
  pgc_shape shape;
  pgc_result_shape(call, &shape);
  return pgc_check_shapes(call, &shape) && (call->result || pgc_allocate_result(call, &shape));
}

// Only a job can tell a scan in place from one that would overwrite what it has yet to read.
static bool separate_input(pgc_call *call) {
  pgc_array *in = &call->array[PGC_IN];
  if (!overlaps_out(call, in) || pgc_is_in_place(&call->job)) return true;
  return pgc_replace_by_copy(in) && pgc_make_jobs(call);
}

static bool take_steps(pgc_call *call) {
  if (!read_arguments(call) || !copy_awkward_operands(call)) return false;
  const bool on_gpu = call->array[PGC_IN].operand.on_gpu;
  if (on_gpu && !pgc_join_streams(call)) return false;
  if (call->arguments->segmented && !pgc_prepare_segments(call)) return false;
  if (!find_room_for_result(call) || !pgc_make_jobs(call)) return false;
  if (!on_gpu && pgc_is_listing()) return pgc_list_call(call);
  return on_gpu ? pgc_run_on_gpu(call) : separate_input(call) && pgc_run_on_host(call);
}

// The call is over 20 KiB, mostly dimensions that are never used, so only the rest is cleared.
static void start(pgc_call *call, const pgc_arguments *arguments) {
  static const char *const names[PGC_ARRAYS] = {
      [PGC_IN] = "a", [PGC_DECAY] = "decay", [PGC_OUT] = "out", [PGC_INITIAL] = "initial"};
  memset(call, 0, offsetof(pgc_call, array));
  memset(&call->job, 0, offsetof(pgc_job, outer));
  for (int which = 0; which < PGC_ARRAYS; which++) {
    memset(&call->array[which], 0, offsetof(pgc_array, shape));
    call->array[which].name = names[which];
  }
  if (arguments->decay) call->array[PGC_IN].name = "x";
  call->arguments = arguments;
}

PyObject *pgc_drive(const pgc_arguments *arguments) {
  pgc_call call;
  start(&call, arguments);
  if (!take_steps(&call)) Py_CLEAR(call.result);
  pgc_free_segment_index(&call.job.segments);
  pgc_gpu_free_heads(&call.job.segments, (pgc_queue){call.device, call.stream.handle});
  for (int which = 0; which < PGC_ARRAYS; which++) pgc_release(&call.array[which]);
  const bool new_array = call.result && !pgc_given(arguments->out) && PyArray_Check(call.result);
  return new_array ? PyArray_Return((PyArrayObject *)call.result) : call.result;
}
