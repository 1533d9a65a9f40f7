#include "weft/capi/handles.h"
#include "weft/models/recommender.h"
#include "weft/models/tuning/option_values.h"

using namespace weft;
using namespace weft::capi;

namespace {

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

weft_recommendations recommend_for_c(const Recommender& model, std::span<const Query> queries,
                                     const weft_recommend_options* options, Storage& storage) {
  std::vector<std::size_t> starts{0};
  std::vector<std::string> items;
  std::vector<float> scores;
  const auto take = [&](u64, std::span<const Recommendation> list) {
    for (const Recommendation& each : list) {
      items.emplace_back(each.item);
      scores.push_back(each.score);
    }
    starts.push_back(items.size());
  };
  const RecommendSummary summary = model.recommend(queries, recommend_options_of(options), take);
  return {.users = queries.size(),
          .starts = storage.keep(std::move(starts)),
          .items = storage.keep(std::move(items)),
          .scores = storage.keep(std::move(scores)),
          .unknown_users = summary.unknown_users};
}

}  // namespace

weft_status weft_recommender_load(const char* path, const weft_device* device,
                                  weft_recommender** recommender) {
  return hand_over(recommender, "recommender", [&] {
    return std::make_unique<weft_recommender>(
        Recommender::load(not_null(path, "path"), device_or_null(device)));
  });
}

weft_status weft_recommender_save(const weft_recommender* recommender, const char* path) {
  return guarded([&] { model_in(recommender).save(not_null(path, "path")); });
}

weft_status weft_recommender_quantize(const weft_recommender* recommender, const char* type,
                                      weft_recommender** smaller) {
  return hand_over(smaller, "smaller", [&] {
    return std::make_unique<weft_recommender>(
        model_in(recommender).quantized(parse_quantized("type", not_null(type, "type"))));
  });
}

weft_status weft_recommender_export_onnx(const weft_recommender* recommender, const char* path,
                                         size_t top) {
  return guarded([&] { export_onnx(model_in(recommender), not_null(path, "path"), top); });
}

weft_status weft_recommender_embeddings(const weft_recommender* recommender, const char* column,
                                        weft_embeddings** embeddings) {
  return hand_over_result(embeddings, "embeddings", [&](Storage& storage) {
    return embeddings_for_c(model_in(recommender).embeddings(not_null(column, "column")), storage);
  });
}

const char* weft_recommender_json(const weft_recommender* recommender) {
  return recommender != nullptr ? recommender->json.c_str() : nullptr;
}

void weft_recommender_free(weft_recommender* recommender) { delete recommender; }

weft_status weft_recommend(const weft_recommender* recommender, const char* const* users,
                           size_t count, const weft_recommend_options* options,
                           weft_recommendations** recommendations) {
  return hand_over_result(recommendations, "recommendations", [&](Storage& storage) {
    std::vector<Query> queries;
    for (std::string& user : texts_from_c(users, count, "users"))
      queries.push_back({std::move(user)});
    return recommend_for_c(model_in(recommender), queries, options, storage);
  });
}

weft_status weft_recommend_for_history(const weft_recommender* recommender, const char* user,
                                       const char* const* history, size_t count,
                                       const weft_recommend_options* options,
                                       weft_recommendations** recommendations) {
  return hand_over_result(recommendations, "recommendations", [&](Storage& storage) {
    const Query query{or_empty(user), texts_from_c(history, count, "history")};
    return recommend_for_c(model_in(recommender), {&query, 1}, options, storage);
  });
}

void weft_recommendations_free(weft_recommendations* recommendations) {
  free_result(recommendations);
}

weft_status weft_recommender_evaluate(const weft_recommender* recommender, const weft_data* test,
                                      const weft_recommend_options* options,
                                      weft_ranking_metrics* metrics) {
  return guarded([&] {
    const std::size_t size = shared_size(*not_null(metrics, "metrics"),
                                         offsetof(weft_ranking_metrics, users), "metrics");
    const RankingEvaluation found =
        model_in(recommender)
            .evaluate(not_null(test, "test")->source(), recommend_options_of(options));
    const weft_ranking_metrics all{metrics->struct_size,  found.input.users,
                                   found.model.recall,    found.model.ndcg,
                                   found.model.coverage,  found.popularity.recall,
                                   found.popularity.ndcg, found.popularity.coverage};
    std::memcpy(metrics, &all, size);
  });
}
