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
  Ceilings ceilings;
  bool has_clean_ceilings = false;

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

/// One case on one device, between its rounds.
struct Measurement {
  Case spec;  ///< As it was asked for.
  std::string device_id;
  Rounds rounds;
  OpTotal step;  ///< The work of one, as its ops report it.
  bool examined_clean = false;
};

class Runner {
 public:
  Runner(const Plan& plan, const RunHooks& hooks)
      : plan_(plan), hooks_(hooks), host_(open_device("cpu")) {}

  /// Runs a part of a measurement. What goes wrong replaces its result, and only an interruption
  /// is thrown.
  void attempt(void (Runner::*part)(Measurement&, OpenDevice&, Result&), Measurement& measurement,
               Result& result) {
    Result untimed = blank_result(plan_, measurement.spec, *host_);
    try {
      stop_if_interrupted();
      hooks_.status(fmt::format("round {}: {} on {}", measurement.rounds.size() + 1,
                                describe(measurement.spec), measurement.device_id));
      OpenDevice& open = device_for(untimed, measurement.device_id);
      Result next = result.timed() ? result : untimed;
      (this->*part)(measurement, open, next);
      result = std::move(next);
      return;
    } catch (const Error& error) {
      const ErrorCode code = error.code();
      if (code == ErrorCode::cancelled) throw;
      const bool falls_short = code == ErrorCode::diverged && untimed.spec.mode == kQualityMode;
      untimed.status = code == ErrorCode::out_of_memory ? kDoesNotFit
                       : code == ErrorCode::unavailable ? kUnavailable
                       : falls_short                    ? kNotReached
                                                        : kFailed;
      untimed.message = error.what();
    } catch (const std::bad_alloc&) {
      untimed.status = kDoesNotFit;
      untimed.message = "the host is out of memory";
    }
    result = std::move(untimed);
  }

  /// The first round verifies the case too.
  void take_round(Measurement& measurement, OpenDevice& open, Result& result) {
    Device& device = *open.device;
    const Workload workload = workload_for(result.spec);
    const double start = now_seconds();
    const std::unique_ptr<Subject> subject = make_subject(device, workload, result.spec);
    device.synchronize();
    const bool first = measurement.rounds.size() == 0;
    if (first) result.setup_seconds = now_seconds() - start;
    Check check(device.options().precision);
    if (first && !verify(*subject, check, open, result)) return;

    const bool clean = measurement.rounds.take(*subject, context_for(result.spec, device)).clean();
    measurement.rounds.report(result);
    if (first) finish_first_round(*subject, check, workload, result);
    if (first || (clean && !measurement.examined_clean)) {
      examine(*subject, measurement, open, clean, result);
      measurement.examined_clean = clean;
    }
    add_rates(measurement, open.ceilings, result);
  }

