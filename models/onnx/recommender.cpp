#include "weft/models/onnx/graph.h"
#include "weft/models/ranking/ranking_model.h"
#include "weft/support/fail.h"

namespace weft::onnx {
namespace {

class RecommenderGraph {
 public:
  RecommenderGraph(Graph& graph, const RankingModel& model) : graph_(graph), model_(model) {}

  void build(u64 top) {
    const Catalogue& catalogue = *model_.catalogue;
    const Name user = graph_.input({"user", Type::string, "an id, or \"\" for someone new"});
    const Name history = graph_.input(
        {"history", Type::string,
         "items to leave out, which also stand for someone new; oldest first, padded with \"\"", 0,
         true});
    const Name user_row = rows_of(user, catalogue.users);
    const Name item_rows = rows_of(history, catalogue.items);
    const Name is_user = graph_.add_axis(is_known(user_row), 1);
    const Name is_item = graph_.cast(is_known(item_rows), Type::float32);
    const Name items = vectors(model_.vectors.items, "");

    const Name of_new =
        graph_.op("Add", {graph_.constants(model_.vectors.new_user),
                          pooled(graph_.op("Gather", {items, item_rows}), is_item)});
    const Name query =
        graph_.op("Where", {is_user, vectors(model_.vectors.users, user_row), of_new});
    const Name cosines = graph_.op("Gemm", {unit(query), items}, {attribute("transB", Int{1})});

    std::vector<float> shares;
    for (const u32 count : model_.popularity)
      shares.push_back(static_cast<float>(count) / static_cast<float>(catalogue.users.size()));
    const Name has_items =
        graph_.op("Greater", {graph_.sum(is_item, 1, true), graph_.constant(0.0F)});
    const Name all = graph_.op(
        "Where", {graph_.op("Or", {is_user, has_items}), cosines, graph_.constants(shares)});
    // An unknown item has row -1, and takes nothing from the last item's score.
    const Name penalties = graph_.op("Mul", {is_item, graph_.constant(-4.0F)});
    const Name unseen = graph_.op("ScatterElements", {all, item_rows, penalties},
                                  {attribute("axis", 1), attribute("reduction", "add")});

    top = std::min<u64>(top, catalogue.items.size());
    const auto [scores, best] = graph_.top_k(unseen, top);
    std::vector<std::string> ids;
    for (u32 item = 0; item < catalogue.items.size(); ++item)
      ids.emplace_back(catalogue.items.text(item));
    graph_.output({"items", Type::string, "best first", top},
                  graph_.op("Gather", {graph_.texts(ids), best}));
    graph_.output({"scores", Type::float32, "below -1 for an item of the history", top}, scores);
  }

 private:
  Name rows_of(const Name& ids, const IdList& list) {
    std::vector<std::string_view> keys;
    std::vector<Int> rows;
    for (u32 row = 0; row < list.size(); ++row) {
      keys.push_back(list.text(row));
      rows.push_back(row);
    }
    return graph_.op("LabelEncoder", {ids},
                     {attribute("keys_strings", keys), attribute("values_int64s", rows),
                      attribute("default_int64", Int{-1})});
  }

  Name is_known(const Name& rows) { return graph_.op("Greater", {rows, graph_.constant(Int{-1})}); }

  /// As floats: those of `rows`, or all if it is empty.
  Name vectors(const NamedMatrix& matrix, const Name& rows) {
    Name result;
    for (const NamedMatrix& stored : matrix.as_stored()) {
      Name values = graph_.weights(
          stored.name, stored,
          [this](const Tensor& piece, void* elements) { download(*model_.host, piece, elements); });
      if (!rows.empty()) values = graph_.op("Gather", {values, rows});
      values = graph_.cast(values, Type::float32);
      result = result.empty() ? values : graph_.op("Mul", {result, values});
    }
    return result;
  }

  Name unit(const Name& x) {
    const Name squares = graph_.sum(graph_.op("Mul", {x, x}), 1, true);
    return graph_.op(
        "Div", {x, graph_.op("Sqrt", {graph_.op("Add", {squares, graph_.constant(1e-20F)})})});
  }

  /// history_shares, for weights of 1.
  Name pooled(const Name& items, const Name& is_item) {
    const Name ages =
        graph_.op("CumSum", {is_item, graph_.constant(Int{1})}, {attribute("reverse", Int{1})});
    const Name fades =
        graph_.op("Pow", {graph_.op("Max", {ages, graph_.constant(1.0F)}),
                          graph_.constant(static_cast<float>(-model_.vectors.recency))});
    const Name shares =
        graph_.op("Mul", {unit(graph_.op("Mul", {fades, is_item})), graph_.constant(kHistoryGain)});
    return graph_.sum(graph_.op("Mul", {items, graph_.add_axis(shares, 2)}), 1, false);
  }

  Graph& graph_;
  const RankingModel& model_;
};

}  // namespace
}  // namespace weft::onnx

namespace weft {

OnnxSummary export_onnx(const Recommender& model, const std::string& path, u64 top,
                        const OnnxOptions& options) {
  require(top > 0, "--top must be at least 1");
  onnx::Graph graph;
  onnx::RecommenderGraph builder(graph, model.state());
  builder.build(top);
  return graph.save(path, options);
}

}  // namespace weft
