#include "weft/backends/cpu/fiber.h"

#include "weft/backends/cpu/sanitizer.h"

#if WEFT_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#endif

#ifndef WEFT_UCONTEXT_FIBERS
// swapcontext makes a system call each time, and a group switches hundreds of times a barrier.
extern "C" void weft_switch_stacks(void** save, void* const* load);
asm(R"(
.pushsection .text
.globl weft_switch_stacks
.hidden weft_switch_stacks
.type weft_switch_stacks, @function
weft_switch_stacks:
  .irp saved, rbp, rbx, r12, r13, r14, r15
    push %\saved
  .endr
  mov %rsp, (%rdi)
  mov (%rsi), %rsp
  .irp saved, r15, r14, r13, r12, rbx, rbp
    pop %\saved
  .endr
  ret
.size weft_switch_stacks, . - weft_switch_stacks
.popsection
)");
#endif

namespace weft::cpu {
namespace {

thread_local Fiber* resumed_fiber = nullptr;

#ifdef WEFT_UCONTEXT_FIBERS
void prepare_context(ucontext_t& context, std::span<std::byte> stack, void (*entry)()) {
  getcontext(&context);
  context.uc_stack.ss_sp = stack.data();
  context.uc_stack.ss_size = stack.size();
  context.uc_link = nullptr;
  makecontext(&context, entry, 0);
}

void switch_context(ucontext_t& save, const ucontext_t& load) { swapcontext(&save, &load); }
#else
/// Lays out what weft_switch_stacks pops: six registers, then `entry` as the return address. The
/// null above it ends backtraces and leaves the stack aligned as a call would.
void prepare_context(void*& context, std::span<std::byte> stack, void (*entry)()) {
  auto** top = reinterpret_cast<void**>(stack.data() + stack.size());
  top[-1] = nullptr;
  top[-2] = reinterpret_cast<void*>(entry);
  context = top - 8;
}

void switch_context(void*& save, void* const& load) { weft_switch_stacks(&save, &load); }
#endif

// AddressSanitizer must be told which stack is in use.
#if WEFT_ADDRESS_SANITIZER
constexpr auto announce_switch = __sanitizer_start_switch_fiber;
constexpr auto confirm_switch = __sanitizer_finish_switch_fiber;
constexpr auto forget_frames = __asan_unpoison_memory_region;
#else
void announce_switch(void**, const void*, std::size_t) {}
void confirm_switch(void*, const void**, std::size_t*) {}
void forget_frames(const void*, std::size_t) {}
#endif

}  // namespace

void Fiber::reset(std::span<std::byte> stack, void (*body)(void*), void* argument) {
  stack_ = stack;
  body_ = body;
  argument_ = argument;
  forget_frames(stack.data(), stack.size());
  prepare_context(own_, stack, enter);
}

void Fiber::enter() {
  Fiber& fiber = *resumed_fiber;
  confirm_switch(nullptr, &fiber.caller_stack_, &fiber.caller_stack_bytes_);
  fiber.body_(fiber.argument_);
}

void Fiber::resume() {
  resumed_fiber = this;
  void* frames = nullptr;
  announce_switch(&frames, stack_.data(), stack_.size());
  switch_context(caller_, own_);
  confirm_switch(frames, nullptr, nullptr);
}

void Fiber::pause() {
  void* frames = nullptr;
  announce_switch(&frames, caller_stack_, caller_stack_bytes_);
  switch_context(own_, caller_);
  confirm_switch(frames, &caller_stack_, &caller_stack_bytes_);
}

}  // namespace weft::cpu
