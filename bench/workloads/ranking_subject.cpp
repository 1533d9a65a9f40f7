// The `ranking` workload. A sample is a user: a step trains on a batch of them with all their
// items, or finds the best items for each.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "weft/bench/verify/softmax_reference.h"
#include "weft/bench/verify/step_check.h"
#include "weft/bench/workloads/subject.h"
#include "weft/data/schema_state.h"
#include "weft/models/ranking/ranker.h"
#include "weft/models/ranking/two_towers.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"

namespace weft::bench {
namespace {

RankingData generated_log(const Workload& workload) {
  const auto catalogue = std::make_shared<Catalogue>();
  const u64 items = workload.recipe.table_rows.at(0);
  const Bags& bags = workload.data.bags.at(0);
  Histories& histories = catalogue->histories;
  for (u64 user = 0; user < workload.data.rows; ++user) {
    catalogue->users.add(std::to_string(user));
    std::vector<u32> own(bags.ids.data() + bags.offsets[user],
                         bags.ids.data() + bags.offsets[user + 1]);
    std::ranges::sort(own);
    own.erase(std::unique(own.begin(), own.end()), own.end());
    for (const u32 item : own) histories.add(item, 1);
    histories.end_user();
  }
  const std::vector<u32> counts = popularity_of(histories, items);
  std::vector<u32> order(items);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](u32 item) { return counts[item]; });
  std::vector<u32> places(items);
  for (const u32 item : order) places[item] = catalogue->items.add(std::to_string(item));
  for (u32& item : histories.items) item = places[item];
  return {.catalogue = catalogue};
}

/// A row for each of `ids`, under a schema that is only their shape.
SideColumns generated_side(DataRecipe recipe, const IdList& ids, Threads& threads) {
  Schema::State state;
  state.numbers.resize(recipe.numbers);
  for (const u64 rows : recipe.table_rows)
    state.tables.push_back({.name = std::to_string(state.tables.size()), .rows = rows});
  for (const IdField& field : recipe.shape().ids.fields)
    state.fields.push_back({.table = field.table, .pooling = field.pooling});
  recipe.rows = ids.size();
  return {ids.texts(), {make_schema(std::move(state)), generate(recipe, threads)}};
}

class RankingSubject : public Subject {
 protected:
  RankingSubject(Device& device, const Workload& workload)
      : device_(std::shared_ptr<Device>(), &device),
        data_(generated_log(workload)),
        width_(workload.architecture.embedding_sizes.at(0)),
        batch_size_(workload.settings.learner.batch_size),
        type_(workload.architecture.table_precision) {}

  void identify(Check& check) const {
    check.identify(fmt::format("ranking {} {} {} {}", width_, batch_size_, to_string(type_),
                               data_.fingerprint(0).rows));
  }

  std::shared_ptr<Device> device_;
  RankingData data_;
  u64 width_;
  u64 batch_size_;
  ElementType type_;
};

class RankingTraining final : public RankingSubject {
 public:
  RankingTraining(Device& device, const Workload& workload)
      : RankingSubject(device, workload), workload_(workload) {
    for (const u32 tower : {kUserTower, kItemTower}) {
      if (const DataRecipe& side = workload.side_features[tower]; side.like)
        data_.sides[tower] = generated_side(side, data_.catalogue->ids(tower), device.threads());
    }
    start(/*drops=*/true);
  }

  void verify(Check& check) override {
    identify(check);
    if (workload_.recipe.like) check.identify(job_->plan().options.to_json());
    // The reference draws no random numbers, so it follows a twin without them.
    const bool drops = workload_.architecture.dropout > 0 ||
                       workload_.settings.learner.id_dropout > 0 || data_.sides[kItemTower];
    if (drops) start(false);
    follow_steps(check);
    if (drops) start(true);
  }

  u64 run(u64 steps) override {
    const auto [samples, loss] = take_steps(*trainer_, steps, workload_);
    loss_ = loss;
    return samples;
  }

  std::optional<double> loss() const override { return loss_; }

 private:
  void start(bool drops) {
    const LearnerSettings& learner = workload_.settings.learner;
    const TrainOptions options{
        .embedding_size = {std::to_string(width_)},
        .hidden = workload_.architecture.hidden,
        .number_pieces = workload_.architecture.number_pieces,
        .batch_size = batch_size_,
        .epochs = 1,
        .optimizer = learner.optimizer.dense.rule.kind,
        .table_optimizer = learner.optimizer.tables.rule.kind,
        .lr = learner.optimizer.dense.learning_rate,
        .table_lr = learner.optimizer.tables.learning_rate,
        .dropout = drops ? workload_.architecture.dropout : 0,
        .id_dropout = drops ? learner.id_dropout : 0,
        .clip = learner.optimizer.clip_norm,
        .table_precision = type_,
        .seed = learner.seed,
        .ranking = {.negatives = workload_.negatives, .temperature = 0.1, .recency = 0}};
    trainer_.reset();
    data_.hides_item_ids = drops;
    const TrainPlan& plan = job_.emplace(data_, options, device_).plan();
    Trainer::check_fits(*device_, plan.network, job_->users(), plan.trainer);
    trainer_.emplace(*device_, plan.network,
                     job_->first_weights(*device_, plan.network, learner.seed, 0),
                     job_->samples(false), endless(plan.trainer));
  }

