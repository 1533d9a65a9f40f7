#include "weft/models/step/table_cache.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "weft/runtime/registry.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// The host runs ahead of the device by so many pieces of rows that come back.
constexpr u64 kReturnsUnderWay = 4;

class DownloadAtOnce final : public Download {
 public:
  explicit DownloadAtOnce(Device& device) : device_(device) {}

  void start(const Tensor& source) override {
    words_.resize(source.size());
    download(device_, source, words_.data());
  }
  const u32* finish() override { return words_.data(); }

 private:
  Device& device_;
  std::vector<u32> words_;
};

RowArrays arrays_in(std::span<const Tables> sets, u64 tables) {
  RowArrays arrays(tables);
  for (const Tables& set : sets) arrays.add(set);
  return arrays;
}

}  // namespace

// The dialect's kernels give the moving average the bits that the device would.
void keep_tables_on_host(Network& network, const Device& device) {
  network.keep_tables_on(
      open_device("cpu", {.threads = device.options().threads, .portable_kernels = true}));
}

void place_for_prediction(Network& network, const Device& device, u64 copies) {
  if (device.info().backend != "cpu" && !network.table_sets().empty() &&
      checked_product(network.weight_bytes(), copies) > device.status().free_bytes / 8 * 7) {
    keep_tables_on_host(network, device);
  }
}

TableCache::TableCache(Device& device, const IdBatch& batch, std::span<const Tables> whole,
                       std::span<const Tables> cached, const std::vector<bool>& written)
    : device_(device), batch_(batch), whole_(batch.shape().table_rows.size()), recordings_(device) {
  const RowArrays arrays = arrays_in(cached, whole_.size());
  layout_ = {std::vector<u32>(whole_.size()), 0, arrays.widths};
  std::iota(layout_.tables.begin(), layout_.tables.end(), 0);
  mover_.emplace(device, layout_, arrays.runs);
  for (const RowRun& run : arrays_in(whole, whole_.size()).runs) whole_[run.table].push_back(run);

  u64 slots = 0;
  u64 batch_words = 0;
  for (const u32 table : layout_.tables) {
    slots += batch.table(table).slot_capacity;
    batch_words += batch.table(table).slot_capacity * (layout_.widths[table] + 1);
    if (!written.empty())
      lines_.emplace_back(batch.shape().table_rows[table], cached[0].shapes()[table].rows,
                          written[table]);
  }
  constexpr u64 kMostPieceWords = u64{2} << 20;
  piece_words_ = std::max<u64>(
      std::min({batch_words, kMostPieceWords, device.status().free_bytes / 32 / sizeof(u32)}),
      std::ranges::max(layout_.widths) + 1);
  words_.resize(layout_.header() + std::max(slots, piece_words_));
  arriving_ = make_tensor(device, 1, words_.size());
  Transfers* const transfers = device.transfers();
  while (!written.empty() && returns_.size() < kReturnsUnderWay) {
    returns_.push_back({zeros(device, 1, piece_words_),
                        transfers != nullptr ? transfers->make_download(piece_words_ * sizeof(u32))
                                             : std::make_unique<DownloadAtOnce>(device)});
  }
}

TableCache::~TableCache() = default;

u64 TableCache::steps_at_once(u64 most) {
  most_steps_ = std::min(most, CacheLines::kMostSteps);
  router_.emplace(device_, batch_, layout_, 1, most_steps_);
  return most_steps_;
}

void TableCache::read_plans(const Tensor& plans) {
  const u64 needed = router_->measure(plans).rows;
  if (needed > lists_.room() || lists_.stride() == 0) {
    lists_ = {};
    lists_ = {device_, layout_, 1, most_steps_, needed + needed / 32};
  }
  router_->list_rows(plans, lists_);
  host_lists_.resize(plans.rows() * lists_.stride());
  download(device_, lists_.of_steps(plans.rows()), host_lists_.data());
  bus_bytes_ += (host_lists_.size() + plans.rows() * layout_.count()) * sizeof(u32);
}

std::span<u32> TableCache::rows_of(u64 step, u32 table) {
  u32* const list = &host_lists_[step * lists_.stride()];
  return {list + layout_.header() + list[table], list[table + 1] - list[table]};
}

void TableCache::in_pieces(FunctionRef<std::span<const CachedRow>(u32)> rows_of_table,
                           FunctionRef<void(Piece&)> move) {
  Piece piece(layout_.count());
  u64 used = 0;
  const auto hand_over = [&] {
    if (std::exchange(used, 0) > 0) move(piece);
    piece.assign(layout_.count(), {});
  };
  for (const u32 table : layout_.tables) {
    const u64 words = layout_.widths[table] + 1;
    for (std::span<const CachedRow> rest = rows_of_table(table); !rest.empty();) {
      if (used + words > piece_words_) hand_over();
      const u64 count = std::min<u64>(rest.size(), (piece_words_ - used) / words);
      piece[table].assign(rest.begin(), rest.begin() + static_cast<std::ptrdiff_t>(count));
      used += count * words;
      rest = rest.subspan(count);
    }
  }
  hand_over();
}

