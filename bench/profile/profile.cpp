#include "weft/bench/profile/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "weft/bench/results/describe.h"
#include "weft/support/fail.h"

namespace weft::bench {
namespace {

/// The level of memory that an op's data comes from.
const Ceiling& level_of(const OpTotal& op, const ProfiledWork& work, const Ceilings& ceilings) {
  // Others work on what the last op left, but these on other rows of the tables in each step.
  const bool roams =
      op.name.starts_with("embedding lookup") || op.name.starts_with("embedding update");
  const double bytes = roams ? work.memory_bytes : op.bytes / std::max<u64>(op.calls, 1);
  auto level = std::find_if(ceilings.levels.begin(), ceilings.levels.end() - 1,
                            [&](const Ceiling& cache) { return bytes <= cache.capacity_bytes; });
  // An op that outruns a level had much of its data from a faster one.
  while (level != ceilings.levels.begin() && op.bytes > op.seconds * level->per_second) --level;
  return *level;
}

/// Some ops' time, and the least that their ceilings allow.
struct TimeAtCeiling {
  double seconds = 0;
  double least = 0;

  /// Empty if they counted work that they left out.
  std::string reached(std::string_view ceiling) const {
    return least <= seconds
               ? fmt::format(" and run at {} of the {}", as_percent(least / seconds), ceiling)
               : "";
  }
};

/// Launches cost the same at any batch size, and the rest grows with it.
std::string launch_verdict(const Profile& profile, u64 batch_size) {
  if (batch_size == 0) return "launch-bound: most of the time goes to starting the op";
  constexpr double kTolerableShare = 0.1;
  const double growth = profile.launch_share / std::max(1 - profile.launch_share, 1.0 / 64) *
                        (1 - kTolerableShare) / kTolerableShare;
  return fmt::format("launch-bound: at batch {}, launching kernels takes {} of a step; try {}",
                     batch_size, as_percent(profile.launch_share),
                     std::bit_ceil(static_cast<u64>(static_cast<double>(batch_size) * growth)));
}

std::string verdict_of(const Profile& profile, const ProfiledWork& work, const Ceilings& ceilings,
                       const TimeAtCeiling& arithmetic, const TimeAtCeiling& cache,
                       const TimeAtCeiling& memory) {
  // Caches speed up with the cores, so the two stand together against the rest.
  const double cores = profile.compute_share + profile.cache_share;
  const double largest =
      std::max({cores, profile.memory_share, profile.input_share, profile.transfer_share,
                profile.launch_share, profile.communication_share});
  const std::string share = as_percent(largest);
  if (largest == profile.launch_share) return launch_verdict(profile, work.batch_size);
  if (largest == cores &&
      100 * (arithmetic.least + cache.least) < arithmetic.seconds + cache.seconds) {
    return fmt::format(
        "latency-bound: ops with too little work to fill the device take {} of a step; a larger "
        "batch would help most",
        share);
  }
  if (largest == cores) {
    const std::string cause =
        profile.compute_share >= profile.cache_share
            ? fmt::format("compute-bound: FLOP-heavy ops take {} of a step{}",
                          as_percent(profile.compute_share),
                          arithmetic.reached(ceilings.arithmetic.name))
            : fmt::format(
                  "cache-bound: ops with few FLOPs take {} of a step, on data in the caches",
                  as_percent(profile.cache_share));
    return fmt::format("{}; faster cores would help most, and ops that wait for memory take {}",
                       cause, as_percent(profile.memory_share));
  }
  if (largest == profile.memory_share) {
    const bool is_far_below = 5 * memory.least < memory.seconds;
    return fmt::format(
        "memory-bound: ops on data that no cache holds take {} of a step{}; {}", share,
        memory.reached("measured bandwidth"),
        is_far_below
            ? "latency or their own code holds them back, and more bandwidth would help little"
            : "faster memory would help most");
  }
  if (largest == profile.input_share) {
    return fmt::format(
        "input-bound: the host spends {} of a step gathering rows and grouping ids; more or faster "
        "CPU cores would help most",
        share);
  }
  if (largest == profile.transfer_share) {
    return fmt::format("transfer-bound: copies to the device take {} of a step", share);
  }
  return fmt::format("communication-bound: other ranks take {} of a step; try a larger batch",
                     share);
}

/// The ops' names tell which way the step was computed.
std::vector<std::string> variants_of(const std::vector<OpTotal>& ops) {
  const auto ran = [&](std::string_view name) {
    return std::ranges::any_of(ops, [&](const OpTotal& op) { return op.name.starts_with(name); });
  };
  std::vector<std::string> variants;
  const bool planned = ran("plan batches");
  if (planned) variants.emplace_back("batches planned on the device");
  if (ran("upload rows")) variants.emplace_back("rows uploaded in windows");
  // The host gathers a run's first batch in any case.
  if (!planned && ran("gather rows")) variants.emplace_back("batches gathered on the host");
  if (ran("embedding project"))
    variants.emplace_back("first layer computed once for each distinct id");
  for (const char* fused : {"fused layers", "fused gradients", "fused update"}) {
    if (ran(fused)) variants.emplace_back(fused);
  }
  if (!variants.empty() && !ran("fused ")) variants.emplace_back("general kernels");
  return variants;
}

/// Empty for an op that runs once in each step.
std::string calls_cell(const OpTotal& op, u64 steps) {
  if (op.calls == steps || op.calls == 0 || steps == 0) return "";
  const double in_step = static_cast<double>(op.calls) / static_cast<double>(steps);
  return in_step > 1 ? fmt::format("{:.3g} a step", in_step)
                     : fmt::format("1 in {:.3g} steps", 1 / in_step);
}

}  // namespace

Profile analyse(std::vector<OpTotal> ops, const ProfiledWork& work, const Ceilings& ceilings) {
  Profile profile{.steps = work.steps, .ops = std::move(ops)};
  profile.ceilings = ceilings.levels;
  profile.ceilings.insert(profile.ceilings.begin(), ceilings.arithmetic);
  TimeAtCeiling arithmetic;
  TimeAtCeiling cache;
  TimeAtCeiling memory;
  for (OpTotal& op : profile.ops) {
    const auto calls = static_cast<double>(op.calls);
    // Waiting for each op is the profiler's doing. Without it an op costs a launch instead.
    const double working = std::max(op.seconds - calls * ceilings.round_trip_seconds, 0.0);
    if (op.activity == "compute") {
      const Ceiling& level = level_of(op, work, ceilings);
      const double computing = op.flops / ceilings.arithmetic.per_second;
      const double least = std::max(computing, op.bytes / level.per_second);
      op.limit = least == computing ? ceilings.arithmetic.name : level.name;
      if (least <= op.seconds && op.seconds > 0) op.share_of_limit = least / op.seconds;
      TimeAtCeiling& kind = least == computing                  ? arithmetic
                            : &level == &ceilings.levels.back() ? memory
                                                                : cache;
      kind.seconds += working;
      kind.least += least;
      profile.launch_share += calls * ceilings.launch_seconds;
    } else if (op.activity == "transfer") {
      profile.transfer_share += std::max(working, calls * ceilings.launch_seconds);
    } else {
      (op.activity == "input" ? profile.input_share : profile.communication_share) += op.seconds;
    }
  }
  profile.compute_share = arithmetic.seconds;
  profile.cache_share = cache.seconds;
  profile.memory_share = memory.seconds;
  const std::array shares{&profile.compute_share,      &profile.cache_share,
                          &profile.memory_share,       &profile.input_share,
                          &profile.transfer_share,     &profile.launch_share,
                          &profile.communication_share};
  double total = 0;
  for (const double* share : shares) total += *share;
  if (total == 0 || work.steps == 0) return {.verdict = "no step ran"};
  for (double* share : shares) *share /= total;
  profile.variants = variants_of(profile.ops);
  profile.verdict = verdict_of(profile, work, ceilings, arithmetic, cache, memory);
  return profile;
}

TrainingProfile::TrainingProfile(Device& device, Trace* trace) : device_(device), trace_(trace) {
  if (trace != nullptr) trace->begin_run("training on " + device.info().id());
  recorder_.emplace(device, trace);
}

void TrainingProfile::stop_recording() {
  if (recorder_ && recorder_->training_steps() > 0) {
    steps_ = recorder_->training_steps();
    ops_ = recorder_->totals(steps_);
  }
  recorder_.reset();
}

void TrainingProfile::advance(bool ends_epoch) {
  constexpr double kProfiledSeconds = 2;
  if (recorder_) memory_bytes_ = device_.status().allocated_bytes;
  if (recorder_ && ends_epoch) recorder_->drop_since_last_step();
  if (!warm_since_) {
    // The first steps compile kernels and fault pages in, so they count only if no others follow.
    stop_recording();
    recorder_.emplace(device_, trace_);
    warm_since_ = now_seconds();
  } else if (now_seconds() > *warm_since_ + kProfiledSeconds) {
    stop_recording();
  }
}

std::string TrainingProfile::finish(u64 batch_size) {
  stop_recording();
  return profile_text(
      analyse(ops_, {steps_, batch_size, memory_bytes_}, measure_ceilings(device_, true)));
}

std::vector<std::pair<std::string_view, double>> named_shares(const Profile& profile) {
  return {{"compute", profile.compute_share},
          {"cache", profile.cache_share},
          {"memory", profile.memory_share},
          {"input", profile.input_share},
          {"transfer", profile.transfer_share},
          {"launch", profile.launch_share},
          {"communication", profile.communication_share}};
}

std::vector<std::string> profile_notes(const Profile& profile) {
  std::vector<std::string> notes;
  std::vector<std::string> ceilings;
  ceilings.reserve(profile.ceilings.size());
  for (const Ceiling& ceiling : profile.ceilings) {
    ceilings.push_back(ceiling.name + " " +
                       with_prefix(ceiling.per_second, ceilings.empty() ? "FLOP/s" : "B/s"));
  }
  if (!ceilings.empty()) notes.push_back("Measured ceilings: " + listed(ceilings) + ".");
  const auto is_above = [](const OpTotal& op) { return !op.limit.empty() && !op.share_of_limit; };
  if (std::ranges::any_of(profile.ops, is_above))
    notes.emplace_back(
        "* Above its ceiling, as a product is that skips zeros which its count includes.");
  if (!profile.variants.empty())
    notes.push_back("Kernel variants: " + listed(profile.variants) + ".");
  return notes;
}

TextTable profile_table(const Profile& profile) {
  double total = 0;
  for (const OpTotal& op : profile.ops) total += op.seconds;
  const auto steps = static_cast<double>(std::max<u64>(profile.steps, 1));
  TextTable table{
      .header = {"op", "limit", "calls", "per step", "share", "FLOP/s", "bandwidth", "of limit"},
      .text_columns = 2};
  for (const OpTotal& op : profile.ops) {
    const auto rate = [&](double amount, std::string_view unit) {
      return amount > 0 ? with_prefix(amount / op.seconds, unit) : "";
    };
    table.rows.push_back({op.name, op.limit.empty() ? op.activity : op.limit,
                          calls_cell(op, profile.steps), as_duration(op.seconds / steps),
                          as_percent(op.seconds / total), rate(op.flops, "FLOP/s"),
                          rate(op.bytes, "B/s"),
                          op.share_of_limit  ? as_percent(*op.share_of_limit)
                          : op.limit.empty() ? ""
                                             : "*"});
  }
  table.rows.push_back({"all", "", "", as_duration(total / steps)});
  return table;
}

std::string profile_text(const Profile& profile) {
  std::string shares;
  for (const auto& [name, share] : named_shares(profile)) {
    if (share > 0 || name != "communication")
      shares += fmt::format("{}{} {}", shares.empty() ? "" : ", ", name, as_percent(share));
  }
  return fmt::format("{}{} steps, waiting after each op.\n{}\nWithout the waits: {}\n{}\n",
                     to_text(profile_table(profile)), profile.steps,
                     fmt::join(profile_notes(profile), "\n"), shares, profile.verdict);
}

}  // namespace weft::bench
