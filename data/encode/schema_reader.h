#pragma once

#include "weft/data/encode/encoder.h"
#include "weft/data/infer/scanner.h"

namespace weft {

/// Reads rows for a schema that exists, in one pass.
class SchemaReader {
 public:
  /// It also reads the column that `columns` splits by, even if that is no input.
  SchemaReader(const Input& input, const Schema& schema, const EncodeOptions& options,
               std::shared_ptr<PageStore> store, Threads& threads,
               const ColumnOptions& columns = {});

  /// Hands on all the rows, in chunks of a few megabytes.
  void stream(FunctionRef<void(const EncodedChunk&)> consume);
  /// Parses all the rows instead, for one of the two below.
  void read_all();
  Dataset encode(const std::shared_ptr<PageStore>& store);
  /// Encodes them split as for training, by the schema or one grown from it.
  std::pair<Dataset, Dataset> split(const Schema& schema, const RowSplit& held_out,
                                    const std::shared_ptr<PageStore>& store);
  EncodeSummary finish();
  /// The rows parsed so far. Its first columns are the schema's.
  const RawTable& table() const { return table_; }

 private:
  /// Returns false at the end.
  bool read_more();
  void forget_rows();
  ReadPlan make_plan(const EncodeOptions& options, const ColumnOptions& named);
  ColumnPlan plan_of_split(const ColumnOptions& named, const MissingCells& missing);
  void settle_conventions(std::vector<RawColumn>& columns, ReadPlan& plan);

  const Source& source_;
  const Schema::State& state_;
  Threads& threads_;
  EncodeSummary summary_;
  Scanner scanner_;
  RawTable table_;
  Encoder encoder_;
};

}  // namespace weft
