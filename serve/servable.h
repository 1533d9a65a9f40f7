#pragma once

#include <memory>
#include <stdexcept>

#include "weft/data/read/column_names.h"
#include "weft/models/recommender.h"
#include "weft/serve/json_body.h"

// What the protocols know of a model, whatever its kind.
namespace weft::serve {

/// A request's own fault, with its HTTP status.
struct Refusal : std::runtime_error {
  Refusal(u32 code, const std::string& cause) : std::runtime_error(cause), status(code) {}

  u32 status;
};

struct Cell {
  enum class Kind { absent, null, number, text, list };

  Kind kind = Kind::absent;
  std::string text;
  std::vector<std::string> items;
};

/// One request, from its cells to its results.
struct Call {
  u64 rows = 0;
  std::vector<Cell> cells;  ///< Row by row, one for each of the model's inputs.
  RecommendOptions rules;
  u64 most_values = UINT64_MAX;  ///< In its answer.

  Dataset encoded;
  std::vector<double> predictions;
  std::vector<Query> queries;
  std::vector<std::vector<Recommendation>> lists;
  std::vector<std::vector<Neighbor>> neighbors;
  std::vector<std::pair<std::string, u64>> unseen_ids;
};

/// An input or an output, as the Open Inference Protocol describes it.
struct Port {
  static constexpr std::int64_t kAnyWidth = -1;

  std::string name;
  std::string_view datatype;
  std::int64_t width = 0;         ///< 0 if a row has one value, and no axis for it.
  std::string parameters = "{}";  ///< JSON.
};

/// An output's elements, in one of the two members.
struct Elements {
  std::vector<double> numbers;
  std::vector<std::string> texts;
};

struct ServeOptions {
  std::vector<std::string> models;
  std::string items;  ///< See Recommender::with_item_columns().
  std::vector<std::string> thresholds;
  std::shared_ptr<Device> device;
  u64 rows = 10'000;  ///< In a request.
  std::string token;
  bool checks_host = true;
};

/// Many threads may use it at once.
class Servable {
 public:
  virtual ~Servable() = default;

  /// Null for a model of rows.
  virtual const Recommender* recommender() const { return nullptr; }
  virtual std::optional<u32> find_input(std::string_view name) const { return columns.find(name); }
  /// Makes the cells ready to run, and throws if they are wrong.
  virtual void prepare(Call& call) const = 0;
  /// The calls have the same rules. A result does not depend on the other calls.
  virtual void run(std::span<Call* const> calls) const = 0;
  /// Appends JSON objects with the command's fields, and a comma after each.
  virtual void write_rows(const Call& call, std::string& json) const = 0;
  virtual Elements output(const Call& call, u64 index) const = 0;

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  ColumnNames columns;  ///< The inputs' names.
  /// Of a recommender: the same model, whose rows each name a user or an item.
  std::shared_ptr<const Servable> neighbors;
};

std::shared_ptr<const Servable> serve_model(Model model, const ServeOptions& options);
std::shared_ptr<const Servable> serve_recommender(const Recommender& model);

/// Takes one of a recommender's rules. False if there is none of that name.
bool read_rule(std::string_view name, const JsonValue& value, RecommendOptions& rules);

/// Makes room for a call's cells, within the limit.
void make_rows(const Servable& model, u64 rows, u64 most, Call& call);
/// Refuses an answer that would be too large to hold.
void check_answer_size(const Call& call, u64 values);

/// The JSON routes' rows: {"rows": [{"column": value}]}, and any rules.
Call read_rows(const Servable& model, const JsonValue& body, u64 most_rows);

}  // namespace weft::serve
