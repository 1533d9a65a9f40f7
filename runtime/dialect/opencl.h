// The kernel dialect in OpenCL C 1.2. docs/kernels.md describes it.

typedef uint u32;
typedef ulong u64;
typedef int i32;
typedef float4 Float4;

#define KERNEL __kernel
#define TILE_KERNEL KERNEL
// Structs are passed by value, which costs nothing only once the call is inlined.
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_POINTER __local
#define UNROLL _Pragma("unroll")
#define WEFT_PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) WEFT_PRAGMA(unroll count)
#define RESTRICT restrict

#define global_index() ((u64)get_global_id(0))
#define global_index32() ((u32)get_global_id(0))
#define global_size() ((u64)get_global_size(0))
#define group_index() ((u64)get_group_id(0))
#define group_count() ((u64)get_num_groups(0))
#define local_index() ((u32)get_local_id(0))
#define group_size() ((u32)get_local_size(0))
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

FUNCTION Float4 make_four(float x, float y, float z, float w) { return (Float4)(x, y, z, w); }
FUNCTION Float4 load4(GLOBAL const float* p) { return vload4(0, p); }
FUNCTION bool is_aligned4(GLOBAL const float* p) { return (size_t)p % 16 == 0; }
FUNCTION Float4 load4_aligned(GLOBAL const float* p) { return *(GLOBAL const float4*)p; }
FUNCTION void store4(GLOBAL float* p, Float4 v) { vstore4(v, 0, p); }

FUNCTION float bits_to_float(u32 bits) { return as_float(bits); }
FUNCTION u32 float_to_bits(float value) { return as_uint(value); }

FUNCTION float fp16_bits_to_float(u32 bits) {
  const ushort low = (ushort)bits;
  return vload_half(0, (const __private half*)&low);
}

FUNCTION Float4 load4_local(LOCAL_POINTER const float* p) { return vload4(0, p); }
FUNCTION void store4_local(LOCAL_POINTER float* p, Float4 v) { vstore4(v, 0, p); }
#define count_set_bits(bits) popcount((u32)(bits))

// The build appends waves.h and tile.h.
