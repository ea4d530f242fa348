// What kernels ask of the emulated GPU. The stand-in headers are written in these terms.
#pragma once

#include <cuda_runtime_api.h>

// The linker's bounds of the library that names them.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];

// The product's kernels are in libraries of their own.
#pragma GCC visibility push(default)
namespace emulator {

// A thread never sees these change, so the compiler may keep them across a switch.
[[gnu::const]] dim3 thread_index();
[[gnu::const]] dim3 block_index();
[[gnu::const]] dim3 block_shape();
[[gnu::const]] dim3 grid_shape();
[[gnu::const]] char *shared_memory();

// The place in the source of a call that has this as a default argument.
struct Site {
  const char *file;
  int line;
  Site(const char *file = __builtin_FILE(), int line = __builtin_LINE()) : file(file), line(line) {}
};

enum class Meeting : uint8_t { SHUFFLE, SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_XOR, VOTE, SYNCWARP };

// Waits for the lanes in `mask`. Gives a shuffle's value, or the lanes that voted non-zero.
uint64_t meet_lanes(Meeting kind, unsigned mask, uint64_t value, int operand, int width, Site site);
// Waits for the whole block. Gives the number of threads that voted true.
int meet_block(bool vote, Site site);

// Lets any other thread run, then checks an access that is allowed to race.
void begin_atomic(const void *address, size_t bytes);
// Says whether that access changed memory. Blocks that only ever poll are deadlocked.
void end_atomic(bool changed);
bool flip_coin();

void start_copy(void *to, const void *from, size_t bytes);
void finish_copies();
void check_mapped(const void *address);
void check_aligned(const void *address, size_t alignment);

struct Kernel {
  void (*call)(void *function, const void *parameters);
  void *function;
  size_t parameter_bytes;
  const char *library_start, *library_end;  // which hold its constants
};

struct Launch {
  Kernel kernel;
  dim3 blocks, threads;
  size_t shared_bytes;
};
cudaError_t launch(const Launch &launch, const void *parameters, cudaStream_t stream);

}  // namespace emulator
#pragma GCC visibility pop
