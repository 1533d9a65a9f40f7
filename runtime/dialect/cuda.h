// The kernel dialect in CUDA. docs/kernels.md describes it.
#pragma once

using u32 = unsigned int;
using u64 = unsigned long long;
using i32 = int;
using Float4 = float4;

#define KERNEL extern "C" __global__ __launch_bounds__(256)
#define TILE_KERNEL extern "C" __global__ __launch_bounds__(256, 2)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL __shared__ __attribute__((aligned(16)))
#define LOCAL_POINTER
#define UNROLL _Pragma("unroll")
#define WEFT_PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) WEFT_PRAGMA(unroll count)
#define RESTRICT __restrict__

FUNCTION u32 local_index() { return threadIdx.x; }
FUNCTION u32 group_size() { return blockDim.x; }
FUNCTION u64 group_index() { return blockIdx.x; }
FUNCTION u64 group_count() { return gridDim.x; }
FUNCTION u64 global_index() { return group_index() * group_size() + local_index(); }
FUNCTION u32 global_index32() { return blockIdx.x * blockDim.x + threadIdx.x; }
FUNCTION u64 global_size() { return group_count() * group_size(); }
FUNCTION void group_barrier() { __syncthreads(); }

FUNCTION Float4 make_four(float x, float y, float z, float w) { return make_float4(x, y, z, w); }

FUNCTION bool is_aligned4(const float* p) { return reinterpret_cast<u64>(p) % 16 == 0; }
FUNCTION Float4 load4_aligned(const float* p) { return *reinterpret_cast<const float4*>(p); }

// A vector access must be aligned to its size, and rows of 50 floats are aligned to 8 bytes only.
// From sm_100 on, nvcc joins the like ends of branches and keeps the stricter alignment, which
// faults. So each branch with a wide access ends in a comment of its own, which it cannot move.
// AMD's wide accesses need only a float's alignment, so none of these can fault there.
#if !defined(__HIP__) && __CUDA_ARCH__ >= 1000
#define WEFT_END_OF_ACCESS(bytes) asm volatile("// " #bytes " bytes")
#else
#define WEFT_END_OF_ACCESS(bytes)
#endif

FUNCTION Float4 load4(const float* p) {
  if (is_aligned4(p)) {
    const Float4 v = load4_aligned(p);
    WEFT_END_OF_ACCESS(16);
    return v;
  }
  if (reinterpret_cast<u64>(p) % 8 != 0) return make_four(p[0], p[1], p[2], p[3]);
  const float2 low = reinterpret_cast<const float2*>(p)[0];
  const float2 high = reinterpret_cast<const float2*>(p)[1];
  WEFT_END_OF_ACCESS(8);
  return make_four(low.x, low.y, high.x, high.y);
}

FUNCTION void store4(float* p, Float4 v) {
  if (is_aligned4(p)) {
    *reinterpret_cast<float4*>(p) = v;
    WEFT_END_OF_ACCESS(16);
  } else if (reinterpret_cast<u64>(p) % 8 == 0) {
    reinterpret_cast<float2*>(p)[0] = make_float2(v.x, v.y);
    reinterpret_cast<float2*>(p)[1] = make_float2(v.z, v.w);
    WEFT_END_OF_ACCESS(8);
  } else {
    p[0] = v.x;
    p[1] = v.y;
    p[2] = v.z;
    p[3] = v.w;
  }
}

FUNCTION float bits_to_float(u32 bits) { return __uint_as_float(bits); }
FUNCTION u32 float_to_bits(float value) { return __float_as_uint(value); }

FUNCTION float fp16_bits_to_float(u32 bits) {
#ifdef __HIP__
  return __builtin_bit_cast(_Float16, static_cast<unsigned short>(bits));
#else
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<unsigned short>(bits)));
  return value;
#endif
}

FUNCTION Float4 load4_local(const float* p) { return *reinterpret_cast<const float4*>(p); }
FUNCTION void store4_local(float* p, Float4 v) { *reinterpret_cast<float4*>(p) = v; }
FUNCTION u32 count_set_bits(u32 bits) { return __popc(bits); }

// hip.h goes on with AMD's.
#ifndef __HIP__

#define WEFT_HAS_SHUFFLES
FUNCTION u32 wave_read(u32*, u32 value, u32 lane) { return __shfl_sync(~0U, value, lane); }
FUNCTION u32 wave_ballot(u32*, bool holds) { return __ballot_sync(~0U, holds); }

#if __CUDA_ARCH__ >= 800
#define WEFT_HAS_FP16_PAIRS
#define WEFT_HAS_BF16_AND_TF32
FUNCTION u32 pair_to_fp16(float low, float high) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
FUNCTION u32 pair_to_bf16(float low, float high) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
FUNCTION float round_to_tf32(float value) {
  u32 bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits_to_float(bits);
}
#else
#define WEFT_HAS_FP16_PAIRS
FUNCTION u32 pair_to_fp16(float low, float high) {
  unsigned short halves[2];
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(halves[0]) : "f"(low));
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(halves[1]) : "f"(high));
  return halves[0] | u32{halves[1]} << 16;
}
#endif

#include "weft/runtime/dialect/waves.h"

#if __CUDA_ARCH__ >= 750
#define WEFT_MATRIX_UNIT WEFT_MMA

// Adds to a block of 16 × 8, from a depth of 8 words.
FUNCTION void weft_matrix_instruction(float& c0, float& c1, float& c2, float& c3, Float4 a,
                                      float b0, float b1, u32 precision) {
#define WEFT_MMA_AS(form, operands)                                                              \
  asm volatile("mma.sync.aligned." form ".f32 {%0, %1, %2, %3}, " operands ", {%0, %1, %2, %3};" \
               : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)                                          \
               : "r"(float_to_bits(a.x)), "r"(float_to_bits(a.y)), "r"(float_to_bits(a.z)),      \
                 "r"(float_to_bits(a.w)), "r"(float_to_bits(b0)), "r"(float_to_bits(b1)))
#if __CUDA_ARCH__ >= 800
  if (precision == PRECISION_TF32) {
    WEFT_MMA_AS("m16n8k8.row.col.f32.tf32.tf32", "{%4, %5, %6, %7}, {%8, %9}");
  } else if (precision == PRECISION_FP16) {
    WEFT_MMA_AS("m16n8k16.row.col.f32.f16.f16", "{%4, %5, %6, %7}, {%8, %9}");
  } else {
    WEFT_MMA_AS("m16n8k16.row.col.f32.bf16.bf16", "{%4, %5, %6, %7}, {%8, %9}");
  }
#else
  WEFT_MMA_AS("m16n8k8.row.col.f32.f16.f16", "{%4, %5}, {%8}");
  WEFT_MMA_AS("m16n8k8.row.col.f32.f16.f16", "{%6, %7}, {%9}");
#endif
#undef WEFT_MMA_AS
}
#endif

#include "weft/runtime/dialect/tile.h"

#endif
