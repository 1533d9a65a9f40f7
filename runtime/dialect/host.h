// The kernel dialect in host C++. docs/kernels.md describes it.
#pragma once

#include <bit>
#include <cmath>

#include "weft/runtime/host_kernel.h"

#define KERNEL static
#define TILE_KERNEL KERNEL
#define FUNCTION static inline
#define GLOBAL
// All items of a group run on one thread.
#define LOCAL alignas(16) static thread_local
#define LOCAL_POINTER
#define UNROLL
#define UNROLL_BY(count)
#define RESTRICT

namespace weft::dialect {

using i32 = std::int32_t;

struct Float4 {
  float x, y, z, w;
};

FUNCTION u32 local_index() { return current_item->local_index; }
FUNCTION u32 group_size() { return current_item->grid.group_size; }
FUNCTION u64 group_index() { return current_item->group_index; }
FUNCTION u64 group_count() { return current_item->grid.groups; }
FUNCTION u64 global_index() { return group_index() * group_size() + local_index(); }
FUNCTION u32 global_index32() { return static_cast<u32>(global_index()); }
FUNCTION u64 global_size() { return group_count() * group_size(); }

FUNCTION void group_barrier() {
  const HostItem* item = current_item;
  item->barrier(*item);
  current_item = item;
}

FUNCTION Float4 make_four(float x, float y, float z, float w) { return {x, y, z, w}; }
FUNCTION Float4 load4(const float* p) { return {p[0], p[1], p[2], p[3]}; }
FUNCTION bool is_aligned4(const float* p) { return reinterpret_cast<std::uintptr_t>(p) % 16 == 0; }
// Where a GPU would fault, the result shows it.
FUNCTION Float4 load4_aligned(const float* p) {
  return is_aligned4(p) ? load4(p) : Float4{NAN, NAN, NAN, NAN};
}
FUNCTION void store4(float* p, Float4 v) { std::memcpy(p, &v, sizeof v); }

FUNCTION float bits_to_float(u32 bits) { return std::bit_cast<float>(bits); }
FUNCTION u32 float_to_bits(float value) { return std::bit_cast<u32>(value); }

FUNCTION float fp16_bits_to_float(u32 bits) {
  const u32 size = bits & 0x7fffU;
  const u32 rebias = size >= 0x7c00U ? 0x70000000U : 0x38000000U;
  const float value =
      size < 0x400U ? static_cast<float>(size) * 0x1p-24F : bits_to_float((size << 13) + rebias);
  return (bits & 0x8000U) != 0 ? -value : value;
}

using std::exp, std::fabs, std::fma, std::fmax, std::fmin, std::log, std::log1p, std::sqrt;

// Both arguments have one type, as OpenCL demands.
template <class Number>
FUNCTION Number min(Number a, Number b) {
  return b < a ? b : a;
}
template <class Number>
FUNCTION Number max(Number a, Number b) {
  return a < b ? b : a;
}

FUNCTION Float4 load4_local(const float* p) { return load4_aligned(p); }
FUNCTION void store4_local(float* p, Float4 v) {
  store4(p, is_aligned4(p) ? v : Float4{NAN, NAN, NAN, NAN});
}
FUNCTION u32 count_set_bits(u32 bits) { return std::popcount(bits); }

#include "weft/runtime/dialect/waves.h"

// A test that models a matrix unit includes this itself, after the unit's instruction.
#ifndef WEFT_MATRIX_UNIT
#include "weft/runtime/dialect/tile.h"
#endif

}  // namespace weft::dialect
