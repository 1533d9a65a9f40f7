#pragma once

#include <cstddef>
#include <span>

#if !defined(__x86_64__) || defined(WEFT_PORTABLE_FIBERS)
#include <ucontext.h>
#define WEFT_UCONTEXT_FIBERS
#endif

namespace weft::cpu {

/// A function with a stack of its own, which can pause. It stays on the thread that started it.
class Fiber {
 public:
  /// Forgets what the fiber was doing. `body` starts on the next resume() and must never return.
  void reset(std::span<std::byte> stack, void (*body)(void* argument), void* argument);
  /// Runs the fiber until it pauses.
  void resume();
  /// Called by the fiber itself: goes back to the caller of resume().
  void pause();

 private:
  static void enter();

#ifdef WEFT_UCONTEXT_FIBERS
  using Context = ucontext_t;
#else
  using Context = void*;  // The stack pointer. All else is saved on the stack.
#endif
  Context own_{};
  Context caller_{};
  std::span<std::byte> stack_;
  const void* caller_stack_ = nullptr;
  std::size_t caller_stack_bytes_ = 0;
  void (*body_)(void*) = nullptr;
  void* argument_ = nullptr;
};

}  // namespace weft::cpu
