#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/models/embeddings.h"
#include "weft/models/onnx.h"
#include "weft/models/train.h"
#include "weft/models/vector_files.h"

namespace weft {

/// Someone to recommend for: a user, the items of someone new, or a user and what they chose since.
struct Query {
  std::string user;
  std::vector<std::string> history;  ///< Oldest first.
  std::vector<std::string> exclude;
  std::optional<std::vector<std::string>> candidates;  ///< The items to choose among.
};

struct RecommendOptions {
  u64 top = 10;
  bool keep_seen = false;
  std::optional<std::vector<std::string>> only;  ///< The items to choose among.
  std::vector<std::string> exclude;
  /// Conditions on the items' side columns, which must all hold: "price<20", "genre=drama,comedy".
  std::vector<std::string> where;
};

/// What can change without training.
struct RecommenderEdits {
  std::vector<std::string> retire;   ///< Items never to offer. They still count in histories.
  std::vector<std::string> restore;  ///< Retired items to offer again.
  std::vector<std::string> erase;    ///< Users whose id, history, vector and side columns go.
  /// False erases every user, since a user's vector gives their history away.
  bool keeps_histories = true;
};

struct Recommendation {
  std::string_view item;  ///< It lives as long as the model.
  /// The cosine plus any trend's bias or, among popular items, their share.
  float score = 0;
};

/// What a model did not know of its input.
struct RecommendSummary {
  u64 users = 0;
  u64 unknown_users = 0;  ///< With no known item either. They got the popular items.
  u64 unknown_items = 0;  ///< In histories or test rows.
  u64 unknown_candidates = 0;
  std::vector<std::string> notes;  ///< For the user; they tell of the above too.
};

/// Means over users, but for coverage: the share of the items that anyone was offered.
struct RankingMetrics {
  double recall = 0;
  double ndcg = 0;
  double coverage = 0;
};

/// Of some users, beside the baselines.
struct RankingScores {
  u64 users = 0;
  RankingMetrics model;
  RankingMetrics popularity;
  std::optional<RankingMetrics> trending;  ///< If the training log's times were a shared clock.
};

struct RankingEvaluation : RankingScores {
  u64 top = 0;
  RankingScores known_users;  ///< Those with a history in the model.
  RankingScores new_users;
  RecommendSummary input;
  /// With EvaluationOptions::by. A group's rows are its users, and its baseline is popularity.
  std::vector<GroupEvaluation> groups;
};

WEFT_API std::string to_json(const RankingEvaluation& evaluation);

struct RankingModel;

/// Two trained towers' vectors for all users and items. It cannot change, copies share it, and many
/// threads may use it at once. docs/recommending.md describes it.
class WEFT_API Recommender {
 public:
  explicit Recommender(std::shared_ptr<const RankingModel> model) : model_(std::move(model)) {}

  /// As weft::train, on a log of who chose what. `users` and `items` take the place of the side
  /// files that the options name.
  static Recommender train(const Source& log, const TrainOptions& options,
                           const TrainHooks& hooks = {}, std::shared_ptr<Device> device = nullptr,
                           const std::optional<Source>& users = std::nullopt,
                           const std::optional<Source>& items = std::nullopt);
  /// These three are as Model's.
  static Recommender load(const std::string& path, std::shared_ptr<Device> device = nullptr);
  void save(const std::string& path) const;
  Recommender quantized(ElementType type) const;
  /// Ids that it lacks are told of in `notes`.
  Recommender edited(const RecommenderEdits& edits, std::vector<std::string>& notes) const;
  /// The same model, whose RecommendOptions::where reads these rows in place of its own side
  /// columns. They are not saved.
  Recommender with_item_columns(const Source& items) const;

  /// Hands over each query's best items in turn. There are fewer than `top` if no more are left.
  RecommendSummary recommend(
      std::span<const Query> queries, const RecommendOptions& options,
      const std::function<void(u64 query, std::span<const Recommendation>)>& consume) const;
  /// The other users or items whose vectors are nearest to that of `id`. Only items obey the rules.
  std::vector<Neighbor> neighbors(std::string_view column, std::string_view id,
                                  const RecommendOptions& options) const;
  /// Scores the recommendations for the users of `test` against their items there.
  RankingEvaluation evaluate(const Source& test, const RecommendOptions& options,
                             const EvaluationOptions& details = {}) const;

  /// `column` is the user's or the item's. Items come by falling popularity.
  std::vector<std::string> ids(std::string_view column) const;
  Vectors embeddings(std::string_view column) const;
  /// Complete: they reproduce the model.
  const TrainOptions& options() const;
  /// Its description, for people and scripts.
  std::string to_json() const;
  Device& device() const;

  const RankingModel& state() const { return *model_; }

 private:
  std::shared_ptr<const RankingModel> model_;
};

/// A graph from users and histories to the `top` best items. See docs/recommending.md.
WEFT_API OnnxSummary export_onnx(const Recommender& model, const std::string& path, u64 top,
                                 const OnnxOptions& options = {});

}  // namespace weft
