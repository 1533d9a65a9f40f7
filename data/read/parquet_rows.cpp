#include "weft/data/read/arrow_cells.h"
#include "weft/data/read/formats.h"
#include "weft/runtime/plugin_loader.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// Each is empty if the column is not used.
using ParquetColumns = std::vector<std::optional<ArrowCells>>;

class ParquetReader : public RowReader {
 public:
  ParquetReader(const File& file, const std::string& name, const Expectation& expected)
      : name_(name) {
    const bool is_current = expected.rules >= ReadingRules::schema4;
    arrow_c::ParquetRequest request{file.descriptor(), {}, 1, !is_current};
    arrow_c::Owned<arrow_c::Stream> no_rows;
    const auto whole_table = open(request, no_rows);
    RowOrigin about{.name = name, .unit = "row", .has_nulls = is_current};
    const std::vector<ArrowField> fields = choose_fields(whole_table, expected, about);

    std::vector<std::string> names;
    auto& paths = request.fields.emplace();
    for (const ArrowField& field : fields) {
      names.push_back(field.name);
      const bool is_used = expected.uses(field.name);
      about.stated.push_back(is_used ? ArrowCells(field, expected.rules).stated() : StatedColumn());
      if (is_used && !field.range) paths.push_back(field.path);
    }
    about.columns = ColumnNames(std::move(names));
    origin = std::make_shared<RowOrigin>(std::move(about));

    request.most_rows_in_batch = rows_in_chunk(fields.size());
    const auto read_table = open(request, batches_);
    // What is read has the same order, and a few more where a struct is read for its members.
    const std::vector<ArrowField> as_read = arrow_fields(read_table);
    auto next = as_read.begin();
    for (const ArrowField& field : fields) {
      auto& cells = columns_->emplace_back();
      if (!expected.uses(field.name)) continue;
      next = std::find_if(next, as_read.end(), [&](const ArrowField& other) {
        return !field.range && other.path.size() == field.path.size() &&
               other.type->name == std::string_view(field.type->name);
      });
      if (next == as_read.end() && !field.range) refuse_if("its columns are not as it says");
      cells.emplace(field.range ? field : *next++, expected.rules);
    }
  }

  std::unique_ptr<RowChunk> next() override {
    const auto batch = std::make_shared<arrow_c::Owned<arrow_c::Array>>();
    check(batches_, batches_.get_next(&batches_, batch.get()));
    if (batch->release == nullptr) return nullptr;
    const auto write_rows = [columns = columns_, batch, before = rows_](WrittenChunk& chunk) {
      std::string cell;
      for (std::int64_t row = 0; row < batch->length; ++row) {
        for (const auto& values : *columns) {
          cell.clear();
          values && values->append(cell, *batch, row, before) ? chunk.write_cell(cell)
                                                              : chunk.write_null();
        }
        chunk.lines.push_back(before + row + 1);
      }
    };
    rows_ += batch->length;
    return std::make_unique<WrittenChunk>(origin, write_rows);
  }

 private:
  arrow_c::Owned<arrow_c::Schema> open(const arrow_c::ParquetRequest& request,
                                       arrow_c::Stream& batches) const {
    void* entry = nullptr;
    try {
      entry = plugin_entry("parquet", "weft_plugin_parquet");
    } catch (const Error& error) {
      fail(ErrorCode::unavailable,
           "{} is a Parquet file, but {}. Build Weft with Apache Arrow, or save the data as CSV",
           name_, error.what());
    }
    refuse_if(reinterpret_cast<decltype(&weft_plugin_parquet)>(entry)(&request, &batches));
    arrow_c::Owned<arrow_c::Schema> table;
    check(batches, batches.get_schema(&batches, &table));
    return table;
  }

  std::vector<ArrowField> choose_fields(const arrow_c::Schema& table, const Expectation& expected,
                                        RowOrigin& about) const {
    std::vector<ArrowField> fields;
    std::vector<std::string> header;
    ColumnChoice choice(expected);
    for (ArrowField& field : arrow_fields(table)) {
      if (choice.takes(field.name, field.role))
        header.push_back(fields.emplace_back(std::move(field)).name);
    }
    if (fields.empty()) fail(ErrorCode::bad_input, "{} has no columns", name_);
    about.name_columns(std::move(header), expected);
    const ColumnNames& names = about.columns;
    for (size_t i = 0; i < fields.size(); ++i) fields[i].name = names.all()[i];
    // The others serve only to be listed, where one that is needed is absent.
    const auto is_there = [&](const std::string& name) { return name.empty() || names.find(name); };
    if (!expected.needed.all().empty() && std::ranges::all_of(expected.needed.all(), is_there))
      std::erase_if(fields, [&](const ArrowField& field) { return !expected.uses(field.name); });
    return fields;
  }

  void refuse_if(const char* reason) const {
    if (reason != nullptr)
      fail(ErrorCode::bad_input, "{} cannot be read as Parquet: {}", name_, printable(reason));
  }
  void check(arrow_c::Stream& batches, int status) const {
    if (status == 0) return;
    const char* const reason = batches.get_last_error(&batches);
    refuse_if(reason != nullptr ? reason : "it is damaged");
  }

  std::string name_;
  arrow_c::Owned<arrow_c::Stream> batches_;
  std::shared_ptr<ParquetColumns> columns_ = std::make_shared<ParquetColumns>();
  u64 rows_ = 0;
};

}  // namespace

std::unique_ptr<RowReader> read_parquet(const File& file, const std::string& name,
                                        const Expectation& expected) {
  return std::make_unique<ParquetReader>(file, name, expected);
}

}  // namespace weft
