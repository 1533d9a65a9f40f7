#include "weft/tests/backends/step_checks.h"

#include <cmath>

#include "weft/models/selftest/plan_check.h"
#include "weft/models/selftest/queued_run.h"
#include "weft/models/selftest/training_checks.h"
#include "weft/models/shuffle.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

void check_runs_agree(const QueuedRun& run, const QueuedRun& expected) {
  CHECK(largest_difference(run.losses, expected.losses) <= 2e-5);
  CHECK(largest_difference({run.weights.begin(), run.weights.end()},
                           {expected.weights.begin(), expected.weights.end()}) <= 2e-5);
}

}  // namespace

void check_plans_equal_the_hosts(Device& device) {
  for (u64 seed = 0; seed < 15; ++seed) {
    const u64 batch_size = 1 + Random(seed).bits(0) % (u64{8} << seed % 10);
    INFO("seed " << seed << ", batch size " << batch_size);
    CHECK(first_plan_difference(device, seed, 4 * batch_size + 1 + batch_size / 3,
                                batch_size + 1) == "");
  }
  CHECK(first_plan_difference(device, 4, Shuffle::kWindowRows + 3 * Shuffle::kBlockRows + 77,
                              700) == "");
}

void check_graphs_give_the_bits_of_single_steps(Device& device) {
  const ToyTask toy(Task::binary, 100);
  const Network network = toy.network("wide-deep", 0.1F);
  const LearnerSettings settings = toy.settings(OptimizerKind::adam, 12);
  const QueuedRun singly(device, network, toy.data, settings, 30,
                         {.forms = {.most_in_graph = 1}, .steps_between_waits = 1});
  CHECK(singly.losses.back() < singly.losses.front());
  CHECK((singly ==
         QueuedRun(device, network, toy.data, settings, 30, {.forms = {.most_in_graph = 4}})));
  CHECK((singly == QueuedRun(device, network, toy.data, settings, 30, {.steps_between_waits = 7})));
}

void check_fused_steps_follow_general_ones(Device& device) {
  for (const Check& check : checks_named(training_checks(), "steps")) {
    const CheckResult result = check.run(device);
    INFO(result.name << ": " << result.detail);
    CHECK(result.passed);
    CHECK(result.error <= 2e-5);
  }
}

void check_large_steps_follow_the_cpu(Device& device) {
  const ToyTask toy(Task::binary, 2700);
  const Network network = build_network(
      {.name = "mlp", .embedding_sizes = {100}, .hidden = {160}, .dropout = 0.1F}, toy.shape);
  for (const FirstLayer form : {FirstLayer::each_sample, FirstLayer::each_distinct_id}) {
    LearnerSettings settings = toy.settings(OptimizerKind::rowwise_adagrad, 2400);
    settings.first_layer = form;
    check_runs_agree(QueuedRun(device, network, toy.data, settings, 2),
                     QueuedRun(*open_device("cpu"), network, toy.data, settings, 2));
  }
}