std::pair<u64, u64> TableCache::describe(const Piece& piece) {
  u32* const starts = words_.data();
  u32* const places = starts + layout_.count() + 1;
  u32* entry = starts + layout_.header();
  starts[0] = places[0] = 0;
  for (const u32 table : layout_.tables) {
    starts[table + 1] = starts[table] + piece[table].size();
    places[table + 1] = places[table] + piece[table].size() * layout_.widths[table];
    for (const CachedRow& row : piece[table]) *entry++ = row.line;
  }
  return {starts[layout_.count()], places[layout_.count()]};
}

void TableCache::copy_on_host(const Piece& piece, u32* message, bool to_tables) const {
  std::vector<u32*> firsts;
  firsts.reserve(layout_.tables.size());
  for (const u32 table : layout_.tables)
    firsts.push_back(std::exchange(message, message + piece[table].size() * layout_.widths[table]));
  device_.threads().run(piece.size(), [&](u64 table) {
    constexpr u64 kRowsAhead = 8;
    const std::vector<CachedRow>& rows = piece[table];
    for (const RowRun& run : whole_[table]) {
      const u64 bytes = run.row_bytes();
      const auto address = [&](u64 index) -> char* {
        const u64 row = rows[std::min<u64>(index, rows.size() - 1)].row - run.first_row;
        return row < run.rows.rows() ? run.rows.host_data<char>() + row * bytes : nullptr;
      };
      for (u64 i = 0; i < rows.size(); ++i) {
        __builtin_prefetch(address(i + kRowsAhead));
        void* const kept = address(i);
        void* const sent = firsts[table] + i * layout_.widths[table] + run.column;
        if (kept != nullptr) std::memcpy(to_tables ? kept : sent, to_tables ? sent : kept, bytes);
      }
    }
  });
}

Tensor TableCache::send(u64 words) {
  Tensor sent = arriving_.view(0, 1, words);
  upload(device_, sent, words_.data());
  bus_bytes_ += words * sizeof(u32);
  return sent;
}

void TableCache::load(const Piece& piece) {
  for (u32 table = 0; table < lines_.size(); ++table) {
    for (const CachedRow& row : piece[table]) {
      while (lines_[table].is_leaving(row.row)) finish_oldest_return();
    }
  }
  const auto [entries, words] = describe(piece);
  const u64 list_words = layout_.header() + entries;
  copy_on_host(piece, &words_[list_words], /*to_tables=*/false);
  const Tensor sent = send(list_words + words);
  mover_->unpack({sent.view(0, 1, list_words), entries}, sent.view(list_words, 1, words));
}

void TableCache::finish_oldest_return() {
  Return& oldest = returns_.emplace_back(std::move(returns_.front()));
  returns_.pop_front();
  const Piece rows = std::exchange(oldest.rows, {});
  if (rows.empty()) return;
  copy_on_host(rows, const_cast<u32*>(oldest.download->finish()), /*to_tables=*/true);
  for (u32 table = 0; table < lines_.size(); ++table) {
    for (const CachedRow& row : rows[table]) lines_[table].arrived(row.row);
  }
}

void TableCache::store(Piece& piece) {
  finish_oldest_return();
  Return& idle = returns_.back();
  const auto [entries, words] = describe(piece);
  const Tensor message = idle.message.view(0, 1, words);
  mover_->pack({send(layout_.header() + entries), entries}, message);
  idle.download->start(message);
  idle.rows = std::move(piece);
  bus_bytes_ += words * sizeof(u32);
}

void TableCache::store_listed() {
  in_pieces([&](u32 table) { return std::span<const CachedRow>(lines_[table].stores); },
            [&](Piece& piece) { store(piece); });
}

void TableCache::run(const PlannedSteps& steps) {
  const u64 count = steps.plans.rows();
  read_plans(steps.plans);
  Threads& threads = device_.threads();
  threads.run(lines_.size(), [&](u64 table) {
    std::vector<std::span<u32>> rows;
    rows.reserve(count);
    for (u64 step = 0; step < count; ++step) rows.push_back(rows_of(step, table));
    lines_[table].look_ahead(rows);
  });
  std::vector<CachedRow> every_row;
  for (u64 step = 0; step < count; ++step) {
    threads.run(lines_.size(), [&](u64 table) { lines_[table].place(rows_of(step, table)); });
    if (!lines_.empty()) store_listed();
    in_pieces(
        [&](u32 table) -> std::span<const CachedRow> {
          if (!lines_.empty()) return lines_[table].loads;
          every_row.clear();
          for (const u32 row : rows_of(step, table))
            every_row.push_back({row, static_cast<u32>(every_row.size())});
          return every_row;
        },
        [&](Piece& piece) { load(piece); });

    const u64 list_words = layout_.header() + router_->entries(step, 0);
    std::copy_n(&host_lists_[step * lists_.stride()], list_words, words_.begin());
    router_->renumber(steps.plans.slice_rows(step, 1), steps.samples,
                      lines_.empty() ? Tensor() : send(list_words));
    if (steps.key) {
      recordings_.run(*steps.key * most_steps_ + step, [work = steps.work, step] { work(step); });
    } else {
      steps.work(step);
    }
  }
}

void TableCache::write_back() {
  device_.threads().run(lines_.size(), [&](u64 table) { lines_[table].clean(); });
  store_listed();
  for (u64 i = 0; i < returns_.size(); ++i) finish_oldest_return();
}

}  // namespace weft
