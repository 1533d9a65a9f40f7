#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/bench/case.h"

namespace weft::bench {

using Figure = std::optional<double>;

/// One op of a step, summed over the profiled steps.
struct OpTotal {
  std::string name;
  std::string activity;  ///< "compute", "input", "transfer", "communication" or "waiting".
  u64 calls = 0;
  double seconds = 0;
  double flops = 0;
  double bytes = 0;
  std::string limit;      ///< The ceiling that it would meet first.
  Figure share_of_limit;  ///< Absent for an op that does less work than it counts.
};

/// A measured rate of arithmetic in one precision, or of one level of memory.
struct Ceiling {
  std::string name;
  double per_second = 0;   ///< FLOPs, or bytes read plus written.
  u64 capacity_bytes = 0;  ///< Of a level of memory.
};

/// Where a step's time goes. The shares add up to 1.
struct Profile {
  u64 steps = 0;
  std::vector<OpTotal> ops;
  std::vector<Ceiling> ceilings;
  double compute_share = 0;  ///< Ops that arithmetic limits,
  double cache_share = 0;    ///< those that a cache's bandwidth limits,
  double memory_share = 0;   ///< and those whose data comes from memory.
  double input_share = 0;
  double transfer_share = 0;
  double launch_share = 0;
  double communication_share = 0;
  std::string verdict;
  std::vector<std::string> variants;  ///< The kernel variants that ran.
};

constexpr std::string_view kOk = "ok";
constexpr std::string_view kWrong = "wrong";
constexpr std::string_view kDoesNotFit = "does_not_fit";
constexpr std::string_view kUnavailable = "unavailable";
constexpr std::string_view kNotReached = "not_reached";
constexpr std::string_view kFailed = "failed";

/// One case on one device. docs/benchmarking.md describes each field. Only a verified result has
/// times.
struct Result {
  Case spec;
  std::string label;
  std::string status;
  std::string message;
  std::string fingerprint;
  bool verified = false;
  Figure reference_error;

  std::string backend;
  u64 device_index = 0;
  std::string device;
  bool gpu = false;
  std::string driver;
  std::string libraries;
  std::string gemm;
  std::string host_cpu;
  std::string weft_version;
  std::string commit;
  std::string date;
  Figure core_clock_mhz;
  Figure memory_clock_mhz;
  Figure cpu_clock_mhz;
  Figure power_watts;
  Figure joules_per_sample;
  std::string energy_source;
  u64 peak_memory_bytes = 0;
  u64 device_memory_bytes = 0;

  bool disturbed = false;   ///< Too few rounds were clean,
  std::string disturbance;  ///< and why.
  u64 disturbed_runs = 0;
  Figure cpu_share;
  Figure steal_share;
  /// The same for results from one machine since it was started. Between those, a change in the
  /// fixed work that follows each of a CPU's rounds is a change in the machine.
  std::string boot;
  std::vector<double> control_flops_per_second;  ///< For each of `run_seconds`.
  Figure control_round_trip_seconds;

  u64 steps_per_run = 0;
  std::vector<double> run_seconds;
  std::vector<u64> run_samples;
  Figure samples_per_second;
  Figure samples_per_second_sd;
  Figure step_seconds;
  Figure step_seconds_sd;
  Figure step_seconds_low;
  Figure step_seconds_high;
  Figure epoch_seconds;
  Figure epoch_seconds_sd;
  Figure p50_seconds;
  Figure p99_seconds;
  Figure setup_seconds;
  Figure compile_seconds;
  Figure warmup_seconds;
  Figure transfer_seconds;
  Figure first_loss;
  Figure last_loss;
  Figure epochs;  ///< Trained by the time of the test.
  Figure test_accuracy;
  Figure quality_seconds;
  Figure quality_samples;
  Figure training_epochs;  ///< The case's epochs that come to a whole training of its model.

  // After `spec.sustained` seconds of load.
  Figure sustained_speed;
  Figure sustained_speed_low;
  Figure sustained_speed_high;
  Figure sustained_clock_mhz;
  Figure sustained_celsius;
  bool sustained_throttled = false;

  Figure flops_per_second;
  Figure bytes_per_second;
  Figure peak_flops_per_second;
  Figure peak_bytes_per_second;
  Figure share_of_peak;

  // On a device with a queue.
  Figure launches_per_step;
  Figure uploaded_bytes_per_step;
  Figure waits_per_step;
  Figure host_busy_share;
  Figure device_idle_share;
  bool host_bound = false;

  // On several ranks; docs/distributed.md describes them.
  Figure speedup;
  Figure speedup_low;
  Figure speedup_high;
  Figure efficiency;
  Figure compute_seconds;
  Figure communication_seconds;
  Figure waiting_seconds;
  Figure bytes_sent;
  Figure server_bytes_sent;
  Figure table_share;
  std::string transport;                      ///< How rows and gradients travel.
  std::vector<double> pair_bytes_per_second;  ///< Ranks 0 and 1, 0 and 2, 1 and 2, 0 and 3, …
  bool oversubscribed = false;

  std::vector<std::string> derived;  ///< The fields that are computed from others, not timed.
  std::optional<Profile> profile;