  /// Heats the device, and at once times the same rounds again.
  void sustain(Measurement& measurement, OpenDevice& open, Result& result) {
    Device& device = *open.device;
    const Workload workload = workload_for(result.spec);
    Rounds rounds = measurement.rounds.again();
    const DeviceStatus status = keep_running(
        *make_subject(device, workload, result.spec), device, rounds.steps(), result.spec.sustained,
        [this] { stop_if_interrupted(); }, result);
    TimingContext context = context_for(result.spec, device);
    context.throttling_disturbs = false;
    for (; rounds.wants_more(); stop_if_interrupted())
      rounds.take(*make_subject(device, workload, result.spec), context);
    Result hot{.spec = result.spec};
    rounds.report(hot);
    const Interval speed = speed_of(hot, result);
    store(speed, result.sustained_speed, result.sustained_speed_low, result.sustained_speed_high);
    result.sustained_clock_mhz = status.core_clock_mhz;
    result.sustained_celsius = status.temperature_celsius;
    result.sustained_throttled = status.throttled;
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

  Workload workload_for(const Case& spec) {
    if (find_op_benchmark(spec.workload) != nullptr) return {};
    return rows_.prepare(workload_named(plan_, spec.workload), spec, host_->threads());
  }

  TimingContext context_for(const Case& spec, Device& device) const {
    const OpBenchmark* op = find_op_benchmark(spec.workload);
    return {device, *host_, op != nullptr && op->against_fma_peak && spec.precision == "fp32"};
  }

  bool verify(Subject& subject, Check& check, OpenDevice& open, Result& result) const {
    const Case& spec = result.spec;
    const bool is_op = find_op_benchmark(spec.workload) != nullptr;
    check.identify(fmt::format("{} {} {} {}", is_op ? spec.workload : "", spec.shape, spec.mode,
                               spec.precision));
    subject.verify(check);
    stop_if_interrupted();
    result.fingerprint = check.fingerprint();
    result.message = check.passed() ? open.check_ops() : check.failure();
    result.verified = result.message.empty();
    result.status = result.verified ? kOk : kWrong;
    return result.verified;
  }

  void finish_first_round(Subject& subject, const Check& check, const Workload& workload,
                          Result& result) const {
    result.reference_error = check.largest_error();
    result.first_loss = check.first_loss;
    result.last_loss = subject.loss();
    result.compile_seconds =
        std::max(check.first_step_seconds() - result.step_seconds.value_or(0), 0.0);
    if (result.epoch_seconds) result.derived.emplace_back("epoch_seconds");
    result.derived.insert(result.derived.end(),
                          {"compile_seconds", "flops_per_second", "bytes_per_second"});
    if (workload.training_epochs > 0 && result.epoch_seconds)
      result.training_epochs = static_cast<double>(workload.training_epochs) *
                               workload.training_rows / result.spec.samples;
    // Every round starts afresh, so the test has the steps of all rounds in a row.
    for (u64 run = 1; result.epoch_seconds && workload.test.rows > 0 && run < plan_.timing.runs;
         ++run) {
      stop_if_interrupted();
      subject.run(result.steps_per_run);
    }
    subject.score(result);
  }

  /// What takes steps of its own, after a timed run: energy, idleness and the ops.
  void examine(Subject& subject, Measurement& measurement, OpenDevice& open, bool clean,
               Result& result) const {
    Device& device = *open.device;
    const Case& spec = result.spec;
    if (!open.has_clean_ceilings && (clean || open.ceilings.arithmetic.per_second == 0)) {
      open.ceilings = measure_ceilings(device, plan_.profile);
      open.has_clean_ceilings = clean;
    }
    if (spec.mode == kQualityMode) return;
    // A card's counter moves about ten times a second, so a round is too short for it.
    const double seconds = result.run_seconds.back() * static_cast<double>(plan_.timing.runs);
    if (clean && seconds >= 0.25 && EnergyMeter::can_read(device)) {
      keep_running(
          subject, device, result.steps_per_run, std::clamp(seconds, 1.0, 3.0),
          [this] { stop_if_interrupted(); }, result);
    }
    if (spec.jobs > 1) return;
    measure_device_idle(subject, device, result);

    // On a queue, some ops run once for many steps.
    const bool at_length = plan_.profile || device.host() == nullptr;
    const u64 steps = std::min<u64>(result.steps_per_run, at_length ? 512 : 2);
    if (hooks_.trace != nullptr)
      hooks_.trace->begin_run(describe(spec) + " on " + result.device_id());
    OpRecorder recorder(device, hooks_.trace);
    subject.run(steps);
    std::vector<OpTotal> ops = recorder.totals(steps);
    OpTotal& step = measurement.step = {};
    for (const OpTotal& op : ops) {
      step.flops += op.flops / steps;
      step.bytes += op.bytes / steps;
      if (op.activity == "transfer") step.seconds += op.seconds / steps;
    }
    result.transfer_seconds = step.seconds;
    if (plan_.profile)
      result.profile = analyse(std::move(ops), {steps, spec.batch_size, result.peak_memory_bytes},
                               open.ceilings);
  }

  /// The ops say how much work a step is, and the rounds how long it takes.
  static void add_rates(const Measurement& measurement, const Ceilings& ceilings, Result& result) {
    const double peak = ceilings.arithmetic.per_second;
    result.peak_flops_per_second = peak;
    result.peak_bytes_per_second = ceilings.copy_bytes_per_second;
    if (!result.transfer_seconds) return;
    const OpTotal& step = measurement.step;
    result.flops_per_second = step.flops / result.step_seconds.value_or(1);
    result.bytes_per_second = step.bytes / result.step_seconds.value_or(1);
    std::vector<double> peaks;
    std::vector<double> shares;
    for (const Round* round : measurement.rounds.counted()) {
      if (round->fma_peak == 0) return;
      // Bursts this slow were interrupted, and would flatter the op.
      peaks.push_back(round->fma_peak < peak / 2 ? peak : round->fma_peak);
      shares.push_back(step.flops * round->samples / round->seconds / peaks.back());
    }
    result.peak_flops_per_second = percentile(peaks, 0.5);
    result.share_of_peak = percentile(shares, 0.5);
  }

  const Plan& plan_;
  const RunHooks& hooks_;
  std::shared_ptr<Device> host_;
  std::map<std::string, OpenDevice> devices_;
  RowCache rows_;
};

/// Only a measurement of the same work can say that the CPU is faster.
void compare_with_cpu(std::vector<Result>& results) {
  for (Result& result : results) {
    if (!result.profile || result.backend == "cpu") continue;
    for (const Result& cpu : results) {
      if (cpu.backend != "cpu" || !cpu.times_same_work(result)) continue;
      const Interval speed = speed_of(cpu, result);
      if (speed.low <= kTieFactor) continue;
      result.profile->verdict +=
          fmt::format(". Here this device is slower than the CPU, by {:.1f}×", speed.value);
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
          .date = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))),
          .boot = boot_id()};
}

