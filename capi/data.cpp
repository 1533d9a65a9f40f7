#include "weft/capi/handles.h"
#include "weft/data/read/rows.h"
#include "weft/support/decoded_stream.h"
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

std::optional<std::vector<std::string>> weft_data::lone_row(
    const std::vector<std::string>& columns) const {
  const auto has_one_row = [](const FrameColumn& column) {
    return std::visit([](const auto& values) { return values.size() == 1; }, column.values);
  };
  // Names are searched one by one, which would be slow among thousands.
  constexpr std::size_t kMostColumns = 256;
  if (!frame || frame->size() > kMostColumns || !settings.empty() ||
      !std::ranges::all_of(*frame, has_one_row))
    return {};
  std::vector<std::string> cells(columns.size());
  for (std::size_t index = 0; index < columns.size(); ++index) {
    if (std::ranges::count(*frame, columns[index], &FrameColumn::name) != 1) return {};
    const auto write = [&]<class Values>(const Values& values) {
      if constexpr (std::is_same_v<Values, CodedTexts>) {
        if (!values.texts.empty()) cells[index] = values.texts[0];
      } else if constexpr (requires { values[0] + 1; }) {
        append_number_text(cells[index], values[0]);
      }
    };
    std::visit(write, std::ranges::find(*frame, columns[index], &FrameColumn::name)->values);
    if (!is_utf8(cells[index])) return {};
  }
  return cells;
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
