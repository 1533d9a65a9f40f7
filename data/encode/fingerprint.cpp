#include "weft/data/encode/fingerprint.h"

#include <filesystem>

#include "weft/data/schema_state.h"
#include "weft/support/hasher.h"

namespace weft {
namespace {

u64 hash_encoded_rows(const TrainingData& data) {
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
  for (const Target& target : data.schema.targets()) {
    if (target.loss.kind != Loss::Kind::standard) add(target.loss.text());
    if (!target.class_weights.empty()) add(target.class_weights);
  }
  return hash;
}

}  // namespace

Fingerprint fingerprint_of(const TrainingData& data, u64 initial_weights) {
  return {hash_encoded_rows(data), meaning_of(data.schema), initial_weights};
}

u64 meaning_of(const Schema& schema) {
  const Schema::State& state = schema.state();
  Hasher hasher;
  for (const Target& target : state.targets) {
    hasher.add_all(target.name, target.task, target.classes, target.offset, target.scale,
                   target.never_negative, target.separator, target.labels);
    if (target.log_unit > 0) hasher.add(target.log_unit);
  }
  hasher.add_all(state.weight, state.weight_scale);
  for (const SchemaColumn& column : state.columns) {
    hasher.add_all(column.name, column.type, column.separator, column.month_first,
                   state.decimal_comma(column.name).value_or(false));
    if (column.zone) hasher.add(column.zone->name());
    if (column.first_day != 0) hasher.add(column.first_day);
  }
  for (const SchemaTable& table : state.tables) {
    for (u32 code = 0; code < table.ids.size(); ++code) hasher.add(table.ids.text(code));
    for (const float value : table.values) hasher.add(value);
  }
  for (const SchemaNumber& number : state.numbers) hasher.add(number.knots);
  return hasher.digest();
}

u64 hash_files(const std::vector<std::string>& paths) {
  Hasher hasher;
  for (const std::string& path : paths) {
    if (std::error_code absent; std::filesystem::is_regular_file(path, absent))
      hasher.add_stream(
          *file_bytes(std::make_shared<File>(File::open(path)), name_of_path(path), 0));
  }
  return hasher.digest();
}

}  // namespace weft
