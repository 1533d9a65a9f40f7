// Apache Arrow's Parquet reader, behind the Arrow C stream interface. As a plugin, its 50 MB of
// libraries are loaded only when there is such a file to read.
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <fcntl.h>
#include <parquet/arrow/reader.h>
#include <parquet/properties.h>

#include "weft/support/arrow_interface.h"
#include "weft/support/byte_stream.h"

namespace {

/// The C interface has no sizes to check, so each batch is checked here.
class CheckedBatches : public arrow::RecordBatchReader {
 public:
  arrow::Status open(int descriptor, std::int64_t cells_in_batch) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes,
                          arrow::io::ReadableFile::Open(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0)));
    ARROW_ASSIGN_OR_RAISE(const std::int64_t size, bytes->GetSize());
    // Left alone, Arrow reads whole row groups ahead, and on threads of its own.
    parquet::ReaderProperties buffering;
    buffering.enable_buffered_stream();
    buffering.set_page_checksum_verification(true);
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(bytes, buffering));
    const auto about = builder.raw_reader()->metadata();
    const std::int64_t width = std::max(about->num_columns(), 1);
    double cells = 0;
    for (int group = 0; group < about->num_row_groups(); ++group) {
      cells += static_cast<double>(about->RowGroup(group)->num_rows()) * static_cast<double>(width);
    }
    if (cells > weft::kFreeExpansion && cells > static_cast<double>(size) * weft::kMostExpansion) {
      return arrow::Status::Invalid("it has more than the limit of ", weft::kMostExpansion,
                                    " cells for each of its bytes");
    }
    parquet::ArrowReaderProperties properties(false);
    properties.set_pre_buffer(false);
    properties.set_batch_size(std::max<std::int64_t>(32, cells_in_batch / width));
    ARROW_ASSIGN_OR_RAISE(file_, builder.properties(properties)->Build());
    ARROW_ASSIGN_OR_RAISE(batches_, file_->GetRecordBatchReader());
    return arrow::Status::OK();
  }

  std::shared_ptr<arrow::Schema> schema() const override { return batches_->schema(); }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    try {
      ARROW_RETURN_NOT_OK(batches_->ReadNext(batch));
      return *batch ? (*batch)->ValidateFull() : arrow::Status::OK();
    } catch (const std::exception& error) {
      return arrow::Status::Invalid(error.what());
    }
  }

 private:
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
};

}  // namespace

const char* weft_plugin_parquet(int descriptor, std::int64_t cells_in_batch,
                                weft::arrow_c::Stream* batches) {
  thread_local std::string reason;
  try {
    const auto reader = std::make_shared<CheckedBatches>();
    arrow::Status status = reader->open(descriptor, cells_in_batch);
    if (status.ok())
      status = arrow::ExportRecordBatchReader(reader, reinterpret_cast<ArrowArrayStream*>(batches));
    if (status.ok()) return nullptr;
    reason = status.message();
  } catch (const std::exception& error) {
    reason = error.what();
  }
  return reason.c_str();
}
