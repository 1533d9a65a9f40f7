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

void TowerVectors::add_histories(Device& host, const Histories& histories, u64 first, float sign,
                                 std::span<float> vectors) const {
  if (encoder) return encoder->add_states(host, items, histories, first, sign, vectors);
  const u64 width = items.columns;
  host.threads().run_ranges(vectors.size() / width, 64, [&](u64 begin, u64 end) {
    std::vector<float> item(width);
    for (u64 row = begin; row < end; ++row) {
      const std::vector<float> shares = history_shares(histories.weights_of(first + row), recency);
      for (std::size_t i = 0; i < shares.size(); ++i) {
        items.read(host, histories.items_of(first + row)[i] * width, item);
        const float share = sign * shares[i];
        for (u64 j = 0; j < width; ++j) vectors[row * width + j] += share * item[j];
      }
    }
  });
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
  if (const std::vector<float>& biases = model.vectors.biases; !biases.empty()) {
    model.searched_biases = model.host_biases = make_tensor(*model.host, 1, biases.size());
    upload(*model.host, model.host_biases, biases.data());
  }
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
    if (model.searched_biases) send(model.searched_biases);
  }
  model.trend_shares = model.trend.shares();
  model.trending.resize(model.trend_shares.size());
  std::iota(model.trending.begin(), model.trending.end(), 0);
  model.trend.sort(model.trending);
  if (!model.item_filter) model.item_filter = std::make_shared<ItemFilter>();
  if (model.popularity.empty()) {
    model.popularity = popularity_of(model.catalogue->histories, items.rows);
    model.population = model.catalogue->users.size();
  }
  return std::make_shared<const RankingModel>(std::move(model));
}

}  // namespace weft
