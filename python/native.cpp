// The module weft.lib._native. weft/lib/_native.pyi describes it.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "calls.h"
#include "weft/bench/build_info.h"
#include "weft/bench/request.h"
#include "weft/bench/results/files.h"
#include "weft/data/infer/labels.h"
#include "weft/models/embeddings.h"
#include "weft/models/inference/row_predictor.h"
#include "weft/models/onnx.h"
#include "weft/models/train.h"
#include "weft/models/tuning/option_table.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/registry.h"

namespace weft::python {
namespace {

Model train_model(const Rows& rows, const Rows* validation, const std::string& json,
                  const nb::callable& note, const nb::callable& progress) {
  const TrainOptions options = options_of(json);
  Unlocked unlocked;
  bool enough = false;
  TrainHooks hooks;
  hooks.note = [&](const std::string& line) { unlocked.call([&] { note(text_of(line)); }); };
  hooks.reading = [&] { return unlocked.may_go_on(); };
  hooks.progress = [&](const TrainProgress& now) {
    return unlocked.call([&] { enough = progress(progress_of(now)).is(Py_True); });
  };
  hooks.enough = [&] { return enough; };
  std::optional<Source> held_out;
  if (validation != nullptr) held_out = validation->source(options);
  std::unique_ptr<Model> model;
  unlocked.run([&] {
    model = std::make_unique<Model>(train(rows.source(options), options, hooks, nullptr, held_out));
  });
  return *model;
}

nb::object predict_rows(const Model& model, const Rows& rows, const std::string& json) {
  const Source source{rows.paths, rows.frame, reading_for(model, json)};
  std::vector<double> all;
  EncodeSummary input;
  Unlocked().run([&] {
    input = model.predict(source, {}, [&](const EncodedChunk&, std::span<const double> values) {
      all.insert(all.end(), values.begin(), values.end());
    });
  });
  warn_of(input.notes);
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
    std::vector<std::string> cells(names_.size());
    for (std::size_t index = 0; index < cells.size(); ++index) {
      const nb::handle value = PyDict_GetItem(row.ptr(), names_[index].ptr());
      if (!value.is_valid() || !write_cell(value, cells[index])) return nb::none();
    }
    std::optional<std::vector<double>> values;
    Unlocked().run([&] { values = predictor_.predict(cells); });
    return values ? array_of(std::move(*values), predictor_.model().prediction_width())
                  : nb::none();
  }

 private:
  RowPredictor predictor_;
  std::vector<nb::object> names_;
};

Model load_model(const nb::handle& path, const std::string& json) {
  const std::string file = path_of(path);
  const TrainOptions options = options_of(json);
  std::optional<Model> model;
  Unlocked().run(
      [&] { model = Model::load(file, open_device(options.backend, device_options(options))); });
  return model.value();
}

std::string run_bench(const Rows* rows,
                      const std::vector<std::pair<std::string, std::string>>& settings) {
  bench::Request request;
  for (const auto& [name, value] : settings) request.set(name, value);
  if (rows != nullptr) request.source = rows->source(request.options);
  std::string json;
  Unlocked unlocked;
  const bench::RunHooks hooks{.interrupted = [&] { return !unlocked.may_go_on(); }};
  unlocked.run([&] { json = bench::results_json(bench::run_benchmark(request, hooks)); });
  return json;
}

nb::list device_records() {
  std::vector<BackendReport> backends;
  Unlocked().run([&] { backends = list_backends(); });
  nb::list records;
  for (const BackendReport& backend : backends) {
    for (const DeviceInfo& info : backend.devices) {
      nb::dict record;
      record["id"] = info.id();
      record["backend"] = info.backend;
      record["name"] = text_of(info.name);
      record["driver"] = text_of(info.driver);
      record["gpu"] = info.is_gpu;
      record["memory_bytes"] = info.memory_bytes;
      records.append(record);
    }
  }
  return records;
}

nb::dict option_records() {
  constexpr std::array kTasks{"all", "targets", "ranking"};
  TrainOptions any;
  nb::dict records;
  for (const Option& option : weft::options_of(any)) {
    nb::dict record;
    record["group"] = text_of(option.group);
    record["value"] = text_of(option.value);
    record["help"] = text_of(option.help);
    record["tasks"] = kTasks.at(static_cast<std::size_t>(option.tasks));
    records[text_of(option.name)] = record;
  }
  return records;
}

void raise_in_python(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object raised =
        nb::module_::import_("weft._errors")
            .attr("error_for")(static_cast<int>(error.code()), text_of(error.what()));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

void bind_model(nb::module_& module) {
  nb::class_<Model> bound(module, "Model");
  bind_scoring(bound);
  bound.def("predict", predict_rows)
      .def("save",
           [](const Model& model, const nb::handle& path) {
             Unlocked().run([&, file = path_of(path)] { model.save(file); });
           })
      .def("quantize",
           [](const Model& model, const std::string& to) {
             std::optional<Model> smaller;
             Unlocked().run([&] { smaller = model.quantized(parse_quantized("to", to)); });
             return smaller.value();
           })
      .def("export_onnx",
           [](const Model& model, const nb::handle& path, bool separate_weights,
              const std::vector<std::string>& thresholds) {
             Unlocked().run([&, file = path_of(path)] {
               export_onnx(model, file, {separate_weights, thresholds});
             });
           })
      .def("embeddings",
           [](const Model& model, const std::string& column) {
             Vectors vectors;
             Unlocked().run([&] { vectors = embeddings_of(model, column); });
             return nb::make_tuple(vectors.ids, array_of(std::move(vectors.values), vectors.width));
           })
      .def("json", [](const Model& model) { return to_json(model.description()); })
      .def("labels",
           [](const Model& model) {
             std::vector<std::string> each;
             for (const Target& target : model.schema().targets()) each.push_back(target.labels);
             return each;
           })
      .def("features", [](const Model& model) { return model.schema().features(); })
      .def("needed_columns", [](const Model& model) { return model.schema().needed_columns(); })
      .def("multi_valued_columns", [](const Model& model) {
        std::vector<std::string> names;
        for (const SchemaColumn& column : model.schema().state().columns) {
          if (column.type == CellType::list) names.push_back(column.name);
        }
        return names;
      });
  nb::class_<DictPredictor>(module, "DictPredictor")
      .def(nb::init<const Model&, const std::string&>())
      .def("predict", &DictPredictor::predict);
}

}  // namespace

NB_MODULE(_native, module) {
  nb::register_exception_translator(raise_in_python);
  bind_rows(module);
  bind_model(module);
  bind_arrow(module);
  bind_ranking(module);
  bind_sweep(module);
  module.def("label_key", [](const std::string& label) { return label_key(label); });
  module.def("train", train_model, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
  module.def("load", load_model);
  module.def("bench", run_bench, nb::arg().none(), nb::arg());
  module.def("devices", device_records);
  module.def("version", [] { return std::string(bench::build_version()); });
  module.def("split_list", [](const std::string& text) { return split_list(text); });
  module.def("joined_list", [](const std::vector<std::string>& all) { return joined_list(all); });
  module.def("options", option_records);
}

}  // namespace weft::python
