#include <algorithm>
#include <limits>

#include "weft/models/onnx/parts.h"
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

/// SequenceEncoder::add_states. `items` is [rows, length, width], and `ones` is [rows, 1].
Term states_of(Graph& graph, const SequenceEncoder& encoder, const Term& items, const Term& is_item,
               const Term& ones) {
  const std::vector<NamedMatrix> matrices = encoder.weights.matrices(encoder.network);
  const Term start = ones.add_axis(2) * graph.weights(matrices.at(encoder.start.index));
  const Term is_input = side_by_side({ones, is_item});
  const Term ages = is_input.op("CumSum", 1, attribute("reverse", Int{1}));
  const Term is_read = is_input * (ages < static_cast<float>(encoder.window + 1)).as(Type::float32);
  const Term positions = is_read.op("CumSum", 1) - 1.0F;
  const auto numbers = static_cast<Int>(encoder.network.input().numbers);
  const Term packed = start.op("Concat", items, attribute("axis", 1))
                          .op("Concat", positions.add_axis(2), attribute("axis", 2))
                          .op("Reshape", std::vector<Int>{-1, numbers})
                          .op("Compress", is_read.op("Reshape", std::vector<Int>{-1}) > 0.0F,
                              attribute("axis", Int{0}));
  const Term ends = is_read.sum(false).as(Type::int64).op("CumSum", 0);
  return (ends - 1).pick(
      add_layers(graph, encoder.network, encoder.weights, "", {.numbers = packed}));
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
  const Term chosen = item_rows.pick(items);
  const Term own = vectors.encoder
                       ? states_of(graph, *vectors.encoder, chosen, is_item,
                                   is_user.as(Type::float32) * 0.0F + 1.0F)
                       : (chosen * shares_of(is_item, vectors.recency).add_axis(2)).sum(false);
  const Term query = is_user.choose(graph.weights(vectors.users, user_row), own + vectors.new_user);
  Term personal = unit(query).op("Gemm", items, attribute("transB", Int{1}));
  if (!vectors.biases.empty()) personal = personal + vectors.biases;

  std::vector<float> popularity;
  popularity.reserve(model.popularity.size());
  for (const u32 count : model.popularity)
    popularity.push_back(static_cast<float>(count) / static_cast<float>(model.population));
  Term all = is_user.op("Or", is_item.sum(true) > 0.0F)
                 .choose(personal, model.trend ? model.trend_shares : popularity);
  if (!catalogue.retired.empty()) {
    std::vector<float> penalties(catalogue.items.size());
    for (const u32 item : catalogue.retired) penalties[item] = std::numeric_limits<float>::lowest();
    all = all + penalties;
  }
  const float penalty = 4 + (vectors.biases.empty() ? 0 : std::ranges::max(vectors.biases));
  // An unknown item has row -1, and takes nothing from the last item's score.
  const Term unseen = all.op("ScatterElements", item_rows, is_item * -penalty, attribute("axis", 1),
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
