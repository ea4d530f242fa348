// A kernel's Load and Store: how a job's inputs become elements of the operator, and its
// accumulators become outputs. Every conversion happens in registers.
#pragma once

#include "pygpucoll/device/convert.cuh"

namespace pgc {

template <int INDEX>
struct Number {
  static constexpr int VALUE = INDEX;
};

// Calls visit(Number<0>()), visit(Number<1>()) and so on.
template <int COUNT, class Visit>
__device__ __forceinline__ void repeat(Visit visit) {
  if constexpr (COUNT > 0) {
    repeat<COUNT - 1>(visit);
    visit(Number<COUNT - 1>());
  }
}

// An array of TYPE in global memory, whose rows count through DIMS axes.
template <pgc_type TYPE_, Way WAY_, int DIMS_, bool ALIGNED_>
struct Array {
  static constexpr pgc_type TYPE = TYPE_;
  static constexpr Way WAY = WAY_;
  static constexpr int DIMS = DIMS_, SIZE = pgc_size_of(TYPE);
  static constexpr bool ALIGNED = ALIGNED_;
  static constexpr int GRAIN = ALIGNED ? alignment_of(SIZE) : 1;  // divides every address
  static constexpr bool BY_ROW = WAY < BY_LANE;

  static __device__ __forceinline__ int64_t row_offset(const View &view, int64_t row) {
    return offset_of<DIMS>(view.rows, row);
  }

  static __device__ __forceinline__ int64_t column_offset(const View &view, int64_t column) {
    return offset_of<DIMS == DEEP ? DEEP : SHALLOW>(view.columns, column);
  }

  static __device__ __forceinline__ char *address(const View &view, int64_t row, int64_t column) {
    return view.data + row_offset(view, row) + column_offset(view, column);
  }

  // COUNT elements that are `step` bytes apart.
  template <int COUNT>
  static __device__ __forceinline__ Pack<Stored<TYPE>, COUNT> read(const char *from, int64_t step) {
    using Packed = Pack<Stored<TYPE>, COUNT>;
    Packed pack = {};
    if constexpr (COUNT > 1 && WAY != DENSE) {
#pragma unroll
      for (int i = 0; i < COUNT; i++) pack.set(i, read(from + i * step));
    } else if constexpr (!ALIGNED) {
      memcpy(&pack, from, sizeof pack);
    } else if constexpr (sizeof pack == 4 || sizeof pack == 8) {
      pack = bits_as<Packed>(load_with_line(reinterpret_cast<const Unsigned<sizeof pack> *>(from)));
    } else {
      pack = *reinterpret_cast<const Packed *>(from);
    }
    return pack;
  }

  static __device__ __forceinline__ Stored<TYPE> read(const char *from) {
    return read<1>(from, 0)[0];
  }

  template <int COUNT>
  static __device__ __forceinline__ void write(char *to, int64_t step,
                                               const Pack<Stored<TYPE>, COUNT> &pack) {
    if constexpr (COUNT > 1 && WAY != DENSE) {
#pragma unroll
      for (int i = 0; i < COUNT; i++) write(to + i * step, pack[i]);
    } else if constexpr (!ALIGNED) {
      memcpy(to, &pack, sizeof pack);
    } else {
      *reinterpret_cast<Pack<Stored<TYPE>, COUNT> *>(to) = pack;
    }
  }

  static __device__ __forceinline__ void write(char *to, Stored<TYPE> item) {
    write<1>(to, 0, {{item}});
  }
};

// An input that is cast from the type FROM to the type AS.
template <pgc_type FROM, pgc_type AS, Way WAY = DENSE, int DIMS = 1, bool ALIGNED = true>
struct Input : Array<FROM, WAY, DIMS, ALIGNED> {
  // What a kernel holds of it. One that serves many rows is cast once, before it is held.
  static constexpr pgc_type HELD = WAY < BY_LANE ? FROM : AS, CAST = AS;
  using Item = Stored<HELD>;

