#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weft/bench/results/result.h"
#include "weft/bench/verify/check.h"
#include "weft/bench/workloads/workloads.h"

namespace weft::bench {

/// A case, set up on a device and ready to take steps.
class Subject {
 public:
  virtual ~Subject() = default;

  /// Takes the first steps and compares them with a reference that shares no kernel with a device.
  virtual void verify(Check& check) = 0;
  /// Takes steps, waits for the device, and returns the samples they covered.
  virtual u64 run(u64 steps) = 0;
  /// The mean loss of the latest steps.
  virtual std::optional<double> loss() const { return {}; }
  /// Adds what the steps so far have learnt, where there are test rows to tell.
  virtual void score(Result& /*result*/) {}
  /// That of the device it was made on, with the memory and the counts of any queues of its own.
  virtual DeviceStatus status(const Device& device) const { return device.status(); }
};

/// The run has no end, so the rate has no schedule. That changes no step's cost.
TrainerSettings endless(const TrainerSettings& settings);

/// Trainer::check_fits, on the workload's rows.
void check_fits(const Device& device, const Network& network, const Workload& workload);

struct TakenSteps {
  u64 samples = 0;
  double loss = 0;  ///< Of the latest ones.
};

/// Advances a trainer of the workload.
TakenSteps take_steps(Trainer& trainer, u64 steps, const Workload& workload);

/// Any case. The workload must have its rows, and outlive the subject. An op needs none.
std::unique_ptr<Subject> make_subject(Device& device, const Workload& workload, const Case& spec);

// What make_subject() chooses among.
std::unique_ptr<Subject> make_network_subject(Device& device, const Workload& workload,
                                              const std::string& mode);
std::unique_ptr<Subject> make_ranking_subject(Device& device, const Workload& workload,
                                              const std::string& mode);
/// A step is one step of each of `spec.jobs` networks, and covers the samples of them all.
std::unique_ptr<Subject> make_jobs_subject(Device& device, const Workload& workload,
                                           const Case& spec);
/// It runs once, and throws ErrorCode::diverged if it does not reach the loss.
std::unique_ptr<Subject> make_quality_subject(Device& device, const Workload& workload,
                                              double target_loss);

/// A single op to time in place of a workload.
struct OpBenchmark {
  std::string_view name;
  std::string_view default_shape;
  bool against_fma_peak;  ///< Whether it is reported as a share of that.
  std::unique_ptr<Subject> (*make)(Device& device, const std::string& shape);
  void (*check_shape)(const std::string& shape);
};

std::span<const OpBenchmark> op_benchmarks();
/// Null if there is none of that name.
const OpBenchmark* find_op_benchmark(std::string_view name);

}  // namespace weft::bench
