#include "weft/models/ranking/ranking_model.h"

#include <cmath>
#include <numeric>

#include "weft/data/read/column_names.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

NamedMatrix vector_matrix(Device& device, std::string name, u64 rows, u64 width, ElementType type) {
  const u64 bytes = round_up(checked_product(rows, width * element_bytes(type)), sizeof(u64));
  NamedMatrix matrix{std::move(name), rows, width};
  matrix.parts.emplace_back(device.allocate(bytes), type, 0, rows, width, width);
  if (type == ElementType::int8) matrix.scales.push_back(make_tensor(device, rows, 1));
  return matrix;
}

}  // namespace

double make_unit(std::span<float> vector) {
  double squares = 0;
  for (const double value : vector) squares += value * value;
  const double length = std::sqrt(squares);
  const double inverse = length > 0 ? 1 / length : 0;
  for (float& value : vector) value = static_cast<float>(value * inverse);
  return length;
}

TowerVectors::TowerVectors(Device& host, const Catalogue& catalogue, u64 width, ElementType type)
    : users(vector_matrix(host, kUsers, catalogue.users.size(), width, type)),
      items(vector_matrix(host, kItems, catalogue.items.size(), width, type)),
      new_user(width) {}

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

bool RankingModel::names_users(std::string_view column) const {
  const RankingOptions& names = options.ranking;
  const std::optional<u32> index = ColumnNames({names.user, names.item}).find(column);
  require(index.has_value(), "the model has vectors for {} and {}, and none for {}",
          shown(names.user), shown(names.item), shown(column));
  return index == 0U;
}

std::shared_ptr<Device> host_beside(const std::shared_ptr<Device>& device) {
  return device->host() != nullptr ? device
                                   : open_device("cpu", {.threads = device->options().threads});
}

std::shared_ptr<const RankingModel> finished(RankingModel model) {
  const NamedMatrix& items = model.vectors.items;
  model.searched_items = items;
  if (model.device != model.host) {
    const std::lock_guard turn(model.device->turn());
    model.searched_items =
        vector_matrix(*model.device, items.name, items.rows, items.columns, items.type());
    upload(*model.device, model.searched_items.parts[0], items.parts[0].host_data<void>());
    if (!items.scales.empty())
      upload(*model.device, model.searched_items.scales[0], items.scales[0].host_data());
  }
  model.popularity = popularity_of(model.catalogue->histories, items.rows);
  return std::make_shared<const RankingModel>(std::move(model));
}

}  // namespace weft
