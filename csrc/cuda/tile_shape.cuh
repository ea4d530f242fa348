// Chooses the shape of the tiled scan's tiles, and their place in shared memory.
#pragma once

#include <algorithm>

#include "cuda/sequence.cuh"
#include "cuda/tile_heads.cuh"

namespace pgc {

// How many rows a segment counts as: enough to hold its start in shared memory.
inline int segment_weight(const TileScan &job) {
  return job.columns >= 4
             ? 1
             : static_cast<int>(divide_up(4, job.columns * pgc_size_of(job.plan.type)));
}

inline int resident_blocks(const TileScan &job, int accumulator_bytes) {
  const int most = tile_blocks(accumulator_bytes);
  return job.decay_kind == Decay::BY_ELEMENT ? std::min(most, tuning::DECAY_TILE_BLOCKS) : most;
}

class TileShaper {
 public:
  // Needs the job's sizes, input, boundaries, segment_weight, decay_kind and carry.
  TileShaper(TileScan &job, int accumulator_bytes, const pgc_launcher &launcher)
      : job_(job),
        size_(pgc_size_of(job.plan.type)),
        sector_(size_ >= 4 && !job.reduce ? 32 / size_ : 0),
        accumulator_bytes_(accumulator_bytes),
        shared_bytes_(tile_shared_bytes(launcher, resident_blocks(job, accumulator_bytes))),
        regular_(!job.marks.data && !job.offsets.data),
        units_(job.rows == 0
                   ? job.segments
                   : job.rows + (job.offsets.data ? job.segments * job.segment_weight : 0)),
        wanted_tiles_(int64_t{launcher.multiprocessors} * tuning::TILES_PER_MULTIPROCESSOR) {}

  // Sets the rest of the job's geometry. Returns the bytes of shared memory.
  int choose() {
    wide_ = try_wide();
    if (!wide_ && !try_whole_lanes()) span_tiles();
    job_.run_columns = Divisor32::of(job_.tile_columns);
    return lay_out();
  }

  int64_t positions() const { return divide_up(units_, job_.tile_rows); }

  // The overlap that the chosen strips can have, or 0. It changes no bit of the result.
  int possible_overlap() const {
    const bool suits = job_.tile_columns >= 3 * sector_ && !wide_;
    return suits && job_.tile_columns < job_.columns ? sector_ : 0;
  }

  // The look-back's width: enough to reach across the tiles that are under way.
  int log_width() const {
    if (job_.columns == 1) return 5;
    int log = 0;
    while (log < 5 && job_.tile_columns << (log + 1) <= THREADS &&
           !reaches(1 << 2 * log, tuning::FULL_REACH)) {
      log++;
    }
    return log;
  }

  int watched_groups() const {
    const int width = 1 << log_width();
    const int most = std::min(width * groups_per_lane(accumulator_bytes_), MOST_WATCHED);
    int watched = std::min(width, accumulator_bytes_ > 8 ? MOST_WATCHED / 2 : MOST_WATCHED);
    while (watched < most && !reaches(watched * width, tuning::FULL_REACH)) watched *= 2;
    return watched;
  }

 private:
  // Whether looking so far back in each strip spans that many tiles in all, or else half a lane.
  bool reaches(int64_t back, int tiles) const {
    return back * divide_up(job_.columns, job_.tile_columns) >= tiles ||
           2 * back * job_.tile_rows >= job_.offsets.n.value;
  }

  bool looks_far_enough() const {
    const int wanted = is_ragged() ? tuning::LEAST_REACH : tuning::FULL_REACH;
    return reaches(watched_groups() << log_width(), wanted);
  }

  bool is_ragged() const { return job_.columns * size_ % 32 != 0; }

  int widest_strip() const {
    const int doublings =
        is_ragged() + (job_.columns >= tuning::MANY_COLUMNS) - (accumulator_bytes_ > 8);
    return (tuning::STRIP_BYTES << std::max(doublings, 0)) / std::max(size_, 4);
  }

  int planes() const { return job_.decay_kind == Decay::BY_ELEMENT ? 2 : 1; }

  int lay_out() {
    int end = sizeof(TileHeader);
    const auto take = [&](int64_t bytes) {
      const int start = end;
      end += static_cast<int>(round_up(bytes, 16));
      return start;
    };
    const int64_t totals = job_.runs_are_whole ? 0 : job_.tile_columns * accumulator_bytes_;
    const int64_t rows = std::min<int64_t>(job_.tile_rows, job_.rows);
    const int64_t plane = rows * job_.tile_columns * size_ + 16;
    // The starts of segments take the room of rows that are not there.
    const int64_t starts = 4 * (job_.tile_rows - rows + 4);
    job_.memory.runs = take(job_.runs * totals);
    job_.memory.squads = take(divide_up(job_.runs, SQUAD) * totals);
    job_.memory.before = take(job_.chained || carries() ? 2 * totals : 0);
    job_.memory.boundaries = take(regular_ ? 0 : 4 * boundary_words(job_.tile_rows));
    job_.memory.decay = take((planes() - 1) * plane);
    job_.memory.items = take(plane + (job_.offsets.data ? starts : 0));
    return end;
  }

  bool carries() const { return job_.carry.in || job_.carry.out; }

