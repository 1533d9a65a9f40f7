// The methods of trained models.

#include <nanobind/stl/variant.h>

#include "calls.h"
#include "weft/data/read/rows.h"
#include "weft/data/schema_state.h"
#include "weft/models/embeddings.h"
#include "weft/models/explain.h"
#include "weft/models/inference/row_predictor.h"
#include "weft/models/outputs.h"
#include "weft/models/ranking/query_logs.h"
#include "weft/models/ranking/ranking_file.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/registry.h"

namespace weft::python {
namespace {

void warn_of(const Notes& notes, const std::string& prefix = "") {
  for (const std::string& note : notes)
    nb::module_::import_("weft._errors").attr("warn_of")(text_of(prefix + note));
}

/// A model remembers the marks, the encoding and the order of dates that it was trained with. As
/// parameters too, they would overrule what a new file plainly shows.
ReadOptions reading_for(const Model& model, const std::string& json) {
  const TrainOptions now = options_of(json);
  const TrainOptions& trained = model.description().options;
  ReadOptions read = now.read;
  if (now.columns.dates != trained.columns.dates) read.dates = now.columns.dates;
  if (model.schema().state().version == 1) return read;
  if (read.decimal == trained.read.decimal) read.decimal.clear();
  if (read.encoding == trained.read.encoding) read.encoding.clear();
  return read;
}

nb::object predict_rows(const Model& model, const Rows& rows, const std::string& json) {
  std::vector<double> all;
  const auto take = [&](const EncodedChunk&, std::span<const double> values) {
    all.insert(all.end(), values.begin(), values.end());
  };
  warn_of(Unlocked()
              .run([&] { return model.predict(rows.source(reading_for(model, json)), {}, take); })
              .notes);
  return array_of(std::move(all), model.prediction_width());
}

/// Writes a value, or the only one in a list, as a frame's cell. False unless it is of a basic
/// type.
bool write_cell(nb::handle value, std::string& cell) {
  if (PyList_CheckExact(value.ptr()) && nb::len(value) == 1)
    value = PyList_GET_ITEM(value.ptr(), 0);
  if (std::int64_t whole = 0; PyLong_Check(value.ptr()) && nb::try_cast(value, whole)) {
    append_number_text(cell, whole);
  } else if (PyFloat_Check(value.ptr())) {
    append_number_text(cell, PyFloat_AS_DOUBLE(value.ptr()));
  } else if (!value.is_none()) {
    // NumPy, and so the way of many rows, drops the nulls at the end of a string.
    return nb::try_cast(value, cell) && !cell.ends_with('\0');
  }
  return true;
}

/// Predicts from a dict that holds one row.
class DictPredictor {
 public:
  DictPredictor(const Model& model, const std::string& json)
      : predictor_(model, reading_for(model, json)) {
    for (const std::string& name : model.schema().needed_columns()) names_.push_back(text_of(name));
  }

  /// None if it holds anything else, or anything doubtful.
  nb::object predict(const nb::dict& row) const {
    Texts cells(names_.size());
    for (std::size_t index = 0; index < cells.size(); ++index) {
      const nb::handle value = PyDict_GetItem(row.ptr(), names_[index].ptr());
      if (!value.is_valid() || !write_cell(value, cells[index])) return nb::none();
    }
    auto values = Unlocked().run([&] { return predictor_.predict(cells); });
    return values ? array_of(std::move(*values), predictor_.model().prediction_width())
                  : nb::none();
  }

