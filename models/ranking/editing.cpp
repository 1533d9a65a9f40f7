// What changes a trained recommender without training.
#include <algorithm>
#include <set>
#include <utility>

#include "weft/models/ranking/ranking_model.h"
#include "weft/support/fail.h"
#include "weft/support/mapped_file.h"

namespace weft {
namespace {

/// Row r of `to` becomes row rows[r] of `from`, and zero past the end of `rows`.
void copy_chosen_rows(Device& host, const NamedMatrix& from, const NamedMatrix& to,
                      std::span<const u32> rows) {
  to.change_rows(host, [&](u64 row, std::span<float> values) {
    if (row < rows.size()) from.read(host, rows[row] * values.size(), values);
  });
}

void copy_all_rows(Device& host, const NamedMatrix& from, const NamedMatrix& to) {
  to.for_pieces([&](const Tensor& piece, u64 first, float* values) {
    from.read(host, first, {values, piece.size()});
    to.write(host, first, {values, piece.size()});
  });
}

/// The side cells of `users` alone, with no text that only others had.
std::string side_cells_of(const IdList& users, const std::string& cells) {
  const SideFile all = side_cells_from_json(cells);
  SideFile own;
  std::vector<u64> rows;
  for (u64 row = 0; row < all.ids.size(); ++row) {
    if (users.find(all.ids[row]) == IdList::kAbsent) continue;
    rows.push_back(row);
    own.ids.push_back(all.ids[row]);
  }
  for (const FrameColumn& column : all.columns) {
    const auto& old = std::get<CodedTexts>(column.values);
    CodedTexts kept{.meaning = old.meaning};
    Dictionary texts;
    for (const u64 row : rows) {
      const std::string& text = old.texts[old.codes[row]];
      kept.codes.push_back(static_cast<std::int32_t>(texts.add(text)));
      if (kept.texts.size() < texts.size()) kept.texts.push_back(text);
    }
    own.columns.push_back({column.name, std::move(kept)});
  }
  return side_cells_json(own);
}

KeptTower user_tower_of(const RankingModel& model, const KeptTower& old,
                        std::span<const u32> users) {
  Network network = tower_network(kUserTower, users.size(), old.side ? &old.side->schema : nullptr,
                                  model.options);
  network.store_tables_as(model.vectors.items.type());
  KeptTower tower{old.side, network, Weights(*model.host, network)};
  if (tower.side) tower.side->cells = side_cells_of(model.catalogue->users, tower.side->cells);
  std::vector<u32> rows{Schema::kReservedRow};
  for (const u32 user : users) rows.push_back(user + 1);
  const std::vector<NamedMatrix> from = old.weights.matrices(old.network);
  const std::vector<NamedMatrix> to = tower.weights.matrices(network);
  for (u64 index = 0; index < to.size(); ++index) {
    if (index == network.parameters().size()) {
      copy_chosen_rows(*model.host, from[index], to[index], rows);
    } else {
      copy_all_rows(*model.host, from[index], to[index]);
    }
  }
  return tower;
}

/// Leaves no id, history, vector or side cell of any other user.
RankingModel keeping_users(const RankingModel& old, std::span<const u32> users) {
  RankingModel model = old;
  const auto catalogue = std::make_shared<Catalogue>(*old.catalogue);
  catalogue->users = IdList(old.format.rules);
  catalogue->histories = {};
  const Histories& histories = old.catalogue->histories;
  for (const u32 user : users) {
    catalogue->users.add(old.catalogue->users.text(user));
    for (u64 at = histories.starts[user]; at < histories.starts[user + 1]; ++at)
      catalogue->histories.add(histories.items[at], histories.weights[at]);
    catalogue->histories.end_user();
  }
  model.catalogue = catalogue;

  const NamedMatrix& items = old.vectors.items;
  const Network layout = TowerVectors::layout(*catalogue, items.columns, items.type());
  const TowerVectors fresh(layout, Weights(*model.host, layout));
  copy_chosen_rows(*model.host, old.vectors.users, fresh.users, users);
  model.vectors.users = fresh.users;
  copy_all_rows(*model.host, items, fresh.items);
  model.vectors.items = fresh.items;
  model.vectors.weights = fresh.weights;

  std::optional<KeptTower>& tower = model.towers[kUserTower];
  if (users.empty()) tower.reset();
  if (tower) tower = user_tower_of(model, *tower, users);
  if (old.mapping) old.mapping->check();
  return model;
}

std::set<u32> numbers_of_ids(const std::vector<std::string>& ids, const IdList& known,
                             const char* noun, Notes& notes) {
  std::set<u32> numbers;
  std::vector<std::string> unknown;
  for (const std::string& id : ids) {
    if (const u32 number = known.find(id); number != IdList::kAbsent) {
      numbers.insert(number);
    } else {
      unknown.push_back(shown(id));
    }
  }
  if (!unknown.empty()) {
    notes.push_back(fmt::format("{}the model lacks {}: {}", kWarning, counted(unknown.size(), noun),
                                listed(unknown)));
  }
  return numbers;
}

}  // namespace

Recommender Recommender::edited(const RecommenderEdits& edits,
                                std::vector<std::string>& notes) const {
  const Catalogue& known = *model_->catalogue;
  const std::set<u32> erased = numbers_of_ids(edits.erase, known.users, "user", notes);
  std::vector<u32> users;
  for (u32 user = 0; user < known.users.size() && edits.keeps_histories; ++user) {
    if (!erased.contains(user)) users.push_back(user);
  }
  RankingModel model = users.size() < known.users.size() ? keeping_users(*model_, users) : *model_;

  std::set<u32> retired = numbers_of_ids(edits.retire, known.items, "item", notes);
  retired.insert(known.retired.begin(), known.retired.end());
  for (const u32 item : numbers_of_ids(edits.restore, known.items, "item", notes))
    retired.erase(item);
  require(retired.size() < known.items.size(), "that would retire every item");
  const auto catalogue = std::make_shared<Catalogue>(*model.catalogue);
  catalogue->retired.assign(retired.begin(), retired.end());
  model.catalogue = catalogue;
  return Recommender(finished(std::move(model)));
}

}  // namespace weft
