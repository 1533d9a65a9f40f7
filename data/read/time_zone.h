#pragma once

#include <cctz/time_zone.h>

#include <map>
#include <optional>
#include <string>

// Instants and clocks are both in seconds since 1970. An offset is how far a clock is ahead of UTC.
namespace weft {

class TimeZone {
 public:
  explicit TimeZone(int offset = 0);
  /// "+05:30", or a name in the system's database such as "Europe/Oslo".
  static std::optional<TimeZone> named(std::string_view name);

  const std::string& name() const { return name_; }
  int offset_at(double instant) const;
  double clock_at(double instant) const { return instant + offset_at(instant); }
  double instant_of(double clock) const;

 private:
  std::string name_;
  int offset_;
  std::optional<cctz::time_zone> rules_;
};

/// The offsets that a column's times were written with.
class SeenOffsets {
 public:
  void add(double instant, int offset);
  void merge(const SeenOffsets& later);

  std::uint64_t count() const { return count_; }
  /// A zone whose clock they were all on, or else UTC. Empty if there were none.
  std::optional<TimeZone> zone() const;

 private:
  void widen(std::pair<int, double> key, std::pair<double, double> span);

  /// By offset and period: the first and the last instant, which show where summer time begins.
  std::map<std::pair<int, double>, std::pair<double, double>> spans_;
  std::uint64_t count_ = 0;
};

/// Takes `+01`, `-0800` or `+05:30` from the front.
std::optional<int> take_offset(std::string_view& text);
std::string offset_text(int offset);

}  // namespace weft
