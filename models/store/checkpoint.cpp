#include "weft/models/store/checkpoint.h"

#include <xxhash.h>

#include <algorithm>

#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

/// The lines of the config that a resumed run must keep.
std::vector<std::string> binding_lines(TrainOptions options, bool may_lengthen) {
  // The fingerprint covers whatever shapes the data.
  options.read = {};
  options.columns = {};
  options.validation.clear();
  options.precision = Precision::fp32;
  if (may_lengthen) {
    options.epochs.reset();
    options.patience.reset();
    options.max_steps = 0;
  }
  std::vector<std::string> lines = split_text(options.to_json(), "\n");
  for (std::string& line : lines) {
    if (line.ends_with(',')) line.pop_back();
  }
  return lines;
}

}  // namespace

std::string checkpoint_path(const TrainOptions& options) {
  if (!options.checkpoint.empty()) return options.checkpoint;
  if (!options.resume.empty()) return options.resume;
  return options.out.empty() || options.out.starts_with("/dev/") ? "" : options.out + ".checkpoint";
}

u64 fingerprint_of(const TrainingData& data) {
  u64 hash = 0;
  const auto add = [&](const auto& values) {
    hash = XXH3_64bits_withSeed(values.data(), values.size() * sizeof(values[0]), hash);
  };
  for (const Dataset* rows : {&data.train, &data.validation}) {
    add(rows->ids);
    add(rows->numbers);
    add(rows->targets);
    add(rows->weights);
    for (const Bags& bags : rows->bags) {
      add(bags.offsets);
      add(bags.ids);
    }
  }
  add(data.schema.shape().ids.table_rows);
  return hash;
}

void check_resumable(const ModelFile& checkpoint, const TrainOptions& options, u64 fingerprint) {
  // An ensemble's finished members cannot be trained further.
  const bool may_lengthen = checkpoint.description().members.empty();
  const auto before = binding_lines(checkpoint.description().options, may_lengthen);
  const auto now = binding_lines(options, may_lengthen);
  const auto [old_line, new_line] = std::ranges::mismatch(before, now);
  if (old_line != before.end() && new_line != now.end()) {
    fail(ErrorCode::invalid_argument,
         "cannot resume from {}: it was made with {}, and this run has {}", checkpoint.name(),
         *old_line, *new_line);
  }
  if (fingerprint != checkpoint.data_fingerprint()) {
    fail(ErrorCode::bad_input,
         "cannot resume from {}: the rows, or the options that encode and split them, are not "
         "those it was made with",
         checkpoint.name());
  }
}

}  // namespace weft
