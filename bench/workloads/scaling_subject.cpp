#include "weft/bench/workloads/scaling_subject.h"

#include <cmath>

#include "weft/bench/results/statistics.h"
#include "weft/runtime/profiler.h"

namespace weft::bench {

ScalingSubject::ScalingSubject(ProcessGroup& group, const Workload& workload)
    : group_(group),
      workload_(workload),
      settings_(endless(workload.settings)),
      whole_(workload.network()),
      held_(group.held_part(whole_)),
      trainer_(group.roles().ranks == 1 ? new_trainer(group.device(), whole_)
                                        : new_trainer(group.holder(), held_)) {}

std::unique_ptr<Trainer> ScalingSubject::new_trainer(Device& device, const Network& network) const {
  check_fits(device, network, workload_);
  const Weights weights(device, network);
  weights.initialize(device, network, settings_.learner.seed);
  return std::make_unique<Trainer>(device, network, weights, workload_.data, Dataset(), settings_);
}

void ScalingSubject::verify(Check& check) {
  // The reference is slow, so it follows a small batch.
  constexpr u64 kReferenceBatch = 64;
  constexpr u64 kComparedSteps = 3;
  Workload small = workload_;
  small.settings.learner.batch_size = std::min(kReferenceBatch, settings_.learner.batch_size);
  make_network_subject(group_.host(), small, "train")->verify(check);

  const std::unique_ptr<Trainer> alone = new_trainer(group_.host(), whole_);
  for (u64 step = 1; step <= kComparedSteps; ++step) {
    run(1);
    if (step == 1) check.first_loss = loss_;
    const double expected = take_steps(*alone, 1, workload_).loss;
    check.expect(fmt::format("the ranks' loss at step {}", step),
                 std::abs(loss_ - expected) / std::max(expected, 1e-2), 1e-4, 0.02);
  }
}

void ScalingSubject::announce(const Order& order) {
  for (u32 rank = 1; rank < group_.roles().ranks; ++rank)
    group_.link().job().send_message(rank, as_message(order));
}

u64 ScalingSubject::run(u64 steps) {
  announce({steps, false});
  const TakenSteps taken = take_steps(*trainer_, steps, workload_);
  loss_ = taken.loss;
  return taken.samples;
}

void ScalingSubject::follow() {
  while (true) {
    const auto order = from_message<Order>(receive_message(group_.link().job(), 0).bytes);
    if (order.steps == 0) return;
    if (order.explains) {
      gather_costs(order.steps);
      measure_pairs();
    } else {
      take_steps(*trainer_, order.steps, workload_);
    }
  }
}

std::vector<ScalingSubject::StepCosts> ScalingSubject::gather_costs(u64 steps) {
  Link& link = group_.link();
  link.set_lockstep(true);
  group_.any(false);
  const LinkCosts before = link.costs();
  const double start = now_seconds();
  take_steps(*trainer_, steps, workload_);
  const double seconds = now_seconds() - start;
  const LinkCosts& after = link.costs();
  const auto count = static_cast<double>(steps);
  const StepCosts own{seconds / count,
                      (after.communication_seconds - before.communication_seconds) / count,
                      (after.waiting_seconds - before.waiting_seconds) / count,
                      static_cast<double>(after.bytes_sent - before.bytes_sent) / count};
  return gather_plain(link.job(), own);
}

// Each pair in turn sends both ways at once, as a step does. The first exchange connects them.
std::vector<double> ScalingSubject::measure_pairs() {
  constexpr u64 kWords = u64{1} << 21;
  constexpr int kExchanges = 5;
  constexpr u32 kMostRanks = 16;
  Link& link = group_.link();
  const u32 own = group_.roles().rank;
  const Tensor words = zeros(group_.device(), 2, kWords);
  std::vector<float> rates;
  for (u32 second = 1; second < std::min(group_.roles().ranks, kMostRanks); ++second) {
    for (u32 first = 0; first < second; ++first) {
      std::vector<double> seconds;
      while (seconds.size() <= kExchanges) {
        if (own == first || own == second) {
          link.send(first + second - own, words.slice_rows(0, 1));
          link.receive(first + second - own, words.slice_rows(1, 1));
        }
        const double before = link.costs().communication_seconds;
        link.start();
        seconds.push_back(link.costs().communication_seconds - before);
      }
      const double median = percentile({seconds.begin() + 1, seconds.end()}, 0.5);
      rates.push_back(own == first ? kWords * Tensor::kElementBytes / median : 0);
    }
  }
  rates = sum_over_ranks(link.job(), rates);
  return {rates.begin(), rates.end()};
}

void ScalingSubject::explain(Result& result) {
  announce({result.steps_per_run, true});
  const std::vector<StepCosts> all = gather_costs(result.steps_per_run);
  result.pair_bytes_per_second = measure_pairs();
  result.transport = group_.transport();
  const Roles& roles = group_.roles();
  StepCosts total;
  for (const StepCosts& worker : std::span(all).subspan(roles.first_worker)) {
    total = {total.seconds + worker.seconds, total.communication + worker.communication,
             total.waiting + worker.waiting, total.bytes + worker.bytes};
  }
  result.compute_seconds = (total.seconds - total.communication - total.waiting) / roles.workers();
  result.communication_seconds = total.communication / roles.workers();
  result.waiting_seconds = total.waiting / roles.workers();
  result.bytes_sent = total.bytes / roles.workers();
  if (roles.centralised()) result.server_bytes_sent = all.front().bytes;
  if (whole_.table_elements() > 0) {
    result.table_share =
        static_cast<double>(held_.table_elements()) / static_cast<double>(whole_.table_elements());
  }
}

}  // namespace weft::bench
