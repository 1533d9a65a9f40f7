#include "weft/data/load.h"

#include <algorithm>
#include <filesystem>
#include <iterator>

#include "weft/data/encode/cache.h"
#include "weft/data/encode/growth.h"
#include "weft/data/encode/id_usage.h"
#include "weft/data/encode/schema_reader.h"
#include "weft/data/infer/conventions.h"
#include "weft/data/infer/decide_schema.h"
#include "weft/data/infer/row_places.h"
#include "weft/data/infer/typed_table.h"
#include "weft/support/fail.h"
#include "weft/support/file_kinds.h"
#include "weft/support/file_watch.h"

namespace weft {
namespace {

/// Runs `read` on files that hold rows, and stay as they are until it is done.
void read_steady_rows(const Input& input, const Input* validation, FunctionRef<void()> read) {
  std::vector<std::string> paths = input.source().paths;
  if (validation != nullptr)
    std::ranges::copy(validation->source().paths, std::back_inserter(paths));
  for (const std::string& path : paths) refuse_other_kinds(path, Wanted::rows);
  read_unchanged(paths, read);
}

TrainingData read_and_split(const Input& input, const LoadOptions& options, Threads& threads) {
  TypedTable table = read_typed_table(input, options, threads);
  RowPlaces split = place_rows(table.raw, table.roles.split_by, options);
  const RowSplit& held_out = split.held_out;
  const Statistics statistics = gather_statistics(
      table.raw,
      table.raw.rows < options.schema_from_all_below ? RowSplit(table.raw.rows) : held_out,
      threads);
  const Schema schema = decide_schema(table.raw, statistics, table.roles, threads, table.notes);
  const auto store = store_for(options);
  auto [train, validation] = Encoder(schema, table.raw).encode(held_out, store, true, threads);
  if (store->spilled() && options.cache_directory.empty()) {
    table.notes.emplace_back(
        "the encoded rows are too many for memory, so they are in a temporary file; --cache DIR "
        "would keep them for the next run");
  }
  // In place, since a copy would double the vocabularies. Nobody else holds this schema yet.
  measure_id_usage(const_cast<Schema::State&>(schema.state()), train);
  return {schema,
          std::move(train),
          std::move(validation),
          std::move(table.notes),
          std::move(split.places),
          split.are_times};
}

TrainingData read_by_schema(const Input& input, const Schema& schema, const LoadOptions& options,
                            Threads& threads) {
  SchemaReader reader(input, schema, {.with_targets = true}, store_for(options), threads,
                      options.columns);
  reader.read_all();
  RowPlaces split = place_rows(reader.table(), options.columns.split_by, options);
  if (reader.table().rows == 0) fail(ErrorCode::bad_input, "the data has no row with a target");
  TrainingData data{schema, {}, {}, {}, std::move(split.places), split.are_times};
  if (options.growth) {
    review_reading(reader.table(), false, data.notes);
    data.schema = grown_schema(schema, reader.table(), options, threads, data.notes);
  }
  std::tie(data.train, data.validation) =
      reader.split(data.schema, split.held_out, store_for(options));
  return data;
}

void add_validation(const Input& input, const LoadOptions& options, Threads& threads,
                    TrainingData& data) {
  SchemaReader reader(input, data.schema, {.with_targets = true}, store_for(options), threads);
  reader.read_all();
  data.validation = reader.encode(store_for(options));
  const EncodeSummary summary = reader.finish();
  data.notes.insert(data.notes.end(), summary.notes.begin(), summary.notes.end());
  if (summary.rows == 0) fail(ErrorCode::bad_input, "the validation data has no row with a target");
}

TrainingData encode_inputs(const Input& input, const Input* validation, const LoadOptions& options,
                           Threads& threads) {
  TrainingData data = options.schema ? read_by_schema(input, *options.schema, options, threads)
                                     : read_and_split(input, options, threads);
  if (validation != nullptr) add_validation(*validation, options, threads, data);
  return data;
}

}  // namespace

TrainingData load_training_data(const Source& source, const LoadOptions& options,
                                Threads& threads) {
  split_rows(0, options.validation_fraction, 0);  // Checks the fraction before any reading.
  require(options.columns.task != Task::ranking, "the task ranking trains a Recommender");
  Input input(source);
  const auto validation =
      options.validation ? std::make_unique<Input>(*options.validation) : nullptr;
  const std::string& directory = options.cache_directory;
  if (std::error_code error; !directory.empty()) {
    std::filesystem::create_directories(directory, error);
    if (error)
      fail(ErrorCode::io, "cannot make the --cache folder '{}': {}", directory, error.message());
    if (validation) validation->keep_streams(directory);
  }
  input.keep_streams(directory);
  try {
    std::optional<TrainingData> data;
    read_steady_rows(input, validation.get(), [&] {
      const auto encode = [&] { return encode_inputs(input, validation.get(), options, threads); };
      data = directory.empty() || options.schema
                 ? encode()
                 : through_cache(input, validation.get(), options, encode);
    });
    return std::move(data).value();
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory,
         "out of memory while reading. Rows can go to disk, but each column's distinct ids cannot: "
         "give columns with very many to --hash-buckets or --ignore");
  }
}

EncodeSummary encode_chunks(const Source& source, const Schema& schema,
                            const EncodeOptions& options, Threads& threads,
                            const std::function<void(const EncodedChunk&)>& consume) {
  Input input(source);
  // A score comes only at the end, so nothing is gained by judging a layout early.
  if (!options.with_targets) input.follow_pauses();
  EncodeSummary summary;
  read_steady_rows(input, nullptr, [&] {
    SchemaReader reader(input, schema, options, std::make_shared<PageStore>(), threads);
    reader.stream(consume);
    summary = reader.finish();
  });
  return summary;
}

}  // namespace weft