 private:
  RowPredictor predictor_;
  std::vector<nb::object> names_;
};

/// The predictions, with 1 in place of each chosen class's probability and 0 for the others.
nb::object decide(const Model& model,
                  const nb::ndarray<const double, nb::c_contig, nb::device::cpu>& predictions,
                  const Texts& thresholds) {
  const Decider decider(model.schema(), thresholds);
  const u64 width = model.prediction_width();
  std::vector<double> decisions(predictions.data(), predictions.data() + predictions.size());
  for (u64 start = 0; start + width <= decisions.size(); start += width) {
    double* own = &decisions[start];
    for (u64 index = 0; const Target& target : model.schema().targets()) {
      if (target.task != Task::regression) {
        std::fill_n(own, target.predictions(), 0);
        for (const u32 chosen : decider.classes(index, {predictions.data() + start, width}))
          own[chosen] = 1;
      }
      own += target.predictions();
      ++index;
    }
  }
  return array_of(std::move(decisions), width);
}

nb::dict scores_of(const Metrics& metrics, const Metrics& baseline) {
  nb::dict values;
  for (const auto& [name, value] : metrics.named())
    values[text_of(name)] =
        name.ends_with(".rows") ? nb::cast(static_cast<u64>(value)) : nb::cast(value);
  values["rows"] = metrics.rows;
  for (const auto& [name, value] : baseline.named()) {
    if (!name.ends_with(".rows")) values[text_of("baseline_" + name)] = value;
  }
  return values;
}

nb::dict evaluate_rows(const Model& model, const Rows& rows, const std::string& json,
                       const std::string& by, const nb::handle& report) {
  const EvaluationOptions options{by, path_of(report)};
  const Evaluation result = Unlocked().run(
      [&] { return model.evaluate(rows.source(reading_for(model, json)), options); });
  warn_of(result.input.notes);
  nb::dict values = scores_of(result.metrics, result.baseline);
  if (!by.empty()) values["groups"] = nb::dict();
  for (const GroupEvaluation& group : result.groups)
    values["groups"][text_of(group.value)] = scores_of(group.metrics, group.baseline);
  return values;
}

nb::list importance_of(const Model& model, const Rows& rows, const std::string& json, u64 most,
                       u64 repeats, u64 seed) {
  const Importances result = Unlocked().run([&] {
    return importance(model, rows.source(reading_for(model, json)), {most, repeats, seed});
  });
  warn_of(result.input.notes);
  nb::list records;
  for (const ColumnImportance& column : result.columns)
    records.append(nb::make_tuple(text_of(column.column), column.importance, column.spread));
  return records;
}

nb::tuple explain_rows(const Model& model, const Rows& rows, const std::string& json,
                       const std::optional<Rows>& background, u64 evaluations) {
  const ReadOptions read = reading_for(model, json);
  ExplainOptions options{.evaluations = evaluations};
  if (background) options.background = background->source(read);
  const Explainer explainer = Unlocked().run([&] { return Explainer(model, options); });
  std::vector<double> all;
  const auto take = [&](const EncodedChunk& chunk) {
    explainer.explain(chunk.data, [&](u64, std::span<const double> shares) {
      all.insert(all.end(), shares.begin(), shares.end());
    });
  };
  warn_of(Unlocked()
              .run([&] {
                return encode_chunks(rows.source(read), model.schema(), {},
                                     model.device().threads(), take);
              })
              .notes);
  return nb::make_tuple(explainer.base(), array_of(std::move(all), explainer.columns().size()));
}

nb::list pairs_of(const std::vector<Neighbor>& nearest) {
  nb::list pairs;
  for (const Neighbor& each : nearest)
    pairs.append(nb::make_tuple(text_of(each.id), each.similarity));
  return pairs;
}

/// For each column of text, its name and each row's words. They explain the largest of `values`.
nb::list explain_words(const Model& model, const Rows& rows, const std::string& json,
                       const std::vector<u64>& values, u64 count) {
  const Texts columns = model.schema().text_columns();
  std::vector<std::vector<std::vector<WordEffect>>> found(columns.size());
  const auto take = [&](const EncodedChunk& chunk, std::span<const double> predictions) {
    for (u64 row = 0; row < chunk.data.rows; ++row) {
      InterruptScope::check();
      const u64 value = std::ranges::max(values, {}, [&](u64 place) {
        return predictions[row * model.prediction_width() + place];
      });
      for (u64 i = 0; i < columns.size(); ++i) {
        found[i].push_back(WordEffects(model, chunk.data, row, columns[i], chunk.kept[i][row])
                               .strongest(value, count));
      }
    }
  };
  const Source source = rows.source(reading_for(model, json));
  warn_of(Unlocked().run([&] { return model.predict(source, columns, take); }).notes);
  nb::list all;
  for (u64 i = 0; i < columns.size(); ++i) {
    nb::list lists;
    for (const std::vector<WordEffect>& effects : found[i]) {
      nb::list pairs;
      for (const auto& [word, effect] : effects)
        pairs.append(nb::make_tuple(text_of(word), effect));
      lists.append(pairs);
    }
    all.append(nb::make_tuple(text_of(columns[i]), lists));
  }
  return all;
}

nb::list neighbors_of(const Model& model, const std::string& column, const std::string& id,
                      u64 count) {
  return pairs_of(
      Unlocked().run([&] { return nearest_neighbors(embeddings_of(model, column), id, count); }));
}

/// The users, the items' places in the model, -1 where none is left, and their scores. `logs` are
/// the histories, the candidates and the items to exclude.
nb::object recommend_rows(const Recommender& model, const std::optional<Texts>& users,
                          const std::vector<Texts>& histories, RecommendOptions options,
                          const std::vector<std::optional<Rows>>& logs, const std::string& json) {
  const IdList& known = model.state().catalogue->items;
  const u64 width = std::clamp<u64>(options.top, 1, known.size());
  std::optional<std::vector<Query>> named;
  if (users) {
    std::vector<Query>& all = named.emplace(users->size());
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i] = {(*users)[i], histories.empty() ? Texts() : histories.at(i)};
  }
  const auto log = [&](std::size_t index) {
    const std::optional<Rows>& rows = logs.at(index);
    return rows ? std::optional(rows->source(options_of(json).read)) : std::nullopt;
  };
  const QueryLogs sources{log(0), log(1), log(2)};
  Notes notes;
  const std::vector<Query> queries = Unlocked().run(
      [&] { return queries_from(model, std::move(named), sources, options, notes); });
  warn_of(notes);
  std::vector<std::int64_t> items(queries.size() * width, -1);
  std::vector<float> scores(items.size(), NAN);
  const auto take = [&](u64 query, std::span<const Recommendation> list) {
    for (std::size_t i = 0; i < list.size(); ++i) {
      items[query * width + i] = known.find(list[i].item);
      scores[query * width + i] = list[i].score;
    }
  };
  warn_of(Unlocked().run([&] { return model.recommend(queries, options, take); }).notes, kWarning);
  nb::list names;
  for (const Query& query : queries) names.append(text_of(query.user));
  return nb::make_tuple(names, array_of(std::move(items), width),
                        array_of(std::move(scores), width));
}

std::string evaluate_log(const Recommender& model, const Rows& rows, const std::string& json,
                         const RecommendOptions& options) {
  const RankingEvaluation result =
      Unlocked().run([&] { return model.evaluate(rows.source(options_of(json).read), options); });
  warn_of(result.input.notes);
  return to_json(result);
}

Recommender edit_model(const Recommender& model, const Texts& retire, const Texts& restore,
                       const Texts& erase, bool keeps_histories) {
  Notes notes;
  Recommender edited = Unlocked().run([&] {
    return model.edited({retire, restore, erase, keeps_histories}, notes);
  });
  warn_of(notes);
  return edited;
}

std::variant<Model, Recommender> load_model(const nb::handle& path, const std::string& json) {
  const TrainOptions options = options_of(json);
  return Unlocked().run([&, file = path_of(path)]() -> std::variant<Model, Recommender> {
    const auto device = open_device(options.backend, device_options(options));
    if (is_ranking_file(file)) return Recommender::load(file, device);
    return Model::load(file, device);
  });
}

/// With the methods that both kinds have.
template <class Kind, class Embed>
nb::class_<Kind> bind_kind(nb::module_& module, const char* name, Embed embed) {
  return nb::class_<Kind>(module, name)
      .def("save",
           [](const Kind& model, const nb::handle& path) {
             Unlocked().run([&, file = path_of(path)] { return model.save(file), true; });
           })
      .def("quantize",
           [](const Kind& model, const std::string& to) {
             return Unlocked().run([&] { return model.quantized(parse_quantized("to", to)); });
           })
      .def("embeddings", [embed](const Kind& model, const std::string& column) {
        Vectors vectors = Unlocked().run([&] { return std::invoke(embed, model, column); });
        return nb::make_tuple(vectors.ids, array_of(std::move(vectors.values), vectors.width));
      });
}

}  // namespace

