// The state of the one kernel that is running.
#pragma once

#include <machine.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace emulator {

constexpr unsigned char POISON = 0xA5;
constexpr size_t SHARED_LIMIT = size_t{227} * 1024, DEFAULT_SHARED_LIMIT = size_t{48} * 1024;

struct Block;

struct Copy {
  void *to;
  const void *from;
  size_t bytes;
};

struct Thread {
  enum class State : uint8_t { READY, AT_LANES, AT_BARRIER, ENDED };

  void *stack_pointer;
  Block *block;
  char *stack;
  unsigned rank;
  State state;

  // The meeting that it waits at.
  Meeting kind;
  unsigned mask, source;
  uint64_t value, result;
  Site site;

  std::vector<Copy> copies;  // started and not finished
  // For each lane of its warp, the time before which that lane's accesses are ordered before ours.
  std::array<uint32_t, 32> synchronized;
};

// Who last touched a byte of shared memory. Time counts the block's synchronisations.
struct Access {
  uint32_t time : 22, thread : 10;
};
struct History {
  Access write, read, earlier_read;
};

struct Block {
  dim3 index;
  std::vector<Thread> threads;
  std::vector<Thread *> ready;
  std::array<unsigned, 32> lanes_waiting;  // by warp
  unsigned at_barrier, votes, ended;
  uint32_t time, barrier_time;
  uint64_t idle_polls, idle_since;
  std::vector<History> history;
  alignas(128) std::array<char, SHARED_LIMIT> shared;
};

// The running CUDA thread; null in host code.
[[gnu::tls_model("initial-exec")]] extern __thread Thread *current;

// Runs a kernel to its end or its first failure.
void run_grid(const Launch &launch, const void *parameters);
const Kernel &running_kernel();
// Whether an address is in that kernel's parameters or its library.
bool is_constant(const void *address);

// The dynamic shared memory that a kernel may have on the current device.
size_t shared_limit(const Kernel &kernel);
// A file for addr2line. A library that was loaded from memory is written out for it.
std::string file_of(const Kernel &kernel);

// Stops the current thread until someone calls wake() on it.
void suspend();
void wake(Thread &thread);
// Lets other threads run first.
void yield();
// Records the failure, with the current thread's name, and abandons the kernel.
[[noreturn]] void fail_kernel(const std::string &what);

// Why a block in which no thread can run has not ended.
std::string explain_hang(const Block &block);

}  // namespace emulator
