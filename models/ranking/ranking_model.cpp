#include "weft/models/ranking/ranking_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "weft/data/read/column_names.h"
#include "weft/models/ranking/item_filter.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"

namespace weft {

double make_unit(std::span<float> vector) {
  double squares = 0;
  for (const double value : vector) squares += value * value;
  const double length = std::sqrt(squares);
  const double inverse = length > 0 ? 1 / length : 0;
  for (float& value : vector) value = static_cast<float>(value * inverse);
  return length;
}

Network TowerVectors::layout(const Catalogue& catalogue, u64 width, ElementType type) {
  // A table needs a row, even in a copy that has no users.
  const u32 users = std::max(catalogue.users.size(), 1U);
  Network network({.ids = {{users, catalogue.items.size()}}}, {"user", "item"});
  network.add_tables("embedding", {static_cast<u32>(width)}, 0, type);
  return network;
}

TowerVectors::TowerVectors(const Network& layout, Weights tables)
    : weights(std::move(tables)),
      users(weights.matrices(layout).at(kUserTower)),
      items(weights.matrices(layout).at(kItemTower)),
      new_user(items.columns) {}

void TowerVectors::add_history(Device& host, std::span<const u32> history,
                               std::span<const float> weights, float sign,
                               std::span<float> vector) const {
  const std::vector<float> shares = history_shares(weights, recency);
  std::vector<float> item(vector.size());
  for (std::size_t i = 0; i < history.size(); ++i) {
    items.read(host, history[i] * items.columns, item);
    const float share = sign * shares[i];
    for (std::size_t j = 0; j < item.size(); ++j) vector[j] += share * item[j];
  }
}

u32 RankingModel::tower_of(std::string_view column) const {
  const RankingOptions& names = options.ranking;
  const std::optional<u32> index = ColumnNames({names.user, names.item}).find(column);
  require(index.has_value(), "the model has vectors for {} and {}, and none for {}",
          shown(names.user), shown(names.item), shown(column));
  return index.value_or(0);
}

const KeptColumns* RankingModel::side_columns(u32 tower) const {
  const std::optional<KeptTower>& kept = towers.at(tower);
  return kept && kept->side ? &*kept->side : nullptr;
}

std::shared_ptr<Device> host_beside(const std::shared_ptr<Device>& device) {
  return device->host() != nullptr ? device
                                   : open_device("cpu", {.threads = device->options().threads});
}

std::shared_ptr<const RankingModel> finished(RankingModel model) {
  const NamedMatrix& items = model.vectors.items;
  model.searched_items = items;
  const u64 bytes = items.rows * (items.columns * element_bytes(items.type()) + sizeof(float));
  bool fits = true;
  if (model.device != model.host) {
    const std::lock_guard turn(model.device->turn());
    fits = bytes <= model.device->status().free_bytes / 4 * 3;
  }
  // Sending them for each batch of users would cost about as much as the search.
  if (!fits) model.device = model.host;
  if (model.device != model.host) {
    const std::lock_guard turn(model.device->turn());
    const auto send = [&](Tensor& values) {
      const Tensor copy(
          model.device->allocate(round_up(values.size() * element_bytes(values.type()), 8)),
          values.type(), 0, values.rows(), values.columns(), values.columns());
      upload(*model.device, copy, std::exchange(values, copy).host_data<void>());
    };
    std::ranges::for_each(model.searched_items.parts, send);
    std::ranges::for_each(model.searched_items.scales, send);
  }
  if (!model.item_filter) model.item_filter = std::make_shared<ItemFilter>();
  if (model.popularity.empty()) {
    model.popularity = popularity_of(model.catalogue->histories, items.rows);
    model.population = model.catalogue->users.size();
  }
  return std::make_shared<const RankingModel>(std::move(model));
}

}  // namespace weft
