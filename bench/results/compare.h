#pragma once

#include <string>
#include <vector>

#include "weft/bench/results/describe.h"
#include "weft/bench/results/result.h"
#include "weft/bench/results/statistics.h"

namespace weft::bench {

/// The results of one device in one file, under one label and thread count.
struct ResultSet {
  std::string name;  ///< As short as tells it from the others.
  std::string path;
  std::size_t file = 0;
  std::vector<Result> results;

  /// The timed result of the same work, or null.
  const Result* find(const Result& like) const;
  /// The highest that `figure` is in the timed results, or 0.
  double highest(Figure Result::*figure) const;
};

std::vector<ResultSet> result_sets_of(const std::vector<std::pair<std::string, ResultFile>>& files);
std::vector<ResultSet> read_result_sets(const std::vector<std::string>& paths);

/// "16.0 GiB", or nothing if the results do not say.
std::string memory_text(const ResultSet& run);

/// The runs that have `choice` as their name, label, file or device, or else in their name.
/// Throws, with the names, if there is none.
std::vector<const ResultSet*> choose_result_sets(const std::vector<ResultSet>& runs,
                                                 const std::string& choice);

/// The same hardware with the same threads, whatever its label or file.
bool same_device(const Result& a, const Result& b);

/// What a faster clock bought on one device.
struct ClockGain {
  std::string work;
  std::string from;
  std::string to;
  std::string clock;        ///< "core", "memory" or "CPU".
  double clock_gain = 0;    ///< 0.1 for a clock 10% faster.
  Interval speed;           ///< At the faster clock, against the slower.
  bool confounded = false;  ///< Another clock changed too.

  /// 0.05 for 5% less time.
  double time_gain() const { return 1 - 1 / speed.value; }
  double ratio() const { return time_gain() / clock_gain; }
};

struct Comparison {
  struct Entry {
    std::string run;
    const Result* result = nullptr;
    std::optional<Interval> speed;  ///< As a multiple of the baseline's, if that ran this work.
    std::optional<Interval> adjusted_speed;  ///< speed_of(), where that is something else.
    bool baseline = false;

    bool within_noise() const {
      return speed && !baseline && !adjusted_speed.value_or(*speed).is_difference();
    }
  };

  /// One fingerprint, fastest first.
  struct Work {
    Case spec;
    std::string fingerprint;
    std::vector<Entry> entries;
  };

  std::string baseline;
  std::vector<Work> works;
  std::vector<std::string> not_ranked;  ///< What has no time, or is not the same work, and why.
  std::vector<ClockGain> clock_gains;

  /// What the marks on its entries mean.
  std::vector<std::string> notes() const;
  /// With the start of its fingerprint, if other work goes by the same name.
  std::string name_of(const Work& work) const;
};

/// An empty `baseline` is the first run. The comparison points into `runs`.
Comparison compare(const std::vector<ResultSet>& runs, const std::string& baseline = "");

struct Regressions {
  std::vector<std::string> found;
  std::vector<std::string> doubtful;  ///< Below the limit, but not by their whole interval.
};

/// Says where a run is below `least_speed` times the baseline's speed, or has no time for work that
/// the baseline timed. The baseline is `baseline`'s runs, or else the first file's. Where it has
/// several, each run is held against that of its own device.
Regressions find_regressions(const std::vector<ResultSet>& runs, const std::string& baseline,
                             double least_speed);

TextTable comparison_table(const Comparison& comparison);
TextTable clock_table(const Comparison& comparison);
std::string comparison_json(const std::vector<ResultSet>& runs, const Comparison& comparison);

}  // namespace weft::bench
