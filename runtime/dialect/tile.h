// The dialect's tile product, for every prelude. docs/kernels.md describes it. WEFT_MATRIX_UNIT
// names the instructions that the prelude has defined as weft_matrix_instruction, if any.

#define WEFT_MMA 1    // NVIDIA, from sm_75 on.
#define WEFT_MFMA 2   // CDNA
#define WEFT_WMMA3 3  // RDNA3
#define WEFT_WMMA4 4  // RDNA4
#ifndef WEFT_MATRIX_UNIT
#define WEFT_MATRIX_UNIT 0
#endif

#define WAVE_TILE 32
#define WAVE_PANEL_LINES 8
// The padding spreads a column, and each unit's fragments, over the banks.
#define WAVE_PANEL_STRIDE 36
#define WAVE_PANEL (WAVE_PANEL_LINES * WAVE_PANEL_STRIDE)
#define WAVE_TILE_ITEMS (WEFT_MATRIX_UNIT == WEFT_MFMA ? 64 : 32)
#define WAVE_TILE_FOURS (WAVE_TILE * WAVE_TILE / 4 / WAVE_TILE_ITEMS)

typedef struct {
  Float4 fours[WAVE_TILE_FOURS];
} WaveTile;

FUNCTION WaveTile wave_tile_zero() {
  WaveTile tile;
  UNROLL
  for (u32 i = 0; i < WAVE_TILE_FOURS; ++i) tile.fours[i] = make_four(0.0f, 0.0f, 0.0f, 0.0f);
  return tile;
}

// A unit fixes which lane holds what of its own block, but any row or column of the tile can play
// any of the block's. They are dealt so that a lane reads and holds neighbours.
#if WEFT_MATRIX_UNIT <= WEFT_MMA

#define WEFT_FOURS_IN_ROW 2

FUNCTION u32 wave_tile_row(u32 lane, u32 four) {
  return lane / 8 * 4 + lane / 4 % 2 * 16 + four / 2;
}
FUNCTION u32 wave_tile_column(u32 lane, u32 four) { return lane % 4 * 4 + four % 2 * 16; }
FUNCTION Float4 weft_own_rows(LOCAL_POINTER const float* p) { return load4_local(p); }

#else

#define WEFT_FOURS_IN_ROW (WAVE_TILE_FOURS / 2)
#define WEFT_FOURS_IN_BLOCK (WAVE_TILE_FOURS / 4)

FUNCTION u32 wave_tile_row(u32 lane, u32 four) { return lane % 16 * 2 + four / WEFT_FOURS_IN_ROW; }
FUNCTION u32 wave_tile_column(u32 lane, u32 four) {
  return four / WEFT_FOURS_IN_BLOCK % 2 * 16 +
         (lane / 16 * WEFT_FOURS_IN_BLOCK + four % WEFT_FOURS_IN_BLOCK) * 4;
}
FUNCTION Float4 weft_own_rows(const float* p) { return make_four(p[0], p[1], 0.0f, 0.0f); }

#endif

FUNCTION float weft_part_of(Float4 four, u32 part) {
  return part == 0 ? four.x : part == 1 ? four.y : part == 2 ? four.z : four.w;
}

// A word that holds two numbers has the one of the lesser depth in its low bits.
FUNCTION float weft_number_in(float word, u32 precision, u32 upper) {
  const u32 bits = float_to_bits(word);
  if (precision == PRECISION_FP16) return fp16_bits_to_float(bits >> 16 * upper & 0xffffu);
  return precision == PRECISION_BF16 ? bits_to_float(bits >> 16 * upper << 16) : word;
}

FUNCTION WaveTile weft_add_line(WaveTile sums, LOCAL_POINTER const float* a,
                                LOCAL_POINTER const float* b, u32 precision, u32 upper) {
  const u32 lane = local_index() % WAVE_TILE_ITEMS;
  const Float4 rows = weft_own_rows(a + wave_tile_row(lane, 0));
  UNROLL
  for (u32 i = 0; i < WAVE_TILE_FOURS; ++i) {
    const float left = weft_number_in(weft_part_of(rows, i / WEFT_FOURS_IN_ROW), precision, upper);
    const Float4 right = load4_local(b + wave_tile_column(lane, 0) + wave_tile_column(0, i));
    sums.fours[i].x += left * weft_number_in(right.x, precision, upper);
    sums.fours[i].y += left * weft_number_in(right.y, precision, upper);
    sums.fours[i].z += left * weft_number_in(right.z, precision, upper);
    sums.fours[i].w += left * weft_number_in(right.w, precision, upper);
  }
  return sums;
}

