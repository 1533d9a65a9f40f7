#pragma once

// Included before Highway by every file that it compiles for each instruction set. The kernels keep
// vectors in arrays, which SVE's and RVV's sizeless types do not allow; the other targets left out
// add nothing for floats.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

#include <hwy/aligned_allocator.h>
#include <hwy/base.h>

#include <new>

#include "weft/runtime/base.h"

/// Tiles live in registers only if the loops over them are unrolled.
#define WEFT_UNROLL _Pragma("GCC unroll 16")

namespace weft::cpu {

constexpr u64 kFloatsInLine = 16;

/// Aligned memory that only grows, so that a thread stops allocating after its first steps.
class Scratch {
 public:
  float* floats(u64 count) {
    if (count > capacity_ || !memory_) {
      capacity_ = count + kFloatsInLine;
      memory_ = hwy::AllocateAligned<float>(capacity_);
      if (!memory_) throw std::bad_alloc();
    }
    return memory_.get();
  }

 private:
  hwy::AlignedFreeUniquePtr<float[]> memory_;
  u64 capacity_ = 0;
};

/// Takes a line from any other core's cache well before a store to it would have to.
HWY_INLINE void prefetch_to_write(const float* line) {
#if HWY_ARCH_X86
  // GCC emits this only under a flag, though every processor takes it, if only as a no-op.
  asm("prefetchw %a0" : : "p"(line));
#else
  __builtin_prefetch(line, 1);
#endif
}

/// Asks for every cache line of a row.
HWY_INLINE void prefetch(const float* row, u64 width) {
  for (u64 i = 0; i < width; i += kFloatsInLine) __builtin_prefetch(row + i);
  __builtin_prefetch(row + width - 1);
}

}  // namespace weft::cpu
