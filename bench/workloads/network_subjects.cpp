#include <cmath>
#include <numeric>

#include "weft/bench/verify/step_check.h"
#include "weft/bench/workloads/subject.h"
#include "weft/models/shuffle.h"
#include "weft/models/step/batch_source.h"
#include "weft/models/training/row_set.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"

namespace weft::bench {
namespace {

/// The first step starts from zero biases and state, and the second replays a recording.
constexpr u64 kCheckedSteps = 2;

std::vector<u64> rows_from(u64 first, u64 count) {
  std::vector<u64> rows(count);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

u64 samples_in(const Workload& workload, u64 first_step, u64 steps) {
  const u64 batch_size = workload.settings.learner.batch_size;
  const u64 in_epoch = ceil_div(workload.data.rows, batch_size);
  const auto before = [&](u64 step) {
    return step / in_epoch * workload.data.rows + step % in_epoch * batch_size;
  };
  return before(first_step + steps) - before(first_step);
}

void identify_workload(Check& check, const Workload& workload, const Network& network) {
  const Dataset& data = workload.data;
  check.identify(std::as_bytes(data.ids));
  for (const Bags& bags : data.bags) {
    check.identify(std::as_bytes(bags.offsets));
    check.identify(std::as_bytes(bags.ids));
  }
  for (const std::span<const float> floats : {data.numbers, data.targets, data.weights})
    check.identify(std::as_bytes(floats));
  check.identify(std::as_bytes(std::span(network.input().ids.table_rows)));
  for (const Layer& layer : network.layers())
    check.identify(fmt::format("{} {}", layer.kind, layer.output.width));
  if (workload.architecture.table_precision != ElementType::fp32)
    check.identify(to_string(workload.architecture.table_precision));
  const TrainerSettings& settings = workload.settings;
  const LearnerSettings& learner = settings.learner;
  check.identify(fmt::format("{} {} {} {} {} {}", static_cast<u32>(learner.loss),
                             learner.batch_size, learner.id_dropout, workload.architecture.dropout,
                             learner.optimizer.clip_norm, settings.average_epochs));
  for (const auto& [rule, rate] : {learner.optimizer.dense, learner.optimizer.tables}) {
    check.identify(fmt::format("{} {} {} {} {}", static_cast<u32>(rule.kind), rate, rule.epsilon,
                               rule.weight_decay, rule.l1));
  }
}

/// A network and its starting weights.
class NetworkSubject : public Subject {
 protected:
  NetworkSubject(Device& device, const Workload& workload, bool training)
      : device_(device), workload_(workload), data_(workload.data), network_(workload.network()) {
    if (training) check_fits(device, network_, workload);
    weights_ = Weights(device, network_);
    weights_.initialize(device, network_, workload.settings.learner.seed);
  }

  u64 batch_size() const { return workload_.settings.learner.batch_size; }
  /// Whole batches in the order of the data, round and round.
  u64 first_row_of(u64 step) const { return step % (data_.rows / batch_size()) * batch_size(); }

  Device& device_;
  const Workload& workload_;
  const Dataset& data_;
  Network network_;
  Weights weights_;
};

class TrainSubject final : public NetworkSubject {
 public:
  TrainSubject(Device& device, const Workload& workload) : NetworkSubject(device, workload, true) {
    start(workload.settings);
  }

  void verify(Check& check) override {
    identify_workload(check, workload_, network_);
    LearnerSettings learner = workload_.settings.learner;
    if (workload_.architecture.dropout == 0 && learner.id_dropout == 0) return follow_steps(check);

    // The reference draws no random numbers, so it follows a twin without them.
    Architecture plain = workload_.architecture;
    plain.dropout = learner.id_dropout = 0;
    trainer_.reset();
    network_ = build_network(plain, workload_.input);
    start({.learner = learner});
    follow_steps(check);
    trainer_.reset();
    network_ = workload_.network();
    weights_.initialize(device_, network_, learner.seed);
    start(workload_.settings);
  }

  u64 run(u64 steps) override {
    const auto [samples, loss] = take_steps(*trainer_, steps, workload_);
    loss_ = loss;
    device_.synchronize();
    return samples;
  }

  std::optional<double> loss() const override { return loss_; }

  void score(Result& result) override {
    if (workload_.test.rows == 0) return;
    result.epochs =
        static_cast<double>(samples_in(workload_, 0, trainer_->position().step)) / data_.rows;
    result.test_accuracy =
        Predictor(device_, network_, weights_, Task::multiclass).evaluate(workload_.test).accuracy;
  }

 private:
  void start(const TrainerSettings& settings) {
    trainer_ =
        std::make_unique<Trainer>(device_, network_, weights_, data_, Dataset(), endless(settings));
  }

  void follow_steps(Check& check) {
    const LearnerSettings& learner = workload_.settings.learner;
    const double mean_weight =
        data_.weights.empty()
            ? 1
            : std::accumulate(data_.weights.begin(), data_.weights.end(), 0.0) / data_.rows;
    const u64 in_epoch = trainer_->steps_in_epoch();
    StepLoss previous;
    for (u64 step = 0; step < kCheckedSteps && check.passed(); ++step) {
      std::vector<u64> rows(samples_in(workload_, step, 1));
      Shuffle(data_.rows, learner.seed, step / in_epoch, workload_.recipe.sequence_length)
          .fill(step % in_epoch * batch_size(), rows);
      StepCheck follower(check, device_, network_, data_, rows, trainer_->state(), step == 0);
      check.step([&] { run(1); });
      follower.reference().forward();
      StepLoss expected = follower.reference().loss(learner.loss, 1 / (mean_weight * batch_size()));
      // The step that ends an epoch reports the loss of all of it.
      if (in_epoch == kCheckedSteps)
        expected = previous = {expected.total + previous.total, expected.weight + previous.weight};
      if (step == 0) check.first_loss = loss_;
      check.expect(fmt::format("the loss of step {}", step + 1),
                   std::abs(loss_ - expected.mean()) / std::max(expected.mean(), 1e-2), 1e-4, 0.02);
      follower.expect_update(learner.optimizer, step);
    }
  }

  std::unique_ptr<Trainer> trainer_;
  double loss_ = 0;
};

class PredictSubject final : public NetworkSubject {
 public:
  PredictSubject(Device& device, const Workload& workload)
      : NetworkSubject(device, workload, false),
        predictor_(device, network_, weights_, task()),
        batch_{.rows = batch_size(), .bags = data_.bags},
        predictions_(batch_size() * predictor_.width()) {}

  void verify(Check& check) override {
    identify_workload(check, workload_, network_);
    constexpr u64 kLeastRows = 64;
    std::vector<u64> rows;
    std::vector<double> seen;
    while (rows.size() < kLeastRows) {
      std::ranges::copy(rows_from(first_row_of(step_), batch_size()), std::back_inserter(rows));
      check.step([&] { run(1); });
      seen.insert(seen.end(), predictions_.begin(), predictions_.end());
    }
    StepCheck follower(check, device_, network_, data_, rows, weights_.matrices(network_, "live."),
                       true);
    const Matrix& outputs = follower.reference().forward();
    if (task() == Task::regression) return check.expect_values("outputs", seen, outputs.values);

    // Untrained probabilities are all alike, so the log odds against the first class are compared.
    const u64 classes = predictor_.width();
    std::vector<double> seen_odds;
    std::vector<double> expected_odds;
    for (u64 row = 0; row < rows.size(); ++row) {
      for (u64 c = 1; c < classes; ++c) {
        seen_odds.push_back(std::log(seen[row * classes + c] / seen[row * classes]));
        expected_odds.push_back(task() == Task::binary ? outputs(row, 0)
                                                       : outputs(row, c) - outputs(row, 0));
      }
    }
    check.expect_values("predictions", seen_odds, expected_odds);
  }

  u64 run(u64 steps) override {
    const u64 singles = data_.ids.size() / data_.rows;
    const u64 numbers = network_.input().numbers;
    for (const u64 end = step_ + steps; step_ < end; ++step_) {
      const u64 first = first_row_of(step_);
      batch_.ids = data_.ids.subspan(first * singles, batch_.rows * singles);
      batch_.numbers = data_.numbers.subspan(first * numbers, batch_.rows * numbers);
      for (std::size_t field = 0; field < batch_.bags.size(); ++field)
        batch_.bags[field].offsets = data_.bags[field].offsets.subspan(first, batch_.rows + 1);
      std::ranges::fill(predictions_, 0);
      predictor_.add_predictions(batch_, 1, predictions_);
    }
    return steps * batch_.rows;
  }

 private:
  Task task() const { return task_for(workload_.settings.learner.loss); }

  Predictor predictor_;
  Dataset batch_;
  std::vector<double> predictions_;
  u64 step_ = 0;
};

/// Each step has its ids gathered, and grouped if it updates, as training does on that device.
class TablesSubject final : public NetworkSubject {
 public:
  TablesSubject(Device& device, const Workload& workload, bool looks_up, bool updates)
      : NetworkSubject(device, workload, updates),
        looks_up_(looks_up),
        updates_(updates),
        batch_(device, network_.input(), BatchCapacity::of(data_, batch_size())),
        embedding_(make_embedding()),
        output_(zeros(device, batch_size(), embedding_.width())) {
    if (updates) {
      state_.first = weights_.tables[0].zeros_like(
          device, optimizer().tables.rule.kind == OptimizerKind::rowwise_adagrad);
      state_.overflows = zeros(device, 1, network_.table_names().size());
      gradient_ = make_tensor(device, batch_size(), embedding_.width());
      std::vector<float> draws(gradient_.size());
      for (u64 i = 0; i < draws.size(); ++i) draws[i] = Random(1).symmetric(i, 0.01F);
      upload(device, gradient_, draws.data());
    }
    batches_ = make_batch_source(device, batch_, data_, batch_settings(), [this] { queue_step(); });
  }

  void verify(Check& check) override {
    identify_workload(check, workload_, network_);
    Weights first;
    if (updates_) first.tables = {state_.first};
    std::vector<NamedMatrix> state = weights_.matrices(network_, "live.");
    std::ranges::move(first.matrices(network_, "first."), std::back_inserter(state));
    while (step_ < kCheckedSteps && check.passed()) {
      StepCheck follower(check, device_, network_, data_,
                         rows_from(first_row_of(step_), batch_size()), state, step_ == 0);
      check.step([&] { run(1); });
      if (looks_up_)
        check.expect_values("the lookup", as_doubles(output_),
                            follower.reference().forward().values);
      if (!updates_) continue;
      follower.reference().output_gradient().values = as_doubles(gradient_);
      follower.expect_update(optimizer(), step_ - 1);
    }
  }

  u64 run(u64 steps) override {
    for (const u64 end = step_ + steps; step_ < end; ++step_) {
      batches_->add({.step = step_,
                     .first = first_row_of(step_),
                     .count = batch_size(),
                     .controls = {.tables = {optimizer().tables.learning_rate},
                                  .dropout = {static_cast<u32>(step_)}}});
    }
    batches_->flush();
    device_.synchronize();
    return steps * batch_size();
  }

 private:
  const OptimizerSettings& optimizer() const { return workload_.settings.learner.optimizer; }

  BatchSettings batch_settings() const { return {.shuffled = false, .grouped = updates_}; }

  Embedding make_embedding() {
    commit_typical_batch(device_, batch_, data_, batch_settings());
    return {device_,
            batch_.ids(),
            weights_.tables[0],
            {.trainable = updates_, .batch_is_typical = true, .needs_row_gradients = false}};
  }

  std::vector<double> as_doubles(const Tensor& tensor) const {
    const std::vector<float> floats = download(device_, tensor);
    return {floats.begin(), floats.end()};
  }

  void queue_step() {
    if (looks_up_) embedding_.lookup(output_);
    if (!updates_) return;
    state_.step = batch_.dropout_control();
    embedding_.update(optimizer().tables.rule, batch_.update_controls().slice_rows(1, 1), state_,
                      gradient_);
  }

  bool looks_up_;
  bool updates_;
  Batch batch_;
  Embedding embedding_;
  Tensor output_;
  Tensor gradient_;
  TableState state_;
  std::unique_ptr<BatchSource> batches_;
  u64 step_ = 0;
};

}  // namespace

TrainerSettings endless(const TrainerSettings& settings) {
  return {.learner = settings.learner,
          .epochs = u64{1} << 40,
          .average_epochs = settings.average_epochs};
}

void check_fits(const Device& device, const Network& network, const Workload& workload) {
  const TrainerSettings& settings = workload.settings;
  Trainer::check_fits(device, network, *make_row_set(network, workload.data, {}, settings.learner),
                      settings);
}

TakenSteps take_steps(Trainer& trainer, u64 steps, const Workload& workload) {
  const TrainerPosition& position = trainer.position();
  TakenSteps taken{samples_in(workload, position.step, steps)};
  for (const u64 end = position.step + steps; position.step < end;) {
    const StepLoss before = position.epoch_loss;
    const auto report = trainer.advance([&] { return position.step == end; });
    const StepLoss& after = position.epoch_loss;
    taken.loss = report ? report->train_loss
                        : StepLoss{after.total - before.total, after.weight - before.weight}.mean();
  }
  return taken;
}

std::unique_ptr<Subject> make_network_subject(Device& device, const Workload& workload,
                                              const std::string& mode) {
  if (workload.tables_only)
    return std::make_unique<TablesSubject>(device, workload, mode != "update", mode != "predict");
  if (mode == "predict") return std::make_unique<PredictSubject>(device, workload);
  return std::make_unique<TrainSubject>(device, workload);
}

}  // namespace weft::bench