  /// A second source, planned on the host, tells which users and negatives each step has.
  void follow_steps(Check& check) {
    const UserSet& set = job_->users();
    const std::span<const Network> towers = job_->plan().network.towers();
    Batch users(*device_, towers[kUserTower].input(), set.capacity(kUserTower, 1));
    Batch items(*device_, towers[kItemTower].input(), set.capacity(kItemTower, 1));
    const auto source = set.make_source(*device_, std::array{&users, &items},
                                        {{.on_host = true}, {.on_host = true}}, [] {});
    const auto rows_of = [](Batch& batch) {
      return std::vector<u64>(batch.ids().ids(0), batch.ids().ids(0) + batch.samples());
    };
    StepLoss epoch;
    for (u64 step = 0; step < 2 && check.passed(); ++step) {
      source->add({.step = step, .epoch = step / trainer_->steps_in_epoch()});
      const auto follow = [&](u32 tower, Batch& batch) {
        std::vector<NamedMatrix> state = trainer_->state();
        std::erase_if(state, [&](const NamedMatrix& matrix) {
          return !matrix.name.substr(matrix.name.find('.') + 1).starts_with(kTowerNames[tower]);
        });
        return StepCheck(check, *device_, towers[tower], set.rows(tower), rows_of(batch), state,
                         false);
      };
      StepCheck of_users = follow(kUserTower, users);
      StepCheck of_items = follow(kItemTower, items);
      check.step([&] { run(1); });
      const auto* labels = std::any_cast<SoftmaxLabels*>(users.labels);
      StepLoss expected = reference_softmax(
          {set.objective().settings(), data_.catalogue->histories, rows_of(users), rows_of(items),
           download(*device_, labels->negative_weights), set.gradient_scale()},
          of_users.reference(), of_items.reference());
      // The step that ends an epoch reports the loss of all of it.
      if (trainer_->steps_in_epoch() == 2)
        expected = epoch = {expected.total + epoch.total, expected.weight + epoch.weight};
      if (step == 0) check.first_loss = loss_;
      check.expect(fmt::format("the loss of step {}", step + 1), std::abs(loss_ - expected.mean()),
                   2e-3, 5e-2);
      for (StepCheck* tower : {&of_users, &of_items})
        tower->expect_update(job_->plan().trainer.learner.optimizer, step);
    }
  }

  const Workload& workload_;
  std::optional<TwoTowers> job_;
  std::optional<Trainer> trainer_;
  double loss_ = 0;
};

class RankingSearch final : public RankingSubject {
 public:
  RankingSearch(Device& device, const Workload& workload) : RankingSubject(device, workload) {
    RankingModel model{device_, host_beside(device_), {}, data_.catalogue};
    const Network layout = TowerVectors::layout(*data_.catalogue, width_, type_);
    model.vectors = TowerVectors(layout, Weights(*model.host, layout));
    for (const NamedMatrix& matrix : {model.vectors.users, model.vectors.items}) {
      const Random random = Random(workload.settings.learner.seed).stream(hash_bytes(matrix.name));
      matrix.for_pieces([&](const Tensor& piece, u64 first, float* values) {
        for (u64 i = 0; i < piece.size(); ++i) values[i] = random.symmetric(first + i, 1);
        matrix.write(*model.host, first, {values, piece.size()});
      });
    }
    model_ = finished(std::move(model));
  }

  void verify(Check& check) override {
    identify(check);
    check.step([&] { run(1); });
    std::vector<float> user(width_);
    std::vector<float> item(width_);
    model_->vectors.users.read(*model_->host, 0, user);
    make_unit(user);
    std::vector<double> expected;
    for (u32 row = 0; row < data_.catalogue->items.size(); ++row) {
      if (std::ranges::count(data_.catalogue->histories.items_of(0), row) > 0) continue;
      model_->vectors.items.read(*model_->host, row * width_, item);
      expected.push_back(std::inner_product(user.begin(), user.end(), item.begin(), 0.0));
    }
    std::ranges::sort(expected, std::greater());
    expected.resize(std::min<u64>(expected.size(), kTop));
    check.expect("the count of items", first_scores_.size() == expected.size() ? 0 : 1, 0, 0);
    if (check.passed() && !expected.empty())
      check.expect_values("the best scores", first_scores_, expected);
  }

  u64 run(u64 steps) override {
    std::vector<Ask> asks(batch_size_);
    for (u64 step = 0; step < steps; ++step) {
      for (Ask& ask : asks) ask.user = static_cast<u32>(asked_++ % data_.catalogue->users.size());
      rank(*model_, asks, {.top = kTop}, [&](u64 ask, std::span<const u32> items, const float* s) {
        if (ask == 0) first_scores_.assign(s, s + items.size());
      });
    }
    return steps * batch_size_;
  }

 private:
  static constexpr u64 kTop = 20;

  std::shared_ptr<const RankingModel> model_;
  u64 asked_ = 0;
  std::vector<double> first_scores_;
};

}  // namespace

std::unique_ptr<Subject> make_ranking_subject(Device& device, const Workload& workload,
                                              const std::string& mode) {
  if (mode == "predict") return std::make_unique<RankingSearch>(device, workload);
  return std::make_unique<RankingTraining>(device, workload);
}

}  // namespace weft::bench
