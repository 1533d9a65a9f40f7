#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cmath>

#include "calls.h"
#include "weft/models/ranking/ranking_file.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/registry.h"

namespace weft::python {
namespace {

using Ids = std::vector<std::string>;

Recommender train_recommender(const Rows& log, const Rows* users, const Rows* items,
                              const std::string& json, const nb::callable& note,
                              const nb::callable& progress) {
  const TrainOptions options = options_of(json);
  Unlocked unlocked;
  TrainHooks hooks;
  hooks.note = [&](const std::string& line) { unlocked.call([&] { note(text_of(line)); }); };
  hooks.reading = [&] { return unlocked.may_go_on(); };
  hooks.progress = [&](const TrainProgress& now) {
    return unlocked.call([&] { progress(progress_of(now)); });
  };
  const auto side = [&](const Rows* rows) {
    return rows != nullptr ? std::optional(rows->source(options)) : std::nullopt;
  };
  std::optional<Recommender> model;
  unlocked.run([&] {
    model =
        Recommender::train(log.source(options), options, hooks, nullptr, side(users), side(items));
  });
  return model.value();
}

/// The items' places in the model, -1 where none is left, and their scores.
nb::object recommend_rows(const Recommender& model, const Ids& users,
                          const std::vector<Ids>& histories, u64 top, bool keep_seen,
                          std::optional<Ids> only) {
  const IdList& known = model.state().catalogue->items;
  const u64 width = std::clamp<u64>(top, 1, known.size());
  std::vector<Query> queries(users.size());
  for (std::size_t i = 0; i < queries.size(); ++i)
    queries[i] = {users[i], histories.empty() ? Ids() : histories.at(i)};
  std::vector<std::int64_t> items(queries.size() * width, -1);
  std::vector<float> scores(items.size(), NAN);
  const auto take = [&](u64 query, std::span<const Recommendation> list) {
    for (std::size_t i = 0; i < list.size(); ++i) {
      items[query * width + i] = known.find(list[i].item);
      scores[query * width + i] = list[i].score;
    }
  };
  Notes notes;
  Unlocked().run([&] {
    notes = model.recommend(queries, {top, keep_seen, std::move(only)}, take).notes;
  });
  for (std::string& note : notes) note.insert(0, "warning: ");
  warn_of(notes);
  return nb::make_tuple(array_of(std::move(items), width), array_of(std::move(scores), width));
}

std::string evaluate_log(const Recommender& model, const Rows& rows, const std::string& json,
                         u64 top, bool keep_seen, std::optional<Ids> only) {
  const Source source = rows.source(options_of(json));
  RankingEvaluation result;
  Unlocked().run([&] { result = model.evaluate(source, {top, keep_seen, std::move(only)}); });
  warn_of(result.input.notes);
  return to_json(result);
}

}  // namespace

void bind_ranking(nb::module_& module) {
  nb::class_<Recommender>(module, "Recommender")
      .def("recommend", recommend_rows, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("evaluate", evaluate_log, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("save",
           [](const Recommender& model, const nb::handle& path) {
             Unlocked().run([&, file = path_of(path)] { model.save(file); });
           })
      .def("quantize",
           [](const Recommender& model, const std::string& to) {
             return model.quantized(parse_quantized("to", to));
           })
      .def("export_onnx",
           [](const Recommender& model, const nb::handle& path, u64 top, bool separate_weights) {
             Unlocked().run(
                 [&, file = path_of(path)] { export_onnx(model, file, top, {separate_weights}); });
           })
      .def("embeddings",
           [](const Recommender& model, const std::string& column) {
             Vectors vectors = model.embeddings(column);
             return nb::make_tuple(vectors.ids, array_of(std::move(vectors.values), vectors.width));
           })
      .def("ids", [](const Recommender& model, const std::string& of) { return model.ids(of); })
      .def("json", &Recommender::to_json);
  module.def("train_recommender", train_recommender, nb::arg(), nb::arg().none(), nb::arg().none(),
             nb::arg(), nb::arg(), nb::arg());
  module.def("is_ranking_file",
             [](const nb::handle& path) { return is_ranking_file(path_of(path)); });
  module.def("load_recommender", [](const nb::handle& path, const std::string& json) {
    const std::string file = path_of(path);
    const TrainOptions options = options_of(json);
    std::optional<Recommender> model;
    Unlocked().run([&] {
      model = Recommender::load(file, open_device(options.backend, device_options(options)));
    });
    return model.value();
  });
}

}  // namespace weft::python
