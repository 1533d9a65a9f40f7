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
  profile.variants = variants_of(profile.ops);
  profile.verdict = verdict_of(profile, work, ceilings, arithmetic, traffic);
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
  const Ceilings ceilings = measure_ceilings(device_);
  return profile_text(analyse(ops_, {steps_, batch_size, memory_bytes_}, ceilings),
                      ceilings.flops_per_second, ceilings.bytes_per_second);
}

std::vector<std::pair<std::string_view, double>> named_shares(const Profile& profile) {
  return {{"compute", profile.compute_share}, {"memory", profile.memory_share},
          {"input", profile.input_share},     {"transfer", profile.transfer_share},
          {"launch", profile.launch_share},   {"communication", profile.communication_share}};
}

std::string variants_text(const Profile& profile) {
  return profile.variants.empty() ? "" : "Kernel variants: " + listed(profile.variants) + ".";
}

TextTable profile_table(const Profile& profile, double peak_flops, double peak_bytes) {
  double total = 0;
  for (const OpTotal& op : profile.ops) total += op.seconds;
  const auto steps = static_cast<double>(std::max<u64>(profile.steps, 1));
  TextTable table{
      .header = {"op", "kind", "calls", "per step", "share", "FLOP/s", "bandwidth", "of peak"},
      .text_columns = 2};
  for (const OpTotal& op : profile.ops) {
    const auto rate = [&](double amount, std::string_view unit) {
      return amount > 0 ? with_prefix(amount / op.seconds, unit) : "";
    };
    const bool on_device = op.activity == "compute";
    const bool arithmetic = limited_by_arithmetic(op, peak_flops, peak_bytes);
    table.rows.push_back({op.name, on_device && !arithmetic ? "memory" : op.activity,
                          calls_cell(op, profile.steps), as_duration(op.seconds / steps),
                          as_percent(op.seconds / total), rate(op.flops, "FLOP/s"),
                          rate(op.bytes, "B/s"),
                          on_device ? as_percent(ceiling_share(op, peak_flops, peak_bytes)) : ""});
  }
  table.rows.push_back({"all", "", "", as_duration(total / steps)});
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
      "{}{}Without the waits: {}\n{}\n",
      to_text(profile_table(profile, peak_flops, peak_bytes)), profile.steps,
      with_prefix(peak_flops, "FLOP/s"), with_prefix(peak_bytes, "B/s"), variants_text(profile),
      profile.variants.empty() ? "" : "\n", shares, profile.verdict);
}

}  // namespace weft::bench
