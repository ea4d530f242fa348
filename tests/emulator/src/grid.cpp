// The scheduler. A few blocks are resident, started in a random order. They take turns of wildly
// unequal length, and within a turn any thread that can run may be next.
#include "grid.h"

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "fiber.h"
#include "runtime.h"

namespace emulator {

__thread Thread *current;

namespace {

// A block that polls this often while nothing changes is waiting for another.
constexpr uint64_t POLLS_OF_A_TURN = 256, POLLS_OF_A_DEADLOCK = 50000;

struct Grid {
  Launch launch;
  const char *parameters;
  uint64_t changes;  // of anything that a polling block could be waiting for
  bool failed;
  void *scheduler;
} grid;

unsigned volume(dim3 shape) { return shape.x * shape.y * shape.z; }

dim3 position(unsigned rank, dim3 shape) {
  return {rank % shape.x, rank / shape.x % shape.y, rank / shape.x / shape.y};
}

template <class T>
T take_any(std::vector<T> &items) {
  std::swap(items[random_below(items.size())], items.back());
  const T item = items.back();
  items.pop_back();
  return item;
}

// Stacks are kept for the life of the process. Only the pages that are touched cost memory.
char *stack_for(size_t slot, unsigned rank) {
  static auto &slots = *new std::vector<char *>;
  while (slots.size() <= slot) {
    slots.push_back(static_cast<char *>(mmap(nullptr, 1024 * STACK_BYTES, PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)));
    madvise(slots.back(), 1024 * STACK_BYTES, MADV_NOHUGEPAGE);
  }
  return slots[slot] + rank * STACK_BYTES;
}

void run_thread() {
  grid.launch.kernel.call(grid.launch.kernel.function, grid.parameters);
  current->state = Thread::State::ENDED;
  current->block->ended++;
  suspend();
}

void start_block(Block &block, size_t slot, unsigned rank) {
  block.index = position(rank, grid.launch.blocks);
  block.lanes_waiting = {};
  block.at_barrier = block.votes = block.ended = 0;
  block.time = block.barrier_time = 1;
  block.idle_polls = 0;
  block.history.assign(grid.launch.shared_bytes, {});
  std::fill_n(block.shared.begin(), grid.launch.shared_bytes, POISON);
  block.threads.assign(volume(grid.launch.threads), {});
  for (unsigned i = 0; i < block.threads.size(); i++) {
    Thread &thread = block.threads[i];
    thread.block = &block;
    thread.rank = i;
    thread.stack = stack_for(slot, i);
    // Staggered, or the tops of all the stacks would compete for the same cache sets.
    const size_t top = STACK_BYTES - size_t{i} * 7 % 256 * 64;
    thread.stack_pointer = prepare_fiber(thread.stack + top, run_thread);
    wake(thread);
  }
}

uint64_t idle_polls(const Block &block) {
  return block.idle_since == grid.changes ? block.idle_polls : 0;
}

void take_turn(Block &block) {
  const uint64_t patience = idle_polls(block) + POLLS_OF_A_TURN;
  for (unsigned steps = 1U << random_below(17); steps > 0 && !block.ready.empty(); steps--) {
    current = take_any(block.ready);
    emulator_switch(&grid.scheduler, current->stack_pointer);
    if (grid.failed || idle_polls(block) > patience) break;
  }
  current = nullptr;
}

void fail_grid(const std::string &what) {
  report_failure(what);
  grid.failed = true;
}

}  // namespace

void run_grid(const Launch &launch, const void *parameters) {
  grid = {launch, static_cast<const char *>(parameters), 0, false, nullptr};
  std::vector<unsigned> unstarted(volume(launch.blocks));
  std::iota(unstarted.begin(), unstarted.end(), 0);
  const size_t room = resident_blocks() ? resident_blocks() : 1 + random_below(5);

  struct Resident {
    std::unique_ptr<Block> block;
    size_t slot;
  };
  std::vector<Resident> residents;
  for (size_t slot = 0; slot < room && !unstarted.empty(); slot++) {
    residents.push_back({std::make_unique<Block>(), slot});
    start_block(*residents.back().block, slot, take_any(unstarted));
  }

  const auto is_stuck = [](const Resident &resident) {
    return idle_polls(*resident.block) > POLLS_OF_A_DEADLOCK;
  };
  while (!residents.empty() && !grid.failed) {
    const auto resident = residents.begin() + random_below(residents.size());
    Block &block = *resident->block;
    take_turn(block);
    if (grid.failed) break;
    if (block.ended == block.threads.size()) {
      grid.changes++;
      if (unstarted.empty()) {
        residents.erase(resident);
      } else {
        start_block(block, resident->slot, take_any(unstarted));
      }
    } else if (block.ready.empty()) {
      fail_grid(format("block %u: ", block.index.x) + explain_hang(block));
    } else if (std::all_of(residents.begin(), residents.end(), is_stuck)) {
      fail_grid(format("deadlock: every resident block only polls, and %zu blocks have not started",
                       unstarted.size()));
    }
  }
}

const Kernel &running_kernel() { return grid.launch.kernel; }

bool is_constant(const void *address) {
  const Kernel &kernel = grid.launch.kernel;
  return (address >= grid.parameters && address < grid.parameters + kernel.parameter_bytes) ||
         (address >= kernel.library_start && address < kernel.library_end);
}

void suspend() { emulator_switch(&current->stack_pointer, grid.scheduler); }

void wake(Thread &thread) {
  thread.state = Thread::State::READY;
  thread.block->ready.push_back(&thread);
}

void yield() {
  wake(*current);
  suspend();
}

void end_atomic(bool changed) {
  Block &block = *current->block;
  if (changed) grid.changes++;
  block.idle_polls = idle_polls(block) + 1;
  block.idle_since = grid.changes;
}

void fail_kernel(const std::string &what) {
  fail_grid(format("block %u, thread %u: ", current->block->index.x, current->rank) + what);
  suspend();
  __builtin_unreachable();
}

dim3 thread_index() { return position(current->rank, grid.launch.threads); }
dim3 block_index() { return current->block->index; }
dim3 block_shape() { return grid.launch.threads; }
dim3 grid_shape() { return grid.launch.blocks; }
char *shared_memory() { return current->block->shared.data(); }
bool flip_coin() { return random_below(2) != 0; }

cudaError_t launch(const Launch &launch, const void *parameters, cudaStream_t stream) {
  return fallible([&] {
    const unsigned threads = volume(launch.threads), blocks = volume(launch.blocks);
    if (threads < 1 || threads > 1024 || blocks < 1 || blocks > INT32_MAX) {
      return cudaErrorInvalidConfiguration;
    }
    if (launch.shared_bytes > shared_limit(launch.kernel)) return cudaErrorInvalidValue;
    const auto *start = static_cast<const char *>(parameters);
    const std::vector<char> copy(start, start + launch.kernel.parameter_bytes);
    return enqueue(stream, [launch, copy] { run_grid(launch, copy.data()); });
  });
}

}  // namespace emulator
