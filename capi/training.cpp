#include "weft/capi/handles.h"
#include "weft/models/train.h"

using namespace weft;
using namespace weft::capi;

namespace {

bool report_progress(const weft_callbacks& callbacks, const TrainProgress& now) {
  const bool validated = now.finished && now.finished->validation;
  const weft_metrics validation =
      validated ? metrics_for_c(*now.finished->validation) : weft_metrics{};
  const weft_progress progress{.struct_size = sizeof(weft_progress),
                               .member = now.member,
                               .members = now.members,
                               .epoch = now.epoch,
                               .epochs = now.epochs,
                               .step_in_epoch = now.step_in_epoch,
                               .steps_in_epoch = now.steps_in_epoch,
                               .train_loss = now.train_loss,
                               .samples_per_second = now.samples_per_second,
                               .validation = validated ? &validation : nullptr};
  return callbacks.progress(&progress, callbacks.user) == 0;
}

TrainHooks hooks_of(const weft_callbacks* given) {
  constexpr std::size_t kFirstSize = offsetof(weft_callbacks, note) + sizeof(weft_callbacks::note);
  TrainHooks hooks;
  if (given == nullptr) return hooks;
  const weft_callbacks callbacks = read_struct(*given, kFirstSize, "callbacks");
  if (callbacks.note != nullptr)
    hooks.note = [=](const std::string& line) { callbacks.note(line.c_str(), callbacks.user); };
  if (callbacks.progress != nullptr)
    hooks.progress = [=](const TrainProgress& now) { return report_progress(callbacks, now); };
  return hooks;
}

std::optional<Source> source_or_none(const weft_data* data, const TrainOptions& options) {
  return data != nullptr ? std::optional(data->source(options)) : std::nullopt;
}

}  // namespace

weft_status weft_options_create(weft_options** options) {
  return hand_over(options, "options", [] { return std::make_unique<weft_options>(); });
}

weft_status weft_options_set(weft_options* options, const char* name, const char* value) {
  return guarded([&] {
    not_null(options, "options")->options.set(not_null(name, "name"), not_null(value, "value"));
  });
}

weft_status weft_options_set_json(weft_options* options, const char* json) {
  return guarded([&] {
    TrainOptions merged = not_null(options, "options")->options;
    merged.merge_json(not_null(json, "json"));
    options->options = std::move(merged);
  });
}

void weft_options_free(weft_options* options) { delete options; }

weft_status weft_train(const weft_data* data, const weft_data* validation,
                       const weft_options* options, const weft_callbacks* callbacks,
                       const weft_device* device, weft_model** model) {
  return hand_over(model, "model", [&] {
    TrainOptions chosen = not_null(options, "options")->options;
    const Source source = not_null(data, "data")->source(chosen);

    chosen.read = source.read;
    if (device != nullptr && chosen.precision != device->device->options().precision) {
      fail(ErrorCode::invalid_argument,
           "weft_device_open gives fp32 devices; for another precision pass no device");
    }
    return std::make_unique<weft_model>(train(source, chosen, hooks_of(callbacks),
                                              device_or_null(device),
                                              source_or_none(validation, options->options)));
  });
}

weft_status weft_recommender_train(const weft_data* log, const weft_data* users,
                                   const weft_data* items, const weft_options* options,
                                   const weft_callbacks* callbacks, const weft_device* device,
                                   weft_recommender** recommender) {
  return hand_over(recommender, "recommender", [&] {
    TrainOptions chosen = not_null(options, "options")->options;
    const Source source = not_null(log, "log")->source(chosen);
    chosen.read = source.read;
    return std::make_unique<weft_recommender>(Recommender::train(
        source, chosen, hooks_of(callbacks), device_or_null(device),
        source_or_none(users, options->options), source_or_none(items, options->options)));
  });
}
