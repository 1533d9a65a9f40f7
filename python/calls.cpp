#include "calls.h"

#include "weft/data/schema_state.h"
#include "weft/models/tuning/settings.h"

namespace weft::python {

nb::object text_of(std::string_view text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

nb::dict dict_of(const Metrics& metrics) {
  nb::dict values;
  for (const auto& [name, value] : metrics.named()) values[text_of(name)] = value;
  return values;
}

TrainOptions options_of(const std::string& json) {
  TrainOptions options;
  options.merge_json(json, "the parameters");
  check_options(options);
  return options;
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

nb::dict progress_of(const TrainProgress& now) {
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
  if (now.finished->validation && now.finished->validation->has_loss())
    values["validation"]["loss"] = now.finished->validation->mean_loss();
  return values;
}

void warn_of(const Notes& notes) {
  for (const std::string& note : notes) {
    if (note.starts_with(kWarning))
      nb::module_::import_("weft._errors").attr("warn_of")(text_of(note));
  }
}

}  // namespace weft::python