void bind_models(nb::module_& module) {
  bind_kind<Model>(module, "Model", embeddings_of)
      .def("predict", predict_rows)
      .def("decide", decide)
      .def("evaluate", evaluate_rows)
      .def("importance", importance_of)
      .def("explain", explain_rows)
      .def("explain_words", explain_words)
      .def("prediction_changes",
           [](const Model& model) {
             return Unlocked().run([&] { return prediction_changes(model); });
           })
      .def("neighbors", neighbors_of)
      .def("export_onnx",
           [](const Model& model, const nb::handle& path, bool apart, const Texts& thresholds) {
             Unlocked().run([&, file = path_of(path)] {
               return export_onnx(model, file, {apart, thresholds});
             });
           })
      .def("json", [](const Model& model) { return to_json(model.description()); })
      .def("labels", [](const Model& model,
                        u64 target) { return model.schema().targets().at(target).labels; })
      .def("prediction_names", [](const Model& model) { return prediction_names(model.schema()); })
      .def("features", [](const Model& model) { return model.schema().features(); })
      .def("needed_columns", [](const Model& model) { return model.schema().needed_columns(); })
      .def("multi_valued_columns", [](const Model& model) {
        Texts names;
        for (const SchemaColumn& column : model.schema().state().columns) {
          if (column.type == CellType::list || column.type == CellType::vector)
            names.push_back(column.name);
        }
        return names;
      });
  bind_kind<Recommender>(module, "Recommender", &Recommender::embeddings)
      .def("recommend", recommend_rows)
      .def("evaluate", evaluate_log)
      .def("edit", edit_model)
      .def("with_item_columns",
           [](const Recommender& model, const Rows& rows, const std::string& json) {
             return Unlocked().run(
                 [&] { return model.with_item_columns(rows.source(options_of(json).read)); });
           })
      .def("neighbors",
           [](const Recommender& model, const std::string& column, const std::string& id,
              const RecommendOptions& options) {
             return pairs_of(Unlocked().run([&] { return model.neighbors(column, id, options); }));
           })
      .def("export_onnx",
           [](const Recommender& model, const nb::handle& path, u64 top, bool apart) {
             Unlocked().run(
                 [&, file = path_of(path)] { return export_onnx(model, file, top, {apart}); });
           })
      .def("ids", &Recommender::ids)
      .def("json", &Recommender::to_json);
  nb::class_<RecommendOptions>(module, "RecommendOptions")
      .def(nb::init<u64, bool, std::optional<Texts>, Texts, Texts>());
  nb::class_<DictPredictor>(module, "DictPredictor")
      .def(nb::init<const Model&, const std::string&>())
      .def("predict", &DictPredictor::predict);
  module.def("load", load_model);
}

}  // namespace weft::python
