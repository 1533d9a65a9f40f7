#include "weft/bench/runner.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <map>

#include "weft/bench/build_info.h"
#include "weft/bench/profile/device_idle.h"
#include "weft/bench/results/describe.h"
#include "weft/bench/results/statistics.h"
#include "weft/models/tuning/option_values.h"
#include "weft/ops/conformance/conformance.h"
#include "weft/runtime/device_list.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::bench {
namespace {

/// A device, and what has been found out about it once for all cases.
struct OpenDevice {
  std::shared_ptr<Device> device;
  std::optional<std::string> conformance_failure;  ///< Empty text if it passed.
  std::optional<Ceilings> ceilings;

  const std::string& check_ops() {
    if (conformance_failure) return *conformance_failure;
    for (const CheckResult& check : run_conformance(*device, {.small = true})) {
      if (check.passed) continue;
      return conformance_failure.emplace(
          fmt::format("the device fails the check '{}': {}", check.name, check.detail));
    }
    return conformance_failure.emplace();
  }
};

class Runner {
 public:
  Runner(const Plan& plan, const RunHooks& hooks)
      : plan_(plan), hooks_(hooks), host_(open_device("cpu")) {}

  /// Empty if it was interrupted.
  std::optional<Result> run(const Case& spec, const std::string& device_id) {
    Result result = blank_result(plan_, spec, *host_);
    const auto give_up = [&](std::string_view status, const std::string& message) {
      result.status = status;
      result.message = message;
      return result;
    };
    try {
      stop_if_interrupted();
      OpenDevice& open = device_for(result, device_id);
      Result timed = result;
      if (const std::string failure = measure(open, timed); !failure.empty()) {
        result.fingerprint = timed.fingerprint;
        return give_up(kWrong, failure);
      }
      return timed;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) return {};
      if (error.code() == ErrorCode::out_of_memory) return give_up(kDoesNotFit, error.what());
      return give_up(error.code() == ErrorCode::unavailable ? kUnavailable : kFailed, error.what());
    } catch (const std::bad_alloc&) {
      return give_up(kDoesNotFit, "the host is out of memory");
    }
  }

 private:
  void stop_if_interrupted() const {
    if (hooks_.interrupted()) fail(ErrorCode::cancelled, "interrupted");
  }

  OpenDevice& device_for(Result& result, const std::string& id) {
    const Case spec = result.spec;
    const auto opened = [&](const std::string& precision) -> OpenDevice& {
      OpenDevice& open = devices_[fmt::format("{} {} {}", id, precision, spec.threads)];
      if (!open.device)
        open.device = hooks_.open(
            id, {static_cast<u32>(spec.threads), parse_enum<Precision>("--precision", precision)});
      describe_device(result, open.device->info());
      result.spec.threads = open.device->threads().count();
      return open;
    };
    // A result names its device even where that fails to open, or lacks the precision.
    const std::vector<std::string> parts = split_text(id, ":");
    result.backend = parts.front();
    result.device_index = parse_count(parts.back()).value_or(0);
    opened("fp32");
    return opened(spec.precision);
  }

  /// Neighbouring cases mostly share their rows.
  Workload prepare_workload(Case spec) {
    Workload workload = workload_named(plan_, spec.workload);
    const bool generated = workload.data.rows == 0;
    reconcile(spec, workload);
    if (!generated) return workload;
    if (data_.rows == 0 || workload.recipe != recipe_) {
      data_ = {};
      data_ = generate(workload.recipe, host_->threads());
      recipe_ = workload.recipe;
    }
    workload.data = data_;
    return workload;
  }

