#include "cuda/plan/tile_planes.h"

namespace pgc {
namespace {

bool has_contiguous_rows(const TileJob &job, const Operand &operand) {
  return operand.aligned && operand.columns.count <= 1 &&
         (job.columns == 1 || operand.columns.stride() == operand.size);
}

bool is_dense(const TileJob &job, const Operand &operand) {
  return has_contiguous_rows(job, operand) && job.tile_columns == job.columns &&
         operand.rows.count <= 1 &&
         (job.rows == 1 || operand.rows.stride() == job.columns * operand.size);
}

// Whether one pitch puts every row on the same 16-byte grid in shared memory as in the operand.
bool keeps_grid(const AxisList &rows) {
  for (int d = 1; d < rows.count; d++) {
    if ((rows.axis[d].stride - rows.axis[d - 1].size * rows.axis[d - 1].stride) % 16 != 0)
      return false;
  }
  return true;
}

bool is_ragged(const TileJob &job, const Operand &operand) {
  const int64_t widths = job.columns | job.tile_columns | job.overlap;
  return (operand.address() | operand.rows.offset_bits() | widths * operand.size) % 16 != 0;
}

// Whether many tiles in a row hold nothing but the same few bytes of a broadcast operand.
bool is_hot(const TileJob &job, const Operand &operand) {
  int64_t bytes = job.columns * operand.size;
  for (int d = 0; d < operand.rows.count && bytes <= tuning::MOST_HOT_BYTES; d++) {
    const Axis &axis = operand.rows.axis[d];
    bytes *= axis.size;
    if (axis.stride == 0) return bytes >= tuning::LEAST_REPEATED_BYTES;
  }
  return false;
}

Way way_of(const TileJob &job, const Operand &operand, bool is_input) {
  if (is_dense(job, operand)) return DENSE;
  if (is_hot(job, operand)) return ELEMENTS;
  if (job.columns == 1) {
    const AxisList &rows = operand.rows;
    const bool has_lines =
        rows.count > 1 && !rows.is_deep() && rows.axis[0].size >= tuning::SHORTEST_LINE;
    return has_lines && operand.aligned && operand.size < 4 ? ROWS : ELEMENTS;
  }
  if (!has_contiguous_rows(job, operand) || (is_input && !keeps_grid(operand.rows)))
    return ELEMENTS;
  if (job.tile_columns * operand.size > 16 * THREADS) return ELEMENTS;
  const bool is_long = job.tile_columns * operand.size >= tuning::SHORTEST_RAGGED_ROW_BYTES;
  return is_long || !is_ragged(job, operand) ? ROWS : ELEMENTS;
}

// The bytes from the first element to the last, if they lie in order with small gaps.
// Otherwise 0. Each element takes `bytes`.
int64_t span_of(const AxisList &list, int64_t bytes) {
  for (int d = 0; d < list.count; d++) {
    const int64_t stride = list.axis[d].stride;
    const bool turns = d > 0 && (stride < 0) != (list.stride() < 0);
    const int64_t gap = std::abs(stride) - bytes;
    if (turns || gap < 0 || gap > std::max(std::min<int64_t>(bytes, 64), bytes / 8)) return 0;
    bytes = std::abs(stride) * list.axis[d].size;
  }
  return bytes;
}

Fetch fetch_of(const TileJob &job, const Operand &operand) {
  const int64_t row_bytes = span_of(operand.columns, operand.size);
  if (!row_bytes) return Fetch::NOTHING;
  if (job.tile_columns == job.columns && span_of(operand.rows, row_bytes)) return Fetch::SPAN;
  const bool has_lines = job.columns > 1 ? row_bytes >= 128
                                         : operand.rows.count > 1 &&
                                               std::abs(operand.rows.stride()) == operand.size &&
                                               operand.rows.axis[0].size * operand.size >= 128;
  return has_lines ? Fetch::EACH_ROW : Fetch::NOTHING;
}

// A plane holds one of each element of `size` bytes, or just one of those that are all alike.
Plane plane_of(const TileJob &job, const Operand &operand, int size) {
  const bool is_first = operand.role == PGC_IN || operand.role == PGC_OUT;
  const int columns = is_first || operand.columns.varies() ? job.tile_columns : 1;
  Plane plane = {};
  plane.step = columns > 1 ? size : 0;
  plane.pitch = operand.by_row() || operand.rows.varies() ? columns * size : 0;
  if (operand.way == ROWS && job.columns > 1) {
    plane.neighbours = divisor32(plane.pitch / 16);
    plane.down = THREADS / plane.neighbours.value;
    plane.pitch += static_cast<int>(operand.rows.stride() - plane.pitch) & 15;
    plane.ragged = is_ragged(job, operand);
    return plane;
  }
  const int64_t down = std::abs(operand.rows.stride());
  plane.transposed = down != 0 && down < std::abs(operand.columns.stride());
  plane.across = std::min(columns, plane.transposed ? 32 : THREADS);
  plane.down = THREADS / plane.across;
  plane.neighbours = divisor32(plane.transposed ? plane.down : plane.across);
  return plane;
}

// Neither may have a pitch that the other cannot.
void share_plane(TileJob &job, Operand &in, Operand &out) {
  const int dense_pitch = job.tile_columns * in.size;
  if (job.columns > 1 && out.way == DENSE && in.way == ROWS &&
      (in.rows.stride() - dense_pitch) % 16 != 0) {
    // Narrow elements cannot be copied without waiting for them.
    if (in.size >= 4) {
      in.way = ELEMENTS;
    } else {
      out.way = ROWS;
    }
  }
}

}  // namespace

void choose_planes(TileJob &job, Layout &layout) {
  const bool scans = !layout.job.reduce;
  for (Operand &input : layout.inputs()) {
    if (input.by_row()) input.way = way_of(job, input, true);
  }
  for (Operand &output : layout.outputs())
    output.way = scans ? way_of(job, output, false) : ELEMENTS;
  if (shares_plane(layout)) share_plane(job, layout.in[0], layout.out[0]);

  for (int i = 0; i < layout.input_count; i++) {
    const Operand &input = layout.in[i];
    job.in(i).plane = plane_of(job, input, input.by_row() ? input.size : pgc_size_of(input.as));
    if (input.by_row()) job.in(i).plane.fetch = fetch_of(job, input);
  }
  if (!scans) return;
  job.initial_plane = plane_of(job, layout.initial, layout.accumulator_bytes);
  for (int i = 0; i < layout.output_count; i++)
    job.out(i).plane = plane_of(job, layout.out[i], layout.out[i].size);
  if (!shares_plane(layout)) return;
  const Plane &chosen = layout.in[0].way == ELEMENTS ? job.out(0).plane : job.in(0).plane;
  job.in(0).plane.pitch = job.out(0).plane.pitch = chosen.pitch;
}

}  // namespace pgc
