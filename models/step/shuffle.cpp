#include "weft/models/shuffle.h"

#include <algorithm>
#include <array>
#include <bit>

namespace weft {
namespace {

/// A bijection of [0, size): a Feistel network on the next power of two, repeated until the result
/// falls inside.
class Permutation {
 public:
  Permutation(u64 size, Random random)
      : size_(size), bits_(std::max<u32>(static_cast<u32>(std::bit_width(size - 1)), 4)) {
    for (std::size_t round = 0; round < keys_.size(); ++round) keys_[round] = random.bits(round);
  }

  u64 operator()(u64 value) const {
    const u32 low_bits = bits_ / 2;
    const u32 high_bits = bits_ - low_bits;
    const auto scramble = [](u64 half, u64 key, u32 bits) {
      const u64 mixed = (half + key) * 0xbf58476d1ce4e5b9ULL;
      return (mixed ^ mixed >> 32) * 0x94d049bb133111ebULL >> (64 - bits);
    };
    do {
      u64 low = value & ((u64{1} << low_bits) - 1);
      u64 high = value >> low_bits;
      for (std::size_t round = 0; round < keys_.size(); round += 2) {
        high ^= scramble(low, keys_[round], high_bits);
        low ^= scramble(high, keys_[round + 1], low_bits);
      }
      value = high << low_bits | low;
    } while (value >= size_);
    return value;
  }

 private:
  u64 size_;
  u32 bits_;
  std::array<u64, 4> keys_{};
};

}  // namespace

void Shuffle::fill(u64 first, std::span<u64> rows) const {
  if (length_ == 1) return fill_singly(first, rows);
  u64 sequence = 0;
  for (u64 i = 0; i < rows.size(); ++i) {
    const u64 position = (first + i) % length_;
    if (i == 0 || position == 0) fill_singly((first + i) / length_, {&sequence, 1});
    rows[i] = sequence * length_ + position;
  }
}

void Shuffle::fill_singly(u64 first, std::span<u64> rows) const {
  const u64 whole_blocks = rows_ / kBlockRows;
  const Permutation blocks(std::max<u64>(whole_blocks, 1), random_.stream(0));
  for (u64 done = 0; done < rows.size();) {
    const u64 window = (first + done) / kWindowRows;
    const u64 start = window * kWindowRows;
    const u64 size = std::min(kWindowRows, rows_ - start);
    const Permutation within(size, random_.stream(window + 1));
    for (const u64 end = std::min<u64>(rows.size(), start + size - first); done < end; ++done) {
      const u64 place = start + within(first + done - start);
      const u64 block = place / kBlockRows;
      const bool moves = rows_ > kWindowRows && block < whole_blocks;
      rows[done] = moves ? blocks(block) * kBlockRows + place % kBlockRows : place;
    }
  }
}

}  // namespace weft
