#include "weft/bench/workloads/generator.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "weft/bench/workloads/images.h"
#include "weft/bench/workloads/like.h"
#include "weft/runtime/random.h"
#include "weft/support/atomic_file.h"
#include "weft/support/fail.h"
#include "weft/support/pages.h"

namespace weft::bench {
namespace {

/// Nearly normal, with variance near 1, in steps of 1/1024.
float bell(u64 bits) {
  int sum = 0;
  for (int part = 0; part < 3; ++part) sum += static_cast<int>(bits >> (16 * part) & 0x7ff);
  return (static_cast<float>(sum) - 3070) / 1024;
}

class IdSource {
 public:
  IdSource(u64 rows, bool uniform, Random random)
      : rows_(rows),
        uniform_(uniform),
        octaves_(std::bit_width(rows)),
        stride_(rows * 618 / 1000 + 1),
        shift_(random.bits(0) % rows),
        draws_(random.stream(1)),
        effects_(random.stream(2)) {
    while (std::gcd(stride_, rows) != 1) ++stride_;
  }

  u32 draw(u64 index) const {
    const u64 bits = draws_.bits(index);
    if (uniform_) return static_cast<u32>((bits >> 32) * rows_ >> 32);
    return static_cast<u32>(((zipf_rank(bits) - 1) * stride_ + shift_) % rows_);
  }

  float effect(u32 id) const { return bell(effects_.bits(id)); }

 private:
  /// Picks an octave, then a rank k within it, and keeps k with probability (octave's start) / k.
  /// That is exactly ∝ 1/k, and needs no table.
  u64 zipf_rank(u64 bits) const {
    for (;; bits = mix64(bits + 1)) {
      const u64 start = u64{1} << ((bits >> 48) * octaves_ >> 16);
      const u64 rank = start + (bits & (start - 1));
      if (rank <= rows_ && (bits >> 32 & 0xffff) * rank < start << 16) return rank;
    }
  }

  u64 rows_;
  bool uniform_;
  u64 octaves_;
  u64 stride_;
  u64 shift_;
  Random draws_;
  Random effects_;
};

/// The arrays of a Dataset, while they can still be written.
class RowMaker {
 public:
  RowMaker(const DataRecipe& recipe, PageStore& store)
      : recipe_(recipe),
        random_(Random(recipe.seed).stream(0x64617461)),
        ids_(store.allocate<u32>(recipe.rows * recipe.table_rows.size() *
                                 std::max<u64>(recipe.bag, 1))),
        offsets_(store.allocate<u64>(recipe.bag > 0 ? recipe.rows + 1 : 0)),
        numbers_(store.allocate<float>(recipe.rows * recipe.numbers)),
        targets_(store.allocate<float>(recipe.rows)) {
    for (const u64 rows : recipe.table_rows)
      sources_.emplace_back(rows, recipe.uniform_ids, random_.stream(3 + sources_.size()));
  }

  void make(u64 begin, u64 end) const {
    const Random noise = random_.stream(0);
    const float spread = std::sqrt(static_cast<float>(sources_.size() + recipe_.numbers));
    for (u64 row = begin; row < end; ++row) {
      if (const u64 pixels = recipe_.image.size(); pixels > 0) {
        targets_[row] = static_cast<float>(
            draw_image(recipe_.image, random_, row, numbers_.subspan(row * pixels, pixels)));
        continue;
      }
      const float signal =
          make_ids(row) + (recipe_.sequence_length > 1 ? make_position(row) : make_numbers(row));
      targets_[row] = 1.5F * signal / spread + bell(noise.bits(row)) > 0 ? 1 : 0;
    }
  }

  Dataset dataset() const {
    Dataset data{.rows = recipe_.rows, .numbers = numbers_, .targets = targets_};
    const u64 in_field = recipe_.rows * recipe_.bag;
    if (recipe_.bag == 0) data.ids = ids_;
    for (u64 field = 0; recipe_.bag > 0 && field < sources_.size(); ++field)
      data.bags.push_back({offsets_, ids_.subspan(field * in_field, in_field)});
    return data;
  }

 private:
  /// These two return their share of the planted score: a term for each column, and a product of
  /// the first and the last, which only a hidden layer can learn.
  float make_ids(u64 row) const {
    const u64 bag = recipe_.bag;
    float sum = 0;
    float first = 0;
    float last = 0;
    for (u64 field = 0; field < sources_.size(); ++field) {
      u32* const ids =
          &ids_[bag > 0 ? (field * recipe_.rows + row) * bag : row * sources_.size() + field];
      const u64 count = std::max<u64>(bag, 1);
      for (u64 i = 0; i < count; ++i) ids[i] = sources_[field].draw(row * count + i);
      sum += last = sources_[field].effect(ids[0]);
      if (field == 0) first = last;
    }
    if (bag > 0) offsets_[row + 1] = (row + 1) * bag;
    return sum + first * last;
  }

