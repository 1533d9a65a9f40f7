#include "weft/data/encode/cache.h"

#include <unistd.h>

#include <filesystem>

#include "weft/data/read/formats.h"
#include "weft/support/atomic_file.h"
#include "weft/support/fail.h"
#include "weft/support/hasher.h"

namespace weft {
namespace {

/// Must rise with any change to the layout, or to how rows are encoded. Older files are replaced.
constexpr u64 kCacheVersion = 8;
constexpr u64 kCacheMagic = 0x4548434143544657;  // "WFTCACHE"
constexpr u64 kSectionAlignment = 64;

/// Sections follow, each a size and then, at the next multiple of kSectionAlignment, its bytes.
struct CacheHeader {
  u64 magic = kCacheMagic;
  u64 version = kCacheVersion;
  u64 input_hash = 0;
  u64 checksum = 0;  ///< Of all that follows.
};

/// The bindings stop compiling when an option is added, so that none can be forgotten here.
u64 hash_settings(std::span<const Input* const> inputs, const LoadOptions& options) {
  Hasher hasher;
  for (const Input* input : inputs) {
    const auto& [paths, frame, read] = input->source();
    hasher.add(paths.size());
    for (const std::string& path : paths) {
      std::error_code ignored;
      hasher.add(std::filesystem::absolute(path, ignored).lexically_normal().string());
    }
    const auto& [format, separator, encoding, decimal, header, skip_lines, missing, orders] = read;
    hasher.add_all(format, separator, encoding, decimal, header, skip_lines, missing, orders);
  }
  const auto& [columns, fraction, validation, seed, cache_directory, memory_budget, schema,
               schema_from_all_below, growth, rules] = options;
  hasher.add(rules);
  if (!validation && fraction > 0) hasher.add_all(fraction, schema_from_all_below);
  if ((!validation && fraction > 0) || !columns.split_by.empty()) hasher.add(seed);
  const auto& [target, task, weight, categorical, numeric, ignore, dates, multi_valued, pooling,
               min_count, hash_buckets, cross, share, split_by, date_parts, tasks, loss, positive,
               class_weight, text] = columns;
  hasher.add_all(target, task, weight, categorical, numeric, ignore, dates, multi_valued, pooling,
                 min_count, hash_buckets, cross, share, split_by, date_parts);
  hasher.add_all(tasks, loss, positive, class_weight, text);
  return hasher.digest();
}

/// By the cells that it is read as, unless it is a plain array.
void hash_column(const FrameColumn& column, Hasher& hasher) {
  hasher.add_all(column.name, column.role, column.values.index());
  std::visit(
      [&](const auto& values) {
        if constexpr (requires { values.data(); }) {
          hasher.add(values);
        } else {
          StatedColumn stated;
          const CellWriter write = frame_cells(column, ReadingRules::current, stated);
          hasher.add_all(stated.type, stated.holds_numbers, stated.holds_floats, stated.labels,
                         stated.zone.value_or(TimeZone()).name());
          std::string cell;
          for (u64 row = 0; row < values.size(); ++row, cell.clear()) {
            hasher.add(write(cell, row));
            hasher.add(cell);
          }
        }
      },
      column.values);
}

/// Visits the arrays of encoded rows in their stored order.
template <class Data, class Visit>
void for_each_array(Data& data, const Visit& visit) {
  for (auto* rows : {&data.train, &data.validation}) {
    visit(rows->ids);
    visit(rows->numbers);
    visit(rows->targets);
    visit(rows->weights);
    for (auto& bags : rows->bags) {
      visit(bags.offsets);
      visit(bags.ids);
    }
  }
}

TrainingData read_sections(std::string_view file, const std::shared_ptr<const void>& storage) {
  u64 offset = sizeof(CacheHeader);
  const auto text = [&] {
    u64 size = 0;
    const u64 start = round_up(offset + sizeof size, kSectionAlignment);
    if (start <= file.size()) file.copy(reinterpret_cast<char*>(&size), sizeof size, offset);
    if (start > file.size() || size > file.size() - start) fail(ErrorCode::bad_input, "cut short");
    offset = start + size;
    return file.substr(start, size);
  };
  const auto read = [&]<class T>(std::span<const T>& items) {
    const std::string_view bytes = text();
    items = {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  };
  const std::string_view json = text();
  TrainingData data{Schema::from_stored(json, text()), {.storage = storage}};
  for (const IdField& field : data.schema.shape().ids.fields) {
    if (field.pooling != Pooling::none) data.train.bags.emplace_back();
  }
  data.validation = data.train;
  for_each_array(data, read);
  for (Dataset* rows : {&data.train, &data.validation})
    rows->rows = rows->targets.size() / data.schema.shape().targets;
  std::span<const float> places;
  read(places);
  data.places.assign(places.begin(), places.end());
  data.places_are_times = text() == "times";
  while (offset < file.size()) data.notes.emplace_back(text());
  return data;
}

u64 hash_inputs(std::span<const Input* const> inputs) {
  Hasher hasher;
  for (const Input* input : inputs) {
    if (const auto& frame = input->source().frame) {
      for (const FrameColumn& column : *frame) hash_column(column, hasher);
      continue;
    }
    for (size_t part = 0; part < input->parts(); ++part) {
      hasher.add(input->subfolders(part));
      hasher.add_stream(*input->stored_bytes(part));
    }
  }
  return hasher.digest();
}

/// The rows are copied, since nothing could keep the ids in range if a mapped file were written to.
std::optional<TrainingData> load_cache(const std::string& path, u64 input_hash,
                                       const std::shared_ptr<PageStore>& store) {
  if (::access(path.c_str(), R_OK) != 0) return std::nullopt;
  const File file = File::open(path);
  const u64 size = file.size().value_or(0);
  CacheHeader header;
  if (size < sizeof header || file.read(&header, sizeof header, 0) != sizeof header ||
      header.magic != kCacheMagic || header.version != kCacheVersion ||
      header.input_hash != input_hash) {
    return std::nullopt;
  }
  const std::span<char> copy = store->allocate<char>(size);
  const std::string_view bytes(copy.data(), size);
  for (u64 done = 0, step = 0; done < size; done += step) {
    step = file.read(copy.data() + done, size - done, done);
    if (step == 0) return std::nullopt;
  }
  if (hash_bytes(bytes.substr(sizeof header)) != header.checksum) return std::nullopt;
  try {
    return read_sections(bytes, store);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void save_cache(const std::string& path, u64 input_hash, const TrainingData& data) {
  AtomicFile file(path);
  CacheHeader header{.input_hash = input_hash};
  file.write(&header, sizeof header);
  Hasher hasher;
  u64 offset = sizeof header;
  const auto append = [&](const void* bytes, u64 size) {
    hasher.add_bytes(bytes, size);
    file.write(bytes, size);
    offset += size;
  };
  const auto write = [&](const auto& items) {
    static constexpr char kZeros[kSectionAlignment] = {};
    const u64 size = items.size() * sizeof(*items.data());
    append(&size, sizeof size);
    append(kZeros, round_up(offset, kSectionAlignment) - offset);
    append(items.data(), size);
  };
  write(data.schema.to_json());
  write(data.schema.vocabulary_bytes());
  for_each_array(data, write);
  write(data.places);
  write(std::string_view(data.places_are_times ? "times" : ""));
  for (const std::string& note : data.notes) write(note);
  header.checksum = hasher.digest();
  file.write_at(0, &header, sizeof header);
  file.commit();
}

}  // namespace

TrainingData through_cache(const Input& input, const Input* validation, const LoadOptions& options,
                           FunctionRef<TrainingData()> encode) {
  std::vector<const Input*> inputs = {&input, validation};
  std::erase(inputs, nullptr);
  const u64 input_hash = hash_inputs(inputs);
  const std::string path =
      fmt::format("{}/{:016x}.weft-cache", options.cache_directory, hash_settings(inputs, options));
  if (auto data = load_cache(path, input_hash, store_for(options))) {
    data->notes.push_back(fmt::format("reused the encoded rows in '{}'", path));
    return std::move(*data);
  }
  check_writable(path);
  TrainingData data = encode();
  if (hash_inputs(inputs) != input_hash) {
    fail(ErrorCode::bad_input,
         "the input changed while it was being read; try again once it is whole");
  }
  save_cache(path, input_hash, data);
  data.notes.push_back(fmt::format("saved the encoded rows in '{}'", path));
  return data;
}

}  // namespace weft
