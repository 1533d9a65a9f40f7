#include "weft/ops/embedding/id_batch.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "weft/runtime/profiler.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

constexpr u64 kWordLimit = std::numeric_limits<u32>::max();
// Tables are grouped by different threads, which must not share a cache line.
constexpr u64 kWordsInLine = 16;

u32 bits_for(u64 count) { return static_cast<u32>(std::bit_width(std::max<u64>(count, 1) - 1)); }

/// Tables are grouped in a few runs, each of which sorts in one space that stays in its core's
/// cache.
u64 run_of_table(u64 table, u64 tables, u64 runs) { return table * runs / tables; }
u64 first_table_of(u64 run, u64 tables, u64 runs) { return ceil_div(run * tables, runs); }

/// A stable radix sort on the `bits` bits above the low word. Returns the array that holds the
/// result. The digit grows with the input, so that a small batch clears few counters.
u64* sort_by_high_word(u64* items, u64* spare, u64 count, u32 bits) {
  constexpr u32 kWidestDigit = 11;
  if (bits == 0 || count < 2) return items;
  const u64 passes = ceil_div(bits, std::clamp<u32>(bits_for(count) + 1, 4, kWidestDigit));
  const u64 digit_bits = ceil_div(bits, passes);
  const u64 mask = (u64{1} << digit_bits) - 1;
  // Each pass counts the next one's digits on its way.
  std::array<std::array<u32, 1 << kWidestDigit>, 2> both;
  std::fill_n(both[0].begin(), mask + 1, 0);
  for (u64 i = 0; i < count; ++i) ++both[0][(items[i] >> 32) & mask];
  for (u64 pass = 0; pass < passes; ++pass) {
    auto& next = both[pass % 2];
    auto& later = both[1 - pass % 2];
    const u64 shift = 32 + pass * digit_bits;
    u32 total = 0;
    for (u64 digit = 0; digit <= mask; ++digit) total += std::exchange(next[digit], total);
    if (pass + 1 == passes) {
      for (u64 i = 0; i < count; ++i) spare[next[(items[i] >> shift) & mask]++] = items[i];
    } else {
      std::fill_n(later.begin(), mask + 1, 0);
      for (u64 i = 0; i < count; ++i) {
        const u64 item = items[i];
        spare[next[(item >> shift) & mask]++] = item;
        ++later[(item >> shift >> digit_bits) & mask];
      }
    }
    std::swap(items, spare);
  }
  return items;
}

/// Each level past the first costs a launch, which is worth about as much as adding so many pieces.
u32 piece_levels_for(const std::vector<IdBatch::TablePlace>& tables) {
  constexpr u64 kTopPieces = 256;
  constexpr u64 kMostUsesWithoutPieces = 64;
  u32 levels = 0;
  for (const IdBatch::TablePlace& place : tables) {
    if (place.use_capacity > kMostUsesWithoutPieces) levels = std::max(levels, 1U);
    while (place.use_capacity >> (levels * IdBatch::kPieceBits) > kTopPieces) ++levels;
  }
  return levels;
}

void write_records(const IdBatch::TablePlace& place, u32* words) {
  const u32* const starts = words + place.slot_starts;
  u32* record = words + place.records;
  for (u32 slot = 0; slot < words[place.slot_count]; ++slot) {
    const std::array fields{words[place.slot_rows + slot], starts[slot], starts[slot + 1],
                            words[place.uses + starts[slot]]};
    record = std::ranges::copy(fields, record).out;
  }
}

void list_pieces(const IdBatch::TablePlace& place, u32 levels, u32* words) {
  const u32* const starts = words + place.slot_starts;
  u32* list = words + place.piece_lists;
  for (u32 level = 1; level <= levels; ++level) {
    const u32 bits = level * IdBatch::kPieceBits;
    list[0] = 0;
    for (u32 slot = 0; slot < words[place.slot_count]; ++slot) {
      for (u32 use = starts[slot]; (starts[slot + 1] - use) >> bits > 0; use += 1U << bits)
        list[++list[0]] = use;
    }
    list += 1 + (place.use_capacity >> bits);
  }
}

}  // namespace

