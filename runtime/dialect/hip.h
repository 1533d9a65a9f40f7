// The kernel dialect in HIP, whose runtime header spells most of it as CUDA does.
#pragma once

#include <hip/hip_runtime.h>

#include "weft/runtime/dialect/cuda.h"

// At least two waves for each SIMD, or the tiled product would have an MI100's to itself.
#undef KERNEL
#define KERNEL TILE_KERNEL

// A wavefront of 64 lanes is two of the dialect's waves.
#define WEFT_HAS_SHUFFLES
FUNCTION u32 wave_read(u32*, u32 value, u32 lane) { return __shfl(value, lane, 32); }
FUNCTION u32 wave_ballot(u32*, bool holds) { return __ballot(holds) >> (__lane_id() & 32); }

#define WEFT_HAS_FP16_PAIRS
FUNCTION u32 pair_to_fp16(float low, float high) {
  return __builtin_bit_cast(unsigned short, static_cast<_Float16>(low)) |
         u32{__builtin_bit_cast(unsigned short, static_cast<_Float16>(high))} << 16;
}

#include "weft/runtime/dialect/waves.h"

template <class Element, u32 count>
using WeftVector = Element __attribute__((ext_vector_type(count)));

/// This lane's words of an operand, as the vector that an instruction takes.
template <class Element, u32 words, class Operand>
FUNCTION WeftVector<Element, 2 * words> weft_fragment(Operand operand) {
  WeftVector<float, words> fragment;
  UNROLL
  for (u32 word = 0; word < words; ++word) fragment[word] = operand(__lane_id(), word);
  return __builtin_bit_cast(WeftVector<Element, 2 * words>, fragment);
}

// Each adds to a block of 16 × 16, from a depth of 8 words.
#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
#define WEFT_MATRIX_UNIT WEFT_MFMA

template <class First, class Second>
FUNCTION void weft_matrix_instruction(Float4* sums, First a, Second b, u32 precision) {
  WeftVector<float, 4> c = {sums->x, sums->y, sums->z, sums->w};
  if (precision == PRECISION_FP32) {
    c = __builtin_amdgcn_mfma_f32_16x16x4f32(a(__lane_id(), 0), b(__lane_id(), 0), c, 0, 0, 0);
    c = __builtin_amdgcn_mfma_f32_16x16x4f32(a(__lane_id(), 1), b(__lane_id(), 1), c, 0, 0, 0);
  } else if (precision == PRECISION_FP16) {
    c = __builtin_amdgcn_mfma_f32_16x16x16f16(weft_fragment<_Float16, 2>(a),
                                              weft_fragment<_Float16, 2>(b), c, 0, 0, 0);
  } else {
    const auto left = weft_fragment<short, 2>(a);
    const auto right = weft_fragment<short, 2>(b);
#ifdef __gfx908__
    c = __builtin_amdgcn_mfma_f32_16x16x8bf16(left.lo, right.lo, c, 0, 0, 0);
    c = __builtin_amdgcn_mfma_f32_16x16x8bf16(left.hi, right.hi, c, 0, 0, 0);
#else
    c = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(left, right, c, 0, 0, 0);
#endif
  }
  *sums = make_four(c[0], c[1], c[2], c[3]);
}

#elif defined(__GFX11__) || defined(__GFX12__)

#ifdef __GFX11__
#define WEFT_MATRIX_UNIT WEFT_WMMA3
#define WEFT_WMMA(type, Element)                                                \
  __builtin_amdgcn_wmma_f32_16x16x16_##type##_w32(weft_fragment<Element, 8>(a), \
                                                  weft_fragment<Element, 8>(b), c)
#else
#define WEFT_MATRIX_UNIT WEFT_WMMA4
#define WEFT_WMMA(type, Element)                                                      \
  __builtin_amdgcn_wmma_f32_16x16x16_##type##_w32_gfx12(weft_fragment<Element, 4>(a), \
                                                        weft_fragment<Element, 4>(b), c)
#endif

template <class First, class Second>
FUNCTION void weft_matrix_instruction(Float4* sums, First a, Second b, u32 precision) {
  WeftVector<float, 8> c = {sums[0].x, sums[0].y, sums[0].z, sums[0].w,
                            sums[1].x, sums[1].y, sums[1].z, sums[1].w};
  c = precision == PRECISION_FP16 ? WEFT_WMMA(f16, _Float16) : WEFT_WMMA(bf16, short);
  sums[0] = make_four(c[0], c[1], c[2], c[3]);
  sums[1] = make_four(c[4], c[5], c[6], c[7]);
}

#endif

#include "weft/runtime/dialect/tile.h"
