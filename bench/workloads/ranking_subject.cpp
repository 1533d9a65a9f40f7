// The `ranking` workload. A sample is a user: a step trains on a batch of them with all their
// items, or finds the best items for each.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "weft/bench/workloads/subject.h"
#include "weft/models/ranking/ranker.h"
#include "weft/models/ranking/two_towers.h"
#include "weft/runtime/random.h"
#include "weft/runtime/registry.h"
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
                               data_.fingerprint()));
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
      : RankingSubject(device, workload),
        options_(fixed_options(workload)),
        towers_(device, data_, data_.catalogue->histories, options_) {}

  /// The ops have references of their own among the conformance checks. This compares whole steps
  /// with those of the other form: tuned against portable.
  void verify(Check& check) override {
    identify(check);
    const auto other = open_reference();
    TwoTowers reference(*other, data_, data_.catalogue->histories, options_);
    for (u64 step = 0; step < 2; ++step) {
      check.step([&] { run(1); });
      StepLoss expected;
      reference.take_step(step);
      reference.take_losses(expected);
      check.expect("the loss", std::abs(loss_.mean() - expected.mean()), 2e-3, 5e-2);
      if (step == 0) check.first_loss = loss_.mean();
    }
  }

  u64 run(u64 steps) override {
    for (u64 left = steps; left > 0; --left) {
      towers_.take_step(step_++);
      if (left == 1 || towers_.pending_steps() == TwoTowers::kMostPendingSteps)
        towers_.take_losses(loss_ = {});
    }
    return steps * data_.catalogue->users.size() / towers_.steps_in_epoch();
  }

  std::optional<double> loss() const override { return loss_.mean(); }

 private:
  TrainOptions fixed_options(const Workload& workload) const {
    TrainOptions options;
    options.merge_json(R"({"hidden": "none", "optimizer": "adam", "lr": 0.02, "epochs": 1000000,
        "dropout": 0, "id-dropout": 0, "negatives": 2048, "temperature": 0.1, "recency": 0})");
    options.embedding_size = {std::to_string(width_)};
    options.batch_size = batch_size_;
    options.table_precision = type_;
    options.seed = workload.settings.learner.seed;
    return options;
  }

  std::shared_ptr<Device> open_reference() const {
    return open_device("cpu", {.portable_kernels = device_->host() != nullptr});
  }

  TrainOptions options_;
  TwoTowers towers_;
  u64 step_ = 0;
  StepLoss loss_;
};

class RankingSearch final : public RankingSubject {
 public:
  RankingSearch(Device& device, const Workload& workload) : RankingSubject(device, workload) {
    RankingModel model{device_, host_beside(device_), {}, data_.catalogue};
    model.vectors = TowerVectors(*model.host, *data_.catalogue, width_, type_);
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