IdBatch::IdBatch(Device& device, IdShape shape, u64 max_samples,
                 std::span<const u64> bag_capacities, bool has_hot_ids)
    : device_(&device),
      shape_(std::move(shape)),
      max_samples_(max_samples),
      sample_bits_(bits_for(max_samples)),
      fields_(shape_.fields.size()),
      tables_(shape_.table_rows.size()) {
  require(max_samples > 0 && sample_bits_ + bits_for(fields_.size()) < 32,
          "id batch: {} samples of {} fields is outside the limit of 1 to 2^29 lookups",
          max_samples, fields_.size());
  u64 words = 0;
  const auto reserve = [&](u64 count) {
    return std::exchange(words, words + round_up(count, kWordsInLine));
  };

  std::size_t bags = 0;
  for (u32 index = 0; index < fields_.size(); ++index) {
    const IdField& field = shape_.fields[index];
    require(field.table < tables_.size(), "id batch: field {} names table {} of {}", index,
            field.table, tables_.size());
    FieldPlace& place = fields_[index];
    place.capacity = max_samples;
    if (field.pooling != Pooling::none) {
      require(bags < bag_capacities.size(), "id batch: pooled field {} has no capacity", index);
      place.capacity = bag_capacities[bags++];
      place.bag_offsets = reserve(max_samples + 1);
    }
    place.ids = reserve(place.capacity);
    tables_[field.table].fields.push_back(index);
    tables_[field.table].use_capacity += place.capacity;
  }
  ungrouped_words_ = words;
  if (has_hot_ids && device.info().takes_gpu_forms()) piece_levels_ = piece_levels_for(tables_);

  for (u32 index = 0; index < tables_.size(); ++index) {
    const u64 rows = shape_.table_rows[index];
    require(rows > 0 && rows <= kWordLimit, "id batch: table {} has {} rows, not 1 to {}", index,
            rows, kWordLimit);
    TablePlace& place = tables_[index];
    place.slot_capacity = std::min(rows, place.use_capacity);
    place.slot_count = reserve(1);
    // Grouping writes one slot ahead rather than branch.
    place.slot_rows = reserve(place.slot_capacity + 1);
    place.slot_starts = reserve(place.slot_capacity + 1);
    place.uses = reserve(place.use_capacity);
    for (const u32 field : place.fields) fields_[field].slots = reserve(fields_[field].capacity);
    if (device.host() != nullptr) continue;
    place.records = reserve(4 * place.slot_capacity);
    // The levels' lists together are shorter than twice the first.
    place.piece_lists = reserve(piece_levels_ + 2 * (place.use_capacity >> kPieceBits));
  }
  require(words <= kWordLimit, "id batch: {} samples need {} words, more than the limit of {}",
          max_samples, words, kWordLimit);
  staging_ = Staging(device, words);
  sort_space_.resize(std::min<u64>(tables_.size(), u64{2} * device.threads().count()));
  for (u32 table = 0; table < tables_.size(); ++table) {
    std::vector<u64>& space = sort_space_[run_of_table(table, tables_.size(), sort_space_.size())];
    space.resize(std::max<u64>(space.size(), 2 * tables_[table].use_capacity));
  }
}

u64 IdBatch::id_count(u32 field) const {
  if (shape_.fields[field].pooling == Pooling::none) return samples_;
  return words()[fields_[field].bag_offsets + samples_];
}

u64 IdBatch::total_ids() const {
  u64 total = 0;
  for (u32 field = 0; field < fields_.size(); ++field) total += id_count(field);
  return total;
}

u64 IdBatch::total_slots() const {
  u64 total = 0;
  for (u32 table = 0; table < tables_.size(); ++table) total += slot_count(table);
  return total;
}

