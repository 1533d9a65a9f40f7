#include "weft/bench/scaling.h"

#include <algorithm>

#include "weft/bench/workloads/scaling_subject.h"
#include "weft/models/tuning/option_values.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::bench {
namespace {

Distribution distribution_of(const Case& spec) {
  return {spec.strategy.empty() ? Strategy::allreduce : parse_strategy(spec.strategy),
          std::max<u64>(spec.servers, 1)};
}

/// The same work for each worker, in one process.
Case on_one_rank(Case spec) {
  spec = for_each_worker(std::move(spec));
  spec.ranks = 1;
  return spec;
}

std::vector<u64> rank_counts(const Case& spec, u32 launched) {
  require(spec.ranks <= launched, "a case needs {} ranks, and mpirun started {}", spec.ranks,
          launched);
  if (spec.ranks > 0) return {spec.ranks};
  std::vector<u64> counts;
  for (u64 count = 2; count < launched; count *= 2) counts.push_back(count);
  counts.push_back(launched);
  return counts;
}

/// With their ranks and whole batch sizes, each after the one-rank case that it is compared with.
std::vector<Case> scaling_cases(const Plan& plan, u32 launched) {
  std::vector<Case> cases;
  const auto add = [&](const Case& spec) {
    if (std::ranges::count(cases, spec) == 0) cases.push_back(spec);
  };
  for (Case asked : resolve_cases(plan)) {
    require(asked.mode == "train" && !workload_named(plan, asked.workload).tables_only &&
                !workload_named(plan, asked.workload).ranks(),
            "ranks train a whole network, which {} does not", describe(asked));
    const Distribution distribution = distribution_of(asked);
    asked.strategy = strategy_name(distribution.strategy);
    asked.servers = distribution.strategy == Strategy::parameter_server ? distribution.servers : 0;
    for (const u64 ranks : rank_counts(asked, launched)) {
      if (ranks <= asked.servers) continue;
      Case spec = asked;
      spec.ranks = ranks;
      spec.batch_size *= workers_of(spec);
      require(spec.batch_size <= spec.samples,
              "{} workers' batches of {} are more than the {} samples", workers_of(spec),
              asked.batch_size, spec.samples);
      add(on_one_rank(spec));
      if (ranks > 1) add(spec);
    }
  }
  require(!cases.empty(), "a parameter server needs more ranks than servers");
  return cases;
}

/// The first rank may be a server, so a result names the last rank's device.
DeviceInfo last_ranks_device(ProcessGroup& group) {
  const DeviceInfo& own = group.device().info();
  const auto last = [&](const std::string& text) {
    return gather_from_all(group.link().job(), text).back();
  };
  return {.backend = last(own.backend),
          .index = static_cast<u32>(std::stoul(last(std::to_string(own.index)))),
          .name = last(own.name),
          .driver = last(own.driver),
          .libraries = last(own.libraries) + ", " + group.link().job().library(),
          .gemm = last(own.gemm),
          .is_gpu = !last(own.is_gpu ? "gpu" : "").empty()};
}

/// The result is the first rank's alone.
Result measure_on_ranks(const Plan& plan, Case spec, const std::string& backend,
                        Communicator& ranks) {
  const auto precision = parse_enum<Precision>("--precision", spec.precision);
  ProcessGroup group(ranks, distribution_of(spec), backend,
                     {static_cast<u32>(spec.threads), precision});
  Workload workload = workload_named(plan, spec.workload);
  const bool generated = workload.data.rows == 0;
  reconcile(spec, workload);
  if (generated) workload.data = generate(workload.recipe, group.host().threads());
  Result result = blank_result(plan, spec, group.host());
  describe_device(result, last_ranks_device(group));
  result.spec.threads = group.host().threads().count();
  result.oversubscribed = group.oversubscribed();

  ScalingSubject subject(group, workload);
  if (!group.leads()) {
    subject.follow();
    return result;
  }
  Check check(precision);
  check.identify(describe(spec));
  subject.verify(check);
  result.fingerprint = check.fingerprint();
  if (!check.passed()) {
    Result discarded;
    subject.finish(1, discarded);
    result.status = kWrong;
    result.message = check.failure();
    return result;
  }
  time_subject(subject, plan.timing, {group.device(), group.host(), false, [] {}}, result);
  subject.finish(result.steps_per_run, result);
  result.status = kOk;
  result.verified = true;
  result.reference_error = check.largest_error();
  result.first_loss = check.first_loss;
  return result;
}

void add_speedup(Result& result, const Result& alone) {
  if (!result.timed() || !alone.timed()) return;
  const double speedup =
      result.samples_per_second.value_or(0) / alone.samples_per_second.value_or(1);
  result.speedup = speedup;
  result.efficiency = speedup / static_cast<double>(result.spec.ranks);
  result.derived.insert(result.derived.end(), {"speedup", "efficiency"});
}

}  // namespace

bool measures_scaling(const std::vector<Case>& cases) {
  return std::ranges::any_of(
      cases, [](const Case& spec) { return spec.ranks > 0 || !spec.strategy.empty(); });
}

u32 ranks_to_launch(const std::vector<Case>& cases) {
  constexpr u64 kMostRanks = 1024;
  const u64 cores = make_threads()->count();
  u64 most = 2;
  for (const Case& spec : cases) {
    require(spec.ranks <= kMostRanks, "cannot start {} ranks on one machine", spec.ranks);
    const u64 fitting = std::clamp<u64>(cores / std::max<u64>(spec.threads, 1), 4, 16);
    most = std::max(most, spec.ranks > 0 ? spec.ranks : fitting);
  }
  return static_cast<u32>(most);
}

u64 workers_of(const Case& spec) {
  return spec.ranks > spec.servers ? spec.ranks - spec.servers : 1;
}

ResultFile run_scaling(const Plan& plan, const std::string& backend, Communicator& job,
                       const RunHooks& hooks) {
  const std::vector<Case> cases = scaling_cases(plan, job.size());
  ResultFile file{.complete = false};
  for (const Case& spec : cases) {
    if (const auto ranks = job.first_ranks(static_cast<u32>(spec.ranks))) {
      Result result = measure_on_ranks(plan, spec, backend, *ranks);
      ranks->finish();
      if (job.rank() == 0) {
        file.results.push_back(std::move(result));
        const auto alone = std::ranges::find(cases, on_one_rank(spec)) - cases.begin();
        add_speedup(file.results.back(), file.results[alone]);
        hooks.progress(file, cases.size());
      }
    }
    // Ranks that sit this case out sleep here, where in the next split they would spin.
    any_rank(job, false);
  }
  file.complete = true;
  return file;
}

}  // namespace weft::bench
