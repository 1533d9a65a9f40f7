#include "weft/data/read/arrow_cells.h"

#include <fmt/format.h>

#include <set>

#include "weft/data/limits.h"
#include "weft/data/read/cursor.h"
#include "weft/support/decoded_stream.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"

namespace weft {
namespace {

/// Producers need not align their buffers.
template <class T>
T item_at(const void* buffer, std::int64_t index) {
  T item;
  std::memcpy(&item, static_cast<const char*>(buffer) + index * sizeof(T), sizeof item);
  return item;
}

bool bit_at(const void* buffer, std::int64_t index) {
  return (item_at<std::uint8_t>(buffer, index / 8) >> index % 8 & 1) != 0;
}

double half_value(u32 bits) {
  const u32 exponent = bits >> 10 & 31;
  const u32 fraction = bits & 1023;
  const double size = exponent == 31 ? (fraction > 0 ? kNoValue : INFINITY)
                                     : std::ldexp(exponent > 0 ? fraction + 1024 : 2 * fraction,
                                                  static_cast<int>(exponent) - 25);
  return (bits & 0x8000) != 0 ? -size : size;
}

/// As pandas prints the period that is so many after the first of 1970.
void append_period_text(std::string& text, std::int64_t count, char unit) {
  if (unit == 'Y' || unit == 'A') return append_number_text(text, 1970 + count);
  if (unit == 'Q' || unit == 'M') {
    const std::int64_t in_year = unit == 'Q' ? 4 : 12;
    const auto [year, part] = std::div(count + 1970 * in_year, in_year);
    text += unit == 'Q' ? fmt::format("{}Q{}", year, part + 1)
                        : fmt::format("{:04}-{:02}", year, part + 1);
  } else if (unit == 'W' || unit == 'D') {
    append_date_text(text, unit == 'W' ? 7 * count - 10 : count, 0);
    if (unit == 'W') append_date_text(text += '/', 7 * count - 4, 0);
  } else {
    append_date_text(text, count * ((unit | 0x20) == 'h' ? 3600 : (unit | 0x20) == 's' ? 1 : 60));
  }
}

std::string_view metadata_of(const arrow_c::Schema& type, std::string_view key) {
  // A count, then each key and each value after its length.
  const char* at = type.metadata;
  const auto take_text = [&] {
    const std::string_view text(at + 4, item_at<u32>(at, 0));
    at = text.data() + text.size();
    return text;
  };
  for (u32 left = at != nullptr ? item_at<u32>(std::exchange(at, at + 4), 0) : 0; left > 0;
       --left) {
    const bool is_it = take_text() == key;
    if (const std::string_view value = take_text(); is_it) return value;
  }
  return {};
}

void add_members(const ArrowField& parent, std::vector<ArrowField>& fields) {
  for (std::int64_t i = 0; i < parent.type->child_count; ++i) {
    const arrow_c::Schema& type = *parent.type->children[i];
    ArrowField field{parent.path.empty() ? "" : parent.name + ".", &type, parent.path};
    field.name += type.name != nullptr ? type.name : "";
    field.path.push_back(i);
    const bool is_struct =
        type.format == std::string_view("+s") && metadata_of(type, "ARROW:extension:name").empty();
    if (is_struct) field.role = FrameColumn::Role::group;
    fields.push_back(field);
    if (is_struct) add_members(field, fields);
  }
}

void apply_pandas_metadata(const nlohmann::json& about, std::vector<ArrowField>& fields) {
  static constexpr arrow_c::Schema kIntegers{"l"};
  std::set<nlohmann::json> categories;
  for (const auto& column : about.at("columns")) {
    if (column.at("pandas_type") == "categorical") categories.insert(column.at("field_name"));
  }
  const auto& indexes = about.at("index_columns");
  for (ArrowField& field : fields) {
    field.is_category = categories.contains(field.name);
    if (std::find(indexes.begin(), indexes.end(), field.name) != indexes.end())
      field.role = FrameColumn::Role::index;
  }
  for (const auto& index : indexes) {
    if (!index.is_object() || !index.at("name").is_string() ||
        std::ranges::count(fields, index.at("name").get<std::string>(), &ArrowField::name) > 0)
      continue;
    fields.push_back(
        {index.at("name").get<std::string>(),
         &kIntegers,
         {},
         FrameColumn::Role::index,
         false,
         std::pair(index.at("start").get<std::int64_t>(), index.at("step").get<std::int64_t>())});
  }
}

}  // namespace

std::vector<ArrowField> arrow_fields(const arrow_c::Schema& table) {
  std::vector<ArrowField> fields;
  add_members({"", &table}, fields);
  try {
    if (const std::string_view about = metadata_of(table, "pandas"); !about.empty())
      apply_pandas_metadata(nlohmann::json::parse(about), fields);
  } catch (const nlohmann::json::exception&) {
    // The columns can be read without it.
  }
  return fields;
}

ArrowCells::ArrowCells(ArrowField field, ReadingRules rules)
    : field_(std::move(field)), rules_(rules) {
  const arrow_c::Schema& type = *std::exchange(field_.type, nullptr);
  const std::string_view format = type.format;
  if (!read_format(format)) {
    fail(ErrorCode::bad_input, "column {} has the Arrow type {}, {}", shown(field_.name),
         shown(format),
         format.starts_with("ts") ? "whose time zone is not among the system's (Debian: tzdata)"
                                  : "which Weft cannot read; convert it or leave it out");
  }
  if (rules >= ReadingRules::schema4) read_extension(type);
  for (std::int64_t i = 0; i < type.child_count; ++i)
    children_.emplace_back(ArrowField{field_.name, type.children[i]}, rules);
  if (type.dictionary == nullptr) return;
  kind_ = Kind::coded;
  children_.emplace_back(ArrowField{field_.name, type.dictionary}, rules);
}

void ArrowCells::read_extension(const arrow_c::Schema& type) {
  const std::string_view name = metadata_of(type, "ARROW:extension:name");
  if (name == "arrow.uuid" && kind_ == Kind::binary && fixed_ == 16) kind_ = Kind::uuid;
  if (name != "pandas.period" || kind_ != Kind::integer) return;
  const std::string_view about = metadata_of(type, "ARROW:extension:metadata");
  const std::vector<std::string> words = split_text(about, "\"");  // {"freq": "M"}
  if (words.size() != 5 || !is_one_of(words[3], "Y-DEC A-DEC Q-DEC M W-SUN D h H min T s S"))
    return;
  kind_ = Kind::period;
  period_ = words[3][0];
}

bool ArrowCells::read_format(std::string_view format) {
  struct Plain {
    std::string_view format;
    Kind kind;
    u32 size;
  };
  using enum Kind;
  static constexpr Plain kPlain[] = {
      {"n", none, 0},    {"b", truth, 0},   {"c", integer, 1},  {"s", integer, 2},
      {"i", integer, 4}, {"l", integer, 8}, {"C", natural, 1},  {"S", natural, 2},
      {"I", natural, 4}, {"L", natural, 8}, {"e", real, 2},     {"f", real, 4},
      {"g", real, 8},    {"u", text, 4},    {"U", text, 8},     {"vu", text, 16},
      {"z", binary, 4},  {"Z", binary, 8},  {"vz", binary, 16}, {"+l", list, 4},
      {"+L", list, 8},   {"+vl", list, 4},  {"+vL", list, 8},   {"+m", list, 4},
      {"+s", group, 0}};
  if (const auto* const plain = std::ranges::find(kPlain, format, &Plain::format);
      plain != std::end(kPlain)) {
    kind_ = plain->kind;
    size_ = plain->size;
    is_signed_ = kind_ != natural;
    is_view_ = format.find('v') != std::string_view::npos;
    return true;
  }
  if (take_prefix(format, "t")) return read_time_format(format);
  const std::vector<std::string> sizes = split_text(format.substr(format.find(':') + 1), ",");
  const auto size_at = [&](size_t index, u64 otherwise) {
    return index < sizes.size() ? parse_count(sizes[index]).value_or(~u32{0}) : otherwise;
  };
  if (format.starts_with("d:")) {
    kind_ = decimal;
    fixed_ = static_cast<std::int64_t>(size_at(1, 0));
    size_ = size_at(2, 128) / 8;
    return size_at(0, 0) <= 38 && fixed_ <= 38 && size_ <= 32;
  }
  kind_ = format.starts_with('+') ? list : binary;
  fixed_ = static_cast<std::int64_t>(size_at(0, 0));
  return format.starts_with("w:") || format.starts_with("+w:");
}

bool ArrowCells::read_time_format(std::string_view format) {
  if (format.size() < 2 || format[0] == 'i') return false;
  const char unit = format[1];
  kind_ = format[0] == 'D' ? Kind::duration : format[0] == 't' ? Kind::clock : Kind::date;
  ticks_ = unit == 'D'   ? 0
           : unit == 's' ? 1
           : unit == 'm' ? 1000
           : unit == 'u' ? 1000000
                         : 1000000000;
  if (ticks_ == 0 && format != "dD") return false;
  size_ = ticks_ == 0 || (kind_ == Kind::clock && ticks_ <= 1000) ? 4 : 8;
  if (rules_ == ReadingRules::schema1 && kind_ == Kind::duration) ticks_ = 1;
  if (format.size() <= 3 || ticks_ == 0 || rules_ == ReadingRules::schema1) return true;
  zone_ = TimeZone::named(format.substr(3));
  return zone_.has_value();
}

StatedColumn ArrowCells::stated() const {
  if (kind_ == Kind::list)
    return {.type = CellType::list, .holds_floats = children_[0].kind_ == Kind::real};
  if (kind_ == Kind::coded || (field_.is_category && rules_ >= ReadingRules::schema4))
    return {CellType::id};
  if (kind_ == Kind::date) return {.type = CellType::date, .zone = zone_};
  if (kind_ == Kind::truth) return {CellType::number, true};
  return {{}, kind_ <= Kind::duration};
}

std::pair<const arrow_c::Array*, std::int64_t> ArrowCells::find(const arrow_c::Array& batch,
                                                                std::int64_t row) const {
  const arrow_c::Array* array = &batch;
  for (size_t depth = 0; kind_ != Kind::none; ++depth) {
    if (array->null_count != 0 && array->buffers[0] != nullptr &&
        !bit_at(array->buffers[0], array->offset + row))
      break;
    if (depth == field_.path.size()) return {array, row};
    row += array->offset;
    array = array->children[field_.path[depth]];
  }
  return {};
}

std::int64_t ArrowCells::whole(const arrow_c::Array& array, std::int64_t row) const {
  const void* const items = array.buffers[1];
  row += array.offset;
  if (size_ == 0) return bit_at(items, row);
  if (size_ == 1)
    return is_signed_ ? std::int64_t{item_at<std::int8_t>(items, row)}
                      : item_at<std::uint8_t>(items, row);
  if (size_ == 2)
    return is_signed_ ? item_at<std::int16_t>(items, row) : item_at<std::uint16_t>(items, row);
  if (size_ == 4)
    return is_signed_ ? std::int64_t{item_at<std::int32_t>(items, row)} : item_at<u32>(items, row);
  return item_at<std::int64_t>(items, row);
}

double ArrowCells::number(const arrow_c::Array& array, std::int64_t row) const {
  const std::int64_t bits = whole(array, row);
  if (kind_ != Kind::real) return static_cast<double>(bits) / static_cast<double>(ticks_);
  return size_ == 8   ? std::bit_cast<double>(bits)
         : size_ == 4 ? std::bit_cast<float>(static_cast<u32>(bits))
                      : half_value(bits);
}

std::pair<std::int64_t, std::int64_t> ArrowCells::extent(const arrow_c::Array& array,
                                                         std::int64_t row) const {
  if (size_ == 0) return {(array.offset + row) * fixed_, fixed_};
  const std::int64_t start = whole(array, row);
  if (!is_view_) return {start, whole(array, row + 1) - start};
  row += array.offset;
  return {start, size_ == 4 ? item_at<std::int32_t>(array.buffers[2], row)
                            : item_at<std::int64_t>(array.buffers[2], row)};
}

std::string_view ArrowCells::bytes(const arrow_c::Array& array, std::int64_t row) const {
  const auto buffer = [&](std::int64_t index) {
    return static_cast<const char*>(array.buffers[index]);
  };
  if (!is_view_) {
    const auto [start, length] = extent(array, row);
    return {buffer(size_ == 0 ? 1 : 2) + start, static_cast<size_t>(length)};
  }
  // A length, then up to 12 bytes, or else their first four, a buffer and a place in it.
  const char* const view = buffer(1) + 16 * (array.offset + row);
  const u32 length = item_at<u32>(view, 0);
  return {length <= 12 ? view + 4 : buffer(2 + item_at<u32>(view, 2)) + item_at<u32>(view, 3),
          length};
}

bool ArrowCells::append(std::string& cell, const arrow_c::Array& batch, std::int64_t row,
                        std::int64_t rows_before) const {
  if (const auto& range = field_.range) {
    append_number_text(
        cell, static_cast<std::int64_t>(range->first +
                                        static_cast<u64>(range->second) * (rows_before + row)));
    return true;
  }
  const auto [array, own_row] = find(batch, row);
  if (array != nullptr) append_value(cell, *array, own_row);
  return array != nullptr;
}

void ArrowCells::append_value(std::string& cell, const arrow_c::Array& array,
                              std::int64_t row) const {
  const auto out = std::back_inserter(cell);
  switch (kind_) {
    case Kind::none:
      return;
    case Kind::truth:
      cell += whole(array, row) != 0 ? "true" : "false";
      return;
    case Kind::integer:
      return append_number_text(cell, whole(array, row));
    case Kind::natural:
      return append_number_text(cell, static_cast<u64>(whole(array, row)));
    case Kind::real:
      if (size_ < 8) return append_number_text(cell, static_cast<float>(number(array, row)));
      [[fallthrough]];
    case Kind::duration:
      return append_number_text(cell, number(array, row));
    case Kind::decimal: {
      const __int128_t value =
          size_ <= 8 ? whole(array, row)
                     : item_at<__int128_t>(array.buffers[1], (array.offset + row) * (size_ / 16));
      const __uint128_t size = value;
      fmt::format_to(out, "{}{:0{}}", value < 0 ? "-" : "", value < 0 ? -size : size, fixed_ + 1);
      if (fixed_ > 0) cell.insert(cell.size() - fixed_, ".");
      return;
    }
    case Kind::clock: {
      const std::int64_t ticks = whole(array, row);
      const std::int64_t seconds = ticks / ticks_;
      fmt::format_to(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
      if (rules_ >= ReadingRules::schema4) append_fraction_text(cell, ticks % ticks_, ticks_);
      return;
    }
    case Kind::period:
      return append_period_text(cell, whole(array, row) % (std::int64_t{1} << 40), period_);
    case Kind::date: {
      const std::int64_t ticks = whole(array, row);
      const std::int64_t second = ticks / ticks_ - (ticks % ticks_ < 0 ? 1 : 0);
      std::optional<int> offset;
      if (zone_) offset = zone_->offset_at(static_cast<double>(second));
      return append_date_text(cell, ticks, ticks_, offset, rules_);
    }
    case Kind::text:
    case Kind::binary:
    case Kind::uuid: {
      const std::string_view text = bytes(array, row);
      const bool is_text = kind_ == Kind::text || (kind_ == Kind::binary && is_utf8(text));
      if (is_text) cell += text;
      for (size_t i = 0; !is_text && i < text.size(); ++i) {
        if (kind_ == Kind::uuid && i >= 4 && i <= 10 && i % 2 == 0) cell += '-';
        fmt::format_to(out, "{:02x}", static_cast<unsigned char>(text[i]));
      }
      return;
    }
    case Kind::list: {
      auto [at, length] = extent(array, row);
      std::vector<std::string> items;
      // A cell past the limit is refused, so the rest of a very long one is never looked at.
      for (u64 size = 0; length-- > 0 && size <= kMaxCellBytes + 1; size += items.back().size() + 1)
        children_[0].append(items.emplace_back(), *array.children[0], at++);
      return append_list_text(cell, items, rules_);
    }
    case Kind::group:
      for (size_t i = 0; i < children_.size(); ++i) {
        if (i > 0) cell += ':';
        children_[i].append(cell, *array.children[i], array.offset + row);
      }
      return;
    case Kind::coded:
      children_.back().append(cell, *array.dictionary, whole(array, row));
  }
}

}  // namespace weft
