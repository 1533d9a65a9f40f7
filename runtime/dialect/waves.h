// The dialect's wave operations and number formats, for every prelude. docs/kernels.md describes
// them. A prelude whose hardware has one defines it first, with a WEFT_HAS_ macro.

#define WAVE_SIZE 32

FUNCTION u32 wave_lane() { return local_index() % WAVE_SIZE; }
FUNCTION u32 wave_index() { return local_index() / WAVE_SIZE; }

#ifdef WEFT_HAS_SHUFFLES

#define WAVE_SPACE 1

FUNCTION float wave_sum(LOCAL_POINTER u32* space, float value) {
  UNROLL
  for (u32 gap = WAVE_SIZE / 2; gap > 0; gap /= 2)
    value += bits_to_float(wave_read(space, float_to_bits(value), wave_lane() ^ gap));
  return value;
}

FUNCTION float wave_max(LOCAL_POINTER u32* space, float value) {
  UNROLL
  for (u32 gap = WAVE_SIZE / 2; gap > 0; gap /= 2)
    value = fmax(value, bits_to_float(wave_read(space, float_to_bits(value), wave_lane() ^ gap)));
  return value;
}

FUNCTION u32 wave_prefix_sum(LOCAL_POINTER u32* space, u32 value) {
  u32 sum = value;
  UNROLL
  for (u32 gap = 1; gap < WAVE_SIZE; gap *= 2) {
    const u32 below = wave_read(space, sum, (wave_lane() - gap) % WAVE_SIZE);
    if (wave_lane() >= gap) sum += below;
  }
  return sum - value;
}

#else

#define WAVE_SPACE 256

// Returns the values of this item's wave, which stay until the next call.
FUNCTION LOCAL_POINTER const u32* weft_share(LOCAL_POINTER u32* space, u32 value) {
  group_barrier();
  space[local_index()] = value;
  group_barrier();
  return space + local_index() - wave_lane();
}

FUNCTION u32 wave_read(LOCAL_POINTER u32* space, u32 value, u32 lane) {
  return weft_share(space, value)[lane];
}

FUNCTION u32 wave_ballot(LOCAL_POINTER u32* space, bool holds) {
  LOCAL_POINTER const u32* bits = weft_share(space, (holds ? 1u : 0u) << wave_lane());
  u32 all = 0;
  for (u32 lane = 0; lane < WAVE_SIZE; ++lane) all |= bits[lane];
  return all;
}

FUNCTION float weft_sum_of_eight(LOCAL_POINTER const u32* bits) {
  return ((bits_to_float(bits[0]) + bits_to_float(bits[16])) +
          (bits_to_float(bits[8]) + bits_to_float(bits[24]))) +
         ((bits_to_float(bits[4]) + bits_to_float(bits[20])) +
          (bits_to_float(bits[12]) + bits_to_float(bits[28])));
}

// In the order of the shuffles, and so with their bits.
FUNCTION float wave_sum(LOCAL_POINTER u32* space, float value) {
  LOCAL_POINTER const u32* bits = weft_share(space, float_to_bits(value));
  return (weft_sum_of_eight(bits) + weft_sum_of_eight(bits + 2)) +
         (weft_sum_of_eight(bits + 1) + weft_sum_of_eight(bits + 3));
}

FUNCTION float wave_max(LOCAL_POINTER u32* space, float value) {
  LOCAL_POINTER const u32* bits = weft_share(space, float_to_bits(value));
  for (u32 lane = 0; lane < WAVE_SIZE; ++lane) value = fmax(value, bits_to_float(bits[lane]));
  return value;
}

FUNCTION u32 wave_prefix_sum(LOCAL_POINTER u32* space, u32 value) {
  LOCAL_POINTER const u32* values = weft_share(space, value);
  u32 sum = 0;
  for (u32 lane = 0; lane < wave_lane(); ++lane) sum += values[lane];
  return sum;
}

#endif

// Precision on the host.
enum { PRECISION_FP32, PRECISION_TF32, PRECISION_FP16, PRECISION_BF16 };

#ifndef WEFT_HAS_FP16_PAIRS
FUNCTION u32 weft_fp16_bits(float value) {
  const u32 sign = float_to_bits(value) >> 16 & 0x8000u;
  const u32 size = float_to_bits(value) & 0x7fffffffu;
  if (size > 0x7f800000u) return 0x7e00u;
  if (size >= 0x477ff000u) return sign | 0x7c00u;  // From 65520 on, the nearest is infinity.
  // Under 2^-14 the step is 2^-24, as it is for FP32 just above a half.
  if (size < 0x38800000u) return sign | (float_to_bits(fabs(value) + 0.5f) - 0x3f000000u);
  return sign | (size - 0x38000000u + 0xfffu + (size >> 13 & 1u)) >> 13;
}

FUNCTION u32 pair_to_fp16(float low, float high) {
  return weft_fp16_bits(low) | weft_fp16_bits(high) << 16;
}
#endif

#ifndef WEFT_HAS_BF16_AND_TF32
FUNCTION u32 weft_bf16_bits(float value) {
  const u32 bits = float_to_bits(value);
  return value != value ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}

FUNCTION u32 pair_to_bf16(float low, float high) {
  return weft_bf16_bits(low) | weft_bf16_bits(high) << 16;
}

FUNCTION float round_to_tf32(float value) {
  return value != value ? value : bits_to_float((float_to_bits(value) + 0x1000u) & 0xffffe000u);
}
#endif
