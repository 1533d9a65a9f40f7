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

/// Without a tensor's padding.
std::vector<std::string> ids_of(const Cell& cell) {
  std::vector<std::string> ids =
      cell.kind == Cell::Kind::list ? cell.items : std::vector{cell.text};
  for (std::string& id : ids) id = std::string(trimmed(id));
  std::erase(ids, "");
  return ids;
}

/// What both kinds of search share. The first input is the user.
class Searching : public Servable {
 public:
  Searching(Recommender model, std::vector<Port> ports) : model_(std::move(model)) {
    inputs = std::move(ports);
    std::vector<std::string> names(inputs.size());
    std::ranges::transform(inputs, names.begin(), &Port::name);
    columns = ColumnNames(std::move(names));
  }

  const Recommender* recommender() const override { return &model_; }

  /// The log's own names for its columns serve too.
  std::optional<u32> find_input(std::string_view name) const override {
    if (const std::optional<u32> index = columns.find(name)) return index;
    return columns.find(name == names_.user ? "user" : name == names_.item ? "item" : name);
  }

 protected:
  std::string one_id(const Call& call, u64 row, u64 input) const {
    const std::vector<std::string> ids = ids_of(call.cells[row * inputs.size() + input]);
    require(ids.size() <= 1, "row {}, column '{}': it takes one id, not {}", row + 1,
            inputs[input].name, ids.size());
    return ids.empty() ? "" : ids[0];
  }

  /// The search finds what is wrong with the rules, and that is the request's fault.
  void search_for_request(FunctionRef<void()> search) const {
    try {
      search();
    } catch (const Error& error) {
      if (model_.state().mapping) model_.state().mapping->check();
      if (error.code() > ErrorCode::bad_input) throw;
      throw Refusal(400, error.what());
    }
  }

  Recommender model_;
  const RankingOptions& names_ = model_.options().ranking;
  const Catalogue& known_ = *model_.state().catalogue;
};

class Neighboring final : public Searching {
 public:
  explicit Neighboring(const Recommender& model) : Searching(model, {{"user"}, {"item"}}) {}

  /// An id with no vector must fail its own request alone, so the search is here.
  void prepare(Call& call) const override {
    const u64 most = std::max(known_.users.size(), known_.items.size());
    check_answer_size(call, call.rows * std::min(call.rules.top, most));
    for (u64 row = 0; row < call.rows; ++row) {
      const std::string user = one_id(call, row, 0);
      const std::string item = one_id(call, row, 1);
      require(user.empty() != item.empty(), "row {} needs either an 'item' or a 'user'", row + 1);
      const std::string& column = user.empty() ? names_.item : names_.user;
      require((user.empty() ? known_.items : known_.users).find(user + item) != IdList::kAbsent,
              "row {}, column {}: {} has no vector", row + 1, shown(column), shown(user + item));
      search_for_request(
          [&] { call.neighbors.push_back(model_.neighbors(column, user + item, call.rules)); });
    }
  }

  void run(std::span<Call* const> /*calls*/) const override {}

  void write_rows(const Call& call, std::string& json) const override {
    for (u64 row = 0; row < call.rows; ++row) {
      for (const Neighbor& each : call.neighbors[row]) {
        fmt::format_to(std::back_inserter(json), R"({{"row":{},"id":{},"similarity":{:.6f}}},)",
                       row + 1, json_string(each.id), each.similarity);
      }
    }
  }

  Elements output(const Call& /*call*/, u64 /*index*/) const override { return {}; }
};

class Recommending final : public Searching {
 public:
  explicit Recommending(const Recommender& model)
      : Searching(model, {{"user", "BYTES"},
                          {"history", "BYTES", Port::kAnyWidth},
                          {"exclude", "BYTES", Port::kAnyWidth},
                          {"candidates", "BYTES", Port::kAnyWidth}}) {
    outputs = {{"items", "BYTES", Port::kAnyWidth}, {"scores", "FP32", Port::kAnyWidth}};
    neighbors = std::make_shared<Neighboring>(model);
  }

  void prepare(Call& call) const override {
    // An answer repeats a user's id for each item, so a long one counts as several values.
    constexpr u64 kBytesInValue = 64;
    u64 values = 0;
    u64 users = 0;
    u64 items = 0;
    for (u64 row = 0; row < call.rows; ++row) {
      const Cell* const cells = &call.cells[row * inputs.size()];
      Query& query = call.queries.emplace_back(
          Query{one_id(call, row, 0), ids_of(cells[1]), ids_of(cells[2])});
      if (cells[3].kind > Cell::Kind::null) query.candidates = ids_of(cells[3]);
      values += (1 + query.user.size() / kBytesInValue) * width_of(call);
      users += !query.user.empty() && known_.users.find(query.user) == IdList::kAbsent ? 1 : 0;
      for (const std::string& id : query.history)
        items += known_.items.find(id) == IdList::kAbsent ? 1 : 0;
    }
    check_answer_size(call, values);
    if (users > 0) call.unseen_ids.emplace_back(names_.user, users);
    if (items > 0) call.unseen_ids.emplace_back(names_.item, items);
  }

  void run(std::span<Call* const> calls) const override {
    std::vector<Query> queries;
    std::vector<Call*> callers;
    for (Call* call : calls) {
      queries.insert(queries.end(), call->queries.begin(), call->queries.end());
      callers.resize(queries.size(), call);
    }
    search_for_request([&] {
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
    return std::min<u64>(call.rules.top, known_.items.size());
  }
};

}  // namespace

std::shared_ptr<const Servable> serve_recommender(const Recommender& model) {
  return std::make_shared<Recommending>(model);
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

}  // namespace weft::serve