FUNCTION WaveTile weft_multiply_plainly(WaveTile sums, LOCAL_POINTER const float* a,
                                        LOCAL_POINTER const float* b, u32 precision) {
  if (precision < PRECISION_FP16) {
    UNROLL
    for (u32 at = 0; at < WAVE_PANEL; at += WAVE_PANEL_STRIDE)
      sums = weft_add_line(sums, a + at, b + at, PRECISION_FP32, 0);
    return sums;
  }
  UNROLL_BY(1)
  for (u32 k = 0; k < 2 * WAVE_PANEL_LINES; ++k) {
    const u32 at = k / 2 * WAVE_PANEL_STRIDE;
    sums = weft_add_line(sums, a + at, b + at, precision, k % 2);
  }
  return sums;
}

#if WEFT_MATRIX_UNIT == WEFT_MMA

// Two blocks of 16 rows by four of 8 columns. Of each factor, a lane gives two words of the four
// rows from wave_tile_row(lane, 0) on. Four neighbouring lanes give a panel's eight between them.
FUNCTION WaveTile weft_multiply_words(WaveTile sums, Float4 a0, Float4 a1, Float4 b0, Float4 b1,
                                      u32 precision) {
  UNROLL
  for (u32 block = 0; block < 2; ++block) {
    const Float4 rows =
        block == 0 ? make_four(a0.x, a0.y, a1.x, a1.y) : make_four(a0.z, a0.w, a1.z, a1.w);
    Float4* c = sums.fours + 4 * block;
    weft_matrix_instruction(c[0].x, c[1].x, c[2].x, c[3].x, rows, b0.x, b1.x, precision);
    weft_matrix_instruction(c[0].y, c[1].y, c[2].y, c[3].y, rows, b0.y, b1.y, precision);
    weft_matrix_instruction(c[0].z, c[1].z, c[2].z, c[3].z, rows, b0.z, b1.z, precision);
    weft_matrix_instruction(c[0].w, c[1].w, c[2].w, c[3].w, rows, b0.w, b1.w, precision);
  }
  return sums;
}

FUNCTION WaveTile weft_multiply_on_unit(WaveTile sums, const float* a, const float* b,
                                        u32 precision) {
  const u32 at = wave_lane() % 4 * WAVE_PANEL_STRIDE + wave_tile_row(wave_lane(), 0);
  const u32 next = at + 4 * WAVE_PANEL_STRIDE;
  return weft_multiply_words(sums, load4_local(a + at), load4_local(a + next), load4_local(b + at),
                             load4_local(b + next), precision);
}

#elif WEFT_MATRIX_UNIT != 0

// Two blocks of 16 each way. A lane's results differ in the first operand's index, so that operand
// is b. An operand is a function of the lane and the word, so that the host can model the unit.
FUNCTION WaveTile weft_multiply_on_unit(WaveTile sums, const float* a, const float* b,
                                        u32 precision) {
  const auto line = [](u32 lane, u32 word) {
    const u32 words = WEFT_MATRIX_UNIT == WEFT_MFMA ? 2 : WEFT_MATRIX_UNIT == WEFT_WMMA4 ? 4 : 8;
    return (lane / 16 * words + word) % WAVE_PANEL_LINES * WAVE_PANEL_STRIDE;
  };
  UNROLL
  for (u32 block = 0; block < 4; ++block) {
    const u32 four = block * WEFT_FOURS_IN_BLOCK;
    const auto columns = [&](u32 lane, u32 word) {
      // RDNA3 deals a block's rows to its two halves in turn.
      const u32 index = WEFT_MATRIX_UNIT == WEFT_WMMA3 ? lane % 2 * 8 + lane % 16 / 2 : lane % 16;
      return b[line(lane, word) + wave_tile_column(0, four) + index];
    };
    const auto rows = [&](u32 lane, u32 word) {
      return a[line(lane, word) + wave_tile_row(lane, four)];
    };
    weft_matrix_instruction(sums.fours + four, columns, rows, precision);
  }
  return sums;
}

#endif

FUNCTION WaveTile wave_tile_multiply(WaveTile sums, LOCAL_POINTER const float* a,
                                     LOCAL_POINTER const float* b, u32 precision) {
#if WEFT_MATRIX_UNIT == WEFT_MFMA
  if (precision < PRECISION_FP16) return weft_multiply_on_unit(sums, a, b, PRECISION_FP32);
#elif WEFT_MATRIX_UNIT == WEFT_MMA && __CUDA_ARCH__ >= 800
  if (precision == PRECISION_TF32) return weft_multiply_on_unit(sums, a, b, PRECISION_TF32);
#endif
#if WEFT_MATRIX_UNIT != 0
  if (precision == PRECISION_FP16) return weft_multiply_on_unit(sums, a, b, PRECISION_FP16);
#endif
#if WEFT_MATRIX_UNIT > WEFT_MMA || (WEFT_MATRIX_UNIT == WEFT_MMA && __CUDA_ARCH__ >= 800)
  if (precision > PRECISION_FP16) return weft_multiply_on_unit(sums, a, b, PRECISION_BF16);
  // As a constant, or nvcc keeps the plain form of 16 bits too.
  return weft_multiply_plainly(sums, a, b, PRECISION_FP32);
#else
  return weft_multiply_plainly(sums, a, b, precision);
#endif
}
