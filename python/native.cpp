// The module weft.lib._native. weft/lib/_native.pyi describes it.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "rows.h"
#include "weft/bench/build_info.h"
#include "weft/bench/request.h"
#include "weft/bench/results/files.h"
#include "weft/data/infer/labels.h"
#include "weft/models/embeddings.h"
#include "weft/models/inference/row_predictor.h"
#include "weft/models/onnx.h"
#include "weft/models/train.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/registry.h"

namespace weft::python {
namespace {

namespace nb = nanobind;

template <class T>
nb::object array_of(std::vector<T> values, u64 width) {
  auto* const held = new std::vector<T>(std::move(values));
  const nb::capsule owner(held, [](void* p) noexcept { delete static_cast<std::vector<T>*>(p); });
  return nb::cast(nb::ndarray<nb::numpy, T>(held->data(), {held->size() / width, width}, owner));
}

/// A message may quote a path or a cell that is not UTF-8.
nb::object text_of(std::string_view text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

nb::dict dict_of(const Metrics& metrics) {
  nb::dict values;
  for (const auto& [name, value] : metrics.named()) values[name.c_str()] = value;
  return values;
}

TrainOptions options_of(const std::string& json) {
  TrainOptions options;
  options.merge_json(json, "the parameters");
  check_options(options);
  return options;
}

/// Runs work without the GIL, and lets its hooks call back. After a Python exception, which may be
/// Ctrl-C's, the hooks say no: the work then winds up in its own way before the exception goes on.
class Unlocked {
 public:
  void run(FunctionRef<void()> work) {
    try {
      const nb::gil_scoped_release released;
      work();
    } catch (const Error&) {
      if (!raised_) throw;
    }
    if (raised_) std::rethrow_exception(raised_);
  }

  bool call(FunctionRef<void()> python) {
    if (raised_) return false;
    const nb::gil_scoped_acquire held;
    try {
      python();
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    } catch (const nb::python_error&) {
      raised_ = std::current_exception();
    }
    return !raised_;
  }

  /// Cheap enough to ask often: another thread may keep the GIL for milliseconds.
  bool may_go_on() {
    constexpr double kSecondsBetweenLooks = 0.1;
    if (now_seconds() < last_look_ + kSecondsBetweenLooks) return !raised_;
    last_look_ = now_seconds();
    return call([] {});
  }

 private:
  std::exception_ptr raised_;
  double last_look_ = now_seconds();
};

nb::dict dict_of(const TrainProgress& now) {
  nb::dict values;
  values["member"] = now.member;
  values["members"] = now.members;
  values["epoch"] = now.epoch;
  values["epochs"] = now.epochs;
  values["share_of_epoch"] = static_cast<double>(now.step_in_epoch) / now.steps_in_epoch;
  values["train_loss"] = now.train_loss;
  values["samples_per_second"] = now.samples_per_second;
  if (!now.finished) return values;
  values["step"] = now.finished->step;
  values["seconds"] = now.finished->seconds;
  values["validation"] = dict_of(now.finished->validation.value_or(Metrics()));
  return values;
}

Model train_model(const Rows& rows, const Rows* validation, const std::string& json,
                  const nb::callable& note, const nb::callable& progress) {
  const TrainOptions options = options_of(json);
  Unlocked unlocked;
  TrainHooks hooks;
  hooks.note = [&](const std::string& line) { unlocked.call([&] { note(text_of(line)); }); };
  hooks.reading = [&] { return unlocked.may_go_on(); };
  hooks.progress = [&](const TrainProgress& now) {
    return unlocked.call([&] { progress(dict_of(now)); });
  };
  std::optional<Source> held_out;
  if (validation != nullptr) held_out = validation->source(options);
  std::unique_ptr<Model> model;
  unlocked.run([&] {
    model = std::make_unique<Model>(train(rows.source(options), options, hooks, nullptr, held_out));
  });
  return *model;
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

void warn_of(const Notes& notes) {
  for (const std::string& note : notes) {
    if (note.starts_with(kWarning))
      nb::module_::import_("weft._errors").attr("warn_of")(text_of(note));
  }
}

nb::object predict_rows(const Model& model, const Rows& rows, const std::string& json) {
  const Source source{rows.paths, rows.frame, reading_for(model, json)};
  std::vector<double> all;
  EncodeSummary input;
  Unlocked unlocked;
  unlocked.run([&] {
    input = model.predict(source, {}, [&](const EncodedChunk&, std::span<const double> values) {
      if (!unlocked.may_go_on()) throw Error(ErrorCode::cancelled, "predicting was stopped");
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

nb::dict evaluate_rows(const Model& model, const Rows& rows, const std::string& json) {
  const Source source{rows.paths, rows.frame, reading_for(model, json)};
  Evaluation result;
  Unlocked().run([&] { result = model.evaluate(source); });
  warn_of(result.input.notes);
  nb::dict values = dict_of(result.metrics);
  values["rows"] = result.metrics.rows;
  return values;
}

Model load_model(const nb::handle& path, const std::string& json) {
  const std::string file = path_of(path);
  const TrainOptions options = options_of(json);
  const nb::gil_scoped_release released;
  return Model::load(file, open_device(options.backend, device_options(options)));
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
  nb::class_<Model>(module, "Model")
      .def("predict", predict_rows)
      .def("evaluate", evaluate_rows)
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
           [](const Model& model, const nb::handle& path, bool separate_weights) {
             Unlocked().run(
                 [&, file = path_of(path)] { export_onnx(model, file, {separate_weights}); });
           })
      .def("embeddings",
           [](const Model& model, const std::string& column) {
             Vectors vectors;
             Unlocked().run([&] { vectors = embeddings_of(model, column); });
             return nb::make_tuple(vectors.ids, array_of(std::move(vectors.values), vectors.width));
           })
      .def("json", [](const Model& model) { return to_json(model.description()); })
      .def("labels", [](const Model& model) { return model.schema().state().labels; })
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
  module.def("label_key", [](const std::string& label) { return label_key(label); });
  module.def("train", train_model, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
  module.def("load", load_model);
  module.def("bench", run_bench, nb::arg().none(), nb::arg());
  module.def("devices", device_records);
  module.def("version", [] { return std::string(bench::build_version()); });
  module.def("missing_words", [] { return MissingCells().words(); });
  module.def("option_groups", [] {
    nb::dict groups;
    for (const OptionInfo& option : option_list())
      groups[text_of(option.name)] = text_of(option.group);
    return groups;
  });
}

}  // namespace weft::python
