// Checks each load and store of a kernel: bounds, alignment, global memory that was never written,
// and races on shared memory. A race is found whether or not this schedule lets it do harm.
#include <cstring>

#include "fiber.h"
#include "grid.h"
#include "runtime.h"

namespace emulator {
namespace {

enum class Kind : uint8_t { READ, WRITE, ATOMIC };

struct Request {
  const void *address;
  size_t bytes;
  Kind kind;
  const void *code;
};

size_t distance(const void *start, const void *address) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start);
}

[[noreturn]] void refuse(const Request &request, const std::string &why) {
  const Kernel &kernel = running_kernel();
  fail_kernel(format("%s, in a %zu-byte %s (addr2line -Cipe %s %#zx)", why.c_str(), request.bytes,
                     request.kind == Kind::READ ? "read" : "write", file_of(kernel).c_str(),
                     distance(kernel.library_start, request.code) - 1));
}

bool is_ordered(Access earlier, const Thread &self) {
  return earlier.time < self.block->barrier_time || earlier.thread == self.rank ||
         (earlier.thread / 32U == self.rank / 32 &&
          earlier.time < self.synchronized[earlier.thread % 32]);
}

void check_shared(const Request &request, size_t offset) {
  const Thread &self = *current;
  Block &block = *self.block;
  if (offset >= block.history.size() || request.bytes > block.history.size() - offset) {
    refuse(request, format("out of bounds: byte %td of %zu of shared memory",
                           static_cast<ptrdiff_t>(offset), block.history.size()));
  }
  const Access now = {block.time, self.rank};
  for (size_t byte = offset; byte < offset + request.bytes; byte++) {
    const auto require_order = [&](Access earlier, const char *verb) {
      if (is_ordered(earlier, self)) return;
      refuse(request, format("a race on byte %zu of shared memory, which thread %u %s with no "
                             "barrier since",
                             byte, static_cast<unsigned>(earlier.thread), verb));
    };
    History &history = block.history[byte];
    require_order(history.write, "wrote");
    if (request.kind == Kind::READ) {
      if (!is_ordered(history.read, self)) history.earlier_read = history.read;
      history.read = now;
    } else {
      require_order(history.read, "read");
      require_order(history.earlier_read, "read");
      if (request.kind == Kind::WRITE) history.write = now;
    }
  }
}

void check_global(const Request &request) {
  Allocation *allocation = find_allocation(request.address, request.bytes);
  if (!allocation || !allocation->usable) {
    refuse(request, format("out of bounds: %p is not live GPU or pinned memory", request.address));
  }
  // One written byte will do, since the others may be a struct's padding.
  if (request.kind == Kind::READ && !allocation->any_written(request.address, request.bytes)) {
    refuse(request, format("uninitialised memory: byte %zu of %zu",
                           distance(allocation->start, request.address), allocation->bytes));
  }
  if (request.kind != Kind::READ) allocation->mark_written(request.address, request.bytes);
}

[[gnu::noinline]] void check_outside_stack(const Request &request) {
  const size_t offset = distance(current->block->shared.data(), request.address);
  constexpr size_t NEAR = 64;  // an index just before the start is still meant for shared memory
  if (offset + NEAR < SHARED_LIMIT + NEAR) {
    check_shared(request, offset);
  } else if (!is_constant(request.address)) {
    check_global(request);
  }
}

inline void check(const Request &request) {
  if (current && distance(current->stack, request.address) >= STACK_BYTES) {
    check_outside_stack(request);
  }
}

}  // namespace

void check_aligned(const void *address, size_t alignment) {
  if (distance(nullptr, address) % alignment != 0) {
    fail_kernel(format("misaligned: %p is no multiple of %zu", address, alignment));
  }
}

void check_mapped(const void *address) {
  if (!find_allocation(address, 1)) fail_kernel(format("out of bounds: prefetch of %p", address));
}

void begin_atomic(const void *address, size_t bytes) {
  yield();
  check_aligned(address, bytes);
  check({address, bytes, Kind::ATOMIC, __builtin_return_address(0)});
}

// The destination holds poison from the start of a copy, and the source is read only at its end.
void start_copy(void *to, const void *from, size_t bytes) {
  check_aligned(to, bytes);
  check_aligned(from, bytes);
  check_global({from, bytes, Kind::READ, __builtin_return_address(0)});
  check_shared({to, bytes, Kind::WRITE, __builtin_return_address(0)},
               distance(shared_memory(), to));
  std::memset(to, POISON, bytes);
  current->copies.push_back({to, from, bytes});
}

void finish_copies() {
  for (const Copy &copy : current->copies) {
    check({copy.to, copy.bytes, Kind::WRITE, __builtin_return_address(0)});
    std::memcpy(copy.to, copy.from, copy.bytes);
  }
  current->copies.clear();
}

// The compiler's instrumentation calls the rest; see include/cuda_runtime.h.
#pragma GCC visibility push(default)
extern "C" {

#define EMULATOR_HOOKS(bytes)                                          \
  void emulator_read##bytes(const void *address) {                     \
    check({address, bytes, Kind::READ, __builtin_return_address(0)});  \
  }                                                                    \
  void emulator_write##bytes(const void *address) {                    \
    check({address, bytes, Kind::WRITE, __builtin_return_address(0)}); \
  }
EMULATOR_HOOKS(1)
EMULATOR_HOOKS(2)
EMULATOR_HOOKS(4)
EMULATOR_HOOKS(8)
EMULATOR_HOOKS(16)

void emulator_read_range(const void *address, size_t bytes) {
  check({address, bytes, Kind::READ, __builtin_return_address(0)});
}
void emulator_write_range(const void *address, size_t bytes) {
  check({address, bytes, Kind::WRITE, __builtin_return_address(0)});
}
void emulator_init() {}
// Host code in a kernel file checks the guard of a static variable.
char emulator_atomic8_load(const char *guard) { return __atomic_load_n(guard, __ATOMIC_ACQUIRE); }

void emulator_misaligned(const Site *site, const void *address) {
  const std::string what = format("misaligned: %p at %s:%d", address, site->file, site->line);
  if (current) fail_kernel(what);
  report_failure(what);
  __builtin_trap();
}
}
#pragma GCC visibility pop

}  // namespace emulator