  /// Returns what was wrong, if the device computes wrongly.
  std::string measure(OpenDevice& open, Result& result) {
    Device& device = *open.device;
    const Case& spec = result.spec;
    const OpBenchmark* op = find_op_benchmark(spec.workload);
    const Workload workload = op != nullptr ? Workload() : prepare_workload(spec);
    const double start = now_seconds();
    std::unique_ptr<Subject> subject = op != nullptr ? op->make(device, spec.shape)
                                       : workload.ranks()
                                           ? make_ranking_subject(device, workload, spec.mode)
                                           : make_network_subject(device, workload, spec.mode);
    device.synchronize();
    result.setup_seconds = now_seconds() - start;

    Check check(device.options().precision);
    check.identify(fmt::format("{} {} {} {}", op != nullptr ? op->name : "", spec.shape, spec.mode,
                               spec.precision));
    subject->verify(check);
    result.fingerprint = check.fingerprint();
    if (!check.passed()) return check.failure();
    stop_if_interrupted();
    if (!open.check_ops().empty()) return open.check_ops();

    const auto between_runs = [this] { stop_if_interrupted(); };
    const Timed timed =
        time_subject(*subject, plan_.timing,
                     {device, *host_, op != nullptr && op->against_fma_peak, between_runs}, result);
    subject->score(result);
    result.status = kOk;
    result.verified = true;
    result.reference_error = check.largest_error();
    result.first_loss = check.first_loss;
    result.compile_seconds =
        std::max(check.first_step_seconds() - result.step_seconds.value_or(0), 0.0);
    result.derived.emplace_back("compile_seconds");

    measure_device_idle(*subject, device, result);
    // On a queue, some ops run once for many steps.
    const bool at_length = plan_.profile || device.host() == nullptr;
    const u64 steps = std::min<u64>(result.steps_per_run, at_length ? 512 : 2);
    std::vector<OpTotal> ops = record_ops(*subject, device, steps, result);
    subject.reset();
    if (!open.ceilings) open.ceilings = measure_ceilings(device);
    add_rates(result, ops, steps, *open.ceilings, timed);
    if (plan_.profile)
      result.profile = analyse(std::move(ops), {steps, spec.batch_size, result.peak_memory_bytes},
                               *open.ceilings);
    return "";
  }

  std::vector<OpTotal> record_ops(Subject& subject, Device& device, u64 steps,
                                  const Result& result) const {
    if (hooks_.trace != nullptr)
      hooks_.trace->begin_run(describe(result.spec) + " on " + result.device_id());
    OpRecorder recorder(device, hooks_.trace);
    subject.run(steps);
    return recorder.totals(steps);
  }

  /// The ops say how much work a step is, and the timed runs how long it takes.
  static void add_rates(Result& result, const std::vector<OpTotal>& ops, u64 steps,
                        const Ceilings& ceilings, Timed timed) {
    OpTotal step;
    for (const OpTotal& op : ops) {
      step.flops += op.flops / steps;
      step.bytes += op.bytes / steps;
      if (op.activity == "transfer") step.seconds += op.seconds / steps;
    }
    result.transfer_seconds = step.seconds;
    result.flops_per_second = step.flops / result.step_seconds.value_or(1);
    result.bytes_per_second = step.bytes / result.step_seconds.value_or(1);
    result.derived.insert(result.derived.end(), {"flops_per_second", "bytes_per_second"});
    result.peak_flops_per_second = ceilings.flops_per_second;
    result.peak_bytes_per_second = ceilings.bytes_per_second;
    if (timed.peaks.empty()) return;
    std::vector<double> shares;
    for (std::size_t run = 0; run < timed.peaks.size(); ++run) {
      // Bursts this slow were interrupted, and would flatter the op.
      if (timed.peaks[run] < ceilings.flops_per_second / 2)
        timed.peaks[run] = ceilings.flops_per_second;
      shares.push_back(step.flops * result.run_samples[run] / result.run_seconds[run] /
                       timed.peaks[run]);
    }
    result.peak_flops_per_second = trimmed_spread(timed.peaks).mean;
    result.share_of_peak = trimmed_spread(shares).mean;
  }

  const Plan& plan_;
  const RunHooks& hooks_;
  std::shared_ptr<Device> host_;
  std::map<std::string, OpenDevice> devices_;
  DataRecipe recipe_;
  Dataset data_;
};

