#include "weft/models/ranking/two_towers.h"

#include <algorithm>

#include "weft/data/encode/growth.h"
#include "weft/models/distributed/process_group.h"
#include "weft/models/ranking/ranking_file.h"
#include "weft/models/ranking/ranking_settings.h"
#include "weft/models/store/model_file.h"
#include "weft/models/store/stored_json.h"
#include "weft/models/training/run_output.h"
#include "weft/models/tuning/train_plan.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

OptimizerSettings tower_optimizer(const TrainOptions& complete) {
  // A dense weight moves every row's vector, and the tables' rate suits a weight that moves one.
  constexpr double kDenseShareOfRate = 0.1;
  // A row is updated only when a batch has it, so the usual 0.9 would lag by many steps.
  constexpr float kMomentum = 0.5F;
  const auto group = [&](OptimizerKind kind, double rate, double decay) {
    return OptimizerGroup{{.kind = kind,
                           .weight_decay = static_cast<float>(decay),
                           .l1 = static_cast<float>(complete.l1),
                           .beta1 = kMomentum},
                          static_cast<float>(rate)};
  };
  const OptimizerKind kind = complete.optimizer.value();
  const double rate = complete.lr.value();
  OptimizerSettings settings{
      group(kind, complete.table_lr ? rate : rate * kDenseShareOfRate,
            complete.weight_decay.value_or(0)),
      group(complete.table_optimizer.value_or(kind), complete.table_lr.value_or(rate),
            complete.table_weight_decay.value_or(0)),
      static_cast<float>(complete.clip)};
  if (complete.table_epsilon)
    settings.tables.rule.epsilon = static_cast<float>(*complete.table_epsilon);
  return settings;
}

TrainPlan plan_towers(const RankingData& data, const TrainOptions& complete, bool only_tunes) {
  std::vector<Network> towers;
  for (const u32 tower : {kUserTower, kItemTower}) {
    const std::optional<SideColumns>& side = data.sides[tower];
    towers.push_back(tower_network(tower, data.catalogue->ids(tower).size(),
                                   side ? &side->data.schema : nullptr, complete));
  }
  // Scoring costs as much as a few epochs.
  const u64 epochs = complete.epochs.value();
  const TrainerSettings trainer{.learner = tower_learner_settings(complete),
                                .epochs = epochs,
                                .schedule = complete.schedule,
                                .warmup_steps = complete.warmup,
                                .watch_every = only_tunes ? epochs : ceil_div(epochs, 4)};
  return {.options = complete,
          .network = Network::of_towers(std::move(towers)),
          .trainer = trainer,
          .max_steps = only_tunes ? 0 : complete.max_steps.value(),
          .only_tunes = only_tunes};
}

/// Whether its outputs depend on more than its table of ids.
bool is_worth_keeping(const Network& tower) {
  return tower.table_names().size() > 1 || !tower.parameters().empty();
}

/// A tower's table of ids, from an earlier model's. The earlier users come first, in their order.
/// An id that was never trained starts from the row that stood for it.
void carry_ids(const RankingModel& earlier, const Catalogue& now, u32 tower, Device& device,
               const NamedMatrix& table, const NamedMatrix* kept) {
  const Catalogue& known = *earlier.catalogue;
  const TowerVectors& vectors = earlier.vectors;
  table.change_rows(device, [&](u64 row, std::span<float> values) {
    const u32 id = row > 0 ? known.ids(tower).find(now.ids(tower).text(row - 1)) : IdList::kAbsent;
    const bool is_known = id != IdList::kAbsent;
    if (row == 0 && tower == kItemTower && kept == nullptr && vectors.encoder) {
      const SequenceEncoder& encoder = *vectors.encoder;
      download(*earlier.host, encoder.weights.parameter(encoder.network, encoder.start),
               values.data());
      for (float& value : values) value *= vectors.item_length;
    } else if (kept != nullptr) {
      const bool was_trained = is_known && (tower == kUserTower ? known.histories.count(id)
                                                                : earlier.popularity[id]) > 0;
      if (was_trained || row == 0 || tower == kUserTower || earlier.side_columns(tower) != nullptr)
        kept->read(*earlier.host, was_trained ? (id + 1) * values.size() : 0, values);
    } else if (tower == kItemTower && is_known) {
      vectors.items.read(*earlier.host, id * values.size(), values);
      for (float& value : values) value *= vectors.item_length;
    } else if (is_known) {
      vectors.users.read(*earlier.host, id * values.size(), values);
      vectors.add_histories(*earlier.host, known.histories, id, -1, values);
    } else if (tower == kUserTower) {
      std::ranges::copy(vectors.new_user, values.begin());
    }
  });
}

/// `matrices` are a tower's: so many `parameters`, the table of ids, and the side columns' tables.
void warm_start(const RankingData& data, u32 tower, Device& device,
                const std::vector<NamedMatrix>& matrices, u64 parameters) {
  const RankingModel& earlier = *data.earlier;
  const std::optional<KeptTower>& kept = earlier.towers[tower];
  const auto old = kept ? kept->weights.matrices(kept->network) : std::vector<NamedMatrix>();
  for (u64 index = 0; index < matrices.size(); ++index) {
    const NamedMatrix& matrix = matrices[index];
    const auto found = std::ranges::find(old, matrix.name, &NamedMatrix::name);
    const NamedMatrix* const source = found != old.end() ? &*found : nullptr;
    if (index == parameters) carry_ids(earlier, *data.catalogue, tower, device, matrix, source);
    if (index == parameters || source == nullptr) continue;
    const std::vector<u32> rows =
        index < parameters
            ? std::vector<u32>()
            : rows_before(earlier.side_columns(tower)->schema.state(),
                          data.sides[tower].value().data.schema.state(), index - parameters - 1);
    matrix.change_rows(device, [&](u64 row, std::span<float> values) {
      source->read(*earlier.host, (rows.empty() ? row : rows[row]) * values.size(), values);
    });
  }
  if (earlier.mapping) earlier.mapping->check();
}

}  // namespace

