#include <limits>

#include "weft/models/onnx/graph.h"
#include "weft/models/ranking/ranking_model.h"
#include "weft/support/fail.h"
#include "weft/support/mapped_file.h"

namespace weft::onnx {
namespace {

/// -1 for an unknown id.
Term rows_of(const Term& ids, const IdList& list) {
  std::vector<std::string_view> keys;
  std::vector<Int> rows;
  for (u32 row = 0; row < list.size(); ++row) {
    keys.push_back(list.text(row));
    rows.push_back(row);
  }
  // The operator needs a key, even for a copy that has no users.
  if (keys.empty())
    return ids.look_up(attribute("keys_strings", std::vector<std::string_view>{""}), {-1}, -1);
  return ids.look_up(attribute("keys_strings", keys), rows, -1);
}

Term unit(const Term& x) { return x / ((x * x).sum(true) + 1e-20F).op("Sqrt"); }

/// history_shares, for weights of 1.
Term shares_of(const Term& is_item, double recency) {
  const Term ages = is_item.op("CumSum", 1, attribute("reverse", Int{1}));
  const Term fades = ages.op("Max", 1.0F).op("Pow", static_cast<float>(-recency));
  return unit(fades * is_item) * kHistoryGain;
}

void add_recommender(Graph& graph, const RankingModel& model, u64 top) {
  const Catalogue& catalogue = *model.catalogue;
  const TowerVectors& vectors = model.vectors;
  const Term user = graph.input({"user", Type::string, "an id, or \"\" for someone new"});
  const Term history = graph.input(
      {"history", Type::string,
       "items to leave out, which also stand for someone new; oldest first, padded with \"\"", 0,
       true});
  const Term user_row = rows_of(user, catalogue.users);
  const Term item_rows = rows_of(history, catalogue.items);
  const Term is_user = (user_row > -1).add_axis(1);
  const Term is_item = (item_rows > -1).as(Type::float32);

  const Term items = graph.weights(vectors.items);
  const Term pooled = item_rows.pick(items) * shares_of(is_item, vectors.recency).add_axis(2);
  const Term query =
      is_user.choose(graph.weights(vectors.users, user_row), pooled.sum(false) + vectors.new_user);
  const Term cosines = unit(query).op("Gemm", items, attribute("transB", Int{1}));

  std::vector<float> popularity;
  for (const u32 count : model.popularity)
    popularity.push_back(static_cast<float>(count) / static_cast<float>(model.population));
  Term all = is_user.op("Or", is_item.sum(true) > 0.0F).choose(cosines, popularity);
  if (!catalogue.retired.empty()) {
    std::vector<float> penalties(catalogue.items.size());
    for (const u32 item : catalogue.retired) penalties[item] = std::numeric_limits<float>::lowest();
    all = all + penalties;
  }
  // An unknown item has row -1, and takes nothing from the last item's score.
  const Term unseen = all.op("ScatterElements", item_rows, is_item * -4.0F, attribute("axis", 1),
                             attribute("reduction", "add"));
  const auto [scores, best] = unseen.top_k(top, /*largest=*/true);
  graph.output({"items", Type::string, "best first", top},
               best.pick(graph.texts(catalogue.items.texts())));
  graph.output({"scores", Type::float32, "below -1 for an item of the history", top}, scores);
}

}  // namespace
}  // namespace weft::onnx

namespace weft {

OnnxSummary export_onnx(const Recommender& model, const std::string& path, u64 top,
                        const OnnxOptions& options) {
  require(top > 0, "--top must be at least 1");
  const RankingModel& state = model.state();
  onnx::Graph graph([&](const Tensor& piece, void* elements) {
    download(*state.host, piece, elements);
    if (state.mapping) state.mapping->check();
  });
  const u64 offered = state.catalogue->items.size() - state.catalogue->retired.size();
  onnx::add_recommender(graph, state, std::min<u64>(top, offered));
  return graph.save(path, options);
}

}  // namespace weft