/// Only a measurement of the same work can say that the CPU is faster.
void compare_with_cpu(std::vector<Result>& results) {
  for (Result& result : results) {
    if (!result.profile || result.backend == "cpu") continue;
    for (const Result& cpu : results) {
      if (cpu.backend != "cpu" || !cpu.timed() || cpu.fingerprint != result.fingerprint) continue;
      const Spread theirs{cpu.step_seconds.value_or(0), cpu.step_seconds_sd.value_or(0)};
      const Spread ours{result.step_seconds.value_or(0), result.step_seconds_sd.value_or(0)};
      if (ours.mean < theirs.mean || within_noise(ours, theirs)) continue;
      result.profile->verdict += fmt::format(
          ". Here this device is slower than the CPU, by {:.1f}×", ours.mean / theirs.mean);
      break;
    }
  }
}

}  // namespace

std::vector<std::string> backends_asked_for(std::vector<std::string> names) {
  const char* from_environment = std::getenv("WEFT_BACKEND");
  if (names.empty() && from_environment != nullptr && *from_environment != '\0')
    names = {from_environment};
  return names;
}

std::vector<std::string> choose_devices(std::vector<std::string> names) {
  names = backends_asked_for(std::move(names));
  if (!names.empty()) return find_devices(names);
  for (const BackendReport& backend : list_backends()) {
    for (const DeviceInfo& info : backend.devices) names.push_back(info.id());
  }
  return names;
}

Workload workload_named(const Plan& plan, const std::string& name) {
  return plan.own && plan.own->name == name ? *plan.own : built_in_workload(name);
}

Result blank_result(const Plan& plan, const Case& spec, const Device& host) {
  return {.spec = spec,
          .label = plan.label,
          .host_cpu = host.info().name,
          .weft_version = std::string(build_version()),
          .commit = std::string(build_commit()),
          .date = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))};
}

void describe_device(Result& result, const DeviceInfo& info) {
  result.backend = info.backend;
  result.device_index = info.index;
  result.device = info.name;
  result.gpu = info.is_gpu;
  result.driver = info.driver;
  result.libraries = info.libraries;
  result.gemm = info.gemm;
}

std::vector<Case> resolve_cases(const Plan& plan) {
  require(plan.timing.runs > 0 && plan.timing.runs <= 10000, "the runs must number 1 to 10000");
  require(plan.timing.seconds > 0 && plan.timing.seconds <= 3600,
          "a run must take more than 0 and at most 3600 seconds, not {}", plan.timing.seconds);
  std::vector<Case> resolved;
  for (Case spec : plan.cases) {
    spec.precision = name_of(parse_enum<Precision>("--precision", spec.precision));
    require(spec.threads <= 1024, "cannot run {} threads", spec.threads);
    if (const OpBenchmark* op = find_op_benchmark(spec.workload)) {
      spec = {.workload = spec.workload,
              .shape = spec.shape.empty() ? std::string(op->default_shape) : spec.shape,
              .precision = spec.precision,
              .threads = spec.threads};
      op->check_shape(spec.shape);
    } else {
      Workload workload = workload_named(plan, spec.workload);
      reconcile(spec, workload);
      workload.network();
    }
    if (std::ranges::count(resolved, spec) == 0) resolved.push_back(spec);
  }
  return resolved;
}

ResultFile run_plan(const Plan& plan, const std::vector<std::string>& devices,
                    const RunHooks& hooks, ResultFile file) {
  const std::vector<Case> cases = resolve_cases(plan);
  Runner runner(plan, hooks);
  file.complete = false;
  const u64 total = file.results.size() + cases.size() * devices.size();
  for (const Case& spec : cases) {
    for (const std::string& device : devices) {
      std::optional<Result> result = runner.run(spec, device);
      if (!result) return file;
      file.results.push_back(std::move(*result));
      hooks.progress(file, total);
    }
  }
  compare_with_cpu(file.results);
  file.complete = true;
  return file;
}

}  // namespace weft::bench