void describe_device(Result& result, const DeviceInfo& info) {
  result.backend = info.backend;
  result.device_index = info.index;
  result.device = info.name;
  result.gpu = info.is_gpu;
  result.driver = info.driver;
  result.libraries = info.libraries;
  result.gemm = info.gemm;
  result.device_memory_bytes = info.memory_bytes;
}

std::vector<Case> resolve_cases(const Plan& plan) {
  require(plan.timing.runs > 0 && plan.timing.runs <= 10000, "the runs must number 1 to 10000");
  require(plan.timing.seconds > 0 && plan.timing.seconds <= 3600,
          "a run must take more than 0 and at most 3600 seconds, not {}", plan.timing.seconds);
  std::vector<Case> resolved;
  for (Case spec : plan.cases) {
    spec.precision = name_of(parse_enum<Precision>("--precision", spec.precision));
    require(spec.threads <= 1024, "cannot run {} threads", spec.threads);
    require(spec.sustained >= 0 && spec.sustained <= 86400,
            "--sustained must be from 0 to 86400 seconds, not {}", spec.sustained);
    if (const OpBenchmark* op = find_op_benchmark(spec.workload)) {
      spec = {.workload = spec.workload,
              .shape = spec.shape.empty() ? std::string(op->default_shape) : spec.shape,
              .precision = spec.precision,
              .threads = spec.threads,
              .sustained = spec.sustained};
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
  std::vector<Measurement> measurements;
  for (const Case& spec : cases) {
    for (const std::string& device : devices)
      measurements.push_back({spec, device, Rounds(spec, plan.timing)});
  }
  Runner runner(plan, hooks);
  file.complete = false;
  const std::size_t earlier = file.results.size();
  // Returns whether any took part.
  const auto go_through = [&](auto part, FunctionRef<bool(const Measurement&)> takes_part) {
    bool any = false;
    for (std::size_t index = 0; index < measurements.size(); ++index) {
      Result& result = file.results[earlier + index];
      if (!result.timed() || !takes_part(measurements[index])) continue;
      runner.attempt(part, measurements[index], result);
      any = true;
    }
    if (any) hooks.progress(file);
    return any;
  };
  try {
    for (Measurement& measurement : measurements) {
      Result result;
      runner.attempt(&Runner::take_round, measurement, result);
      file.results.push_back(std::move(result));
      hooks.progress(file);
    }
    for (bool more = true; more;)
      more = go_through(&Runner::take_round, [](auto& each) { return each.rounds.wants_more(); });
    // Last, so that the heat reaches no other case.
    go_through(&Runner::sustain, [](auto& each) { return each.spec.sustained > 0; });
  } catch (const Error& error) {
    if (error.code() != ErrorCode::cancelled) throw;
    return file;
  }
  compare_with_cpu(file.results);
  file.complete = true;
  return file;
}

}  // namespace weft::bench
