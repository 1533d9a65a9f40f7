#include "weft/data/read/arrow_cells.h"

#include <fmt/format.h>

#include "weft/data/read/cell_values.h"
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

std::optional<cctz::time_zone> zone_named(std::string_view name) {
  if (name.size() == 6 && name[3] == ':') {
    const auto minutes = static_cast<int>(60 * parse_count(name.substr(1, 2)).value_or(0) +
                                          parse_count(name.substr(4)).value_or(0));
    return cctz::fixed_time_zone(std::chrono::minutes(name[0] == '-' ? -minutes : minutes));
  }
  // The name comes from a file, and must not lead out of the folder of zones.
  const bool is_name = is_letter(name[0]) && name.find_first_of(".:") == std::string_view::npos;
  cctz::time_zone zone;
  return is_name && cctz::load_time_zone(std::string(name), &zone) ? std::optional(zone)
                                                                   : std::nullopt;
}

}  // namespace

ArrowCells::ArrowCells(const arrow_c::Schema& type, const std::string& column) {
  const std::string_view format = type.format;
  if (!read_format(format)) {
    fail(ErrorCode::bad_input, "column {} has the Arrow type {}, {}", shown(column), shown(format),
         format.starts_with("ts") ? "whose time zone is not among the system's (Debian: tzdata)"
                                  : "which Weft cannot read; convert it or leave it out");
  }
  for (std::int64_t i = 0; i < type.child_count; ++i)
    children_.emplace_back(*type.children[i], column);
  if (type.dictionary == nullptr) return;
  kind_ = Kind::coded;
  children_.emplace_back(*type.dictionary, column);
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
  size_ = ticks_ == 0 || (kind_ == Kind::clock && ticks_ <= 1000) ? 4 : 8;
  if (format.size() <= 3) return true;
  zone_ = zone_named(format.substr(3));
  return zone_.has_value();
}

void ArrowCells::keep_times_as_stored() {
  zone_.reset();
  if (kind_ == Kind::duration) ticks_ = 1;
  for (ArrowCells& child : children_) child.keep_times_as_stored();
}

StatedColumn ArrowCells::stated() const {
  if (kind_ == Kind::list) return {CellType::list};
  if (kind_ == Kind::coded) return {CellType::id};
  if (kind_ == Kind::date) return {CellType::date};
  if (kind_ == Kind::truth) return {CellType::number, true};
  return {{}, kind_ <= Kind::duration};
}

bool ArrowCells::is_null(const arrow_c::Array& array, std::int64_t row) const {
  return kind_ == Kind::none || (array.null_count != 0 && array.buffers[0] != nullptr &&
                                 !bit_at(array.buffers[0], array.offset + row));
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
  if (is_null(array, row)) return kNoValue;
  const std::int64_t bits = whole(array, row);
  if (kind_ == Kind::real) {
    return size_ == 8   ? std::bit_cast<double>(bits)
           : size_ == 4 ? std::bit_cast<float>(static_cast<u32>(bits))
                        : half_value(bits);
  }
  if (kind_ != Kind::date && kind_ != Kind::clock)
    return static_cast<double>(bits) / static_cast<double>(ticks_);
  const std::int64_t seconds = ticks_ == 0 ? bits * 86400 : bits / ticks_ - (bits % ticks_ < 0);
  const int ahead =
      zone_ ? zone_->lookup(cctz::time_point<cctz::seconds>(cctz::seconds(seconds))).offset : 0;
  return static_cast<double>(seconds) + ahead;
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

void ArrowCells::append(std::string& cell, const arrow_c::Array& array, std::int64_t row) const {
  if (is_null(array, row)) return;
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
      const std::int64_t seconds = std::llround(number(array, row));
      fmt::format_to(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
      return;
    }
    case Kind::date:
      if (!append_date_text(cell, number(array, row))) cell += "not in the years 0 to 9999";
      return;
    case Kind::text:
    case Kind::binary: {
      const std::string_view text = bytes(array, row);
      const bool is_text = kind_ == Kind::text || is_utf8(text);
      if (is_text) cell += text;
      for (size_t i = 0; !is_text && i < text.size(); ++i)
        fmt::format_to(out, "{:02x}", static_cast<unsigned char>(text[i]));
      return;
    }
    case Kind::list:
      for (auto [at, left] = extent(array, row); left > 0; ++at) {
        children_[0].append(cell, *array.children[0], at);
        if (--left > 0) cell += '|';
      }
      return;
    case Kind::group:
      for (size_t i = 0; i < children_.size(); ++i) {
        if (i > 0) cell += ':';
        children_[i].append(cell, *array.children[i], array.offset + row);
      }
      return;
    case Kind::coded:
      return children_.back().append(cell, *array.dictionary, whole(array, row));
  }
}

std::vector<std::string> pandas_index_columns(const arrow_c::Schema& table) {
  // A count, then each key and each value after its length.
  const char* at = table.metadata;
  const auto take_text = [&] {
    const std::string_view text(at + 4, item_at<u32>(at, 0));
    at = text.data() + text.size();
    return text;
  };
  std::vector<std::string> names;
  for (u32 left = at != nullptr ? item_at<u32>(std::exchange(at, at + 4), 0) : 0; left > 0;
       --left) {
    const bool is_pandas = take_text() == "pandas";
    const std::string_view value = take_text();
    if (!is_pandas) continue;
    const auto about = nlohmann::json::parse(value, nullptr, false);
    if (!about.contains("index_columns")) continue;
    for (const auto& index : about.at("index_columns")) {
      if (index.is_string()) names.push_back(index.get<std::string>());
    }
  }
  return names;
}

}  // namespace weft
