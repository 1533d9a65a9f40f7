#include "weft/bench/workloads/scaling_subject.h"

#include <cmath>
#include <cstring>

#include "weft/runtime/profiler.h"
#include "weft/support/fail.h"

namespace weft::bench {
namespace {

template <class Plain>
std::string as_message(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class Plain>
Plain from_message(const std::string& bytes) {
  require(bytes.size() == sizeof(Plain), "the ranks run different builds of Weft");
  Plain value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

}  // namespace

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
    if (order.last) {
      gather_costs(order.steps);
      return;
    }
    take_steps(*trainer_, order.steps, workload_);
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
  std::vector<StepCosts> all;
  for (const std::string& bytes : gather_from_all(link.job(), as_message(own)))
    all.push_back(from_message<StepCosts>(bytes));
  return all;
}

void ScalingSubject::finish(u64 steps, Result& result) {
  announce({steps, true});
  const std::vector<StepCosts> all = gather_costs(steps);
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