  bool fits(int columns, int runs, int64_t run_rows) {
    if (run_rows > MOST_RUN_ROWS) return false;
    job_.tile_columns = columns;
    job_.runs = runs;
    job_.run_rows = static_cast<int>(run_rows);
    job_.tile_rows = runs * job_.run_rows;
    return lay_out() <= shared_bytes_;
  }

  // Gives every thread the longest run that fits, in steps of `step` rows from `least`; shorter, if
  // there would be too few tiles. False if none fits.
  bool fill(int columns, int64_t least, int64_t step) {
    const int runs = THREADS / columns;
    const int64_t all = divide_up(units_, runs);
    const int64_t share = divide_up(all * divide_up(job_.columns, columns), wanted_tiles_);
    const int64_t room = shared_bytes_ / (runs * columns * size_ * planes());
    const int64_t most = std::min<int64_t>(room, MOST_RUN_ROWS);
    // One tile waits for no other, which saves more than small tiles would.
    const int64_t wanted = std::max(all <= most ? all : std::max<int64_t>(share, 7), least);
    for (int64_t rows = least + divide_up(std::min(wanted, most) - least, step) * step;
         rows >= least; rows -= step) {
      if (fits(columns, runs, rows)) return true;
    }
    return false;
  }

  // The strips' width, as near `most` as leaves them even and on the 32-byte grid. Ragged rows get
  // room for an overlap instead, and a width that steps through the 16-byte grid as the input's do.
  int strip_width(int most) const {
    if (job_.columns <= most) return static_cast<int>(job_.columns);
    const bool skewed = is_ragged() && size_ >= 4 && most * size_ >= 128;
    const int unit = std::max((skewed ? 16 : 32) / size_, 1), overlap = skewed ? sector_ : 0;
    const int residue =
        skewed ? static_cast<int>(job_.in.rows.fastest.stride / size_) & (unit - 1) : 0;
    const int widest = residue ? most - unit + residue : most;
    const int64_t own = job_.columns - overlap;
    const int64_t even = divide_up(own, divide_up(own, widest - overlap)) + overlap;
    return static_cast<int>(std::min<int64_t>(round_up(even - residue, unit) + residue, widest));
  }

  // Few rows and many columns: a tile has all the rows, and a thread takes several columns.
  bool try_wide() {
    if (carries() || job_.columns <= THREADS || units_ > MOST_RUN_ROWS) return false;
    job_.runs_are_whole = true;
    const int64_t room = shared_bytes_ / (units_ * size_ * planes() * THREADS);
    const int64_t share = divide_up(job_.columns, wanted_tiles_ * THREADS);
    for (int64_t turns = std::min(room, share); turns > 0; turns--) {
      if (fits(static_cast<int>(turns) * THREADS, 1, units_)) return true;
    }
    return job_.runs_are_whole = false;
  }

  // Short lanes: a tile holds whole ones, and so waits for no other.
  bool try_whole_lanes() {
    if (job_.offsets.data || job_.rows == 0) return false;
    const int64_t n = job_.offsets.n.value;
    for (int most = THREADS; most * size_ >= 128; most /= 2) {
      const int columns = strip_width(most);
      // Narrow strips off the 32-byte grid waste more than a short look-back costs.
      if (columns < job_.columns && most * size_ < 2 * tuning::STRIP_BYTES && is_ragged()) break;
      // A run can be whole lanes too, if that costs few bank conflicts.
      const bool few_conflicts = columns * size_ >= 64 || n % 2 == 1;
      job_.runs_are_whole = !carries() && few_conflicts && fill_with_whole_runs(columns, n);
      if (job_.runs_are_whole) return true;
      if (!fill(columns, divide_up(n, THREADS / columns) | 1, 2)) continue;
      const int whole = static_cast<int>(job_.tile_rows / n * n);
      if (whole >= job_.rows || 4 * whole >= 3 * job_.tile_rows) {
        job_.tile_rows = whole;
        return true;
      }
    }
    return false;
  }

  bool fill_with_whole_runs(int columns, int64_t n) {
    job_.runs_are_whole = true;
    return n <= MOST_RUN_ROWS && fill(columns, n, columns * size_ >= 64 ? n : 2 * n);
  }

  // Long lanes or segments. Runs have an odd length, which spreads them over the banks.
  void span_tiles() {
    job_.runs_are_whole = false;
    job_.chained = job_.rows > 0;
    // The widest strips that leave the block enough threads to look back in all columns at once.
    const bool whole = job_.columns <= tuning::WIDEST_CONTIGUOUS;
    int most = whole ? THREADS : widest_strip();
    while (!fill(strip_width(most), 1, 2) || !looks_far_enough()) {
      most /= 2;
    }
    // As many tiles as that, but of even heights.
    if (regular_ && job_.rows > 0)
      fits(job_.tile_columns, job_.runs, divide_up(units_, positions() * job_.runs) | 1);
    job_.chained = job_.chained && positions() > 1;
  }

  TileScan &job_;
  const int size_, sector_, accumulator_bytes_, shared_bytes_;
  const bool regular_;
  bool wide_ = false;
  const int64_t units_;  // rows, and the segments that are shared out with them
  const int64_t wanted_tiles_;
};

}  // namespace pgc
