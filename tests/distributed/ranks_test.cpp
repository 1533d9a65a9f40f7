// Every rank of `mpirun -n 4` runs these. A REQUIRE that failed on one rank would leave the others
// waiting, so they only CHECK.
#include <cmath>

#include "weft/models/distributed/process_group.h"
#include "weft/models/predictor.h"
#include "weft/models/selftest/toy_task.h"
#include "weft/models/shuffle.h"
#include "weft/models/training/row_set.h"
#include "weft/tests/backends.h"

namespace weft::test {
namespace {

constexpr Distribution kAllreduce{Strategy::allreduce};
constexpr Distribution kOneServer{Strategy::parameter_server, 1};
constexpr Distribution kTwoServers{Strategy::parameter_server, 2};

Communicator& world() {
  static const std::unique_ptr<Communicator, void (*)(Communicator*)> job(
      join_job(), [](Communicator* joined) { joined->finish(); });
  REQUIRE((job != nullptr && job->size() == 4));
  return *job;
}

void on_ranks(u32 count, const Distribution& distribution, const std::string& backend,
              FunctionRef<void(ProcessGroup&)> test) {
  INFO(count << " ranks, " << std::string(strategy_name(distribution.strategy)) << ", rank "
             << world().rank());
  if (const auto job = world().first_ranks(count)) {
    ProcessGroup group(*job, distribution, backend, {.threads = 1});
    test(group);
    job->finish();
  }
  any_rank(world(), false);
}

/// One rank's part of a training run.
struct RankRun {
  RankRun(ProcessGroup& group, const Network& whole, const Dataset& data,
          const LearnerSettings& settings)
      : held(group.held_part(whole)), weights(group.holder(), held) {
    weights.initialize(group.holder(), held, settings.seed);
    learner.emplace(group.holder(), held, weights, data, settings);
  }

