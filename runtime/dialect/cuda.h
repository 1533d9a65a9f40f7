// The kernel dialect in CUDA. docs/kernels.md describes it.
#pragma once

using u32 = unsigned int;
using u64 = unsigned long long;
using i32 = int;
using Float4 = float4;

#define KERNEL extern "C" __global__ __launch_bounds__(256)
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
