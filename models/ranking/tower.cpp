#include "weft/models/ranking/tower.h"

#include <cmath>
#include <numeric>

#include "weft/models/architectures.h"
#include "weft/models/layers.h"
#include "weft/models/tuning/option_values.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// The sum of the id's vector, the side columns' and a linear map of the numbers. Hidden layers add
/// to that sum.
Network tower_network(const TowerInput& input, const TrainOptions& complete) {
  const u32 width = tower_width(complete);
  Network network(input.shape, input.table_names);
  const float limit = 0.5F * std::sqrt(3 / static_cast<float>(width));
  const TableSet tables = network.add_tables(std::string(kEmbeddingTables), {width}, limit);
  Value sum = layers::embed(network, tables, Combine::add);
  if (input.shape.numbers > 0) {
    const Value numbers =
        layers::piecewise_numbers(network, static_cast<u32>(complete.number_pieces.value()));
    sum = layers::add(
        network, {sum, layers::dense(network, "numbers", numbers, {.units = width, .gain = 0})});
  }
  Value hidden = sum;
  u64 index = 0;
  for (const u64 units : complete.hidden.value()) {
    hidden = layers::dense(network, fmt::format("hidden{}", index++), hidden,
                           {.units = units, .relu = true});
  }
  if (index > 0)
    layers::add(network,
                {sum, layers::dense(network, "output", hidden, {.units = width, .gain = 0})});
  network.store_tables_as(complete.table_precision);
  return network;
}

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

BatchCapacity tower_capacity(const Dataset& rows, u64 distinct, u64 drawn) {
  BatchCapacity capacity = BatchCapacity::of(rows, distinct);
  capacity.samples = distinct + drawn;
  const std::vector<u64> more = BatchCapacity::of(rows, drawn).bag_ids;
  for (std::size_t field = 0; field < more.size(); ++field)
    capacity.bag_ids[field] += 3 * more[field];
  return capacity;
}

Weights first_tower_weights(Device& device, const Network& network, const TrainOptions& complete,
                            u64 seed) {
  const u64 needed =
      network.weight_bytes() + Optimizer::state_bytes(network, tower_optimizer(complete));
  if (const u64 free = device.status().free_bytes; needed > free) {
    fail(ErrorCode::out_of_memory,
         "a tower needs {} with the optimiser's state, and {} has {} free; lower --embedding-size, "
         "or use --table-precision fp16 or --table-optimizer rowwise-adagrad",
         format_bytes(needed), device.info().id(), format_bytes(free));
  }
  Weights weights(device, network);
  weights.initialize(device, network, seed);
  // A side value that training never meets must add nothing to a new item.
  const std::vector<NamedMatrix> all = weights.matrices(network);
  for (const NamedMatrix& table : std::span(all).subspan(network.parameters().size() + 1)) {
    table.for_pieces([&](const Tensor& piece, u64 first, float* host) {
      std::fill_n(host, piece.size(), 0);
      table.write(device, first, {host, piece.size()});
    });
  }
  return weights;
}

}  // namespace

u32 tower_width(const TrainOptions& complete) {
  return static_cast<u32>(parse_whole("--embedding-size", complete.embedding_size.at(0)));
}

Tower::Tower(Device& device, TowerInput input, const TrainOptions& complete, u64 distinct,
             u64 drawn, u64 seed)
    : device_(device),
      input_(std::move(input)),
      network_(tower_network(input_, complete)),
      weights_(first_tower_weights(device, network_, complete, seed)),
      space_(device, network_, weights_, tower_capacity(input_.rows, distinct, drawn),
             {.training = true, .seed = seed, .needs_row_gradients = complete.clip > 0}),
      optimizer_(device, network_, weights_, tower_optimizer(complete)),
      rows_(zeros(device, 1, distinct + drawn)),
      batches_(make_batch_source(device, space_.batch(), input_.rows,
                                 {.id_dropout = static_cast<float>(complete.id_dropout.value()),
                                  .seed = seed,
                                  .listed_rows = rows_},
                                 [this] { space_.forward(); })) {}

Tensor Tower::forward(u64 step, u64 count, float rate_factor) {
  BatchRequest request{.step = step, .count = count};
  optimizer_.prepare(request.controls, step, rate_factor, 1);
  batches_->add(request);
  return space_.value(network_.output());
}

void Tower::learn() {
  space_.backward();
  optimizer_.update(space_);
}

NamedMatrix Tower::id_table() const {
  return weights_.matrices(network_).at(network_.parameters().size());
}

void Tower::for_outputs(FunctionRef<void(u64, std::span<float>)> visit) const {
  constexpr u64 kRowsAtOnce = 4096;
  Workspace space(device_, network_, weights_, BatchCapacity::of(input_.rows, kRowsAtOnce));
  std::vector<u64> rows;
  for (u64 first = 0; first < input_.rows.rows; first += kRowsAtOnce) {
    rows.resize(std::min(kRowsAtOnce, input_.rows.rows - first));
    std::iota(rows.begin(), rows.end(), first);
    space.batch().gather(input_.rows, rows);
    space.batch().commit({}, /*grouped=*/false);
    std::vector<float> outputs = download(device_, space.forward());
    visit(first, outputs);
  }
}

std::vector<NamedMatrix> Tower::state(const std::string& prefix) const {
  std::vector<NamedMatrix> all = weights_.matrices(network_, "live.");
  for (NamedMatrix& matrix : optimizer_.state()) all.push_back(std::move(matrix));
  for (NamedMatrix& matrix : all) matrix.name.insert(0, prefix);
  return all;
}

}  // namespace weft
