// One thread's run: some neighbouring rows of one column of a tile in shared memory.
//
// The rows before its first head are open: they go on from earlier runs. The rest are closed, and
// can be scanned at once.
#pragma once

#include "cuda/tile_exchange.cuh"
#include "cuda/tile_heads.cuh"
#include "cuda/tile_transfer.cuh"

namespace pgc {

template <class A>
class Run {
  using Acc = typename A::Acc;
  using Raw = typename A::Raw;
  using Value = typename A::Value;

 public:
  // The run's `index` counts in scan order. Past the tile's edge it is empty.
  __device__ Run(const TileScan &job, const Tile &tile, int index)
      : job_(job),
        tile_(tile),
        op_(job.plan),
        items_(tile_in_shared<Raw>(job.in, tile, job.memory.items)),
        decays_(tile_in_shared<Raw>(job.decay, tile, job.memory.decay)),
        count_(clamp(tile.rows - index * job.run_rows, 0, job.run_rows)),
        first_row_(job.reverse ? tile.rows - 1 - index * job.run_rows : index * job.run_rows),
        heads_(heads_of_run(job, tile, index * job.run_rows, count_)),
        open_(heads_ ? lowest_bit(heads_) : count_) {}

  // Scans the closed rows of a column in place. Returns the total since the last head.
  __device__ Segmented<Acc> scan_closed(int column) {
    column_ = column;
    if (op_.cleans())
      each_row<1>(0, count_, [&](Raw &item, Value, bool) { item = op_.clean(item); });
    open_total_ = op_.identity();
    if (open_ > 0 && (!heads_ || reduces())) {
      if (A::RECURRENT) begin_segment(0);
      each_row<BATCH, false>(0, open_, [&](Raw item, Value decay, bool) {
        open_total_ = step(open_total_, item, decay);
      });
    }
    if (!heads_) return {open_total_, false};

    // Threads go through the open rows too, to no effect, which keeps them on different banks.
    Acc total = op_.identity();
    Raw previous = {};
    bool closed = false;
#pragma unroll 1
    for (int row = 0, head_row = open_, end = count_; row < count_; row = head_row = end) {
      const Acc start = begin_segment(head_row);
      const Raw first = job_.initial.given ? op_.output(start) : from_bits<Raw>(job_.plan.empty);
      const uint64_t later = job_.by_segment ? heads_ >> head_row >> 1 : 0;
      end = later ? head_row + 1 + lowest_bit(later) : count_;
      each_row<BATCH>(row, end, [&](Raw &item, Value decay, bool head) {
        total = step(head ? start : total, item, decay);
        const Raw inclusive = op_.output(total);
        closed = closed || head;
        if (closed) item = !job_.exclusive ? inclusive : head ? first : previous;
        previous = inclusive;
      });
    }
    // Saying that a recurrence has forgotten its past spares the product of its decays.
    if constexpr (A::RECURRENT) total = A::R::lift(total.offset);
    return {total, true};
  }

  // Scans the open rows of that column. A reduction needs only the last of them.
  __device__ void scan_open(int column, Running<A> running) {
    column_ = column;
    if (open_ == 0) return;
    if (reduces()) {
      running.local = op_(running.local, open_total_);
      items_[index_of(open_ - 1)] = op_.output(running.total(op_));
      return;
    }
    if (A::RECURRENT) begin_segment(0);
    Raw previous = op_.output(running.total(op_));
    each_row<BATCH>(0, open_, [&](Raw &item, Value decay, bool) {
      running.local = step(running.local, item, decay);
      const Raw inclusive = op_.output(running.total(op_));
      item = job_.exclusive ? previous : inclusive;
      previous = inclusive;
    });
  }

 private:
  static constexpr int BATCH = A::LIGHT ? 4 : 1;

  __device__ bool reduces() const { return !A::RECURRENT && job_.reduce; }

  __device__ int tile_row(int row) const {
    return job_.reverse ? first_row_ - row : first_row_ + row;
  }
  __device__ int index_of(int row) const { return tile_row(row) * job_.tile_columns + column_; }

  __device__ Acc step(Acc acc, Raw item, Value decay) const {
    if constexpr (A::RECURRENT) {
      return op_.step(acc, item, decay);
    } else {
      return op_.step(acc, item);
    }
  }

  __device__ pgc_bits element_of(const View &view, int64_t segment, int64_t column) const {
    return view.data ? element_as(view, segment, column, job_.plan.start_type) : view.constant;
  }

  // Takes the decay of the segment that holds a row, and returns what that segment starts from.
  __device__ Acc begin_segment(int row) {
    const int64_t column = tile_.first_column + column_;
    const int64_t segment = job_.by_segment ? segment_of(job_, tile_, tile_row(row)) : 0;
    if constexpr (A::RECURRENT) {
      if (job_.decay_is_raw) {
        decay_ = op_.decode(
            reinterpret_cast<const Vector<Raw, 1> *>(address_of(job_.decay, segment, column))
                ->item[0]);
      } else if (job_.decay_kind != Decay::BY_ELEMENT) {
        decay_ = from_bits<Value>(element_of(job_.decay, segment, column));
      }
    }
    if (!job_.initial.given) return op_.identity();
    return op_.start(element_of(job_.initial, segment, column));
  }

  // Calls visit(item, decay, head) in scan order. Reading COUNT rows before any is written lets
  // their steps overlap.
  template <int COUNT, bool WRITES = true, class Visit>
  __device__ void each_row(int row, int end, Visit visit) const {
    const int stride = job_.reverse ? -job_.tile_columns : job_.tile_columns;
    const bool by_element = A::RECURRENT && job_.decay_kind == Decay::BY_ELEMENT;
#pragma unroll 1
    for (int index = index_of(row); row + COUNT <= end; row += COUNT, index += COUNT * stride) {
      const auto heads = static_cast<unsigned>(heads_ >> row);
      Raw item[COUNT];
      Value decay[COUNT];
#pragma unroll
      for (int i = 0; i < COUNT; i++) {
        item[i] = items_[index + i * stride];
        decay[i] = by_element ? op_.decode(decays_[index + i * stride]) : decay_;
      }
#pragma unroll
      for (int i = 0; i < COUNT; i++) {
        visit(item[i], decay[i], (heads >> i & 1) != 0);
        if (WRITES) items_[index + i * stride] = item[i];
      }
    }
    if constexpr (COUNT > 1) each_row<1, WRITES>(row, end, visit);
  }

  const TileScan &job_;
  const Tile &tile_;
  const A op_;
  Raw *const items_;
  const Raw *const decays_;
  const int count_, first_row_;
  const uint64_t heads_;
  const int open_;
  int column_ = 0;
  Acc open_total_ = {};
  Value decay_ = {};
};

}  // namespace pgc
