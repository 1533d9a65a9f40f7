#include "weft/data/read/formats.h"
#include "weft/support/fail.h"

#ifdef WEFT_HAS_PARQUET

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <fcntl.h>
#include <parquet/arrow/reader.h>
#include <parquet/properties.h>

#include <charconv>
#include <cmath>

namespace weft {
namespace {

void check_arrow(const arrow::Status& status, const std::string& name) {
  if (status.ok()) return;
  fail(ErrorCode::bad_input, "{} cannot be read as Parquet: {}", name, status.message());
}

template <class T>
T arrow_value(arrow::Result<T> result, const std::string& name) {
  check_arrow(result.status(), name);
  return std::move(result).ValueUnsafe();
}

class ParquetChunk : public WrittenChunk {
 public:
  ParquetChunk(std::shared_ptr<const RowOrigin> from, std::shared_ptr<arrow::RecordBatch> batch,
               u64 rows_before)
      : WrittenChunk(std::move(from)), batch_(std::move(batch)), rows_before_(rows_before) {}

 private:
  void write_rows() override {
    check_arrow(batch_->ValidateFull(), origin->name);
    const arrow::ArrayVector columns = batch_->columns();
    for (std::int64_t row = 0; row < batch_->num_rows(); ++row) {
      for (const auto& column : columns) {
        cell_.clear();
        append(*column, row);
        write_cell(cell_);
      }
      lines.push_back(rows_before_ + row + 1);
    }
    batch_.reset();
  }

  template <class Array>
  void append_number(const arrow::Array& array, std::int64_t row) {
    append_number_text(cell_, static_cast<const Array&>(array).Value(row));
  }

  template <class Array>
  void append_list(const arrow::Array& array, std::int64_t row) {
    const auto& list = static_cast<const Array&>(array);
    for (std::int64_t i = 0; i < list.value_length(row); ++i) {
      if (i > 0) cell_ += '|';
      append(*list.values(), list.value_offset(row) + i);
    }
  }

  /// Writes a value as a CSV file would hold it.
  void append(const arrow::Array& array, std::int64_t row) {
    if (array.IsNull(row)) return;
    switch (array.type_id()) {
      case arrow::Type::INT8:
        return append_number<arrow::Int8Array>(array, row);
      case arrow::Type::INT16:
        return append_number<arrow::Int16Array>(array, row);
      case arrow::Type::INT32:
        return append_number<arrow::Int32Array>(array, row);
      case arrow::Type::INT64:
        return append_number<arrow::Int64Array>(array, row);
      case arrow::Type::FLOAT:
        return append_number<arrow::FloatArray>(array, row);
      case arrow::Type::DOUBLE:
        return append_number<arrow::DoubleArray>(array, row);
      case arrow::Type::LIST:
        return append_list<arrow::ListArray>(array, row);
      case arrow::Type::LARGE_LIST:
        return append_list<arrow::LargeListArray>(array, row);
      case arrow::Type::FIXED_SIZE_LIST:
        return append_list<arrow::FixedSizeListArray>(array, row);
      case arrow::Type::DICTIONARY: {
        const auto& coded = static_cast<const arrow::DictionaryArray&>(array);
        return append(*coded.dictionary(), coded.GetValueIndex(row));
      }
      case arrow::Type::STRING:
      case arrow::Type::BINARY:
        cell_ += static_cast<const arrow::BinaryArray&>(array).GetView(row);
        return;
      case arrow::Type::LARGE_STRING:
      case arrow::Type::LARGE_BINARY:
        cell_ += static_cast<const arrow::LargeBinaryArray&>(array).GetView(row);
        return;
      default:
        cell_ += arrow_value(array.GetScalar(row), origin->name)->ToString();
    }
  }

  std::shared_ptr<arrow::RecordBatch> batch_;
  u64 rows_before_;
  std::string cell_;
};

class ParquetReader : public RowReader {
 public:
  ParquetReader(const std::shared_ptr<arrow::io::RandomAccessFile>& file, const std::string& name) {
    // Left alone, Arrow reads whole row groups ahead, and on threads of its own.
    parquet::ReaderProperties buffering;
    buffering.enable_buffered_stream();
    parquet::arrow::FileReaderBuilder builder;
    check_arrow(builder.Open(file, buffering), name);
    parquet::ArrowReaderProperties properties(false);
    properties.set_pre_buffer(false);
    properties.set_batch_size(rows_in_chunk(builder.raw_reader()->metadata()->num_columns()));
    file_ = arrow_value(builder.properties(properties)->Build(), name);
    batches_ = arrow_value(file_->GetRecordBatchReader(), name);

    RowOrigin about{name, "row", names_from_header(batches_->schema()->field_names(), name)};
    if (about.columns.all().empty()) fail(ErrorCode::bad_input, "{} has no columns", name);
    for (const auto& field : batches_->schema()->fields()) {
      const arrow::Type::type type = field->type()->id();
      const bool is_list = type == arrow::Type::LIST || type == arrow::Type::LARGE_LIST ||
                           type == arrow::Type::FIXED_SIZE_LIST;
      about.types.push_back(is_list ? std::optional(CellType::list) : std::nullopt);
    }
    origin = std::make_shared<RowOrigin>(std::move(about));
  }

  std::unique_ptr<RowChunk> next() override {
    std::shared_ptr<arrow::RecordBatch> batch;
    try {
      check_arrow(batches_->ReadNext(&batch), origin->name);
    } catch (const parquet::ParquetException& error) {
      check_arrow(arrow::Status::Invalid(error.what()), origin->name);
    }
    if (!batch) return nullptr;
    return std::make_unique<ParquetChunk>(origin, batch,
                                          std::exchange(rows_, rows_ + batch->num_rows()));
  }

 private:
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  u64 rows_ = 0;
};

}  // namespace

bool reads_parquet() { return true; }

std::unique_ptr<RowReader> read_parquet(ByteStream& stream, const File* file) {
  const std::string& name = stream.name();
  // The index of a Parquet file is at its end, so what cannot seek has to be held whole.
  std::shared_ptr<arrow::io::RandomAccessFile> bytes;
  if (file != nullptr) {
    bytes = arrow_value(
        arrow::io::ReadableFile::Open(::fcntl(file->descriptor(), F_DUPFD_CLOEXEC, 0)), name);
  } else {
    bytes = std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(stream.read_all()));
  }
  try {
    return std::make_unique<ParquetReader>(bytes, name);
  } catch (const parquet::ParquetException& error) {
    fail(ErrorCode::bad_input, "{} cannot be read as Parquet: {}", name, error.what());
  }
}

}  // namespace weft

#else

namespace weft {

bool reads_parquet() { return false; }

std::unique_ptr<RowReader> read_parquet(ByteStream& stream, const File*) {
  fail(ErrorCode::unavailable,
       "{} is a Parquet file, but this Weft was built without Apache Arrow. Install Arrow with "
       "Parquet and build again, or save the data as CSV",
       stream.name());
}

}  // namespace weft

#endif
