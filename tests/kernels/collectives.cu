// Calls every collective under an operator that does not commute. test_collectives.py checks them.
#include "harness.cuh"

using namespace pygpucoll;

// The map x -> scale * x + shift, and how many maps were composed. It has no default constructor.
// With one-byte numbers it is smaller than a shuffle's word; with four-byte ones it takes three.
template <class Number>
struct Map {
  Number scale, shift, count;

  __device__ Map(unsigned scale, unsigned shift, unsigned count)
      : scale(scale), shift(shift), count(count) {}
  __device__ explicit Map(Word word) : Map(word | 1, word >> 32, 1) {}
  __device__ static Map identity() { return {1, 0, 0}; }
  __device__ Word pack() const {
    return Word{shift} << 32 | static_cast<Number>(scale + 2 * count);
  }
};

struct Compose {
  template <class Number>
  __device__ Map<Number> operator()(Map<Number> earlier, Map<Number> later) const {
    const unsigned scale = later.scale;
    return {scale * earlier.scale, scale * earlier.shift + later.shift,
            static_cast<unsigned>(earlier.count) + later.count};
  }
};

// A thread's row of words: three items, a head flag, and then its results in the order written.
template <class Number>
struct Row {
  using T = Map<Number>;
  static constexpr int WORDS = 20;

  unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  Word *words;
  int written = 4;

  __device__ explicit Row(Word *all) : words(all + Word{WORDS} * thread) {}
  __device__ T item(int i) const { return T(words[i]); }
  __device__ bool head() const { return words[3] != 0; }
  __device__ void write(T result) { words[written++] = result.pack(); }

  template <class Scan>
  __device__ void write_scanned_items(Scan scan) {
    T items[] = {item(0), item(1), item(2)};
    scan(items);
    for (const T &result : items) write(result);
  }
};

template <int WIDTH, class Number>
__device__ void call_warp_collectives(Row<Number> &row) {
  using T = Map<Number>;
  const Compose op;
  const T items[] = {row.item(0), row.item(1), row.item(2)}, value = items[0];
  row.write(warp_reduce<WIDTH>(value, op));
  row.write(warp_inclusive_scan<WIDTH>(value, op));
  row.write(warp_exclusive_scan<WIDTH>(value, T::identity(), op));
  row.write(warp_segmented_scan<WIDTH>(value, row.head(), op));
  row.write(warp_reduce<WIDTH>(items, op));
  row.write_scanned_items([&](T(&each)[3]) { warp_inclusive_scan<WIDTH>(each, op); });
  row.write_scanned_items(
      [&](T(&each)[3]) { warp_exclusive_scan<WIDTH>(each, T::identity(), op); });
  row.write(warp_serial_exclusive_scan<WIDTH>(value, T::identity(), op));
  const int last_lane = static_cast<int>(row.thread % 32 / WIDTH * WIDTH) + WIDTH - 1;
  row.write(shuffle(value, last_lane, logical_warp_mask(WIDTH)));
}

// Of every three logical warps, one returns at once and one is busy with other shuffles first.
template <int WIDTH, class Number>
__device__ void diverge(Word *words) {
  Row<Number> row(words);
  const unsigned lane = row.thread % 32, group = row.thread / 32 + lane / WIDTH;
  if (lane >= 32 / WIDTH * WIDTH || group % 3 == 1) return;
  if (group % 3 == 2) row.words[row.WORDS - 1] = warp_reduce<WIDTH>(Word{1}, Add{});
  call_warp_collectives<WIDTH>(row);
}

// Alternates between two storages, which needs no barrier of the caller's.
template <int THREADS, class Number>
__device__ void call_block_collectives(Word *words) {
  using T = Map<Number>;
  struct Storage {
    BlockStorage<T, THREADS> even, odd;
    BlockStorage<Segmented<T>, THREADS> segmented;
  };
  Storage &storage = *shared<Storage>();
  Row<Number> row(words);
  const Compose op;
  const T items[] = {row.item(0), row.item(1), row.item(2)}, value = items[0];
  T totals[] = {value, value, value, value};
  row.write(block_reduce(value, op, storage.even));
  row.write(block_inclusive_scan(value, op, storage.odd, &totals[0]));
  row.write(block_exclusive_scan(value, T::identity(), op, storage.even, &totals[1]));
  row.write(block_segmented_scan(value, row.head(), op, storage.segmented));
  row.write(block_reduce(items, op, storage.odd));
  row.write_scanned_items(
      [&](T(&each)[3]) { block_inclusive_scan(each, op, storage.even, &totals[2]); });
  row.write_scanned_items(
      [&](T(&each)[3]) { block_exclusive_scan(each, T::identity(), op, storage.odd, &totals[3]); });
  for (const T &total : totals) row.write(total);
}

using Bits8 = unsigned char;
using Bits32 = unsigned;
#define WARP_KERNEL(WIDTH, BITS) \
  KERNEL warp_##WIDTH##_##BITS(Word *words) { diverge<WIDTH, Bits##BITS>(words); }
#define BLOCK_KERNEL(THREADS, BITS)                     \
  KERNEL block_##THREADS##_##BITS(Word *words) {        \
    call_block_collectives<THREADS, Bits##BITS>(words); \
  }

WARP_KERNEL(1, 8)
WARP_KERNEL(2, 32)
WARP_KERNEL(3, 8)
WARP_KERNEL(4, 8)
WARP_KERNEL(7, 32)
WARP_KERNEL(8, 32)
WARP_KERNEL(16, 8)
WARP_KERNEL(31, 8)
WARP_KERNEL(32, 32)
BLOCK_KERNEL(32, 32)
BLOCK_KERNEL(64, 8)
BLOCK_KERNEL(96, 32)
BLOCK_KERNEL(256, 8)
BLOCK_KERNEL(288, 32)
BLOCK_KERNEL(672, 8)
BLOCK_KERNEL(1024, 32)

// A row is a float64, then its serial exclusive scan in the warp, then the block's sum.
KERNEL float_sums(Word *words) {
  double *row = reinterpret_cast<double *>(words) + Word{3} * threadIdx.x;
  row[1] = warp_serial_exclusive_scan(row[0], 0, Add{});
  row[2] = block_reduce(row[0], Add{}, *shared<BlockStorage<double, 128>>());
}