void check_streamed_rows_give_the_same_bits(Device& roomy, Device& cramped) {
  constexpr u64 kSteps = 12;
  constexpr u64 kBatchSize = 40;
  const ToyTask toy(Task::binary, 40'000);
  const Network network = toy.network("wide-deep", 0.1F);
  const LearnerSettings settings = toy.settings(OptimizerKind::adagrad, kBatchSize);
  const auto uploaded_in = [&](Device& device, u64 steps) {
    const u64 before = device.status().uploaded_bytes;
    const QueuedRun run(device, network, toy.data, settings, steps);
    return std::pair(device.status().uploaded_bytes - before, run);
  };
  const auto [resident_bytes, resident] = uploaded_in(roomy, kSteps);
  const auto [streamed_bytes, streamed] = uploaded_in(cramped, kSteps);
  CHECK((resident == streamed));
  CHECK(uploaded_in(roomy, 2 * kSteps).first - resident_bytes == kSteps * 64);
  // A row has three ids, a bag of up to three with its offset, three numbers and a target.
  const u64 for_row =
      (uploaded_in(cramped, 2 * kSteps).first - streamed_bytes) / kSteps / kBatchSize;
  CHECK(for_row >= 4 * 8);
  CHECK(for_row <= 4 * 11);
}

void check_runs_stop_and_resume_at_any_step(const std::shared_ptr<Device>& device) {
  const Shop shop(220);
  const auto run = [&](const std::string& name, const std::string& json,
                       const TrainHooks& hooks = {}) {
    TrainOptions options =
        shop_options(R"({"epochs": 2, "average": 1, "id-dropout": 1, "hidden": [8]})");
    options.merge_json(json);
    options.out = shop.folder.path(name);
    if (std::filesystem::exists(options.out + ".checkpoint"))
      options.resume = options.out + ".checkpoint";
    train(shop.source, options, hooks, device);
    return read_file(options.out);
  };
  const std::string unbroken = run("unbroken", "{}");
  CHECK(run("limited", R"({"max-steps": 3})") != unbroken);
  run("limited", R"({"max-steps": 9})");
  CHECK(run("limited", "{}") == unbroken);

  const TrainHooks interrupt{
      .progress = [](const TrainProgress& progress) { return progress.step_in_epoch < 5; }};
  CHECK_FAILS_WITH(run("interrupted", R"({"checkpoint-every": 5})", interrupt), "after step 5;");
  CHECK(run("interrupted", "{}") == unbroken);
}

void check_small_tables(const std::shared_ptr<Device>& device) {
  const ToyTask toy(Task::binary, 100);
  Network network = toy.network("wide-deep", 0.1F);
  network.store_tables_as(ElementType::fp16);
  const LearnerSettings settings = toy.settings(OptimizerKind::adagrad, 12);
  const QueuedRun in_graphs(*device, network, toy.data, settings, 12);
  CHECK((in_graphs == QueuedRun(*device, network, toy.data, settings, 12,
                                {.forms = {.most_in_graph = 1}, .steps_between_waits = 1})));
  const QueuedRun on_cpu(*open_device("cpu"), network, toy.data, settings, 12);
  CHECK(largest_difference(in_graphs.losses, on_cpu.losses) <= 1e-4);

  const Shop shop(220);
  TrainOptions options = shop_options(
      R"({"table-precision": "fp16", "epochs": 2, "hidden": [8], "embedding-size": 8})");
  const Model smaller = train(shop.source, options, {}, device).quantized(ElementType::int8);
  const std::string path = shop.folder.path("int8");
  smaller.save(path);
  CHECK(largest_difference(smaller.predict(shop.source),
                           Model::load(path, open_device("cpu")).predict(shop.source)) < 1e-5);
  options.merge_json(
      R"({"table-epsilon": 1e-8, "table-lr": 1e5, "freeze": "user,tags", "model": "mlp"})");
  CHECK_FAILS_WITH(train(shop.source, options, {}, device),
                   "table 'embedding.item' has a value beyond");
}

void check_divergence_names_its_step(const std::shared_ptr<Device>& device) {
  // The seventh row of the first epoch is the only one with an infinite loss.
  const ToyTask toy(Task::regression, 20);
  u64 row = 0;
  Shuffle(toy.data.rows, 0, 0).fill(6, {&row, 1});
  std::vector<float> targets(toy.data.targets.begin(), toy.data.targets.end());
  targets[row] = 1e30F;
  Dataset data = toy.data;
  data.targets = targets;
  const Network network = toy.network("linear");
  Trainer trainer(*device, network, Weights(*device, network), data, {},
                  {.learner = {.loss = LossKind::squared, .batch_size = 1}});
  CHECK_FAILS_WITH(trainer.advance(), "the loss is infinite at step 7 ");
}

}  // namespace weft::test
