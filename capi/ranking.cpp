#include "weft/capi/handles.h"
#include "weft/models/recommender.h"
#include "weft/models/tuning/option_values.h"

using namespace weft;
using namespace weft::capi;

struct weft_recommender {
  explicit weft_recommender(Recommender trained)
      : model(std::move(trained)), json(model.to_json()) {}

  Recommender model;
  std::string json;
};

namespace {

struct OwnedRecommendations : weft_recommendations {
  std::vector<std::size_t> start_storage{0};
  std::optional<StringList> item_storage;
  std::vector<float> score_storage;
};

std::vector<std::string> texts_from_c(const char* const* texts, std::size_t count,
                                      const char* name) {
  std::vector<std::string> all;
  all.reserve(count);
  for (std::size_t i = 0; i < count; ++i)
    all.emplace_back(not_null(not_null(texts, name)[i], name));
  return all;
}

RecommendOptions recommend_options_of(const weft_recommend_options* given) {
  RecommendOptions options;
  if (given == nullptr) return options;
  constexpr std::size_t kFirstSize =
      offsetof(weft_recommend_options, keep_seen) + sizeof(weft_recommend_options::keep_seen);
  const weft_recommend_options known = read_struct(*given, kFirstSize, "options");
  if (known.top > 0) options.top = known.top;
  options.keep_seen = known.keep_seen != 0;
  if (known.only != nullptr || known.only_count > 0)
    options.only = texts_from_c(known.only, known.only_count, "only");
  return options;
}

std::unique_ptr<OwnedRecommendations> recommend_for_c(const weft_recommender* recommender,
                                                      std::span<const Query> queries,
                                                      const weft_recommend_options* options) {
  auto result = std::make_unique<OwnedRecommendations>();
  std::vector<std::string> items;
  const auto take = [&](u64, std::span<const Recommendation> list) {
    for (const Recommendation& each : list) {
      items.emplace_back(each.item);
      result->score_storage.push_back(each.score);
    }
    result->start_storage.push_back(items.size());
  };
  const RecommendSummary summary =
      not_null(recommender, "recommender")
          ->model.recommend(queries, recommend_options_of(options), take);
  static_cast<weft_recommendations&>(*result) = {
      sizeof(weft_recommendations), queries.size(),
      result->start_storage.data(), result->item_storage.emplace(std::move(items)).data(),
      result->score_storage.data(), summary.unknown_users};
  return result;
}

}  // namespace

weft_status weft_recommender_train(const weft_data* log, const weft_data* users,
                                   const weft_data* items, const weft_options* options,
                                   const weft_callbacks* callbacks, const weft_device* device,
                                   weft_recommender** recommender) {
  return hand_over(recommender, "recommender", [&] {
    TrainOptions chosen = not_null(options, "options")->options;
    const Source source = not_null(log, "log")->source(chosen);
    const auto side = [&](const weft_data* data) {
      return data != nullptr ? std::optional(data->source(options->options)) : std::nullopt;
    };
    chosen.read = source.read;
    return std::make_unique<weft_recommender>(
        Recommender::train(source, chosen, hooks_of(callbacks),
                           device != nullptr ? device->device : nullptr, side(users), side(items)));
  });
}

weft_status weft_recommender_load(const char* path, const weft_device* device,
                                  weft_recommender** recommender) {
  return hand_over(recommender, "recommender", [&] {
    return std::make_unique<weft_recommender>(
        Recommender::load(not_null(path, "path"), device != nullptr ? device->device : nullptr));
  });
}

weft_status weft_recommender_save(const weft_recommender* recommender, const char* path) {
  return guarded([&] { not_null(recommender, "recommender")->model.save(not_null(path, "path")); });
}

weft_status weft_recommender_quantize(const weft_recommender* recommender, const char* type,
                                      weft_recommender** smaller) {
  return hand_over(smaller, "smaller", [&] {
    return std::make_unique<weft_recommender>(
        not_null(recommender, "recommender")
            ->model.quantized(parse_quantized("type", not_null(type, "type"))));
  });
}

weft_status weft_recommender_export_onnx(const weft_recommender* recommender, const char* path,
                                         size_t top) {
  return guarded([&] {
    export_onnx(not_null(recommender, "recommender")->model, not_null(path, "path"), top);
  });
}

weft_status weft_recommender_embeddings(const weft_recommender* recommender, const char* column,
                                        weft_embeddings** embeddings) {
  return hand_over(embeddings, "embeddings", [&] {
    return std::make_unique<OwnedEmbeddings>(
        not_null(recommender, "recommender")->model.embeddings(not_null(column, "column")));
  });
}

const char* weft_recommender_json(const weft_recommender* recommender) {
  return recommender != nullptr ? recommender->json.c_str() : nullptr;
}

void weft_recommender_free(weft_recommender* recommender) { delete recommender; }

weft_status weft_recommend(const weft_recommender* recommender, const char* const* users,
                           size_t count, const weft_recommend_options* options,
                           weft_recommendations** recommendations) {
  return hand_over(recommendations, "recommendations", [&] {
    std::vector<Query> queries;
    for (std::string& user : texts_from_c(users, count, "users"))
      queries.push_back({std::move(user)});
    return recommend_for_c(recommender, queries, options);
  });
}

weft_status weft_recommend_for_history(const weft_recommender* recommender, const char* user,
                                       const char* const* history, size_t count,
                                       const weft_recommend_options* options,
                                       weft_recommendations** recommendations) {
  return hand_over(recommendations, "recommendations", [&] {
    const Query query{user != nullptr ? user : "", texts_from_c(history, count, "history")};
    return recommend_for_c(recommender, {&query, 1}, options);
  });
}

void weft_recommendations_free(weft_recommendations* recommendations) {
  delete static_cast<OwnedRecommendations*>(recommendations);
}

weft_status weft_recommender_evaluate(const weft_recommender* recommender, const weft_data* test,
                                      const weft_recommend_options* options,
                                      weft_ranking_metrics* metrics) {
  return guarded([&] {
    const std::size_t size = shared_size(*not_null(metrics, "metrics"),
                                         offsetof(weft_ranking_metrics, users), "metrics");
    const auto [top, own, popular, input, groups] =
        not_null(recommender, "recommender")
            ->model.evaluate(not_null(test, "test")->source(), recommend_options_of(options));
    const weft_ranking_metrics all{
        metrics->struct_size, input.users,    own.recall,   own.ndcg,
        own.coverage,         popular.recall, popular.ndcg, popular.coverage};
    std::memcpy(metrics, &all, size);
  });
}
