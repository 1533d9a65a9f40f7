// The module weft.lib._native. weft/lib/_native.pyi describes it.
#include "calls.h"
#include "weft/bench/build_info.h"
#include "weft/bench/request.h"
#include "weft/bench/results/files.h"
#include "weft/data/infer/labels.h"
#include "weft/models/tuning/option_rules.h"
#include "weft/models/tuning/option_table.h"
#include "weft/runtime/registry.h"
#include "weft/support/text.h"

namespace weft::python {
namespace {

std::string run_bench(const std::optional<Rows>& rows,
                      const std::vector<std::pair<std::string, std::string>>& settings) {
  bench::Request request;
  for (const auto& [name, value] : settings) request.set(name, value);
  if (rows) request.source = rows->source(request.options.read);
  Unlocked unlocked;
  const bench::RunHooks hooks{.interrupted = [&] { return !unlocked.may_go_on(); }};
  return unlocked.run([&] { return bench::results_json(bench::run_benchmark(request, hooks)); });
}

nb::list device_records() {
  nb::list records;
  for (const BackendReport& backend : Unlocked().run([] { return list_backends(); })) {
    for (const DeviceInfo& info : backend.devices)
      records.append(nb::make_tuple(info.id(), info.backend, text_of(info.name),
                                    text_of(info.driver), info.is_gpu, info.memory_bytes));
  }
  return records;
}

nb::list option_records() {
  constexpr std::array kTasks{"all", "targets", "ranking"};
  TrainOptions any;
  nb::list records;
  for (const Option& option : weft::options_of(any))
    records.append(nb::make_tuple(option.name, option.group, option.value, option.help,
                                  kTasks.at(static_cast<std::size_t>(option.tasks))));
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

}  // namespace

nb::object text_of(std::string_view text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

std::string path_of(const nb::handle& path) {
  const nb::bytes bytes(nb::module_::import_("os").attr("fsencode")(path));
  std::string text(bytes.c_str(), bytes.size());
  if (text.find('\0') != std::string::npos) throw nb::value_error("a path has a null byte in it");
  return text;
}

TrainOptions options_of(const std::string& json) {
  TrainOptions options;
  options.merge_json(json, "the parameters");
  check_options(options);
  return options;
}

NB_MODULE(_native, module) {
  nb::register_exception_translator(raise_in_python);
  bind_rows(module);
  bind_arrow(module);
  bind_models(module);
  bind_training(module);
  module.def("label_key", [](const std::string& label) { return label_key(label); });
  module.def("bench", run_bench);
  module.def("devices", device_records);
  module.def("version", [] { return std::string(bench::build_version()); });
  module.def("split_list", [](const std::string& text) { return split_list(text); });
  module.def("joined_list", [](const std::vector<std::string>& all) { return joined_list(all); });
  module.def("options", option_records);
}

}  // namespace weft::python
