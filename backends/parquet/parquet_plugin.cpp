// Apache Arrow's Parquet reader, behind the Arrow C stream interface. As a plugin, its 50 MB of
// libraries are loaded only when there is such a file to read.
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <fcntl.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>
#include <parquet/size_statistics.h>

#include <cmath>
#include <set>
#include <utility>

#include "weft/support/arrow_interface.h"
#include "weft/support/byte_stream.h"

namespace {

constexpr double kCellBytes = 8;
constexpr double kUsualBatchBytes = 1 << 19;
constexpr double kMostBatchBytes = 1 << 25;
constexpr double kRowsOfSmallBatch = 16;

/// Nothing in a file says how far a few bits for each value can expand. So a batch is stopped when
/// it has taken too much, and read again in smaller ones.
class BatchPool : public arrow::ProxyMemoryPool {
 public:
  BatchPool() : ProxyMemoryPool(arrow::system_memory_pool()) {}

  arrow::Status Allocate(std::int64_t size, std::int64_t alignment, std::uint8_t** out) override {
    ARROW_RETURN_NOT_OK(take(size));
    return ProxyMemoryPool::Allocate(size, alignment, out);
  }
  arrow::Status Reallocate(std::int64_t old_size, std::int64_t size, std::int64_t alignment,
                           std::uint8_t** out) override {
    ARROW_RETURN_NOT_OK(take(std::max<std::int64_t>(size - old_size, 0)));
    return ProxyMemoryPool::Reallocate(old_size, size, alignment, out);
  }

  // Of the batch that this thread reads.
  static inline thread_local double taken = 0;
  static inline thread_local double allowed = INFINITY;

