#include "weft/bench/workloads/like.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include "weft/data/encode/id_usage.h"
#include "weft/models/ranking/ranking_file.h"
#include "weft/models/ranking/two_towers.h"
#include "weft/models/recommender.h"
#include "weft/models/tuning/train_plan.h"
#include "weft/runtime/random.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"
#include "weft/support/file.h"
#include "weft/support/pages.h"

namespace weft::bench {
namespace {

/// Draws one field's ids, with the ranks scattered over the table.
class SkewedIds {
 public:
  SkewedIds(u64 rows, double skew, Random random)
      : rows_(rows),
        stride_(rows * 618 / 1000 + 1),
        octaves_(zipf_octaves(rows, skew)),
        random_(random) {
    while (std::gcd(stride_, rows) != 1) ++stride_;
  }

  u32 draw(u64 index) const {
    const u64 bits = random_.bits(index);
    double left = static_cast<double>(bits >> 32) * 0x1p-32;
    auto octave = octaves_.begin();
    for (; left >= octave->share && octave + 1 != octaves_.end(); ++octave) left -= octave->share;
    const u64 rank = octave->first + ((bits & 0xffffffff) * octave->count >> 32);
    return static_cast<u32>(rank * stride_ % rows_);
  }

 private:
  u64 rows_;
  u64 stride_;
  std::vector<RankOctave> octaves_;
  Random random_;
};

constexpr u64 kLikeRowsInTask = 2048;

/// Bags are as long as the mean, rounded up or down.
Bags generate_bags(const SkewedIds& source, double mean_length, u64 rows, PageStore& store,
                   Threads& threads) {
  const std::span<u64> offsets = store.allocate<u64>(rows + 1);
  for (u64 row = 0; row <= rows; ++row)
    offsets[row] = static_cast<u64>(mean_length * static_cast<double>(row));
  const std::span<u32> ids = store.allocate<u32>(offsets[rows]);
  threads.run_ranges(ids.size(), kLikeRowsInTask, [&](u64 begin, u64 end) {
    for (u64 i = begin; i < end; ++i) ids[i] = source.draw(i);
  });
  return {offsets, ids};
}

/// A softmax over all the outputs stands in for other losses, at about their cost.
u64 classes_like(const ModelDescription& model) {
  if (is_plain(model.schema.targets())) return model.schema.classes().size();
  return std::max<u64>(model.architecture.outputs, 2);
}

/// Of no rows yet.
DataRecipe recipe_like(const Schema::State& schema) {
  Likeness like{.weighted = !schema.weight.empty()};
  for (const SchemaField& field : schema.fields)
    like.fields.push_back({field.table, field.pooling, field.usage.value_or(IdUsage())});
  return {.table_rows = schema.shape.ids.table_rows,
          .numbers = schema.shape.numbers,
          .like = std::move(like)};
}

}  // namespace

Workload workload_like(const ModelDescription& model) {
  DataRecipe recipe = recipe_like(model.schema.state());
  recipe.like.value().classes = classes_like(model);
  constexpr u64 kMostBytes = u64{1} << 30;
  recipe.rows = std::max<u64>(std::min(model.train_rows, kMostBytes / recipe.row_bytes()), 1);
  // A model's options are complete, so planning needs no rows.
  const TrainerSettings settings =
      plan_training(model.options, {model.schema, {.rows = model.train_rows}}).trainer;
  u64 epochs = 0;
  for (const MemberSummary& member : model.members) epochs += member.epochs;
  return {.name = std::string(kLikeWorkload),
          .architecture = model.architecture,
          .settings = {.learner = settings.learner, .average_epochs = settings.average_epochs},
          .recipe = std::move(recipe),
          .training_epochs = epochs,
          .training_rows = model.train_rows};
}

namespace {

Workload towers_like(const RankingModel& model) {
  require(
      !model.vectors.encoder,
      "--like cannot imitate a sequence model; the workloads attention and lstm time its layers");
  const Histories& histories = model.catalogue->histories;
  require(!histories.items.empty(), "--like needs a model's histories, and this copy has none");
  std::vector<u64> starts = histories.starts;
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
  const u64 items = model.catalogue->items.size();
  Schema::State log{.tables = {{.rows = items}}, .fields = {{.pooling = Pooling::sum}}};
  measure_id_usage(log, {.rows = starts.size() - 1, .bags = {{starts, histories.items}}});
  const TrainOptions& options = model.options;
  const auto side = [&](u32 tower) {
    const KeptColumns* const kept = model.side_columns(tower);
    return kept != nullptr ? recipe_like(kept->schema.state()) : DataRecipe();
  };
  return {
      .name = std::string(kLikeWorkload),
      .architecture = {.name = kTwoTowers,
                       .embedding_sizes = {tower_width(options)},
                       .hidden = options.hidden.value_or(std::vector<u64>()),
                       .number_pieces = static_cast<u32>(options.number_pieces.value_or(0)),
                       .dropout = static_cast<float>(options.dropout.value_or(0)),
                       .table_precision = options.table_precision},
      .settings = {.learner = tower_learner_settings(options)},
      .recipe = {.rows = starts.size() - 1,
                 .table_rows = {items},
                 .like = Likeness{{{0, Pooling::sum, log.fields[0].usage.value_or(IdUsage())}}}},
      .negatives = options.ranking.negatives.value_or(1),
      .training_epochs = model.training.epochs,
      .training_rows = starts.size() - 1,
      .side_features = {side(kUserTower), side(kItemTower)}};
}

}  // namespace

Workload workload_like(const std::string& path, Notes& notes) {
  if (is_ranking_file(path))
    return towers_like(Recommender::load(path, open_device("cpu")).state());
  const ModelDescription model = Model::describe(path);
  if (!std::ranges::all_of(model.schema.state().fields,
                           [](const SchemaField& field) { return field.usage.has_value(); })) {
    notes.push_back(
        fmt::format("{} does not record its skew, so ids follow Zipf's "
                    "law and a bag has one id. Train it again to record them",
                    name_of_path(path)));
  }
  Workload workload = workload_like(model);
  // As it was trained, and not as it was quantized.
  workload.architecture.table_precision = model.options.table_precision;
  return workload;
}

Dataset generate_like(const DataRecipe& recipe, const Likeness& like, Threads& threads) {
  const auto store = std::make_shared<PageStore>();
  const Random random = Random(recipe.seed).stream(0x6c696b65);
  Dataset data{.rows = recipe.rows, .storage = store};
  std::vector<SkewedIds> singles;
  for (const Likeness::Field& field : like.fields) {
    SkewedIds source(recipe.table_rows[field.table], recipe.uniform_ids ? 0 : field.usage.skew,
                     random.stream(3 + singles.size() + data.bags.size()));
    if (field.pooling == Pooling::none) {
      singles.push_back(std::move(source));
    } else {
      data.bags.push_back(
          generate_bags(source, field.usage.ids_in_row, data.rows, *store, threads));
    }
  }

  const std::span<u32> ids = store->allocate<u32>(data.rows * singles.size());
  const std::span<float> numbers = store->allocate<float>(data.rows * recipe.numbers);
  const std::span<float> targets = store->allocate<float>(data.rows);
  const std::span<float> weights = store->allocate<float>(like.weighted ? data.rows : 0);
  const Random for_numbers = random.stream(0);
  const Random for_targets = random.stream(1);
  const Random for_weights = random.stream(2);
  // The targets are noise, since what a network learns does not change what a step costs.
  threads.run_ranges(data.rows, kLikeRowsInTask, [&](u64 begin, u64 end) {
    for (u64 row = begin; row < end; ++row) {
      for (u64 i = 0; i < singles.size(); ++i) ids[row * singles.size() + i] = singles[i].draw(row);
      for (u64 i = row * recipe.numbers; i < (row + 1) * recipe.numbers; ++i)
        numbers[i] = for_numbers.symmetric(i, 1);
      targets[row] = like.classes > 0 ? static_cast<float>(for_targets.bits(row) % like.classes)
                                      : for_targets.symmetric(row, 1);
      if (like.weighted) weights[row] = 1 + for_weights.symmetric(row, 0.5F);
    }
  });
  data.ids = ids;
  data.numbers = numbers;
  data.targets = targets;
  data.weights = weights;
  return data;
}

}  // namespace weft::bench