void IdBatch::check_field(u32 field) const {
  const FieldPlace& place = fields_[field];
  if (shape_.fields[field].pooling != Pooling::none) {
    const u32* offsets = words() + place.bag_offsets;
    require(offsets[0] == 0 && std::is_sorted(offsets, offsets + samples_ + 1) &&
                offsets[samples_] <= place.capacity,
            "id batch: field {}'s bag offsets must rise from 0 to at most {}", field,
            place.capacity);
  }
  const u64 count = id_count(field);
  u32 largest = 0;
  for (const u32 id : std::span(words() + place.ids, count)) largest = std::max(largest, id);
  const u64 rows = shape_.table_rows[shape_.fields[field].table];
  require(largest < rows, "id batch: field {} has id {}, but its table has {} rows", field, largest,
          rows);
}

void IdBatch::group_table(u32 table) {
  const TablePlace& place = tables_[table];
  u32* const words = staging_.words();

  // An item is a row above the place of its slot word. Until the slot is known, that word holds
  // the use, so the sort moves 8 bytes for each id.
  u64* const items = sort_space_[run_of_table(table, tables_.size(), sort_space_.size())].data();
  u64 count = 0;
  for (const u32 field : place.fields) {
    const FieldPlace& source = fields_[field];
    const u32 field_bits = field << sample_bits_;
    const u64 samples = samples_;
    const u64 ids = id_count(field);
    u32* const uses = words + source.slots;
    if (shape_.fields[field].pooling == Pooling::none) {
      for (u32 sample = 0; sample < samples; ++sample) uses[sample] = sample | field_bits;
    } else {
      const u32* offsets = words + source.bag_offsets;
      for (u32 sample = 0; sample < samples; ++sample) {
        std::fill(uses + offsets[sample], uses + offsets[sample + 1], sample | field_bits);
      }
    }
    const u32* const rows = words + source.ids;
    const u64 first_word = source.slots;
    for (u64 i = 0; i < ids; ++i) items[count + i] = u64{rows[i]} << 32 | (first_word + i);
    count += ids;
  }
  const u64* sorted = sort_by_high_word(items, items + place.use_capacity, count,
                                        bits_for(shape_.table_rows[table]));

  u32* const slot_rows = words + place.slot_rows;
  u32* const slot_starts = words + place.slot_starts;
  u32* const uses = words + place.uses;
  u32 slots = 0;
  u64 previous_row = ~u64{0};
  for (u32 i = 0; i < count; ++i) {
    const u64 row = sorted[i] >> 32;
    slot_rows[slots] = static_cast<u32>(row);
    slot_starts[slots] = i;
    slots += row != previous_row ? 1 : 0;
    previous_row = row;
    uses[i] = std::exchange(words[static_cast<u32>(sorted[i])], slots - 1);
  }
  slot_starts[slots] = static_cast<u32>(count);
  words[place.slot_count] = slots;
  if (device_->host() != nullptr) return;
  write_records(place, words);
  list_pieces(place, piece_levels_, words);
}

void IdBatch::commit(u64 samples, bool grouped) {
  require(samples > 0 && samples <= max_samples_, "id batch: holds 1 to {} samples, not {}",
          max_samples_, samples);
  samples_ = samples;
  grouped_ = grouped;
  if (fields_.empty()) return;
  profiled(*device_, {.name = "group ids", .activity = Activity::input}, [&] {
    constexpr u64 kIdsWorthATask = 1024;
    const u64 tables = tables_.size();
    const u64 runs = sort_space_.size();
    const u64 runs_in_task = ceil_div(kIdsWorthATask * runs, total_ids() + 1);
    device_->threads().run_ranges(runs, runs_in_task, [&](u64 begin, u64 end) {
      for (auto table = static_cast<u32>(first_table_of(begin, tables, runs));
           table < first_table_of(end, tables, runs); ++table) {
        for (const u32 field : tables_[table].fields) check_field(field);
        if (grouped) group_table(table);
      }
    });
  });
  staging_.send(*device_, grouped ? staging_.tensor().size() : ungrouped_words_);
}

}  // namespace weft
