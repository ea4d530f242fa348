// From a call's arrays, once they are checked, to its jobs.
#include "python/call.h"

static void read_inputs(const pgc_call *call, pgc_dim *dims) {
  const pgc_array *in = &call->array[PGC_IN], *decay = &call->array[PGC_DECAY];
  for (int d = 0; d < in->rank; d++) {
    dims[d] = (pgc_dim){in->shape[d], {[PGC_IN] = in->stride[d]}};
    if (decay->owner) dims[d].stride[PGC_DECAY] = decay->stride[d];
  }
}

// For an array with one value for each lane or segment. Returns its stride between segments.
static int64_t read_reduced(const pgc_call *call, pgc_role role, pgc_dim *dims) {
  pgc_shape shape;
  pgc_reduced_shape(call, &shape);
  int64_t between_segments = 0;
  for (int d = 0; d < shape.rank; d++) {
    const int axis = shape.axis[d];
    int64_t *stride = call->axes >> axis & 1 ? &between_segments : &dims[axis].stride[role];
    *stride = pgc_broadcast_stride(&call->array[role], shape.rank, d);
  }
  return between_segments;
}

// Returns the stride from one output of a lane to the next.
static int64_t read_scan_output(const pgc_call *call, pgc_dim *dims) {
  const pgc_array *in = &call->array[PGC_IN], *out = &call->array[PGC_OUT];
  if (call->axis >= 0) {
    for (int d = 0; d < in->rank; d++) dims[d].stride[PGC_OUT] = out->stride[d];
    return out->stride[call->axis];
  }
  int64_t stride = in->size > 1 ? out->stride[0] : 0;
  for (int d = in->rank - 1; d >= 0; d--) {
    dims[d].stride[PGC_OUT] = stride;
    stride *= in->shape[d];
  }
  return out->stride[0];
}

// The extra slice of include_initial is a reduction of nothing. The scan gets the rest of `out`.
static pgc_status split_off_first(pgc_call *call, const pgc_dim *dims, int64_t step,
                                  pgc_error *error) {
  const pgc_array *in = &call->array[PGC_IN];
  pgc_job *scan = &call->job, *first = &call->first;
  *first = (pgc_job){.plan = scan->plan, .reduce = true};
  memcpy(first->operand, scan->operand, sizeof first->operand);
  if (call->array[PGC_OUT].size) {
    const int64_t n = call->axis < 0 ? in->size : in->shape[call->axis];
    (scan->reverse ? first : scan)->operand[PGC_OUT].data += scan->reverse ? n * step : step;
  }
  pgc_dim lanes[PGC_MAX_RANK] = {{0}};
  if (call->axis < 0) return pgc_lay_out(first, lanes, 1, 1, error);
  for (int d = 0; d < in->rank; d++) {
    if (d != call->axis) lanes[d] = dims[d];
    lanes[d].stride[PGC_IN] = 0;
  }
  return pgc_lay_out(first, lanes, in->rank, call->axes, error);
}

bool pgc_make_jobs(pgc_call *call) {
  const pgc_arguments *arguments = call->arguments;
  pgc_job *job = &call->job;
  job->reduce = arguments->reduce;
  job->exclusive = arguments->exclusive;
  job->reverse = arguments->reverse;
  for (int role = 0; role < PGC_OPERANDS; role++) job->operand[role] = call->array[role].operand;

  pgc_dim dims[PGC_MAX_RANK];
  pgc_error error;
  read_inputs(call, dims);
  if (call->array[PGC_INITIAL].owner) {
    job->segments.initial_stride = read_reduced(call, PGC_INITIAL, dims);
  }
  if (job->reduce) {
    job->segments.out_stride = read_reduced(call, PGC_OUT, dims);
  } else {
    const int64_t step = read_scan_output(call, dims);
    if (arguments->include_initial &&
        !pgc_succeeded(split_off_first(call, dims, step, &error), &error)) {
      return false;
    }
  }
  return pgc_succeeded(pgc_lay_out(job, dims, call->array[PGC_IN].rank, call->axes, &error),
                       &error);
}
