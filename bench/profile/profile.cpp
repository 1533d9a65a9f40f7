#include "weft/bench/profile/profile.h"

#include <algorithm>
#include <array>
#include <bit>

#include "weft/bench/results/describe.h"
#include "weft/support/fail.h"

namespace weft::bench {
namespace {

bool limited_by_arithmetic(const OpTotal& op, double peak_flops, double peak_bytes) {
  return op.flops / peak_flops >= op.bytes / peak_bytes;
}

/// The share of its nearer ceiling that an op reaches.
double ceiling_share(const OpTotal& op, double peak_flops, double peak_bytes) {
  return std::max(op.flops / peak_flops, op.bytes / peak_bytes) / op.seconds;
}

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
                       const OpTotal& arithmetic, const OpTotal& traffic) {
  const double largest =
      std::max({profile.compute_share, profile.memory_share, profile.input_share,
                profile.transfer_share, profile.launch_share, profile.communication_share});
  const std::string share = as_percent(largest);
  const auto reached = [&](const OpTotal& op) {
    return as_percent(ceiling_share(op, ceilings.flops_per_second, ceilings.bytes_per_second));
  };
  if (largest == profile.launch_share) return launch_verdict(profile, work.batch_size);
  if (largest == profile.compute_share) {
    return fmt::format(
        "compute-bound: FLOP-heavy ops take {} of a step and run at {} of the FMA peak; more "
        "FLOP/s "
        "would help most",
        share, reached(arithmetic));
  }
  constexpr u64 kFitsAnyCache = u64{4} << 20;
  const bool cached = work.memory_bytes < kFitsAnyCache ||
                      traffic.bytes > traffic.seconds * ceilings.bytes_per_second;
  if (largest == profile.memory_share && cached) {
    return fmt::format(
        "cache-bound: ops with few FLOPs take {} of a step, on data that stays in the "
        "caches; faster cores would help, and faster memory would not",
        share);
  }
  if (largest == profile.memory_share) {
    return fmt::format(
        "memory-bound: moving data takes {} of a step and runs at {} of the copy bandwidth; faster "
        "memory would help most",
        share, reached(traffic));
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

}  // namespace

OpRecorder::OpRecorder(Device& device, Trace* trace) : device_(device), trace_(trace) {
  device.set_profiler(this);
}

OpRecorder::~OpRecorder() { device_.set_profiler(nullptr); }

void OpRecorder::add(const ProfileEvent& event) {
  if (trace_ != nullptr) trace_->add(event);
  // A training step begins by shuffling, so rows that are gathered without it are for validation.
  const bool shuffles = event.name == "shuffle";
  if (event.name == "gather rows") validating_ = training_ && !just_shuffled_;
  if (shuffles) training_ = true, validating_ = false;
  just_shuffled_ = shuffles;
  if (validating_) return;
  if (entries_.empty() || event.name == entries_[0].name) ++step_;

  u64 earlier = 0;
  auto entry = std::ranges::find_if(entries_, [&](const Entry& known) {
    if (known.name != event.name) return false;
    ++earlier;
    return known.last_step != step_;
  });
  if (entry == entries_.end()) {
    const std::string name =
        earlier == 0 ? std::string(event.name) : fmt::format("{} {}", event.name, earlier + 1);
    entry = entries_.insert(entry, {event.name, 0, {name, std::string(to_string(event.activity))}});
  }
  entry->last_step = step_;
  ++entry->total.calls;
  entry->total.seconds += event.seconds;
  entry->total.flops += event.flops;
  entry->total.bytes += event.bytes;
}

std::vector<OpTotal> OpRecorder::totals() const {
  std::vector<OpTotal> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) all.push_back(entry.total);
  return all;
}

Profile analyse(std::vector<OpTotal> ops, const ProfiledWork& work, const Ceilings& ceilings) {
  Profile profile{.steps = work.steps, .ops = std::move(ops)};
  OpTotal arithmetic;
  OpTotal traffic;
  for (const OpTotal& op : profile.ops) {
    const auto calls = static_cast<double>(op.calls);
    // Waiting for each op is the profiler's doing. Without it an op costs a launch instead.
    const double working = std::max(op.seconds - calls * ceilings.round_trip_seconds, 0.0);
    if (op.activity == "compute") {
      OpTotal& kind =
          limited_by_arithmetic(op, ceilings.flops_per_second, ceilings.bytes_per_second)
              ? arithmetic
              : traffic;
      kind.seconds += working;
      kind.flops += op.flops;
      kind.bytes += op.bytes;
      profile.launch_share += calls * ceilings.launch_seconds;
    } else if (op.activity == "transfer") {
      profile.transfer_share += std::max(working, calls * ceilings.launch_seconds);
    } else {
      (op.activity == "input" ? profile.input_share : profile.communication_share) += op.seconds;
    }
  }
  profile.compute_share = arithmetic.seconds;
  profile.memory_share = traffic.seconds;
  const std::array shares{&profile.compute_share, &profile.memory_share,
                          &profile.input_share,   &profile.transfer_share,
                          &profile.launch_share,  &profile.communication_share};
  double total = 0;
  for (const double* share : shares) total += *share;
  if (total == 0 || work.steps == 0) return {.verdict = "no step ran"};
  for (double* share : shares) *share /= total;
  profile.verdict = verdict_of(profile, work, ceilings, arithmetic, traffic);
  return profile;
}

TrainingProfile::TrainingProfile(Device& device, Trace* trace) : device_(device), trace_(trace) {
  if (trace != nullptr) trace->begin_run("training on " + device.info().id());
  recorder_.emplace(device, trace);
}

void TrainingProfile::stop_recording() {
  if (recorder_ && !recorder_->totals().empty()) ops_ = recorder_->totals();
  recorder_.reset();
}

void TrainingProfile::advance() {
  constexpr double kProfiledSeconds = 2;
  if (recorder_) memory_bytes_ = device_.status().allocated_bytes;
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
  const Ceilings ceilings = measure_ceilings(device_);
  const u64 steps = ops_.empty() ? 0 : ops_.front().calls;
  return profile_text(analyse(ops_, {steps, batch_size, memory_bytes_}, ceilings),
                      ceilings.flops_per_second, ceilings.bytes_per_second);
}

std::vector<std::pair<std::string_view, double>> named_shares(const Profile& profile) {
  return {{"compute", profile.compute_share}, {"memory", profile.memory_share},
          {"input", profile.input_share},     {"transfer", profile.transfer_share},
          {"launch", profile.launch_share},   {"communication", profile.communication_share}};
}

TextTable profile_table(const Profile& profile, double peak_flops, double peak_bytes) {
  double total = 0;
  for (const OpTotal& op : profile.ops) total += op.seconds;
  const auto steps = static_cast<double>(std::max<u64>(profile.steps, 1));
  TextTable table{.header = {"op", "kind", "per step", "share", "FLOP/s", "bandwidth", "of peak"},
                  .text_columns = 2};
  for (const OpTotal& op : profile.ops) {
    const auto rate = [&](double amount, std::string_view unit) {
      return amount > 0 ? with_prefix(amount / op.seconds, unit) : "";
    };
    const bool on_device = op.activity == "compute";
    const bool arithmetic = limited_by_arithmetic(op, peak_flops, peak_bytes);
    table.rows.push_back({op.name, on_device && !arithmetic ? "memory" : op.activity,
                          as_duration(op.seconds / steps), as_percent(op.seconds / total),
                          rate(op.flops, "FLOP/s"), rate(op.bytes, "B/s"),
                          on_device ? as_percent(ceiling_share(op, peak_flops, peak_bytes)) : ""});
  }
  table.rows.push_back({"all", "", as_duration(total / steps)});
  return table;
}

std::string profile_text(const Profile& profile, double peak_flops, double peak_bytes) {
  std::string shares;
  for (const auto& [name, share] : named_shares(profile)) {
    if (share > 0 || name != "communication")
      shares += fmt::format("{}{} {}", shares.empty() ? "" : ", ", name, as_percent(share));
  }
  return fmt::format(
      "{}{} steps, waiting after each op. Measured: {} FMA peak, {} copy bandwidth.\n"
      "Without the waits: {}\n{}\n",
      to_text(profile_table(profile, peak_flops, peak_bytes)), profile.steps,
      with_prefix(peak_flops, "FLOP/s"), with_prefix(peak_bytes, "B/s"), shares, profile.verdict);
}

}  // namespace weft::bench
