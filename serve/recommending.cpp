// A recommender as a Servable.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "weft/models/ranking/ranking_model.h"
#include "weft/serve/servable.h"
#include "weft/support/fail.h"
#include "weft/support/mapped_file.h"

namespace weft::serve {
namespace {

enum RecommenderInput : u32 { kUser, kHistory, kExclude, kCandidates, kItem };

/// Without a tensor's padding.
std::vector<std::string> ids_of(const Cell& cell) {
  std::vector<std::string> ids =
      cell.kind == Cell::Kind::list ? cell.items : std::vector{cell.text};
  for (std::string& id : ids) id = std::string(trimmed(id));
  std::erase(ids, "");
  return ids;
}

std::string one_id(const Servable& model, const Call& call, u64 row, RecommenderInput input) {
  const std::vector<std::string> ids = ids_of(call.cells[row * model.inputs.size() + input]);
  require(ids.size() <= 1, "row {}, column '{}': it takes one id, not {}", row + 1,
          model.inputs[input].name, ids.size());
  return ids.empty() ? "" : ids[0];
}

/// The search finds what is wrong with the rules, and that is the request's fault.
void search_for_request(const Recommender& model, FunctionRef<void()> search) {
  try {
    search();
  } catch (const Error& error) {
    if (model.state().mapping) model.state().mapping->check();
    if (error.code() > ErrorCode::bad_input) throw;
    throw Refusal(400, error.what());
  }
}

class Recommending final : public Servable {
 public:
  explicit Recommending(Recommender model) : model_(std::move(model)) {
    inputs = {{"user", "BYTES"},
              {"history", "BYTES", Port::kAnyWidth},
              {"exclude", "BYTES", Port::kAnyWidth},
              {"candidates", "BYTES", Port::kAnyWidth},
              {"item", "BYTES"}};
    outputs = {{"items", "BYTES", Port::kAnyWidth}, {"scores", "FP32", Port::kAnyWidth}};
    columns = ColumnNames({"user", "history", "exclude", "candidates", "item"});
  }

  const Recommender* recommender() const override { return &model_; }

  void prepare(Call& call) const override {
    check_answer_size(call.rows, width_of(call));
    const Catalogue& known = *model_.state().catalogue;
    u64 users = 0;
    u64 items = 0;
    for (u64 row = 0; row < call.rows; ++row) {
      const Cell* const cells = &call.cells[row * inputs.size()];
      Query& query = call.queries.emplace_back(
          Query{one_id(*this, call, row, kUser), ids_of(cells[kHistory]), ids_of(cells[kExclude])});
      if (cells[kCandidates].kind > Cell::Kind::null) query.candidates = ids_of(cells[kCandidates]);
      users += !query.user.empty() && known.users.find(query.user) == IdList::kAbsent ? 1 : 0;
      for (const std::string& id : query.history)
        items += known.items.find(id) == IdList::kAbsent ? 1 : 0;
    }
    if (users > 0) call.unseen_ids.emplace_back(model_.options().ranking.user, users);
    if (items > 0) call.unseen_ids.emplace_back(model_.options().ranking.item, items);
  }

  void run(std::span<Call* const> calls) const override {
    std::vector<Query> queries;
    std::vector<Call*> callers;
    for (Call* call : calls) {
      queries.insert(queries.end(), call->queries.begin(), call->queries.end());
      callers.resize(queries.size(), call);
    }
    search_for_request(model_, [&] {
      model_.recommend(queries, calls[0]->rules, [&](u64 query, auto list) {
        callers[query]->lists.emplace_back(list.begin(), list.end());
      });
    });
  }

  void write_rows(const Call& call, std::string& json) const override {
    for (u64 row = 0; row < call.rows; ++row) {
      const std::string user = json_string(call.queries[row].user);
      for (u64 rank = 0; const auto& [item, score] : call.lists[row]) {
        fmt::format_to(std::back_inserter(json),
                       R"({{"row":{},"user":{},"rank":{},"item":{},"score":{}}},)", row + 1, user,
                       ++rank, json_string(item), score);
      }
    }
  }

  Elements output(const Call& call, u64 index) const override {
    // JSON has no infinity, and a cosine is never below -1.
    constexpr float kNoScore = -4;
    Elements elements;
    for (std::vector<Recommendation> list : call.lists) {
      list.resize(width_of(call), {"", kNoScore});
      for (const auto& [item, score] : list)
        index == 0 ? void(elements.texts.emplace_back(item)) : elements.numbers.push_back(score);
    }
    return elements;
  }

 private:
  u64 width_of(const Call& call) const {
    return std::min<u64>(call.rules.top, model_.state().catalogue->items.size());
  }

  Recommender model_;
};

}  // namespace

std::shared_ptr<const Servable> serve_recommender(Recommender model) {
  return std::make_shared<Recommending>(std::move(model));
}

bool read_rule(std::string_view name, const JsonValue& value, RecommendOptions& rules) {
  const auto texts = [&] {
    std::vector<std::string> all;
    const bool is_array = value.kind == JsonValue::Kind::array;
    for (const JsonValue* item : is_array ? value.items(name) : std::vector{&value}) {
      require(item->kind < JsonValue::Kind::array, "'{}' must be text, or an array of it", name);
      all.emplace_back(item->text);
    }
    return all;
  };
  if (!is_one_of(name, "top count keep_seen only exclude where")) return false;
  if (value.kind == JsonValue::Kind::null) return true;
  if (name == "top" || name == "count") {
    rules.top = parse_count(value.text).value_or(0);
    require(rules.top > 0, "'{}' must be a whole number from 1 on", name);
  } else if (name == "keep_seen") {
    require(value.text == "true" || value.text == "false", "'keep_seen' must be true or false");
    rules.keep_seen = value.text == "true";
  } else if (name == "only") {
    rules.only = texts();
  } else {
    (name == "where" ? rules.where : rules.exclude) = texts();
  }
  constexpr u64 kMostFilters = 64;
  require(rules.where.size() <= kMostFilters, "'where' is over the limit of {} filters",
          kMostFilters);
  return true;
}

void write_neighbors(const Servable& model, const Call& call, std::string& json) {
  const Recommender& recommender = *model.recommender();
  const RankingOptions& names = recommender.options().ranking;
  for (u64 row = 0; row < call.rows; ++row) {
    const std::string user = one_id(model, call, row, kUser);
    const std::string item = one_id(model, call, row, kItem);
    require(user.empty() != item.empty(), "row {} needs either an 'item' or a 'user'", row + 1);
    search_for_request(recommender, [&] {
      for (const Neighbor& each :
           recommender.neighbors(user.empty() ? names.item : names.user, user + item, call.rules)) {
        fmt::format_to(std::back_inserter(json), R"({{"row":{},"id":{},"similarity":{:.6f}}},)",
                       row + 1, json_string(each.id), each.similarity);
      }
    });
  }
}

}  // namespace weft::serve
