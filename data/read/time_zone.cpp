#include "weft/data/read/time_zone.h"

#include <fmt/core.h>
#include <unicode/ucal.h>
#include <unicode/uenum.h>

#include <cmath>

#include "weft/data/read/cursor.h"

namespace weft {
namespace {

std::int64_t whole_seconds(double seconds) {
  return std::isnan(seconds) ? 0 : std::llround(std::clamp(std::floor(seconds), -0x1p58, 0x1p58));
}

}  // namespace

std::optional<int> take_offset(std::string_view& text) {
  const bool is_behind = take_prefix(text, "-");
  if (!is_behind && !take_prefix(text, "+")) return std::nullopt;
  int offset = 0;
  for (const int unit : {3600, 60, 1}) {
    offset += unit * std::max(take_digits(text, 2), 0);
    take_prefix(text, ":");
  }
  return is_behind ? -offset : offset;
}

std::string offset_text(int offset) {
  const int size = std::abs(offset);
  return fmt::format("{}{:02}:{:02}{}", offset < 0 ? '-' : '+', size / 3600, size / 60 % 60,
                     size % 60 > 0 ? fmt::format(":{:02}", size % 60) : "");
}

TimeZone::TimeZone(int offset)
    : name_(offset == 0 ? "UTC" : offset_text(offset)), offset_(offset) {}

std::optional<TimeZone> TimeZone::named(std::string_view name) {
  if (name == "UTC") return TimeZone();
  if (const auto offset = take_offset(name)) return TimeZone(*offset);
  // The name comes from a file, and must not lead out of the folder of zones.
  if (name.empty() || !is_letter(name[0]) || name.find_first_of(".:") != std::string_view::npos)
    return std::nullopt;
  TimeZone zone;
  zone.name_ = name;
  if (!cctz::load_time_zone(zone.name_, &zone.rules_.emplace())) return std::nullopt;
  return zone;
}

int TimeZone::offset_at(double instant) const {
  const cctz::time_point<cctz::seconds> moment{cctz::seconds(whole_seconds(instant))};
  return rules_ ? rules_->lookup(moment).offset : offset_;
}

double TimeZone::instant_of(double clock) const {
  return clock - offset_at(clock - offset_at(clock));
}

void SeenOffsets::widen(std::pair<int, double> key, std::pair<double, double> span) {
  auto& [first, last] = spans_.try_emplace(key, span).first->second;
  first = std::min(first, span.first);
  last = std::max(last, span.second);
}

void SeenOffsets::add(double instant, int offset) {
  constexpr double kPeriod = 50 * 86400;
  widen({offset, std::floor(instant / kPeriod)}, {instant, instant});
  ++count_;
}

void SeenOffsets::merge(const SeenOffsets& later) {
  for (const auto& [key, span] : later.spans_) widen(key, span);
  count_ += later.count_;
}

std::optional<TimeZone> SeenOffsets::zone() const {
  if (spans_.empty()) return std::nullopt;
  const auto fits = [&](const TimeZone& zone) {
    return std::ranges::all_of(spans_, [&](const auto& entry) {
      const auto& [key, span] = entry;
      return zone.offset_at(span.first) == key.first && zone.offset_at(span.second) == key.first;
    });
  };
  if (TimeZone fixed(spans_.begin()->first.first); fits(fixed)) return fixed;
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUEnumerationPointer names(
      ucal_openTimeZoneIDEnumeration(UCAL_ZONE_TYPE_CANONICAL_LOCATION, nullptr, nullptr, &status));
  while (const char* const name = uenum_next(names.getAlias(), nullptr, &status)) {
    if (auto zone = TimeZone::named(name); zone && fits(*zone)) return zone;
  }
  return TimeZone();
}

}  // namespace weft
