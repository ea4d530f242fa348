// Shuffles, votes and barriers. These are stricter than hardware: a thread that has returned does
// not count as having arrived.
#include <algorithm>

#include "grid.h"
#include "runtime.h"

namespace emulator {
namespace {

std::string name(Site site) { return format("%s:%d", site.file, site.line); }

template <class Visit>
void for_lanes(unsigned mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(__builtin_ctz(mask));
}

// As the CUDA programming guide has it: a lane with no source in its group reads itself.
unsigned source_lane(Meeting kind, unsigned lane, unsigned operand, unsigned width) {
  const unsigned first = lane & ~(width - 1), end = first + width;
  operand %= 32;
  switch (kind) {
    case Meeting::SHUFFLE:
      return first + operand % width;
    case Meeting::SHUFFLE_UP:
      return lane >= first + operand ? lane - operand : lane;
    case Meeting::SHUFFLE_DOWN:
      return lane + operand < end ? lane + operand : lane;
    case Meeting::SHUFFLE_XOR:
      return (lane ^ operand) < end ? lane ^ operand : lane;
    default:
      return lane;
  }
}

uint32_t advance_time(Block &block) {
  if (block.time + 1 == 1U << 22) fail_kernel("too many barriers in one block for the emulator");
  return ++block.time;
}

// Of the meetings within a warp, only __syncwarp orders accesses to memory.
void order_lanes(Thread *warp, unsigned mask) {
  const uint32_t now = advance_time(*warp->block);
  std::array<uint32_t, 32> known = {};
  for_lanes(mask, [&](int lane) {
    for (int i = 0; i < 32; i++) known[i] = std::max(known[i], warp[lane].synchronized[i]);
    known[lane] = now;
  });
  for_lanes(mask, [&](int lane) { warp[lane].synchronized = known; });
}

bool all_agree(const Thread *warp, Meeting kind, unsigned mask) {
  bool agree = true;
  for_lanes(mask, [&](int lane) { agree &= warp[lane].mask == mask && warp[lane].kind == kind; });
  return agree;
}

void release_lanes(Thread *warp, Meeting kind, unsigned mask) {
  unsigned votes = 0;
  for_lanes(mask, [&](int lane) { votes |= static_cast<unsigned>(warp[lane].value != 0) << lane; });
  if (kind == Meeting::SYNCWARP) order_lanes(warp, mask);
  for_lanes(mask, [&](int lane) {
    warp[lane].result = kind == Meeting::VOTE ? votes : warp[warp[lane].source].value;
    wake(warp[lane]);
  });
}

std::string whereabouts(const Block &block, unsigned rank) {
  if (rank >= block.threads.size()) return "does not exist";
  const Thread &thread = block.threads[rank];
  if (thread.state == Thread::State::ENDED) return "has returned";
  if (thread.state == Thread::State::AT_BARRIER) return "is at the barrier at " + name(thread.site);
  return format("has mask %08x at ", thread.mask) + name(thread.site);
}

}  // namespace

uint64_t meet_lanes(Meeting kind, unsigned mask, uint64_t value, int operand, int width,
                    Site site) {
  Thread &self = *current;
  const unsigned lane = self.rank % 32;
  if (width < 1 || width > 32 || (width & (width - 1)) != 0) {
    fail_kernel(format("a shuffle of width %d at ", width) + name(site));
  }
  if ((mask >> lane & 1) == 0) {
    fail_kernel(format("mask and callers disagree: %08x lacks its caller at ", mask) + name(site));
  }
  self.source = source_lane(kind, lane, operand, width);
  if ((mask >> self.source & 1) == 0) {
    fail_kernel(format("a read from lane %u, outside the mask %08x, at ", self.source, mask) +
                name(site));
  }
  self.state = Thread::State::AT_LANES;
  self.kind = kind;
  self.mask = mask;
  self.value = value;
  self.site = site;

  unsigned &waiting = self.block->lanes_waiting[self.rank / 32];
  waiting |= 1U << lane;
  Thread *warp = &self - lane;
  if ((waiting & mask) == mask && all_agree(warp, kind, mask)) {
    waiting &= ~mask;
    release_lanes(warp, kind, mask);
  }
  suspend();
  return self.result;
}

int meet_block(bool vote, Site site) {
  Thread &self = *current;
  Block &block = *self.block;
  self.state = Thread::State::AT_BARRIER;
  self.site = site;
  block.votes += vote;
  if (++block.at_barrier == block.threads.size()) {
    block.barrier_time = advance_time(block);
    for (Thread &thread : block.threads) {
      if (thread.site.line != site.line) {
        fail_kernel(format("a barrier that some threads miss: at %s, but thread %u %s",
                           name(site).c_str(), thread.rank,
                           whereabouts(block, thread.rank).c_str()));
      }
      thread.result = block.votes;
      wake(thread);
    }
    block.at_barrier = block.votes = 0;
  }
  suspend();
  return static_cast<int>(self.result);
}

std::string explain_hang(const Block &block) {
  const auto first_in = [&](Thread::State state) {
    return std::find_if(block.threads.begin(), block.threads.end(),
                        [&](const Thread &thread) { return thread.state == state; });
  };
  if (const auto waiter = first_in(Thread::State::AT_LANES); waiter != block.threads.end()) {
    unsigned absent = 0;
    for_lanes(waiter->mask, [&](int lane) {
      const unsigned rank = waiter->rank / 32 * 32 + lane;
      const Thread *other = rank < block.threads.size() ? &block.threads[rank] : nullptr;
      if (!other || other->state != waiter->state || other->mask != waiter->mask ||
          other->kind != waiter->kind) {
        absent = rank;
      }
    });
    return format("mask and callers disagree: thread %u %s, but thread %u %s", waiter->rank,
                  whereabouts(block, waiter->rank).c_str(), absent,
                  whereabouts(block, absent).c_str());
  }
  const unsigned waiter = first_in(Thread::State::AT_BARRIER)->rank;
  return format("a barrier that some threads miss: thread %u %s, but thread %u has returned",
                waiter, whereabouts(block, waiter).c_str(), first_in(Thread::State::ENDED)->rank);
}

}  // namespace emulator