  static __device__ __forceinline__ Item item_at(const Source &source, const char *from) {
    if constexpr (WAY == CONSTANT) {
      return bits_as<Item>(source.constant);
    } else {
      return cast<FROM, HELD>(Input::read(from));
    }
  }

  // One that is BY_ROW must have been tidied.
  static __device__ __forceinline__ auto value(Item item) {
    if constexpr (HELD != BOOL || WAY >= BY_LANE) {
      return decode<AS>(cast<HELD, AS>(item));
    } else if constexpr (AS == BOOL) {
      return item;
    } else {
      return decode<AS>(cast<U8, AS>(item));
    }
  }

  // Makes bools 0 or 1, a word at a time.
  template <int COUNT>
  static __device__ __forceinline__ Pack<Item, COUNT> tidy(Pack<Item, COUNT> pack) {
    if constexpr (HELD == BOOL) {
#pragma unroll
      for (auto &word : pack.word) word = COUNT == 1 ? word != 0 : true_bytes(word) >> 7;
    }
    return pack;
  }

  template <int COUNT>
  static __device__ __forceinline__ Pack<Item, COUNT> items_at(const Source &source,
                                                               const char *from, int64_t step) {
    if constexpr (WAY == CONSTANT) {
      Pack<Item, COUNT> pack = {};
#pragma unroll
      for (int i = 0; i < COUNT; i++) pack.set(i, item_at(source, from));
      return pack;
    } else {
      return Input::template read<COUNT>(from, step);
    }
  }
};

// An output that is rounded to the type AS, and then cast to the type TO.
template <pgc_type TO, pgc_type AS, Way WAY = DENSE, int DIMS = 1, bool ALIGNED = true>
struct Output : Array<TO, WAY, DIMS, ALIGNED> {
  using Item = Stored<TO>;

  template <int INDEX, class Op>
  static __device__ __forceinline__ Item item_of(typename Op::Acc total) {
    if constexpr (pgc_is_accumulator(TO)) {
      return bits_as<Item>(total);
    } else if constexpr (TO == BOOL && AS == BOOL && SAME<typename Op::Acc, uint8_t>) {
      return Op::template output<INDEX>(total);  // 0 or 1 already
    } else {
      return cast<AS, TO>(encode<AS>(Op::template output<INDEX>(total)));
    }
  }
};

// `Initial` is an Input too. Positions count through POSITION_DIMS axes.
template <int SKIPS, int POSITION_DIMS, class Initial_, class... Inputs>
struct Load {
  static constexpr int COUNT = sizeof...(Inputs);
  static constexpr bool SKIPS_NAN = SKIPS & NANS, HAS_MASK = SKIPS & MASKED;
  static constexpr bool IS_DEEP =
      POSITION_DIMS == DEEP || Initial_::DIMS == DEEP || ((Inputs::DIMS == DEEP) || ...);
  using Initial = Initial_;
  using Items = Tuple<typename Inputs::Item...>;  // one of each input

  template <int INDEX>
  using In = Nth<INDEX, Inputs...>;

  template <int WIDTH>
  using Packs = Tuple<Pack<typename Inputs::Item, WIDTH>...>;

  template <int WIDTH>
  static __device__ __forceinline__ Items unpack(const Packs<WIDTH> &packs, int place) {
    Items items;
    repeat<COUNT>([&](auto index) {
      constexpr int I = decltype(index)::VALUE;
      get<I>(items) = In<I>::tidy(get<I>(packs))[place];
    });
    return items;
  }

  static __device__ __forceinline__ int64_t position_at(const View &view, int64_t row,
                                                        int64_t column) {
    using Positions = Array<I64, ELEMENTS, POSITION_DIMS, true>;
    return static_cast<int64_t>(view.constant.low) + Positions::row_offset(view, row) +
           Positions::column_offset(view, column);
  }