  float make_numbers(u64 row) const {
    if (recipe_.numbers == 0) return 0;
    const Random draws = random_.stream(1);
    const Random slopes = random_.stream(2);
    const auto x = numbers_.subspan(row * recipe_.numbers, recipe_.numbers);
    float sum = 0;
    for (u64 i = 0; i < x.size(); ++i) {
      x[i] = bell(draws.bits(row * x.size() + i));
      sum += slopes.symmetric(i, 1.7F) * x[i];
    }
    return sum + x.front() * x.back();
  }

  /// Its share is that of the id before, which only a layer on sequences can learn.
  float make_position(u64 row) const {
    const u64 position = row % recipe_.sequence_length;
    numbers_[row] = static_cast<float>(position);
    return position > 0 ? sources_[0].effect(sources_[0].draw(row - 1)) : 0;
  }

  const DataRecipe& recipe_;
  Random random_;
  std::vector<IdSource> sources_;
  std::span<u32> ids_;
  std::span<u64> offsets_;
  std::span<float> numbers_;
  std::span<float> targets_;
};

void append_csv_row(fmt::memory_buffer& text, const DataRecipe& recipe, const Dataset& data,
                    u64 row) {
  const auto out = std::back_inserter(text);
  const u64 singles = data.ids.size() / data.rows;
  for (const u32 id : data.ids.subspan(row * singles, singles)) fmt::format_to(out, "{},", id);
  for (const Bags& bags : data.bags)
    fmt::format_to(out, "{},", fmt::join(bags.ids.subspan(bags.offsets[row], recipe.bag), "|"));
  for (const float x : data.numbers.subspan(row * recipe.numbers, recipe.numbers))
    fmt::format_to(out, "{},", x);
  fmt::format_to(out, "{}\n", data.targets[row]);
}

}  // namespace

InputShape DataRecipe::shape() const {
  InputShape input{.ids = {.table_rows = table_rows}, .numbers = numbers};
  if (like) {
    for (const Likeness::Field& field : like->fields)
      input.ids.fields.push_back({field.table, field.pooling});
    return input;
  }
  for (u32 table = 0; table < table_rows.size(); ++table)
    input.ids.fields.push_back({table, bag > 0 ? Pooling::sum : Pooling::none});
  return input;
}

u64 DataRecipe::row_bytes() const {
  u64 words = numbers + u64{3} + (like ? 0 : table_rows.size() * std::max(bag, 1U));
  for (const Likeness::Field& field : like.value_or(Likeness()).fields)
    words += field.pooling == Pooling::none ? 1 : 3 + static_cast<u64>(field.usage.ids_in_row);
  return words * sizeof(u32);
}

Dataset generate(const DataRecipe& recipe, Threads& threads) {
  const u64 bytes = checked_product(recipe.rows, recipe.row_bytes());
  if (const u64 free = available_memory(); bytes > free) {
    fail(ErrorCode::out_of_memory, "{} generated rows need {}, and the host has {} free",
         recipe.rows, format_bytes(bytes), format_bytes(free));
  }
  if (recipe.like) return generate_like(recipe, *recipe.like, threads);
  const auto store = std::make_shared<PageStore>();
  const RowMaker maker(recipe, *store);
  constexpr u64 kRowsInTask = 2048;
  threads.run_ranges(recipe.rows, kRowsInTask, [&](u64 begin, u64 end) { maker.make(begin, end); });
  Dataset data = maker.dataset();
  data.storage = store;
  return data;
}

void write_generated(const DataRecipe& recipe, const std::string& path, Threads& threads) {
  AtomicFile file(path);
  const Dataset data = generate(recipe, threads);
  fmt::memory_buffer text;
  const auto out = std::back_inserter(text);
  for (u64 field = 0; field < recipe.table_rows.size(); ++field)
    fmt::format_to(out, "id{},", field);
  for (u32 number = 0; number < recipe.numbers; ++number) fmt::format_to(out, "x{},", number);
  fmt::format_to(out, "label\n");
  for (u64 row = 0; row < data.rows; ++row) {
    append_csv_row(text, recipe, data, row);
    if (text.size() < u64{1} << 20 && row + 1 < data.rows) continue;
    file.write(text.data(), text.size());
    text.clear();
  }
  file.commit();
}

}  // namespace weft::bench
