#include "weft/bench/scaling.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "weft/bench/results/statistics.h"
#include "weft/bench/workloads/scaling_subject.h"
#include "weft/models/distributed/thread_ranks.h"
#include "weft/models/tuning/option_values.h"
#include "weft/runtime/device_list.h"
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
  require(spec.ranks <= launched, "a case needs {} ranks, and there are {} processes or devices",
          spec.ranks, launched);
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
    require(asked.jobs == 0 && asked.sustained == 0, "--jobs and --sustained do not go with ranks");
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

/// Takes one round, and verifies the case in its first. The result is the first rank's alone.
void take_round_on_ranks(const Plan& plan, const Case& spec, const std::string& backend,
                         Communicator& ranks, RowCache& rows, Rounds& rounds, Result& result) {
  const auto precision = parse_enum<Precision>("--precision", spec.precision);
  ProcessGroup group(ranks, distribution_of(spec), backend,
                     {static_cast<u32>(spec.threads), precision});
  const Workload workload =
      rows.prepare(workload_named(plan, spec.workload), spec, group.host().threads());
  const DeviceInfo device = last_ranks_device(group);
  const bool oversubscribed = group.oversubscribed();
  ScalingSubject subject(group, workload);
  if (!group.leads()) return subject.follow();

  const bool first = rounds.size() == 0;
  if (first) {
    result = blank_result(plan, spec, group.host());
    describe_device(result, device);
    result.spec.threads = group.host().threads().count();
    result.oversubscribed = oversubscribed;
    Check check(precision);
    check.identify(describe(spec));
    subject.verify(check);
    result.fingerprint = check.fingerprint();
    result.verified = check.passed();
    result.status = check.passed() ? kOk : kWrong;
    result.message = check.failure();
    result.reference_error = check.largest_error();
    result.first_loss = check.first_loss;
    result.derived = {"epoch_seconds", "speedup", "efficiency"};
  }
  if (result.verified) {
    rounds.take(subject, {group.device(), group.host()});
    rounds.report(result);
  }
  if (first && result.verified) {
    result.last_loss = subject.loss();
    subject.explain(result);
  }
  subject.finish();
}

void add_speedups(const std::vector<Case>& cases, std::vector<Result>& results) {
  for (std::size_t index = 0; index < results.size(); ++index) {
    Result& result = results[index];
    const Result& alone =
        results[std::ranges::find(cases, on_one_rank(cases[index])) - cases.begin()];
    if (!result.timed() || !alone.timed()) continue;
    const Interval speedup =
        &result == &alone ? Interval{1} : speed_of(result, alone).times(workers_of(result.spec));
    store(speedup, result.speedup, result.speedup_low, result.speedup_high);
    result.efficiency = speedup.value / static_cast<double>(result.spec.ranks);
  }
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
  std::vector<Rounds> rounds;
  rounds.reserve(cases.size());
  for (const Case& spec : cases) rounds.emplace_back(spec, plan.timing);
  RowCache rows;
  ResultFile file{.complete = false};
  for (bool more = true; std::exchange(more, false);) {
    for (std::size_t index = 0; index < cases.size(); ++index) {
      const Case& spec = cases[index];
      if (any_rank(job, hooks.interrupted())) return file;
      const bool is_new = index == file.results.size();
      const bool wanted = is_new || (file.results[index].timed() && rounds[index].wants_more());
      if (is_new) file.results.emplace_back();
      // Ranks that sat the last case out sleep here, where in the next split they would spin.
      if (!any_rank(job, job.rank() == 0 && wanted)) continue;
      more = true;
      hooks.status(fmt::format("round {}: {}", rounds[index].size() + 1, describe(spec)));
      if (const auto ranks = job.first_ranks(static_cast<u32>(spec.ranks))) {
        take_round_on_ranks(plan, spec, backend, *ranks, rows, rounds[index], file.results[index]);
        ranks->finish();
      }
      add_speedups(cases, file.results);
      if (job.rank() == 0) hooks.progress(file);
    }
  }
  file.complete = true;
  return file;
}

std::vector<std::string> devices_for_ranks(const std::vector<std::string>& backends) {
  const std::string list = fmt::format("{}", fmt::join(backends_asked_for(backends), ","));
  std::vector<std::string> devices = chosen_devices(list.empty() ? "auto:all" : list);
  if (devices.size() == 1) devices.clear();
  return devices;
}

ResultFile run_scaling(const Plan& plan, const std::vector<std::string>& devices,
                       const RunHooks& hooks) {
  require(
      !devices.empty(),
      "name several devices, as in cuda:all; ranks of MPI are started by the `weft bench` command");
  const std::string list = fmt::format("{}", fmt::join(devices, ","));
  ResultFile file;
  ThreadRanks(devices.size()).run([&](Communicator& job) {
    if (job.rank() == 0) {
      file = run_scaling(plan, list, job, hooks);
    } else {
      run_scaling(plan, list, job, {});
    }
  });
  return file;
}

}  // namespace weft::bench
