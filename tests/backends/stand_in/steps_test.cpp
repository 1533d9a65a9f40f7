// Resident rows, fused steps and graphs of many steps, through the host code.
#include "weft/models/selftest/queued_run.h"
#include "weft/models/training/row_set.h"
#include "weft/tests/backends/stand_in/fixture.h"
#include "weft/tests/backends/step_checks.h"

namespace weft::test {

TEST_CASE_FIXTURE(StandIn, "the card's plan is the host's, word for word") {
  check_plans_equal_the_hosts(*open());
}

TEST_CASE_FIXTURE(StandIn, "steps in a graph give the bits of single steps") {
  check_graphs_give_the_bits_of_single_steps(*open());
  CHECK(gpus.counts.replays > 0);
}

TEST_CASE_FIXTURE(StandIn, "fused steps agree with general ones and with the CPU") {
  check_fused_steps_follow_general_ones(*open());
  check_large_steps_follow_the_cpu(*open());
}

TEST_CASE_FIXTURE(StandIn, "rows that do not fit the card are streamed") {
  const auto roomy = open();
  const ScopedVariable limit("WEFT_DEVICE_MEMORY", "1500000");
  check_streamed_rows_give_the_same_bits(*roomy, *open());
}

TEST_CASE_FIXTURE(StandIn,
                  "a run stops at any step, resumes to the same bytes, and names a divergence") {
  check_runs_stop_and_resume_at_any_step(open());
  check_divergence_names_its_step(open());
}

TEST_CASE_FIXTURE(StandIn, "small tables train, overflow and predict") {
  check_small_tables(open());
}

TEST_CASE_FIXTURE(StandIn, "a step takes at most a quarter of a call of the driver") {
  constexpr u64 kSteps = Learner::kMostPendingSteps;
  const ToyTask toy(Task::binary, 2 * kSteps);
  const Network network = toy.network("linear");
  const auto device = open();
  const LearnerSettings settings{.batch_size = 1};
  Learner learner(*device, network, Weights(*device, network), {},
                  make_row_set(network, toy.data, {}, settings), settings);
  for (u64 step = 0; step < 2 * kSteps; ++step) {
    // The first steps have loaded the kernels and recorded the graph.
    if (step == kSteps) gpus.counts = {};
    learner.step_in_order(step);
    if (learner.pending_steps() == learner.most_pending_steps()) learner.take_losses();
  }
  CHECK(gpus.counts.replays == kSteps / StepForms().most_in_graph);
  CHECK(gpus.counts.driver_calls <= kSteps / 4);
}

}  // namespace weft::test