  // Takes one more element into a total.
  template <class Op, class... Values>
  static __device__ __forceinline__ typename Op::Acc take(typename Op::Acc total,
                                                          const Items &items, int64_t position,
                                                          Values... values) {
    constexpr int NEXT = sizeof...(Values);
    if constexpr (pgc_is_accumulator(In<0>::TYPE)) {
      return Op::combine(total, bits_as<typename Op::Acc>(items.first));
    } else if constexpr (NEXT < COUNT - HAS_MASK) {
      return take<Op>(total, items, position, values..., In<NEXT>::value(get<NEXT>(items)));
    } else {
      const bool skipped = SKIPS_NAN && is_nan<In<0>::HELD>(items.first);
      bool masked = false;
      if constexpr (HAS_MASK) masked = !In<NEXT>::value(get<NEXT>(items));
      return Op::take(total, typename Op::Element{values...}, position, skipped, masked);
    }
  }

  // What a lane or segment starts from, given the address of its `initial`.
  template <class Op>
  static __device__ __forceinline__ typename Op::Acc start(const Source &initial,
                                                           const char *from) {
    if constexpr (Op::has(PGC_POSITIONAL) && !pgc_is_accumulator(Initial::TYPE)) {
      return Op::identity();
    } else if constexpr (Initial::WAY == CONSTANT) {
      if (!initial.given) return Op::identity();
      return initial.skipped ? Op::if_skipped()
                             : Op::start(Initial::value(Initial::item_at(initial, from)));
    } else if constexpr (pgc_is_accumulator(Initial::TYPE)) {
      return bits_as<typename Op::Acc>(Initial::read(from));
    } else {
      return start_from<Op>(Initial::read(from));
    }
  }

  template <class Op>
  static __device__ __forceinline__ typename Op::Acc start_from(Stored<Initial::TYPE> stored) {
    if (SKIPS_NAN && is_nan<Initial::TYPE>(stored)) return Op::if_skipped();
    return Op::start(decode<Initial::CAST>(cast<Initial::TYPE, Initial::CAST>(stored)));
  }

  template <class Op>
  static __device__ __forceinline__ typename Op::Acc start(const View &initial, int64_t row,
                                                           int64_t column) {
    return start<Op>(initial, Initial::address(initial, row, column));
  }

  // What stands for a lane or segment before its first element. That is not always what it starts
  // from: an empty sum is 0.0, but the identity is -0.0.
  template <class Op>
  static __device__ __forceinline__ typename Op::Acc if_empty(const Source &initial,
                                                              typename Op::Acc start) {
    return Initial::WAY != CONSTANT || initial.given ? start : Op::if_empty();
  }
};

template <class... Outputs>
struct Store {
  static constexpr int COUNT = sizeof...(Outputs);
  static constexpr bool IS_DEEP = ((Outputs::DIMS == DEEP) || ...);

  template <int INDEX>
  using Out = Nth<INDEX, Outputs...>;

  template <int WIDTH>
  using Packs = Tuple<Pack<typename Outputs::Item, WIDTH>...>;

  template <class Op, int WIDTH>
  static __device__ __forceinline__ void pack(Packs<WIDTH> &packs, int place,
                                              typename Op::Acc total) {
    repeat<COUNT>([&](auto index) {
      constexpr int I = decltype(index)::VALUE;
      get<I>(packs).set(place, Out<I>::template item_of<I, Op>(total));
    });
  }

  // `beyond` counts steps along the rows' fastest axis, which may lead past its ends.
  template <class Op, class Job>
  static __device__ __forceinline__ void write(const Job &job, int64_t row, int64_t column,
                                               typename Op::Acc total, int beyond = 0) {
    repeat<COUNT>([&](auto index) {
      constexpr int I = decltype(index)::VALUE;
      const View &view = job.out(I);
      Out<I>::write(Out<I>::address(view, row, column) + beyond * view.rows.step[0],
                    Out<I>::template item_of<I, Op>(total));
    });
  }
};

template <class Job, class Load, class Store>
using ParametersOf =
    Launch<Job, slot_pairs(Load::COUNT, Store::COUNT),
           Load::IS_DEEP || Store::IS_DEEP ? most_deep_axes(slot_pairs(Load::COUNT, Store::COUNT))
                                           : 0>;

}  // namespace pgc