  Network held;
  Weights weights;
  std::optional<Learner> learner;
};

/// Most batches do not divide evenly, and every tenth leaves all ranks but one with nothing.
std::vector<double> losses_of(Learner& learner, const Dataset& data, u64 batch_size, u64 steps) {
  std::vector<double> losses;
  for (u64 step = 0; step < steps; ++step) {
    std::vector<u64> rows(step % 10 == 9 ? 1 : batch_size);
    Shuffle(data.rows, 0, step).fill(0, rows);
    learner.step(step, rows, 1);
    losses.push_back(learner.take_losses().front().mean());
  }
  return losses;
}

std::vector<float> whole_weights(Device& device, const Network& network, const Weights& weights) {
  std::vector<float> all;
  for (const NamedMatrix& matrix : weights.matrices(network)) {
    matrix.stream_whole(
        [&](u64 first, std::span<float> values) { matrix.read(device, first, values); },
        [&](std::span<const float> values) {
          all.insert(all.end(), values.begin(), values.end());
        });
  }
  return all;
}

void check_follows_one_process(ProcessGroup& group, const ToyTask& toy, const Network& network,
                               LearnerSettings settings) {
  constexpr u64 kSteps = 100;
  settings.loss = loss_for(toy.task);
  Device& cpu = group.host();
  const Weights weights(cpu, network);
  weights.initialize(cpu, network, settings.seed);
  Learner alone(cpu, network, weights, toy.data, settings);
  RankRun together(group, network, toy.data, settings);

  const auto expected = losses_of(alone, toy.data, settings.batch_size, kSteps);
  const auto seen = losses_of(*together.learner, toy.data, settings.batch_size, kSteps);
  CHECK(expected[kSteps - 2] < expected[0]);
  for (u64 step = 0; step < kSteps; ++step) {
    INFO("step " << step);
    CHECK(std::abs(seen[step] - expected[step]) <= 1e-4 * expected[step]);
  }
  const Metrics metrics =
      make_row_set(network, toy.data, toy.data, settings)
          ->score(cpu, weights, [&](u32 tower, const Dataset& rows, TakeOutputs take) {
            together.learner->forward(together.weights, tower, rows, take);
          });
  CHECK(metrics.rows == toy.data.rows);
  CHECK(metrics.objective() ==
        doctest::Approx(Predictor(cpu, network, weights, toy.task).evaluate(toy.data).objective())
            .epsilon(1e-5));

  const std::vector<float> gathered =
      whole_weights(group.holder(), together.held, together.weights);
  if (!group.leads()) return;
  const auto near = [](float a, float b) { return std::abs(a - b) < 1e-3; };
  CHECK(std::ranges::equal(gathered, whole_weights(cpu, network, weights), near));
}

/// Its later layers are large enough to be summed while the backward pass goes on.
Network deep_network(const ToyTask& toy) {
  return build_network({.embedding_sizes = {6}, .hidden = {19, 260, 260}, .dropout = 0.1F},
                       toy.shape);
}

u64 bytes_for_steps(ProcessGroup& group, const ToyTask& toy) {
  const Network network = toy.network("wide-deep");
  RankRun run(group, network, toy.data, {.batch_size = 64});
  const u64 before = group.link().costs().bytes_sent;
  losses_of(*run.learner, toy.data, 64, 3);
  return group.link().costs().bytes_sent - before;
}

}  // namespace

TEST_CASE("2, 3 and 4 ranks follow one process's loss by either strategy") {
  const ToyTask toy(Task::binary, 5000, /*shared_table=*/false, /*height=*/2);
  const LearnerSettings settings{.batch_size = 61, .id_dropout = 2, .seed = 3};
  for (const u32 ranks : {2, 3, 4}) {
    for (const Distribution& distribution : {kAllreduce, kOneServer}) {
      on_ranks(ranks, distribution, "cpu", [&](ProcessGroup& group) {
        check_follows_one_process(group, toy, deep_network(toy), settings);
      });
    }
  }
}

TEST_CASE("so do other networks, tasks and optimisers, with clipping and sample weights") {
  const std::array kinds{OptimizerKind::adamw, OptimizerKind::rowwise_adagrad, OptimizerKind::sgd};
  const std::array tasks{Task::multiclass, Task::regression, Task::binary};
  const std::vector<std::string> names = architecture_names();
  for (std::size_t i = 0; i < names.size(); ++i) {
    INFO(names[i]);
    ToyTask toy(i < tasks.size() ? tasks[i] : Task::binary, 700, /*shared_table=*/i % 2 == 1,
                /*height=*/1 + i % 3);
    std::vector<float> sample_weights(toy.data.rows, 1);
    std::fill_n(sample_weights.begin(), 200, 4);
    toy.data.weights = sample_weights;
    const OptimizerGroup rule{{.kind = kinds[i % kinds.size()], .epsilon = 1e-4F}, 0.02F};
    for (const Distribution& distribution : {kAllreduce, kTwoServers}) {
      on_ranks(4, distribution, "cpu", [&](ProcessGroup& group) {
        check_follows_one_process(group, toy, toy.network(names[i]),
                                  {.optimizer = {rule, rule, 0.3F}, .batch_size = 130});
      });
    }
  }
}

TEST_CASE("a CPU rank and an OpenCL rank follow it too") {
  const bool lacks_opencl = world().rank() == 1 && !open_or_skip("opencl");
  if (any_rank(world(), lacks_opencl)) return;
  const ToyTask toy(Task::binary, 700, /*shared_table=*/false, /*height=*/2);
  const std::string backend = world().rank() == 1 ? "opencl" : "cpu";
  for (const Distribution& distribution : {kAllreduce, kOneServer}) {
    on_ranks(2, distribution, backend, [&](ProcessGroup& group) {
      CHECK(group.device().info().backend == backend);
      check_follows_one_process(group, toy, toy.network("wide-deep"), {.batch_size = 61});
    });
  }
}

TEST_CASE("larger tables send no more, and each of 4 ranks holds a quarter of them") {
  ToyTask small(Task::binary, 700);
  for (u64& rows : small.shape.ids.table_rows) rows *= 100;
  ToyTask large = small;
  for (u64& rows : large.shape.ids.table_rows) rows *= 40;
  for (const Distribution& distribution : {kAllreduce, kOneServer}) {
    on_ranks(4, distribution, "cpu", [&](ProcessGroup& group) {
      const u64 bytes = bytes_for_steps(group, small);
      CHECK(bytes > 0);
      CHECK(bytes_for_steps(group, large) == bytes);

      const double with_state = 2.0 * sizeof(float) * large.network("wide-deep").table_elements();
      const double share = group.host().status().peak_allocated_bytes / with_state;
      const double expected = group.roles().owns() ? 1.0 / group.roles().owners : 0;
      CHECK(std::abs(share - expected) < 0.02);
    });
  }
}

TEST_CASE("messages keep their order and length, and ranks that differ are named") {
  Communicator& job = world();
  const std::vector<std::string> all = gather_from_all(job, std::string(job.rank() * 100000, 'x'));
  for (u32 rank = 0; rank < job.size(); ++rank) CHECK(all[rank].size() == rank * 100000);
  CHECK(any_rank(job, job.rank() == 3));
  CHECK(!any_rank(job, false));
  on_ranks(4, kAllreduce, "cpu", [](ProcessGroup& group) {
    CHECK_FAILS_WITH(group.require_same("pets", group.roles().rank == 2 ? "cat" : "dog"),
                     "ranks 0 and 2 have different pets");
  });
}

}  // namespace weft::test
