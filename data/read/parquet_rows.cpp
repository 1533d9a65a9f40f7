#include "weft/data/read/arrow_cells.h"
#include "weft/data/read/formats.h"
#include "weft/runtime/plugin_loader.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

struct ParquetColumn {
  std::int64_t index;
  std::optional<ArrowCells> cells;  ///< Empty if the column is not used.
};
using ParquetColumns = std::shared_ptr<const std::vector<ParquetColumn>>;

class ParquetChunk : public WrittenChunk {
 public:
  ParquetChunk(std::shared_ptr<const RowOrigin> from, ParquetColumns columns, arrow_c::Array& batch,
               u64 rows_before)
      : WrittenChunk(std::move(from)),
        columns_(std::move(columns)),
        batch_(batch),
        rows_before_(rows_before) {}

 private:
  void write_rows() override {
    const arrow_c::Owned<arrow_c::Array> batch(std::move(batch_));
    std::string cell;
    for (std::int64_t row = 0; row < batch.length; ++row) {
      for (const auto& [index, values] : *columns_) {
        cell.clear();
        if (values) values->append(cell, *batch.children[index], batch.offset + row);
        write_cell(cell);
      }
      lines.push_back(rows_before_ + row + 1);
    }
  }

  ParquetColumns columns_;
  arrow_c::Owned<arrow_c::Array> batch_;
  u64 rows_before_;
};

class ParquetReader : public RowReader {
 public:
  ParquetReader(const File& file, const std::string& name, const Expectation& expected)
      : name_(name) {
    void* entry = nullptr;
    try {
      entry = plugin_entry("parquet", "weft_plugin_parquet");
    } catch (const Error& error) {
      fail(ErrorCode::unavailable,
           "{} is a Parquet file, but {}. Build Weft with Apache Arrow, or save the data as CSV",
           name, error.what());
    }
    refuse_if(reinterpret_cast<decltype(&weft_plugin_parquet)>(entry)(file.descriptor(),
                                                                      rows_in_chunk(1), &batches_));
    arrow_c::Owned<arrow_c::Schema> table;
    check(batches_.get_schema(&batches_, &table));

    const ColumnNames index(pandas_index_columns(table));
    const ColumnNames named(expected.names);
    RowOrigin about{name, "row"};
    std::vector<std::string> names;
    std::vector<ParquetColumn> columns;
    for (std::int64_t i = 0; i < table.child_count; ++i) {
      const std::string column = table.children[i]->name;
      if (index.find(column) && !named.find(column) && !expected.needed.find(column)) continue;
      names.push_back(column);
      auto& cells = columns.emplace_back(ParquetColumn{i}).cells;
      const bool is_used = trimmed(column).empty() || expected.uses(column);
      about.stated.push_back(is_used ? cells.emplace(*table.children[i], column).stated()
                                     : StatedColumn());
      if (cells && expected.stored_times) cells->keep_times_as_stored();
    }
    if (names.empty()) fail(ErrorCode::bad_input, "{} has no columns", name);
    about.columns = names_from_header(std::move(names), name, expected);
    origin = std::make_shared<RowOrigin>(std::move(about));
    columns_ = std::make_shared<std::vector<ParquetColumn>>(std::move(columns));
  }

  std::unique_ptr<RowChunk> next() override {
    arrow_c::Owned<arrow_c::Array> batch;
    check(batches_.get_next(&batches_, &batch));
    if (batch.release == nullptr) return nullptr;
    return std::make_unique<ParquetChunk>(origin, columns_, batch,
                                          std::exchange(rows_, rows_ + batch.length));
  }

 private:
  void refuse_if(const char* reason) const {
    if (reason != nullptr)
      fail(ErrorCode::bad_input, "{} cannot be read as Parquet: {}", name_, printable(reason));
  }
  void check(int status) {
    if (status == 0) return;
    const char* const reason = batches_.get_last_error(&batches_);
    refuse_if(reason != nullptr ? reason : "it is damaged");
  }

  std::string name_;
  arrow_c::Owned<arrow_c::Stream> batches_;
  ParquetColumns columns_;
  u64 rows_ = 0;
};

}  // namespace

std::unique_ptr<RowReader> read_parquet(const File& file, const std::string& name,
                                        const Expectation& expected) {
  return std::make_unique<ParquetReader>(file, name, expected);
}

}  // namespace weft
