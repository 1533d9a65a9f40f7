#include "weft/capi/handles.h"
#include "weft/support/text.h"

using namespace weft;
using namespace weft::capi;

namespace {

constexpr const char* kFilesOrColumns = "one weft_data holds either files or columns, not both";

template <class Value>
std::vector<Value> copy_of(std::span<const Value> values) {
  return {values.begin(), values.end()};
}

CodedTexts copy_of(std::span<const char* const> values) {
  require(values.size() <= INT32_MAX, "a column of strings may have up to {} rows", INT32_MAX);
  CodedTexts texts;
  for (const char* const text : values) {
    texts.codes.push_back(text != nullptr ? static_cast<std::int32_t>(texts.texts.size()) : -1);
    if (text != nullptr) texts.texts.emplace_back(text);
  }
  return texts;
}

template <class Value>
weft_status add_column(weft_data* data, const char* column, const Value* values, size_t rows) {
  return guarded([&] {
    require(not_null(data, "data")->paths.empty(), kFilesOrColumns);
    if (rows > 0) not_null(values, "values");
    FrameColumn added{not_null(column, "column"), copy_of(std::span(values, rows))};
    if (!data->frame) data->frame = std::make_shared<std::vector<FrameColumn>>();
    data->frame->push_back(std::move(added));
  });
}

}  // namespace

Source weft_data::source(TrainOptions options) const {
  require(frame || !paths.empty(), "the data has no files and no columns");
  for (const auto& [name, value] : settings) options.set(name, value);
  if (std::ranges::count(settings, "dates", [](const auto& setting) { return setting.first; }) > 0)
    options.read.dates = options.columns.dates;
  return {paths, frame, options.read};
}

weft_status weft_data_create(weft_data** data) {
  return hand_over(data, "data", [] { return std::make_unique<weft_data>(); });
}

weft_status weft_data_add_file(weft_data* data, const char* path) {
  return guarded([&] {
    require(!not_null(data, "data")->frame, kFilesOrColumns);
    data->paths.emplace_back(not_null(path, "path"));
  });
}

weft_status weft_data_set(weft_data* data, const char* name, const char* value) {
  return guarded([&] {
    std::string flag = not_null(name, "name");
    TrainOptions().set(flag, not_null(value, "value"));
    std::ranges::replace(flag, '_', '-');
    for (const OptionInfo& option : option_list()) {
      require(option.name != flag || flag == "dates" || option.group == "Files",
              "{} is not about reading files; give it to weft_options_set", shown(name));
    }
    not_null(data, "data")->settings.emplace_back(flag, value);
  });
}

weft_status weft_data_add_doubles(weft_data* data, const char* column, const double* values,
                                  size_t rows) {
  return add_column(data, column, values, rows);
}

weft_status weft_data_add_floats(weft_data* data, const char* column, const float* values,
                                 size_t rows) {
  return add_column(data, column, values, rows);
}

weft_status weft_data_add_integers(weft_data* data, const char* column, const int64_t* values,
                                   size_t rows) {
  return add_column(data, column, values, rows);
}

weft_status weft_data_add_strings(weft_data* data, const char* column, const char* const* values,
                                  size_t rows) {
  return add_column(data, column, values, rows);
}

void weft_data_free(weft_data* data) { delete data; }
