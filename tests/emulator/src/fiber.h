// Stacks and the switch between them. swapcontext would cost a system call on every shuffle.
#pragma once

#include <cstddef>

namespace emulator {

constexpr size_t STACK_BYTES = size_t{64} * 1024;

// Saves the caller's registers, leaves its stack pointer in `from`, and resumes `to`.
extern "C" void emulator_switch(void **from, void *to);

// Gives a stack pointer at which emulator_switch enters `entry`, which must not return.
void *prepare_fiber(char *stack_top, void (*entry)());

}  // namespace emulator
