// Spells a kernel's key, as compile/kernels.h defines it.
#pragma once

#include <cstring>

#include "cuda/compile/kernels.h"
#include "pygpucoll/kernels/tile/job.h"

namespace pgc {

class Key {
 public:
  Key(const char *kernel, const char *op, pgc_type type) {
    *this << kernel << " " << op << " " << type << " ";
  }

  // For a kernel that prepares segments, and needs no operator but to count.
  explicit Key(const char *kernel) : Key(kernel, "sum", PGC_U32) {}

  const char *text() const { return text_; }

  Key &operator<<(const char *text) {
    size_t size = size_;
    while (*text && size < sizeof text_ - 1) text_[size++] = *text++;
    text_[size_ = size] = 0;
    return *this;
  }

  Key &operator<<(int number) {
    if (number >= 10) *this << number / 10;
    const char digit[] = {static_cast<char>('0' + number % 10), 0};
    return *this << digit;
  }

  Key &operator<<(pgc_type type) {
    if (pgc_is_accumulator(type)) return *this << "ACCUMULATORS<" << pgc_size_of(type) << ">";
#define PGC_TOKEN(constant, name, kind, log_size) #constant,
    static const char *const names[] = {PGC_TYPES(PGC_TOKEN)};
    return *this << names[type];
  }

  Key &operator<<(Way way) {
    static const char *const names[] = {"DENSE",   "ROWS",       "ELEMENTS",
                                        "BY_LANE", "BY_SEGMENT", "CONSTANT"};
    return *this << names[way];
  }

  Key &operator<<(Mode mode) {
    static const char *const names[] = {"INCLUSIVE", "EXCLUSIVE", "REDUCE"};
    return *this << names[mode];
  }

  Key &operator<<(Heads heads) {
    static const char *const names[] = {"REGULAR", "BITS", "OFFSETS"};
    return *this << names[heads];
  }

  // Adds name<first,rest,...>.
  template <class First, class... Rest>
  Key &add(const char *name, First first, Rest... rest) {
    *this << name << "<" << first;
    ((*this << "," << rest), ...);
    return *this << ">";
  }

 private:
  char text_[PGC_MAX_KEY_BYTES];
  size_t size_ = 0;
};

}  // namespace pgc
