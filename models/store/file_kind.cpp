#include "weft/models/store/file_kind.h"

#include "weft/support/fail.h"
#include "weft/support/file_kinds.h"
#include "weft/support/text.h"

namespace weft {
namespace {

const char* format_name(FileKind kind) {
  if (kind == FileKind::weights) return "weft-weights";
  return kind == FileKind::model ? "weft-model" : "weft-checkpoint";
}

void check_identity(const SafetensorsReader& reader, FileKind kind) {
  const std::string format = reader.metadata("format");
  if (format != format_name(kind)) {
    const char* what = "is a safetensors file, but not one that Weft saved";
    if (format == format_name(FileKind::model)) {
      what = kind == FileKind::weights ? "is a whole model; open it with Model::load"
                                       : "is a finished model, not a checkpoint";
    }
    if (format == format_name(FileKind::weights))
      what = "holds only the weights of a network built in C++; open it with Weights::load";
    if (format == format_name(FileKind::checkpoint))
      what = "is a checkpoint, not a model; finish it with `weft train --resume`";
    fail(ErrorCode::bad_input, "{} {}", reader.name(), what);
  }
  const u64 version = parse_count(reader.metadata("format_version")).value_or(0);
  if (version == 0) reader.damaged("it has no format version");
  if (version > kModelFormatVersion) {
    fail(ErrorCode::bad_input,
         "{} has format version {}, and this Weft reads up to {}; use a newer Weft", reader.name(),
         version, kModelFormatVersion);
  }
}

}  // namespace

SafetensorsWriter writer_of(FileKind kind, u64 version) {
  SafetensorsWriter writer;
  writer.set_metadata("format", format_name(kind));
  writer.set_metadata("format_version", std::to_string(version));
  return writer;
}

SafetensorsWriter writer_of(FileKind kind, const TrainOptions& options) {
  SafetensorsWriter writer = writer_of(kind, kModelFormatVersion);
  writer.set_metadata("config", options.to_json());
  if (options.columns.task == Task::ranking) writer.set_metadata("task", "ranking");
  return writer;
}

TrainOptions options_in(const SafetensorsReader& reader) {
  TrainOptions options;
  options.merge_json(reader.metadata("config"), "its config");
  return options;
}

bool holds_ranking(const SafetensorsReader& reader) { return reader.metadata("task") == "ranking"; }

SafetensorsReader reader_of(FileKind kind, const std::string& path, std::optional<bool> ranks) {
  refuse_other_kinds(path, Wanted::model);
  SafetensorsReader reader(path);
  check_identity(reader, kind);
  reader.verify();
  if (ranks && holds_ranking(reader) != *ranks) {
    fail(ErrorCode::bad_input, "{} {}", reader.name(),
         *ranks ? "was not trained with --task ranking; it is for `weft predict` or a Model"
                : "was trained with --task ranking; it is for `weft recommend` or a Recommender");
  }
  return reader;
}

}  // namespace weft
