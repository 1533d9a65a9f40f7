#include "weft/data/encode/encoder.h"

#include <algorithm>
#include <atomic>

#include "weft/data/encode/cell_codes.h"
#include "weft/support/fail.h"
#include "weft/support/interrupt.h"

namespace weft {

/// The arrays of one Dataset while they are written.
struct Encoder::Part {
  std::span<u32> ids;
  std::vector<std::span<u64>> bag_offsets;
  std::vector<std::span<u32>> bag_ids;
  std::span<float> numbers;
  std::span<float> targets;
  std::span<float> weights;
};

/// The rows of one block that go to one part.
struct Encoder::Run {
  const RawBlock& block;
  std::span<const u32> rows;
  const Part& part;
  u64 first_row;
  std::span<const u64> first_bag_id;
};

Encoder::Encoder(Schema schema, const RawTable& table)
    : schema_(std::move(schema)),
      state_(schema_.state()),
      table_(table),
      targets_(state_.targets, table),
      derived_(state_),
      row_by_code_(state_.fields.size()),
      term_bags_(state_.fields.size()),
      unseen_(state_.fields.size()),
      dates_outside_(state_.columns.size()),
      first_unseen_(state_.fields.size()) {
  // The schema's columns are some of the table's, in the same order.
  u32 index = 0;
  for (const SchemaColumn& column : state_.columns) {
    while (index < table.columns.size() && table.columns[index].plan.name != column.name) ++index;
    require(index < table.columns.size() && table.columns[index].plan.type == column.type,
            "column {} was not read as the schema needs it", shown(column.name));
    raw_index_.push_back(index++);
  }
  for (u32 field = 0; field < state_.fields.size(); ++field) {
    if (state_.fields[field].pooling != Pooling::none) pooled_fields_.push_back(field);
  }
}

void Encoder::forget_codes() {
  for (auto& rows : row_by_code_) rows.clear();
  for (TermBags& bags : term_bags_) bags = {};
  targets_.forget_codes();
}

void Encoder::map_new_codes(Threads& threads) {
  threads.run(state_.fields.size(), [&](u64 index) {
    const SchemaField& field = state_.fields[index];
    const SchemaTable& table = state_.tables[field.table];
    if (table.kind != SchemaTable::Kind::ids) return;
    const Dictionary& codes = raw(field.column).dictionary;
    for (u32 code = row_by_code_[index].size(); code < codes.size(); ++code) {
      const u32 row = state_.row_of_id(table, codes.text(code));
      row_by_code_[index].push_back(row);
      if (row == Schema::kReservedRow && first_unseen_[index].empty()) {
        first_unseen_[index] = codes.text(code);
      }
    }
  });
  for (const u32 index : pooled_fields_) {
    if (const SchemaField& field = state_.fields[index]; state_.has_terms(field))
      term_bags_[index].extend(state_.tables[field.table], raw(field.column).dictionary, threads);
  }
  targets_.map_new_codes();
}

RowSplit Encoder::unknown_labels(Threads& threads) {
  map_new_codes(threads);
  return targets_.rows_with_unknown_class();
}

u64 Encoder::encode_ids(const Run& run, u32 index) const {
  const SchemaField& field = state_.fields[index];
  const RawColumn& column = raw(field.column);
  const u32 buckets = column.plan.hashed ? state_.tables[field.table].rows - 1 : 0;
  const u32* const rows = row_by_code_[index].data();
  u64 unseen = 0;
  const auto row_of = [&](u32 code) {
    const u32 row = buckets > 0 ? 1 + code % buckets : rows[code];
    unseen += row == Schema::kReservedRow;
    return row;
  };
  const u32 slot = derived_.slot(index);
  if (field.pooling == Pooling::none) {
    const u32* const codes = run.block.cells(column);
    const u64 stride = derived_.single_ids();
    u32* const out = &run.part.ids[run.first_row * stride + slot];
    for (size_t i = 0; i < run.rows.size(); ++i) out[i * stride] = row_of(codes[run.rows[i]]);
    return unseen;
  }
  u64 end = run.first_bag_id[slot];
  for (size_t i = 0; i < run.rows.size(); ++i) {
    for (const u32 code : run.block.ids(column, run.rows[i])) {
      run.part.bag_ids[slot][end++] = row_of(code);
    }
    run.part.bag_offsets[slot][run.first_row + i + 1] = end;
  }
  return unseen;
}

void Encoder::encode_terms(const Run& run, u32 index) const {
  const u32* const codes = run.block.cells(raw(state_.fields[index].column));
  const u32 slot = derived_.slot(index);
  u64 end = run.first_bag_id[slot];
  for (size_t i = 0; i < run.rows.size(); ++i) {
    const std::span<const u32> bag = term_bags_[index].of(codes[run.rows[i]]);
    std::ranges::copy(bag, run.part.bag_ids[slot].data() + end);
    run.part.bag_offsets[slot][run.first_row + i + 1] = end += bag.size();
  }
}

u64 Encoder::bag_size(const RawBlock& block, u64 row, u32 index) const {
  const SchemaField& field = state_.fields[index];
  const std::span<const u32> codes = block.ids(raw(field.column), row);
  return (state_.has_terms(field) ? term_bags_[index].of(codes[0]) : codes).size();
}

void Encoder::count_dates_outside(const Run& run) {
  for (u32 column = 0; column < state_.columns.size(); ++column) {
    if (state_.columns[column].range.empty()) continue;
    const u64 count = std::ranges::count_if(run.rows, [&](u32 row) {
      return state_.columns[column].is_outside_range(run.block.part(raw(column), row));
    });
    std::atomic_ref(dates_outside_[column]).fetch_add(count, std::memory_order_relaxed);
  }
}

void Encoder::encode_run(const Run& run) {
  const size_t numbers = state_.number_count();
  for (size_t index = 0; index < state_.numbers.size(); ++index) {
    const SchemaNumber& number = state_.numbers[index];
    const RawColumn& column = raw(number.column);
    for (size_t i = 0; i < run.rows.size(); ++i) {
      run.part.numbers[(run.first_row + i) * numbers + index] =
          through_knots(number.knots, run.block.number(column, run.rows[i], number.component));
    }
  }
  for (u32 index = 0; index < state_.fields.size(); ++index) {
    const SchemaField& field = state_.fields[index];
    const SchemaTable::Kind kind = state_.tables[field.table].kind;
    if (kind == SchemaTable::Kind::terms) encode_terms(run, index);
    if (kind <= SchemaTable::Kind::hashed)
      std::atomic_ref(unseen_[index]).fetch_add(encode_ids(run, index), std::memory_order_relaxed);
    for (size_t i = 0; kind == SchemaTable::Kind::values && i < run.rows.size(); ++i) {
      run.part.ids[(run.first_row + i) * derived_.single_ids() + derived_.slot(index)] =
          row_of_value(state_, field, run.block.part(raw(field.column), run.rows[i], field.part));
    }
  }
  derived_.complete(run.part.ids, run.part.numbers, run.first_row, run.first_row + run.rows.size());
  count_dates_outside(run);
  targets_.encode(run.block, run.rows, run.part.targets, run.first_row);
  for (size_t i = 0; table_.plan.weight && i < run.rows.size(); ++i) {
    const double weight = run.block.value(table_.columns[*table_.plan.weight], run.rows[i]);
    run.part.weights[run.first_row + i] =
        static_cast<float>(std::min(weight / state_.weight_scale, 1e30));
  }
}

std::array<Dataset, 2> Encoder::encode(const RowSplit& held_out,
                                       const std::shared_ptr<PageStore>& store, bool consume,
                                       Threads& threads, u64 first, u64 end) {
  map_new_codes(threads);
  const std::vector<RawBlock>& blocks = table_.blocks;
  const auto rows_of = [&](const RawBlock& block) {
    std::array<std::vector<u32>, 2> rows;
    const u64 last = std::min(end, block.first_row + block.rows);
    for (u64 row = std::max(first, block.first_row); row < last; ++row)
      rows[held_out[row]].push_back(row - block.first_row);
    return rows;
  };

  // For each block and part: the rows before it, then the ids before it in each pooled field.
  const size_t counters = 1 + pooled_fields_.size();
  std::vector<u64> before((blocks.size() + 1) * 2 * counters);
  const auto counts = [&](size_t block, size_t part) {
    return std::span(before).subspan((2 * block + part) * counters, counters);
  };
  threads.run(blocks.size(), [&](u64 index) {
    const auto rows = rows_of(blocks[index]);
    for (size_t part = 0; part < 2; ++part) {
      const std::span<u64> count = counts(index + 1, part);
      count[0] = rows[part].size();
      for (size_t bag = 0; bag < pooled_fields_.size(); ++bag) {
        for (const u32 row : rows[part])
          count[1 + bag] += bag_size(blocks[index], row, pooled_fields_[bag]);
      }
    }
  });
  for (size_t i = 2 * counters; i < before.size(); ++i) before[i] += before[i - 2 * counters];

  std::array<Part, 2> parts;
  std::array<Dataset, 2> datasets;
  for (size_t index = 0; index < 2; ++index) {
    const std::span<const u64> total = counts(blocks.size(), index);
    const u64 rows = total[0];
    Part& part = parts[index];
    part.ids = store->allocate<u32>(rows * derived_.single_ids());
    part.numbers = store->allocate<float>(rows * state_.number_count());
    part.targets = store->allocate<float>(rows * targets_.width());
    part.weights = store->allocate<float>(table_.plan.weight ? rows : 0);
    datasets[index] = {rows, part.ids, {}, part.numbers, part.targets, part.weights, store};
    for (const u64 ids : total.subspan(1)) {
      datasets[index].bags.push_back({part.bag_offsets.emplace_back(store->allocate<u64>(rows + 1)),
                                      part.bag_ids.emplace_back(store->allocate<u32>(ids))});
    }
  }

  // Blocks are taken in order, so that pages are filled no faster than others are freed.
  std::atomic<u64> next_block = 0;
  threads.run(blocks.size(), [&](u64) {
    InterruptScope::check();
    const u64 index = next_block++;
    const auto rows = rows_of(blocks[index]);
    for (size_t part = 0; part < 2; ++part) {
      if (rows[part].empty()) continue;
      const std::span<const u64> starts = counts(index, part);
      encode_run({blocks[index], rows[part], parts[part], starts[0], starts.subspan(1)});
    }
    if (consume) table_.store->release(std::as_bytes(blocks[index].words));
  });
  return datasets;
}

}  // namespace weft
