#pragma once

#include <deque>
#include <optional>

#include "weft/models/step/batch_source.h"
#include "weft/models/step/cache_lines.h"
#include "weft/models/step/recordings.h"
#include "weft/models/weights.h"
#include "weft/ops/routing/row_mover.h"
#include "weft/ops/routing/row_router.h"
#include "weft/runtime/transfers.h"

namespace weft {

/// Has a network's tables made in host memory.
void keep_tables_on_host(Network& network, const Device& device);
/// The same, unless so many copies of its weights leave the device room to predict.
void place_for_prediction(Network& network, const Device& device, u64 copies);

/// Brings the rows that planned steps need from tables in host memory into shorter ones on a
/// device, before each step is queued, and takes back those that make way. The host does not wait
/// for the steps, so rows cross the bus while earlier steps run. The device must outlive it.
class TableCache final : public PlanReader {
 public:
  /// `whole` and `cached` have the same arrays. If the steps change them, `written` has an entry
  /// for each table that says so. If it is empty, no row stays from one step to the next.
  TableCache(Device& device, const IdBatch& batch, std::span<const Tables> whole,
             std::span<const Tables> cached, const std::vector<bool>& written = {});
  ~TableCache() override;

  u64 steps_at_once(u64 most) override;
  void run(const PlannedSteps& steps) override;
  /// Waits until the whole tables are up to date.
  void write_back();

  /// Both ways, with the lists that name the rows.
  u64 bus_bytes() const { return bus_bytes_; }

 private:
  /// The rows of each table that cross the bus together.
  using Piece = std::vector<std::vector<CachedRow>>;
  /// Rows on their way to the host.
  struct Return {
    Tensor message;
    std::unique_ptr<Download> download;
    Piece rows;
  };

  void read_plans(const Tensor& plans);
  std::span<u32> rows_of(u64 step, u32 table);
  void in_pieces(FunctionRef<std::span<const CachedRow>(u32 table)> rows_of_table,
                 FunctionRef<void(Piece&)> move);
  /// Writes the piece's list into `words_`, and returns its entries and its message's words.
  std::pair<u64, u64> describe(const Piece& piece);
  void copy_on_host(const Piece& piece, u32* message, bool to_tables) const;
  Tensor send(u64 words);
  void load(const Piece& piece);
  void store(Piece& piece);
  void store_listed();
  void finish_oldest_return();

  Device& device_;
  const IdBatch& batch_;
  RowLayout layout_;
  std::vector<std::vector<RowRun>> whole_;  ///< By table.
  std::optional<RowMover> mover_;
  std::optional<RowRouter> router_;
  std::vector<CacheLines> lines_;  ///< By table.
  u64 most_steps_ = 1;
  PlannedLists lists_;
  std::vector<u32> host_lists_;
  u64 piece_words_ = 0;
  Tensor arriving_;  ///< The list of a step or of a piece, and the piece's message.
  std::vector<u32> words_;
  std::deque<Return> returns_;  ///< The oldest first. Those with no rows are idle.
  Recordings recordings_;
  u64 bus_bytes_ = 0;
};

}  // namespace weft