LearnerSettings tower_learner_settings(const TrainOptions& complete) {
  require(complete.optimizer && complete.lr && complete.batch_size, "the options are not complete");
  return {.optimizer = tower_optimizer(complete),
          .batch_size = complete.batch_size.value(),
          .id_dropout = static_cast<float>(complete.id_dropout.value_or(0)),
          .seed = complete.seed};
}

TwoTowers::TwoTowers(const RankingData& data, const TrainOptions& complete,
                     std::shared_ptr<Device> device, TuningRecord tuning)
    : Job(plan_towers(data, complete, !tuning.in_hand.empty())),
      data_(data),
      tuning_(std::move(tuning)),
      users_(std::make_shared<UserSet>(
          data, complete, data.validates() && (plan().only_tunes || complete.refit != true),
          std::move(device))) {}

Weights TwoTowers::first_weights(Device& device, const Network& held, u64 seed,
                                 u64 /*member*/) const {
  Weights weights(device, held);
  weights.initialize(device, held, seed);
  for (const u32 tower : {kUserTower, kItemTower}) {
    const Network& network = held.towers()[tower];
    const std::vector<NamedMatrix> matrices = weights.of_tower(held, tower).matrices(network);
    // A side value that training never meets must add nothing to a new item.
    for (const NamedMatrix& table : std::span(matrices).subspan(network.parameters().size() + 1))
      table.change_rows(device, [](u64, std::span<float> row) { std::ranges::fill(row, 0); });
    if (data_.earlier) warm_start(data_, tower, device, matrices, network.parameters().size());
  }
  return weights;
}

void TwoTowers::finish_member(Device& device, const Network& held, Trainer& trainer,
                              const TrainedMembers& members) {
  if (plan().only_tunes) return;
  model_ = users_->model(data_.catalogue->histories, data_.present, device, members.weights.back(),
                         [&](u32 tower, const Dataset& rows, TakeOutputs take) {
                           trainer.forward(tower, rows, take);
                         });
  model_.training = members.summaries.back();
  if (!users_->validates()) model_.training.validation = tuning_.chosen;
  for (const u32 tower : {kUserTower, kItemTower}) {
    const Network& own = held.towers()[tower];
    if (!is_worth_keeping(own)) continue;
    // Processes leave their shares where they are, and stream them into the file.
    const bool gathers = own.sharing() != nullptr && own.sharing()->group.is_one_process();
    const Network& network =
        own.sharing() != nullptr && !gathers ? own : plan().network.towers()[tower];
    Weights weights = members.weights.back().of_tower(held, tower);
    if (gathers) {
      weights = own.sharing()->group.gather(own, weights, network, *model_.host);
    } else if (device.host() == nullptr) {
      weights = weights.converted(device, own, network, model_.host.get());
    }
    KeptTower& kept = model_.towers[tower].emplace(KeptTower{{}, network, weights});
    if (const auto& side = data_.sides[tower]) kept.side = {side->data.schema, side->cells};
  }
}

u64 TwoTowers::file_bytes(FileKind kind) const {
  // The header: the options, the learning curve, and how the log was read or the tuning went.
  constexpr u64 kBytesForEpoch = 32;
  u64 bytes = 4096 + 2 * plan().options.to_json().size() +
              kBytesForEpoch * std::min<u64>(plan().trainer.epochs, 4096);
  if (kind == FileKind::checkpoint) return bytes;
  const Catalogue& catalogue = *data_.catalogue;
  bytes += stored_bytes(TowerVectors::layout(catalogue, tower_width(plan().options),
                                             plan().options.table_precision)) +
           sizeof(u64) * (catalogue.histories.starts.size() + catalogue.histories.items.size());
  if (data_.has_clock()) bytes += 2 * sizeof(float) * catalogue.items.size();
  if (is_sequence_model(plan().options)) bytes += stored_bytes(plan().network.towers()[kUserTower]);
  for (const u32 tower : {kUserTower, kItemTower}) {
    const Network& network = plan().network.towers()[tower];
    bytes += catalogue.ids(tower).to_bytes().size() +
             (is_worth_keeping(network) ? stored_bytes(network) : 0);
    if (const auto& side = data_.sides[tower])
      bytes += side->cells.size() + stored_bytes(side->data.schema);
  }
  return bytes;
}

SafetensorsWriter TwoTowers::writer(FileKind kind, Device& /*device*/, const Network& /*held*/,
                                    const TrainedMembers& /*members*/) const {
  if (kind == FileKind::model) return ranking_writer(model_);
  TrainOptions options = plan().options;
  if (plan().only_tunes) reopen_tuning(options, tuning_.given, data_);
  SafetensorsWriter writer = writer_of(kind, options);
  writer.set_metadata("tuning", stored_text({{"trials", tuning_.fits},
                                             {"fit", tuning_.in_hand},
                                             {"is_final", !plan().only_tunes},
                                             {"validation", tuning_.chosen},
                                             {"rules", tuning_.rules.cells},
                                             {"shuffles_ties", tuning_.rules.shuffles_ties},
                                             {"heeds_order", tuning_.rules.heeds_order}}));
  return writer;
}

}  // namespace weft
