// Describes a job's operands to the kernels.
#pragma once

#include "cuda/kernels.cuh"
#include "cuda/planning.cuh"

namespace pgc {

// Appends dimensions, fastest first, joining each to the one before where this operand allows it.
inline void append(View &view, Axes &axes, const pgc_dims &dims, pgc_role role) {
  for (int d = dims.count - 1; d >= 0; d--) {
    const Axis axis = {dims.dim[d].size, dims.dim[d].stride[role]};
    Axis &last =
        axes.slower_count ? view.slower[axes.first_slower + axes.slower_count - 1] : axes.fastest;
    if (last.size == 1) {
      last = axis;
    } else if (axis.stride == last.size * last.stride) {
      last.size *= axis.size;
    } else if (axis.size != 1) {
      view.slower[axes.first_slower + axes.slower_count++] = axis;
      axes.period = Divisor64::of(axes.fastest.size);
    }
    view.plain = view.plain && axis.stride % pgc_size_of(view.type) == 0;
  }
}

// The kernels that can read the job's input as it is; null ones if it must be converted.
inline DirectKernels direct_kernels_for(const pgc_job &job, const Kernels &kernels) {
  const pgc_type from = job.operand[PGC_IN].type, to = job.plan.type;
  const bool integers = pgc_kind_of(from) < PGC_REAL && pgc_kind_of(to) < PGC_REAL;
  const bool reals = pgc_kind_of(from) == PGC_REAL && pgc_kind_of(to) == PGC_REAL;
  const bool wraps =
      integers && from != PGC_BOOL && to != PGC_BOOL && pgc_size_of(from) == pgc_size_of(to);
  if (from == to || wraps) return kernels.same_type;
  if ((integers && pgc_size_of(from) < 8) || (reals && 2 * pgc_size_of(from) == pgc_size_of(to))) {
    return kernels.widening[pgc_size_of(from) / 2];
  }
  return {};
}

inline Widening widening_for(pgc_type input) {
  const bool extends = pgc_kind_of(input) == PGC_SIGNED && pgc_size_of(input) < 8;
  return {extends ? 1U << (8 * pgc_size_of(input) - 1) : 0, input == PGC_BOOL ? 1 : UINT32_MAX,
          input == PGC_BF16};
}

// `type` is what the kernel wants the elements as.
inline Source source_of(const pgc_operand &operand, pgc_type type) {
  Source source = {};
  source.type = operand.type;
  source.given = operand.data != nullptr;
  if (source.given && operand.on_gpu) {
    source.data = operand.data;
    source.plain =
        operand.type == type && reinterpret_cast<uintptr_t>(operand.data) % pgc_size_of(type) == 0;
  } else if (source.given) {
    memcpy(&source.constant, operand.data, pgc_size_of(operand.type));
    source.constant = pgc_cast(source.constant, operand.type, type);
  }
  return source;
}

// Whether kernels can read or write it with no conversion. Only the tiled scan can do otherwise.
inline bool is_ready(const Source &source) { return !source.data || source.plain; }

// The rows are the dimensions of `outer` and then of `rest`; the columns are `inner`.
inline void describe(View &view, const pgc_job &job, pgc_role role, pgc_type type,
                     const pgc_dims &rest) {
  static_cast<Source &>(view) = source_of(job.operand[role], type);
  view.rows = view.columns = {{1, 0}, 0, 0, {}};
  view.transfer = Transfer::ELEMENTS;
  if (!view.data) return;
  append(view, view.rows, rest, role);
  append(view, view.rows, job.outer, role);
  view.columns.first_slower = view.rows.slower_count;
  append(view, view.columns, job.inner, role);
}

// A dimension that counts a lane's segments, or none if there are no segments.
inline pgc_dims segment_dims(const pgc_job &job) {
  pgc_dims dims = {};
  dims.size = job.segments.form == PGC_UNSEGMENTED ? 1 : job.segments.count;
  if (dims.size > 1) {
    dims.count = 1;
    dims.dim[0].size = dims.size;
    dims.dim[0].stride[PGC_OUT] = job.segments.out_stride;
    dims.dim[0].stride[PGC_INITIAL] = job.segments.initial_stride;
  }
  return dims;
}

}  // namespace pgc
