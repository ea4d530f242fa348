#include "fiber.h"

#ifndef __x86_64__
#error "the emulator's fibers need x86-64"
#endif

// It leaves by a jump, which predicts far better than a return to another stack's caller.
asm(R"(
  .text
  .globl emulator_switch
  .hidden emulator_switch
emulator_switch:
  .irp name, rbp, rbx, r12, r13, r14, r15
  push %\name
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
  pop %\name
  .endr
  pop %rax
  jmp *%rax
)");

namespace emulator {

void *prepare_fiber(char *stack_top, void (*entry)()) {
  constexpr int SAVED_REGISTERS = 6;
  void **slot = reinterpret_cast<void **>(stack_top);
  *--slot = nullptr;  // where a call would have left its return address
  *--slot = reinterpret_cast<void *>(entry);
  return static_cast<void *>(slot - SAVED_REGISTERS);
}

}  // namespace emulator
