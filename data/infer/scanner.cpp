#include "weft/data/infer/scanner.h"

#include <algorithm>
#include <exception>

#include "weft/data/infer/block_builder.h"
#include "weft/support/interrupt.h"

namespace weft {
namespace {

constexpr u64 kSampleRows = 4096;
constexpr u64 kSampleCells = u64{1} << 19;
constexpr u64 kSampleBytes = u64{32} << 20;
constexpr u64 kMostSampledChunks = 1024;

}  // namespace

u64 rows_in_sample(const RowOrigin& origin) {
  return std::clamp<u64>(kSampleCells / origin.columns.all().size(), 16, kSampleRows);
}

void RawColumn::read_new_numbers() {
  while (plan.with_number && numbers.size() < dictionary.size()) {
    numbers.push_back(static_cast<float>(
        read_number(dictionary.text(numbers.size()), rules).under(plan.other_convention)));
  }
}

RawTable::RawTable(ReadPlan how, std::shared_ptr<PageStore> pages)
    : plan(std::move(how)), store(std::move(pages)), kept(plan.keep.size()) {
  for (const ColumnPlan& column : plan.columns) {
    columns.push_back({column, row_words, plan.rules});
    columns.back().dictionary.add("");
    for (u64 place = 0; place < column.indicators; ++place)
      columns.back().dictionary.add(indicator_label(place));
    const bool is_one_word = column.type == CellType::id || column.has_floats();
    row_words += column.type == CellType::vector ? column.dimensions : is_one_word ? 1 : 2;
  }
  for (const u32 target : plan.targets) columns[target].is_target = true;
}

Scanner::Scanner(const Input& input, const Expectation& expected, Threads& threads, Notes& notes)
    : reader_(input.rows(expected, notes)), threads_(threads) {}

void Scanner::read_ahead(u64 chunks, bool may_wait) {
  while (!ended_ && waiting_.size() < chunks && (may_wait || !reader_->is_waiting())) {
    auto chunk = reader_->next();
    ended_ = !chunk;
    if (chunk) waiting_.push_back(std::move(chunk));
  }
}

void Scanner::parse(RowChunk& chunk) const {
  if (!chunk.parse() || weight_.empty()) return;
  const u32 column = chunk.origin->index_of(weight_, "is needed");
  chunk.drop_rows([&](u64 row) {
    const std::string_view cell = chunk.cell(row, column);
    if (cell.empty() || (cell[0] >= '1' && cell[0] <= '9')) return false;
    const bool is_zero =
        read_number(cell, chunk.origin->rules).under(false) == 0 || plain_spelling(cell) == "0";
    if (is_zero) chunk.report(kWeightless, chunk.lines[row]);
    return is_zero;
  });
}

void Scanner::parse_sample() {
  u64 bytes = 0;
  const u64 rows = rows_in_sample(origin());
  // Chunks whose rows were all skipped must not pile up.
  for (u64 i = 0; sampled_rows_ < rows && bytes < kSampleBytes && i < kMostSampledChunks; ++i) {
    read_ahead(i + 1, i == 0);
    if (i == waiting_.size()) break;
    RowChunk& chunk = *waiting_[i];
    parse(chunk);
    for (u64 row = 0; row < chunk.rows() && sampled_rows_ < rows && bytes < kSampleBytes; ++row) {
      for (const auto cell : std::span(chunk.cells).subspan(row * chunk.width(), chunk.width()))
        bytes += cell.size();
      ++sampled_rows_;
    }
  }
}

Sample Scanner::sample(std::string_view column, const char* wanted_by,
                       const MissingCells& missing) {
  origin().index_of(column, wanted_by);
  if (sampled_rows_ == 0) parse_sample();
  Sample sample;
  for (u64 i = 0, left = sampled_rows_; left > 0; ++i) {
    const RowChunk& chunk = *waiting_[i];
    const u64 index = chunk.origin->index_of(column, wanted_by);
    for (u64 row = 0; row < chunk.rows() && left > 0; ++row, --left) {
      const std::string_view cell = chunk.cell(row, index);
      if (!missing.contains(cell)) sample.push_back({cell, {*chunk.origin, chunk.lines[row]}});
    }
  }
  return sample;
}

bool Scanner::scan(RawTable& table) {
  InterruptScope::check();
  read_ahead(1, true);
  if (waiting_.empty()) return false;
  // Waves start small, since most ids in the first are new and adding them is less parallel.
  wave_ = std::min<u64>(2 * wave_, std::clamp<u64>(4 * threads_.count(), 16, 128));
  auto chunks = std::exchange(waiting_, {});
  sampled_rows_ = 0;
  std::vector<BlockBuilder> builders(chunks.size());
  std::vector<std::exception_ptr> errors(chunks.size() + 1);
  threads_.run(chunks.size() + 1, [&](u64 task) {
    try {
      if (task == 0) return read_ahead(wave_, false);
      parse(*chunks[task - 1]);
      builders[task - 1].build(std::move(chunks[task - 1]), table);
    } catch (...) {
      errors[(task + chunks.size()) % errors.size()] = std::current_exception();
    }
  });
  for (const auto& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  threads_.run(table.columns.size(), [&](u64 column) {
    for (BlockBuilder& builder : builders) builder.add_new_ids(table, column);
  });
  for (BlockBuilder& builder : builders) builder.append_to(table);
  return true;
}

}  // namespace weft