  bool timed() const { return status == kOk && verified && step_seconds.has_value(); }
  bool times_same_work(const Result& other) const {
    return timed() && fingerprint == other.fingerprint && spec.mode == other.spec.mode &&
           spec.batch_size == other.spec.batch_size && spec.jobs == other.spec.jobs;
  }
  /// "cuda:0".
  std::string device_id() const { return backend + ":" + std::to_string(device_index); }
};

/// Calls visit(name, member) for each field but the profile, in the order of files.
template <class SomeResult, class Visit>
void visit_result(SomeResult& result, const Visit& visit) {
  visit_case(result.spec, visit);
#define WEFT_FIELD(name) visit(#name, result.name)
  WEFT_FIELD(backend), WEFT_FIELD(device_index), WEFT_FIELD(device), WEFT_FIELD(label);
  WEFT_FIELD(status), WEFT_FIELD(message), WEFT_FIELD(verified), WEFT_FIELD(reference_error);
  WEFT_FIELD(fingerprint), WEFT_FIELD(samples_per_second), WEFT_FIELD(samples_per_second_sd);
  WEFT_FIELD(step_seconds), WEFT_FIELD(step_seconds_sd), WEFT_FIELD(epoch_seconds);
  WEFT_FIELD(epoch_seconds_sd), WEFT_FIELD(p50_seconds), WEFT_FIELD(p99_seconds);
  WEFT_FIELD(steps_per_run), WEFT_FIELD(run_seconds), WEFT_FIELD(run_samples);
  WEFT_FIELD(setup_seconds), WEFT_FIELD(compile_seconds), WEFT_FIELD(warmup_seconds);
  WEFT_FIELD(transfer_seconds), WEFT_FIELD(first_loss), WEFT_FIELD(last_loss);
  WEFT_FIELD(epochs), WEFT_FIELD(test_accuracy);
  WEFT_FIELD(flops_per_second), WEFT_FIELD(bytes_per_second), WEFT_FIELD(peak_flops_per_second);
  WEFT_FIELD(peak_bytes_per_second), WEFT_FIELD(share_of_peak), WEFT_FIELD(derived);
  WEFT_FIELD(peak_memory_bytes), WEFT_FIELD(core_clock_mhz), WEFT_FIELD(memory_clock_mhz);
  WEFT_FIELD(cpu_clock_mhz), WEFT_FIELD(power_watts), WEFT_FIELD(gpu), WEFT_FIELD(driver);
  WEFT_FIELD(libraries), WEFT_FIELD(gemm), WEFT_FIELD(host_cpu), WEFT_FIELD(weft_version);
  WEFT_FIELD(commit), WEFT_FIELD(date);
  WEFT_FIELD(speedup), WEFT_FIELD(efficiency), WEFT_FIELD(compute_seconds);
  WEFT_FIELD(communication_seconds), WEFT_FIELD(waiting_seconds), WEFT_FIELD(bytes_sent);
  WEFT_FIELD(server_bytes_sent), WEFT_FIELD(table_share), WEFT_FIELD(oversubscribed);
  WEFT_FIELD(launches_per_step), WEFT_FIELD(uploaded_bytes_per_step), WEFT_FIELD(waits_per_step);
  WEFT_FIELD(host_busy_share), WEFT_FIELD(device_idle_share), WEFT_FIELD(host_bound);
  WEFT_FIELD(step_seconds_low), WEFT_FIELD(step_seconds_high), WEFT_FIELD(speedup_low);
  WEFT_FIELD(speedup_high), WEFT_FIELD(disturbed), WEFT_FIELD(disturbance);
  WEFT_FIELD(disturbed_runs), WEFT_FIELD(cpu_share), WEFT_FIELD(steal_share);
  WEFT_FIELD(quality_seconds), WEFT_FIELD(quality_samples), WEFT_FIELD(training_epochs);
  WEFT_FIELD(joules_per_sample), WEFT_FIELD(energy_source), WEFT_FIELD(device_memory_bytes);
  WEFT_FIELD(sustained_speed), WEFT_FIELD(sustained_speed_low), WEFT_FIELD(sustained_speed_high);
  WEFT_FIELD(sustained_clock_mhz), WEFT_FIELD(sustained_celsius), WEFT_FIELD(sustained_throttled);
  WEFT_FIELD(transport), WEFT_FIELD(pair_bytes_per_second);
  WEFT_FIELD(boot), WEFT_FIELD(control_flops_per_second), WEFT_FIELD(control_round_trip_seconds);
#undef WEFT_FIELD
}

/// What a fault report needs: the machine, each backend's state, and each device's self-test.
struct Diagnosis {
  struct Failure {
    std::string name;
    std::string detail;
  };

  struct TestedDevice {
    std::string id;
    std::string name;
    std::string driver;
    std::string libraries;
    std::string gemm;
    u64 memory_bytes = 0;
    u64 checks = 0;
    std::vector<Failure> failures;
  };

  std::string weft_version;
  std::string commit;
  std::string system;
  std::string host_cpu;
  u64 host_cores = 0;
  u64 host_memory_bytes = 0;
  std::vector<std::string> environment;  ///< The variables that change how Weft computes.
  std::vector<std::string> unusable;     ///< Backends, drivers and cards, each with its reason.
  std::vector<TestedDevice> devices;
};

struct ResultFile {
  std::vector<Result> results;
  bool complete = true;  ///< False until the last round has run.
  std::optional<Diagnosis> diagnosis;
};

}  // namespace weft::bench
