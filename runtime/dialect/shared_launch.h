// The second form of each kernel on CUDA and HIP, which runs several launches as one. Its parameter
// holds the arguments of all, and the grid's second axis picks among them. The kernel files are
// compiled for it once more, in this namespace, since arguments that are picked cost registers.
#pragma once

#include <cstddef>
#include <utility>

#include "weft/runtime/dialect/parameter_block.h"

#undef KERNEL
#undef TILE_KERNEL
#define KERNEL FUNCTION
#define TILE_KERNEL FUNCTION

namespace weft::shared {

#define WEFT_SHARED_TILE_KERNEL extern "C" __global__ __launch_bounds__(256, 2)

// The grid is as wide as its widest launch, so each one's own count of groups is an argument.
#ifdef __HIP__
#define WEFT_SHARED_KERNEL WEFT_SHARED_TILE_KERNEL
FUNCTION void keep_group_count(u32) {}
FUNCTION u64 group_count() {
  return ((const u32*)__builtin_amdgcn_kernarg_segment_ptr())[blockIdx.y];
}
#else
#define WEFT_SHARED_KERNEL extern "C" __global__ __launch_bounds__(256, 1)
FUNCTION void keep_group_count(u32 groups) {
  asm volatile(".reg .u32 weft_groups; mov.u32 weft_groups, %0;" ::"r"(groups));
}
FUNCTION u64 group_count() {
  u32 groups;
  asm volatile("mov.u32 %0, weft_groups;" : "=r"(groups));
  return groups;
}
#endif
FUNCTION u64 global_size() { return group_count() * group_size(); }

}  // namespace weft::shared

namespace weft::dialect {

template <std::size_t index, class Type>
struct Parameter {
  Type value;
};

/// Laid out as a struct of the parameters would be.
template <class Indices, class... Types>
struct Parameters;

template <std::size_t... indices, class... Types>
struct alignas(8) Parameters<std::index_sequence<indices...>, Types...>
    : Parameter<indices, Types>... {
  template <auto kernel>
  __device__ __forceinline__ void pass_to() const {
    kernel(static_cast<const Parameter<indices, Types>&>(*this).value...);
  }
};

template <class Kernel>
struct ParameterBlock;

template <class... Types>
struct ParameterBlock<void(Types...)> {
  using Launch = Parameters<std::index_sequence_for<Types...>, Types...>;

  u32 groups[kMostSharedLaunches];
  Launch launches[launches_in_block(sizeof(Launch))];
};

}  // namespace weft::dialect

#define WEFT_ENTRY(word, kernel)                                                   \
  WEFT_SHARED_##word void weft_shared_##kernel(                                    \
      const weft::dialect::ParameterBlock<decltype(weft::shared::kernel)> block) { \
    if (blockIdx.x >= block.groups[blockIdx.y]) return;                            \
    weft::shared::keep_group_count(block.groups[blockIdx.y]);                      \
    block.launches[blockIdx.y].pass_to<weft::shared::kernel>();                    \
  }