 private:
  static arrow::Status take(std::int64_t size) {
    taken += static_cast<double>(size);
    return taken > allowed ? arrow::Status::OutOfMemory("a batch is too large")
                           : arrow::Status::OK();
  }
};

/// Whether a column of INT96 has a time that 64 bits of nanoseconds do not reach.
bool has_far_times(parquet::ParquetFileReader& file, int column) {
  std::vector<parquet::Int96> times(4096);
  std::vector<std::int16_t> levels(times.size());
  std::vector<std::int16_t> repeats(times.size());
  const auto is_far = [](const parquet::Int96& time) {
    return std::abs(time.value[2] - parquet::kJulianToUnixEpochDays) >=
           INT64_MAX / parquet::kNanosecondsPerDay;
  };
  for (int group = 0; group < file.metadata()->num_row_groups(); ++group) {
    const auto reader =
        std::static_pointer_cast<parquet::Int96Reader>(file.RowGroup(group)->Column(column));
    for (std::int64_t count = 0; reader->ReadBatch(times.size(), levels.data(), repeats.data(),
                                                   times.data(), &count) > 0;) {
      if (std::any_of(times.begin(), times.begin() + count, is_far)) return true;
    }
  }
  return false;
}

/// Batches of some columns, sized by their bytes. The C interface has no sizes to check, so each
/// is checked here.
class CheckedBatches : public arrow::RecordBatchReader {
 public:
  arrow::Status open(const weft::arrow_c::ParquetRequest& request,
                     arrow::TimeUnit::type int96_unit = arrow::TimeUnit::NANO) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, arrow::io::ReadableFile::Open(
                                                ::fcntl(request.descriptor, F_DUPFD_CLOEXEC, 0)));
    ARROW_ASSIGN_OR_RAISE(stored_bytes_, bytes->GetSize());
    // Left alone, Arrow reads whole row groups ahead, and on threads of its own.
    parquet::ReaderProperties buffering(arrow::system_memory_pool());
    buffering.enable_buffered_stream();
    buffering.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties properties(false);
    properties.set_pre_buffer(false);
    properties.set_arrow_extensions_enabled(true);
    properties.set_coerce_int96_timestamp_unit(int96_unit);
    static auto* const pool = new BatchPool;  // Batches outlive their reader.
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(bytes, buffering));
    ARROW_ASSIGN_OR_RAISE(file_, builder.memory_pool(pool)->properties(properties)->Build());
    if (!request.fields) return file_->GetSchema(&schema_);

    std::set<int> leaves;
    for (const std::vector<std::int64_t>& path : *request.fields) {
      const parquet::arrow::SchemaField* field = &file_->manifest().schema_fields.at(path.at(0));
      for (size_t depth = 1; depth < path.size(); ++depth) field = &field->children.at(path[depth]);
      add_leaves(*field, leaves);
    }
    columns_.assign(leaves.begin(), leaves.end());
    most_rows_ = static_cast<double>(request.most_rows_in_batch);
    groups_ = file_->num_row_groups();
    ARROW_RETURN_NOT_OK(check_expansion(stated_bytes()));
    parquet::ParquetFileReader& stored = *file_->parquet_reader();
    const auto is_too_far = [&](int column) {
      return stored.metadata()->schema()->Column(column)->physical_type() == parquet::Type::INT96 &&
             has_far_times(stored, column);
    };
    if (!request.wraps_far_times && int96_unit == arrow::TimeUnit::NANO &&
        std::ranges::any_of(columns_, is_too_far))
      return open(request, arrow::TimeUnit::MICRO);
    ARROW_ASSIGN_OR_RAISE(const auto no_rows, file_->GetRecordBatchReader({}, columns_));
    schema_ = no_rows->schema();
    return arrow::Status::OK();
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    *batch = nullptr;
    while (!*batch && group_ < groups_) {
      const arrow::Status status = read_in_group(*batch);
      const double allowed = std::exchange(BatchPool::allowed, INFINITY);
      if (BatchPool::taken > allowed) {
        safe_rows_ = asked_ / 8;
        batches_.reset();
        continue;
      }
      ARROW_RETURN_NOT_OK(status);
      if (!*batch) {
        batches_.reset();
        ++group_;
        handed_ = 0;
        safe_rows_ = INFINITY;
        continue;
      }
      const auto bytes = static_cast<double>(arrow::util::TotalBufferSize(**batch) + 1);
      rows_ = std::min(4 * rows_, kUsualBatchBytes * (*batch)->num_rows() / bytes);
      rows_ = std::min(rows_, most_rows_);
      read_ += (*batch)->num_rows();
      if (read_ <= handed_) {
        batch->reset();
        continue;
      }
      handed_ = read_;
      ARROW_RETURN_NOT_OK(check_expansion(decoded_bytes_ += bytes));
      return (*batch)->ValidateFull();
    }
    return arrow::Status::OK();
  }

 private:
  arrow::Status read_in_group(std::shared_ptr<arrow::RecordBatch>& batch) try {
    // The first row brings the dictionaries and the first pages, which may be of any size.
    if (!batches_) read_ = 0;
    asked_ =
        read_ == 0 ? 1 : std::max(1.0, std::min(rows_, std::max(safe_rows_, kRowsOfSmallBatch)));
    if (read_ < handed_) asked_ = std::min<double>(asked_, handed_ - read_);
    BatchPool::taken = 0;
    if (asked_ > kRowsOfSmallBatch) BatchPool::allowed = kMostBatchBytes + 2 * first_row_bytes_;
    file_->set_batch_size(static_cast<std::int64_t>(asked_));
    if (!batches_) {
      ARROW_ASSIGN_OR_RAISE(batches_, file_->GetRecordBatchReader({group_}, columns_));
    }
    arrow::Status status = batches_->ReadNext(&batch);
    if (read_ == 0) first_row_bytes_ = BatchPool::taken;
    return status;
  } catch (const std::exception& error) {
    return arrow::Status::Invalid(error.what());
  }

  static void add_leaves(const parquet::arrow::SchemaField& node, std::set<int>& leaves) {
    for (const auto& child : node.children) add_leaves(child, leaves);
    if (!node.is_leaf()) return;
    leaves.insert(node.column_index);
    // Each batch would carry a copy of the whole dictionary, and no property turns that off.
    auto& field = const_cast<parquet::arrow::SchemaField&>(node).field;
    if (const auto* coded = dynamic_cast<const arrow::DictionaryType*>(field->type().get()))
      field = field->WithType(coded->value_type());
  }

  /// What the footer says that the columns come to.
  double stated_bytes() const {
    double bytes = 0;
    for (int index = 0; index < groups_; ++index) {
      const auto group = file_->parquet_reader()->metadata()->RowGroup(index);
      if (columns_.empty()) bytes += kCellBytes * group->num_rows();
      for (const int column : columns_) {
        const auto chunk = group->ColumnChunk(column);
        const auto sizes = chunk->size_statistics();
        const auto text = sizes ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0;
        bytes += std::max<double>(
            {kCellBytes * std::max(chunk->num_values(), group->num_rows()),
             static_cast<double>(std::max(text, chunk->total_uncompressed_size()))});
      }
    }
    return bytes;
  }

  arrow::Status check_expansion(double bytes) const {
    if (bytes / kCellBytes <= std::max(weft::kFreeExpansion, stored_bytes_ * weft::kMostExpansion))
      return arrow::Status::OK();
    return arrow::Status::Invalid("it expands to more than the limit of ",
                                  kCellBytes * weft::kMostExpansion, " times its size");
  }

  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;  ///< Of one row group.
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<int> columns_;
  int groups_ = 0;
  int group_ = 0;
  std::int64_t read_ = 0;    ///< Rows of the group.
  std::int64_t handed_ = 0;  ///< More than those, while the group is read again.
  double first_row_bytes_ = 0;
  double most_rows_ = 1;
  double safe_rows_ = INFINITY;
  double asked_ = 1;
  double rows_ = 16;  ///< For the next batch, going by the last.
  weft::u64 stored_bytes_ = 0;
  double decoded_bytes_ = 0;
};

}  // namespace

const char* weft_plugin_parquet(const weft::arrow_c::ParquetRequest* request,
                                weft::arrow_c::Stream* batches) {
  thread_local std::string reason;
  try {
    const auto reader = std::make_shared<CheckedBatches>();
    arrow::Status status = reader->open(*request);
    if (status.ok())
      status = arrow::ExportRecordBatchReader(reader, reinterpret_cast<ArrowArrayStream*>(batches));
    if (status.ok()) return nullptr;
    reason = status.message();
  } catch (const std::exception& error) {
    reason = error.what();
  }
  return reason.c_str();
}
